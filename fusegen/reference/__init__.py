"""The reference: the IR evaluated in NumPy alone. Every kernel must equal it.

The modules read as the specification of the arithmetic. `libraries.run` computes the same
through OpenCV and Pillow themselves.
"""

from collections.abc import Sequence

from fusegen.ir.formats import OPENCV_YUV, PixelFormat, YuvCoding
from fusegen.ir.pipeline import Filter, Pipeline
from fusegen.reference import colors, opencv, padding, pillow, torch, warp
from fusegen.reference.pixels import Pixels
from fusegen.reference.walker import Operations, walk


def run(
    pipeline: Pipeline,
    image: Pixels,
    format: PixelFormat = PixelFormat.BGR,
    box: Sequence[float] | None = None,
    yuv: YuvCoding = OPENCV_YUV,
) -> Pixels:
    """Return the pipeline's tensor for an image: float32, or uint8 if no step casts.

    The image is one array, as OpenCV holds it. `box` is (x0, y0, x1, y1).
    """
    return walk(OPERATIONS, pipeline, image, format, box, yuv)


def _resize(image: Pixels, width: int, height: int, filter: Filter) -> Pixels:
    if filter.is_torch:
        return torch.resize(image, width, height, filter)
    resize = pillow.resize if filter.is_pillow else opencv.resize
    return resize(image, width, height, filter)


OPERATIONS = Operations(colors.load, _resize, padding.pad, warp.warp)

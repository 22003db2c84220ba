"""The reference: the IR evaluated in NumPy alone. Every kernel must equal it.

The modules read as the specification of the arithmetic. opencv_pillow.py computes the same
through OpenCV and Pillow themselves.
"""

from functools import partial

from fusegen.ir.pipeline import Filter
from fusegen.reference import colors, opencv, padding, pillow, torch, warp
from fusegen.reference.pixels import Pixels
from fusegen.reference.walker import Operations, walk


def _resize(image: Pixels, width: int, height: int, filter: Filter) -> Pixels:
    if filter.is_torch:
        return torch.resize(image, width, height, filter)
    resize = pillow.resize if filter.is_pillow else opencv.resize
    return resize(image, width, height, filter)


OPERATIONS = Operations(colors.load, _resize, padding.pad, warp.warp)
run = partial(walk, OPERATIONS)

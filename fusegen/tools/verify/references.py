"""The references that an image kernel can be compared with."""

import importlib
import warnings
from functools import partial
from typing import Any

from fusegen import reference
from fusegen.errors import ToolError
from fusegen.ir.formats import PixelFormat, YuvCoding
from fusegen.ir.geometry import Box
from fusegen.ir.pipeline import Pipeline, Resize, Warp
from fusegen.reference import opencv_pillow
from fusegen.reference.pixels import Pixels
from fusegen.tools.subject import Reference


def in_numpy(pipeline: Pipeline) -> Reference:
    return Reference("the NumPy reference", partial(reference.run, pipeline))


def in_libraries(pipeline: Pipeline) -> Reference:
    def run(image: Pixels, format: PixelFormat, box: Box | None, yuv: YuvCoding) -> Pixels:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", opencv_pillow.LibraryWarning)  # They are the caveats.
            return opencv_pillow.run(pipeline, image, format, box, yuv)

    return Reference(libraries_in(pipeline), run, tuple(opencv_pillow.caveats(pipeline)))


def libraries_in(pipeline: Pipeline) -> str:
    """Name the releases that run this pipeline. A missing one is a ToolError."""
    words = f"OpenCV {opencv_pillow.import_opencv().__version__}"
    if any(isinstance(step, Resize) and step.filter.is_pillow for step in pipeline.steps):
        words += f" and Pillow {import_extra('PIL', opencv_pillow.INSTALL).__version__}"
    if any(isinstance(step, Resize) and step.filter.is_torch for step in pipeline.steps):
        words += ", with torch's resize in NumPy"
    if any(isinstance(step, Warp) and step.scipy for step in pipeline.steps):
        words += ", with SciPy's warp in NumPy"
    return words


def import_extra(module: str, install: str) -> Any:
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise ToolError(f"{module} cannot be imported ({error}); run: {install}") from None

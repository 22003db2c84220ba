import importlib.util

import numpy as np

from fusegen import reference
from fusegen.ir.formats import PixelFormat
from fusegen.ir.pipeline import Color, Layout, Pipeline
from fusegen.reference import opencv_pillow
from fusegen.reference.walker import walk
from tests.prerequisites import missing


def noise(width, height, channels=3, seed=0):
    return np.random.default_rng(seed).integers(0, 256, (height, width, channels), np.uint8)


def pipeline_of(*steps, channels=3):
    return Pipeline(Color.BGR if channels == 3 else Color.GRAY, steps, Layout.HWC)


def require_libraries():
    for module in "cv2", "PIL":
        if importlib.util.find_spec(module) is None:
            missing(f"{module} is not installed")


def run_in_libraries(*arguments, **keywords):
    with opencv_pillow.without_ipp():
        return walk(opencv_pillow.OPERATIONS, *arguments, **keywords)


def assert_equals_libraries(pipeline, image, format=None, box=None):
    require_libraries()
    if caveats := opencv_pillow.caveats(pipeline):
        missing(caveats[0])
    format = format or (PixelFormat.BGR if image.shape[2] == 3 else PixelFormat.GRAY)
    ours = reference.run(pipeline, image, format, box)
    theirs = run_in_libraries(pipeline, image, format, box)
    np.testing.assert_array_equal(ours, theirs, strict=True)

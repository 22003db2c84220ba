"""The path that a kernel replaces on a CPU: one library call for each step."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

import numpy as np

from fusegen.errors import ToolError
from fusegen.ir.encoding import Program
from fusegen.ir.formats import OPENCV_YUV
from fusegen.ir.geometry import Placement, output_size, place, region_of
from fusegen.ir.pipeline import Layout, Normalize, SwapChannels
from fusegen.reference import opencv_pillow, walker
from fusegen.reference.encoding import store
from fusegen.reference.pixels import Pixels
from fusegen.tools.cases import Case
from fusegen.tools.verify.references import in_numpy, libraries_in

Chain = Callable[[Pixels, Pixels], None]
"""Takes an image, and the tensor to fill."""


@contextmanager
def unfused_path(program: Program) -> Iterator[tuple[str, Callable[[Case], Chain]]]:
    """Yield the best path that is installed: its name, and its chain for each case."""
    try:
        name = libraries_in(program.pipeline)
    except ToolError:
        name = f"the NumPy reference, which is not built for speed: {opencv_pillow.INSTALL}"
        yield name, partial(_numpy_chain, program)
        return
    cv2 = opencv_pillow.import_opencv()
    threads = cv2.getNumThreads()
    cv2.setNumThreads(1)
    name += ", which is not built for speed" if name.endswith("in NumPy") else " with NumPy"
    try:
        yield f"{name}, step by step on one thread", partial(_library_chain, program)
    finally:
        cv2.setNumThreads(threads)


def _numpy_chain(program: Program, case: Case) -> Chain:
    run = in_numpy(program.pipeline).run
    arguments = case.format, case.box, case.yuv
    return lambda image, out: np.copyto(out, store(program, run(image, *arguments)))


def _library_chain(program: Program, case: Case) -> Chain:
    """Sizes are computed beforehand, so that only the passes over pixels are timed."""
    pipeline, cv2 = program.pipeline, opencv_pillow.import_opencv()
    placements = place(pipeline, case.size, case.box)
    steps = [_step(placement, pipeline.channels) for placement in placements]
    load, region = opencv_pillow.OPERATIONS.load, region_of(pipeline, case.size, case.box).slices
    width, height = output_size(pipeline, case.size, case.box)
    planes = np.empty((pipeline.channels, height, width), "f4" if pipeline.is_float else "u1")

    def run(image: Pixels, out: Pixels) -> None:
        # OpenCV has one YUV matrix. Its speed stands for the others', though its values differ.
        if case.format.is_yuv:
            image = load(np.atleast_3d(image), case.format, pipeline.color, OPENCV_YUV)[region]
        else:
            image = load(np.atleast_3d(image[region]), case.format, pipeline.color, OPENCV_YUV)
        for step in steps:
            image = step(image)
        if pipeline.layout is Layout.HWC:
            np.copyto(out, store(program, image))
        elif out.dtype == planes.dtype and not program.quantization:
            cv2.split(image, list(out))
        else:
            cv2.split(image, list(planes))
            np.copyto(out, store(program, planes))

    return run


def _step(placement: Placement, channels: int) -> Callable[[Pixels], Pixels]:
    """The reference's swap and normalisation loop over three channels, and would flatter us."""
    step, (width, height) = placement.step, placement.after
    if isinstance(step, SwapChannels) and channels == 3:
        cv2 = opencv_pillow.import_opencv()
        return partial(cv2.cvtColor, code=cv2.COLOR_BGR2RGB)
    if not isinstance(step, Normalize):
        return partial(walker.apply_step, opencv_pillow.OPERATIONS, placement)
    mean, std = (np.tile(np.array(values, np.float32), width) for values in (step.mean, step.std))
    scale, factor = (np.multiply, 1 / std) if step.reciprocal else (np.divide, std)
    rows = np.empty((height, width * channels), np.float32)

    def normalize(image: Pixels) -> Pixels:
        np.subtract(image.reshape(rows.shape), mean, out=rows)
        scale(rows, factor, out=rows)
        return rows.reshape(height, width, channels)

    return normalize

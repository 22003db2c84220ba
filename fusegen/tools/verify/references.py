"""The references that an image kernel can be compared with."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from fusegen import reference
from fusegen.ir.encoding import Program
from fusegen.ir.formula import evaluate
from fusegen.ir.geometry import item_count, variables_for
from fusegen.ir.pipeline import Color, Layout, Pipeline, Resize, Warp
from fusegen.reference import opencv_pillow
from fusegen.reference.encoding import store_batch, store_units
from fusegen.reference.pixels import Pixels
from fusegen.reference.walker import Operations, walk_items
from fusegen.tools.calls import MEASURES
from fusegen.tools.cases import Case
from fusegen.tools.subject import Reference


class Answer(NamedTuple):
    """What a reference makes of the cases of one call."""

    stored: Pixels
    """As `Kernel.batch` gives it; bfloat16 as bits."""
    others: Mapping[str, Pixels]


def in_numpy(program: Program) -> Reference:
    return Reference("the NumPy reference", partial(walked, reference.OPERATIONS, program))


def in_libraries(program: Program) -> Reference:
    def run(cases: Sequence[Case]) -> Answer:
        with opencv_pillow.without_ipp():
            return walked(opencv_pillow.OPERATIONS, program, cases)

    pipeline = program.pipeline
    return Reference(libraries_in(pipeline), run, tuple(opencv_pillow.caveats(pipeline)))


def walked(operations: Operations, program: Program, cases: Sequence[Case]) -> Answer:
    pipeline = program.pipeline

    def items(frames: int, case: Case) -> list[Pixels]:
        given = case.image(), case.format, case.box, case.yuv, frames
        return walk_items(operations, pipeline, *given)

    units = [each_frame(partial(items, case.frames), case) for case in cases]
    if not pipeline.view:
        return Answer(joined(program, [unit[0][0].transpose(2, 0, 1) for unit in units]), {})
    counts = np.array([_measures(pipeline, case) for case in cases], np.int64)
    return Answer(store_units(program, units), {MEASURES: counts})


def each_frame(function: Callable[[Case], Any], case: Case) -> list[Any]:
    frames = case.clip()
    results = {frame: function(frame) for frame in dict.fromkeys(frames)}
    return [results[frame] for frame in frames]


def loaded(
    pipeline: Pipeline, color: Color, case: Case, operations: Operations = reference.OPERATIONS
) -> Pixels:
    """Return the image [H, W, C] that a library would be given, cut to the case's region."""
    loading = Pipeline(
        color,
        (),
        keeps_depth=pipeline.keeps_depth,
        keeps_channels=pipeline.keeps_channels,
        alpha_over_white=pipeline.alpha_over_white,
    )
    region = None if pipeline.uses_box else case.box
    (image,) = walk_items(operations, loading, case.image(), case.format, region, case.yuv)
    return np.ascontiguousarray(image)


def joined(program: Program, tensors: Sequence[Pixels]) -> Pixels:
    """Return the batch of some tensors [C, H, W], for a pipeline with no view."""
    is_planar = program.pipeline.layout is Layout.CHW
    return store_batch(
        program, [each if is_planar else each.transpose(1, 2, 0) for each in tensors]
    )


def _measures(pipeline: Pipeline, case: Case) -> list[float]:
    given = pipeline, case.size, case.box, case.frames
    values = [evaluate(each.value, variables_for(*given)) for each in pipeline.measures]
    return [item_count(*given), *values]


def libraries_in(pipeline: Pipeline, torch_version: str | None = None) -> str:
    """Name the releases that run this pipeline. A missing one is a ToolError."""
    words = f"OpenCV {opencv_pillow.import_opencv().__version__}"
    if any(isinstance(step, Resize) and step.filter.is_pillow for step in pipeline.steps):
        words += f" and Pillow {opencv_pillow.import_extra('PIL').__version__}"
    if torch_version:
        words += f" and torch {torch_version}"
    elif any(isinstance(step, Resize) and step.filter.is_torch for step in pipeline.steps):
        words += ", with torch's resize in NumPy"
    if any(isinstance(step, Warp) and step.scipy for step in pipeline.steps):
        words += ", with SciPy's warp in NumPy"
    return words

"""A pipeline's steps in words, with the size that each leaves."""

from dataclasses import dataclass

from fusegen.ir.geometry import Placement, Size
from fusegen.ir.pipeline import Crop, Pad, Pipeline, numbers_in_words
from fusegen.tools.explain import normalization
from fusegen.tools.explain.samples import Sample


@dataclass(frozen=True)
class Row:
    step: str
    words: str
    size: Size | None = None


def plan(pipeline: Pipeline, sample: Sample) -> list[Row]:
    alpha = ", with any alpha blended over white" * pipeline.alpha_over_white
    rows = [Row("load", f"as {pipeline.color.value}{alpha}", sample.size)]
    rows += [Row(*_describe(placement), placement.after) for placement in sample.place(pipeline)]
    layout, kind = pipeline.layout.name, "float32" if pipeline.is_float else "uint8"
    stored = f"as {kind} {layout}, {normalization.output_color(pipeline).value}"
    return [*rows, Row("store", stored, rows[-1].size)]


def _describe(placement: Placement) -> tuple[str, str]:
    verb, words = placement.step.words
    if isinstance(placement.step, Crop | Pad):
        words += f", at {numbers_in_words(placement.corner, collapse=False)}"
    return verb, words

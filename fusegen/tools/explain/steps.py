"""A pipeline's steps in words, with the size that each leaves."""

from collections.abc import Iterable
from dataclasses import dataclass

from fusegen.errors import assert_never
from fusegen.ir.geometry import Placement, Size
from fusegen.ir.pipeline import (
    Border,
    Crop,
    Filter,
    Normalize,
    Pad,
    Pipeline,
    Resize,
    Scale,
    SwapChannels,
    ToFloat,
    Warp,
)
from fusegen.tools.explain import normalization
from fusegen.tools.explain.samples import Sample

_BORDERS = {
    Border.EDGE: "the edge pixel",
    Border.REFLECT: "its reflection",
    Border.SYMMETRIC: "its reflection, edge included",
}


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
    match step := placement.step:
        case ToFloat():
            return "cast", "to float32"
        case SwapChannels():
            return "swap", "red and blue"
        case Normalize(mean=mean, std=std, reciprocal=reciprocal):
            scaling = "* (1 / {})" if reciprocal else "/ {}"
            return "normalize", f"(x - {numbers(mean)}) {scaling.format(numbers(std))}"
        case Scale(factor, in_float64):
            return "scale", f"x * {factor:.9g}{', in float64' * in_float64}"
        case Resize() | Warp():
            return verb(step), details(step)
        case Crop() | Pad():
            return verb(step), f"{details(step)}, at {numbers(placement.corner, collapse=False)}"
        case _:
            assert_never(step)


def verb(step: Resize | Crop | Pad | Warp) -> str:
    return type(step).__name__.lower()


def details(step: Resize | Crop | Pad | Warp) -> str:
    words = f"to {step.size.words}"
    if isinstance(step, Resize):
        return f"{words}, with {filter_name(step.filter)}"
    return f"{words}, with {filling(step)}" if isinstance(step, Pad) else words


def filter_name(filter: Filter) -> str:
    if filter is Filter.AREA_OR_BILINEAR:
        return "OpenCV's area (bilinear to enlarge)"
    if not filter.stretches:
        return f"OpenCV's {filter.value}"
    smooths = "" if filter.name.endswith("NEAREST") else "antialiased "
    library, _, name = filter.value.partition(" ")
    return f"{library}'s {smooths}{name}"


def filling(step: Pad) -> str:
    return _BORDERS.get(step.border) or numbers(step.value)


def numbers(values: Iterable[float], *, collapse: bool = True) -> str:
    """One number stands for a row of equal ones."""
    shown = [f"{round(value, 6) + 0:g}" for value in values]
    return shown[0] if collapse and len(set(shown)) == 1 else f"({', '.join(shown)})"

"""A pipeline's steps in words, with the size that each leaves."""

from collections import Counter
from dataclasses import dataclass

from fusegen.errors import counted
from fusegen.ir import normalization
from fusegen.ir.encoding import encode
from fusegen.ir.geometry import Placement, Size
from fusegen.ir.pipeline import Crop, Pad, Pipeline, numbers_in_words
from fusegen.ir.views import Dim, View
from fusegen.ir.windows import windows_of
from fusegen.tools.explain.samples import Sample
from fusegen.tools.items import Items


@dataclass(frozen=True)
class Row:
    step: str
    words: str
    size: Size | None = None


def as_fed(pipeline: Pipeline) -> Pipeline:
    """Return the pipeline of its sliding windows, if the network sees those."""
    windows = windows_of(encode(pipeline))
    return windows.pipeline if windows else pipeline


def plan(pipeline: Pipeline, sample: Sample, dtype: str) -> list[Row]:
    """Of several items, the steps are those of the first."""
    items, alpha = sample.items(pipeline), ", with any alpha blended over white"
    frames = f", each of {counted(sample.frames, 'frame')}" * pipeline.takes_clips
    loaded = f"as {pipeline.color.value}{alpha * pipeline.alpha_over_white}{frames}"
    rows = [Row("load", loaded, sample.size)]
    first = [Row(*_describe(placement), placement.after) for placement in items.placed[0]]
    rows += first[: pipeline.shared_steps]
    if pipeline.count:
        rows.append(Row("split", _split(items), rows[-1].size))
    rows += first[pipeline.shared_steps :]
    view, color = pipeline.view, normalization.output_color(pipeline).value
    stored = f"as {dtype} {list(items.shape) if view else pipeline.layout.name}, {color}"
    stored += _order(view, items) if view else ""
    return [*rows, Row("store", stored, rows[-1].size)]


def _split(items: Items) -> str:
    sizes = Counter(items.sizes)
    shown = ", ".join(
        f"{n} of {size}" if len(sizes) > 1 else f"of {size}" for size, n in sizes.items()
    )
    words = f"into {counted(len(items.sizes), 'item')}{':' * (len(sizes) > 1)} {shown}"
    return words + "; the next steps are the first one's" * (
        len(items.alike(len(items.placed[0]))) > 1
    )


def _order(view: View, items: Items) -> str:
    left_out = set() if view.takes_clips else {Dim.GROUP, Dim.FRAME}
    left_out |= set() if items.pipeline.count else {Dim.ITEM}
    axes = [axis for axis in view.axes if axis.length != 1 and axis.dim not in left_out]
    names = (
        axis.dim.value.replace("_", " ") + f" ({axis.length})" * bool(axis.length) for axis in axes
    )
    patch = Size(view.lengths[Dim.X], view.lengths[Dim.Y])
    patches = f", in patches of {patch}" * all(patch)
    return f"{patches}, ordered by {', '.join(names)}"


def _describe(placement: Placement) -> tuple[str, str]:
    verb, words = placement.step.words
    if isinstance(placement.step, Crop | Pad):
        words += f", at {numbers_in_words(placement.corner, collapse=False)}"
    return verb, words

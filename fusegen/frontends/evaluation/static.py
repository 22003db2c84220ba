"""Fit an evaluated pipeline to the one input shape of a static engine.

The last resize or warp takes the new size, or fits inside it if it keeps the image's proportions.
The pipeline's own pad then fills the rest. Steps before that resize stay as they were evaluated.
"""

from dataclasses import replace

from fusegen.errors import InputError
from fusegen.frontends.evaluation.draft import Draft, Entry
from fusegen.frontends.settings import is_integer
from fusegen.ir import sizes
from fusegen.ir.formula import (
    HEIGHT,
    WIDTH,
    Formula,
    if_less,
    maximum,
    minimum,
    round_half_even,
    round_half_up,
)
from fusegen.ir.geometry import Size
from fusegen.ir.pipeline import MAX_SIDE, Crop, Filter, Pad, Pipeline, Resize, SizeRule, Step, Warp
from fusegen.ir.sizes import Rounding

# The largest stride that the zoos' networks pad their input to.
_LARGEST_DIVISOR = 128
_AS_IT_IS = SizeRule(WIDTH, HEIGHT, "its own size")


def inside(shape: Size, rounding: Rounding = round_half_up) -> SizeRule:
    """The largest size with the image's proportions that fits `shape` as it stands."""
    factor = minimum(shape.width / WIDTH, shape.height / HEIGHT)
    return sizes.scaled(factor, lambda side: maximum(rounding(side), 1), f"fit inside {shape}")


def unless_outside(rule: SizeRule, shape: Size) -> SizeRule:
    """`rule` for the images that it brings inside `shape`; the others shrink to fit."""
    shrunk = inside(shape)
    excess = maximum(rule.width - shape.width, rule.height - shape.height)

    def side(own: Formula, otherwise: Formula) -> Formula:
        return if_less(0, excess, otherwise, maximum(own, 1))

    words = f"{rule.words}, or less to fit inside {shape}"
    return SizeRule(side(rule.width, shrunk.width), side(rule.height, shrunk.height), words)


def is_padded(bounds: Size, shape: Size) -> bool:
    """Whether `shape` is `bounds` with its sides rounded up, as 1344x800 is 1333x800."""
    divisors = [d for d in range(1, _LARGEST_DIVISOR + 1) if d & (d - 1) == 0]
    return any(sorted(-(-side // d) * d for side in bounds) == sorted(shape) for d in divisors)


def fit(draft: Draft, input_shape: tuple[int, int]) -> Pipeline:
    if len(input_shape) != 2 or not all(is_integer(n) and 0 < n <= MAX_SIDE for n in input_shape):
        raise InputError(
            f"an input shape is (width, height), each from 1 to {MAX_SIDE}, not {input_shape!r}"
        )
    shape, evaluated = Size(*input_shape), draft.pipeline()
    if draft.extent.fixed == shape:
        return evaluated
    head, tail = _bring_inside(draft.entries, shape)
    steps = _fill_up(head, tail, shape, (draft.batch_fill,) * draft.channels)
    note = (
        f"Fitted to a static {shape} input: {_in_words(steps)}. "
        f"Evaluation had: {_in_words(list(evaluated.steps))}."
    )
    return replace(evaluated, steps=tuple(steps), notes=(*evaluated.notes, note))


def _bring_inside(entries: list[Entry], shape: Size) -> tuple[list[Step], list[Step]]:
    """Return the steps after which the image fits `shape`, and those that follow."""
    steps = [entry.step for entry in entries]
    decisive = [i for i, entry in enumerate(entries) if entry.refit or entry.window]
    if not decisive:
        return [Resize(unless_outside(_AS_IT_IS, shape), Filter.BILINEAR)], steps
    last = decisive[-1]
    entry, head = entries[last], steps[:last]
    if entry.window:
        head = _with_new_window(head, entry.window, shape)
    elif entry.refit:
        # A letterbox may be fed by a resize of its own, which must not undo the new size.
        feeder = entries[last - 1].refit if last else None
        if feeder and isinstance(entry.step, Resize) and isinstance(head[-1], Resize):
            head[-1] = feeder(shape)
        head.append(entry.refit(shape))
    return head, steps[last + 1 :]


def _with_new_window(head: list[Step], window: Size, shape: Size) -> list[Step]:
    """The resize before a centre crop grows with it, so the crop keeps its share of the picture."""
    crop = sizes.centre_crop(*shape, round_half_even)
    if not head or not isinstance(resize := head[-1], Resize):
        return [*head, crop]
    zoom = max(shape.width / window.width, shape.height / window.height)
    rule = SizeRule(
        maximum(round_half_up(resize.size.width * zoom), shape.width),
        maximum(round_half_up(resize.size.height * zoom), shape.height),
        f"{resize.size.words}, times {zoom:.4g}",
    )
    covered = replace(sizes.fixed(*shape), words=crop.size.words)
    return [*head[:-1], replace(resize, size=rule), replace(crop, size=covered)]


def _fill_up(
    head: list[Step], tail: list[Step], shape: Size, fill: tuple[float, ...]
) -> list[Step]:
    """The first pad in `tail` fills `shape`; if there is none, a last one does, with `fill`."""
    canvas, last = sizes.fixed(*shape), head[-1]
    assert isinstance(last, Resize | Crop | Warp)
    is_full = (last.size.width, last.size.height) == (canvas.width, canvas.height)
    steps = list(head)
    for step in tail:
        if isinstance(step, Pad) and not is_full:
            corner = step.corner if step.corner == sizes.TOP_LEFT else sizes.half_the_slack(canvas)
            steps.append(replace(step, size=canvas, corner=corner))
            is_full = True
        elif isinstance(step, Crop) and step.corner != sizes.TOP_LEFT:
            steps.append(step)
            is_full = False
        elif not isinstance(step, Pad | Resize | Crop):  # The others only round the size.
            steps.append(step)
    return steps if is_full else [*steps, Pad(canvas, sizes.TOP_LEFT, fill)]


def _in_words(steps: list[Step]) -> str:
    shaping = [step for step in steps if isinstance(step, Resize | Crop | Pad | Warp)]
    words = [f"{type(step).__name__.lower()} to {step.size.words}" for step in shaping]
    return "; ".join(words) or "no change of size"

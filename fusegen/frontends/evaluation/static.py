"""Fit an evaluated pipeline to the one input shape of a static engine.

The last resize or warp takes the new size, or fits inside it if it keeps the aspect ratio.
The pipeline's own pad then fills the rest. Steps before that resize stay as they were evaluated.
"""

from dataclasses import replace

from fusegen.errors import InputError, UnsupportedError
from fusegen.frontends.evaluation.builder import Builder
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
from fusegen.ir.pipeline import (
    MAX_SIDE,
    Crop,
    Filter,
    Geometric,
    Pad,
    Pointwise,
    Resize,
    SizeRule,
    Step,
)
from fusegen.ir.sizes import Rounding

# The largest stride that the zoos' networks pad their input to.
_LARGEST_DIVISOR = 128
_UNCHANGED = SizeRule(WIDTH, HEIGHT, "its own size")


def fit_inside(shape: Size, rounding: Rounding = round_half_up) -> SizeRule:
    """The largest size with the image's aspect ratio that fits `shape`, orientation kept."""
    factor = minimum(shape.width / WIDTH, shape.height / HEIGHT)
    return sizes.scaled(factor, lambda side: maximum(rounding(side), 1), f"fit inside {shape}")


def shrink_if_larger(rule: SizeRule, shape: Size) -> SizeRule:
    """Use `rule` where its result fits inside `shape`; else shrink the image to fit."""
    shrunk = fit_inside(shape)
    excess = maximum(rule.width - shape.width, rule.height - shape.height)

    def side(own: Formula, otherwise: Formula) -> Formula:
        return if_less(0, excess, otherwise, maximum(own, 1))

    words = f"{rule.words}, or less to fit inside {shape}"
    return SizeRule(side(rule.width, shrunk.width), side(rule.height, shrunk.height), words)


def is_padded(scale: Size, shape: Size) -> bool:
    """Whether `shape` is `scale` with its sides rounded up, as 1344x800 is 1333x800."""
    divisors = [d for d in range(1, _LARGEST_DIVISOR + 1) if d & (d - 1) == 0]
    return any(sorted(-(-side // d) * d for side in scale) == sorted(shape) for d in divisors)


def fit(builder: Builder, input_shape: tuple[int, int]) -> None:
    if len(input_shape) != 2 or not all(is_integer(n) and 0 < n <= MAX_SIDE for n in input_shape):
        raise InputError(
            f"an input shape is (width, height), each from 1 to {MAX_SIDE}, not {input_shape!r}"
        )
    builder.require_image()
    shape, evaluated = Size(*input_shape), builder.steps
    if builder.bounds.fixed == shape:
        return
    if "view" in builder.fields:
        raise UnsupportedError(
            f"its clips are not always {shape}; give its Resize and its crop that size with "
            "--cfg-options"
        )
    head, tail = _refit_last_resize(builder, shape)
    builder.steps = _pad(head, tail, shape, (builder.batch_fill,) * builder.channels)
    builder.record(pads_batch=builder.conventions.pads_batch or Pad not in map(type, evaluated))
    builder.assume(
        f"Fitted to a static {shape} input: {_describe(builder.steps)}. "
        f"Evaluation had: {_describe(evaluated)}."
    )


def _refit_last_resize(builder: Builder, shape: Size) -> tuple[list[Step], list[Step]]:
    """Return the steps after which the image fits `shape`, and those that follow."""
    steps = builder.steps
    sizing = {i: how for i, step in enumerate(steps) if (how := builder.sizing.get(id(step)))}
    if not sizing:
        return [Resize(shrink_if_larger(_UNCHANGED, shape), Filter.BILINEAR)], steps
    last = max(sizing)
    refit, previous, head = sizing[last], sizing.get(last - 1), steps[:last]
    if isinstance(refit, Size):
        return _refit_centre_crop(head, refit, shape), steps[last + 1 :]
    # A letterbox may follow another resize, which must get the new size too.
    if callable(previous) and isinstance(steps[last], Resize) and isinstance(head[-1], Resize):
        head[-1] = previous(shape)
    return [*head, refit(shape)], steps[last + 1 :]


def _refit_centre_crop(head: list[Step], crop_size: Size, shape: Size) -> list[Step]:
    """The resize before a centre crop grows with it, so the crop covers the same region."""
    crop = sizes.centre_crop(*shape, round_half_even)
    if not head or not isinstance(resize := head[-1], Resize):
        return [*head, crop]
    zoom = max(shape.width / crop_size.width, shape.height / crop_size.height)
    rule = SizeRule(
        maximum(round_half_up(resize.size.width * zoom), shape.width),
        maximum(round_half_up(resize.size.height * zoom), shape.height),
        f"{resize.size.words}, times {zoom:.4g}",
    )
    covered = replace(sizes.fixed(*shape), words=crop.size.words)
    return [*head[:-1], replace(resize, size=rule), replace(crop, size=covered)]


def _pad(head: list[Step], tail: list[Step], shape: Size, fill: tuple[float, ...]) -> list[Step]:
    """The first pad in `tail` fills `shape`; if there is none, a last one does, with `fill`."""
    canvas, last = sizes.fixed(*shape), head[-1]
    is_full = last.operands[:2] == (canvas.width, canvas.height)
    steps = list(head)
    for step in tail:
        if isinstance(step, Pad) and not is_full:
            corner = step.corner if step.corner == sizes.TOP_LEFT else sizes.centred_corner(canvas)
            steps.append(replace(step, size=canvas, corner=corner))
            is_full = True
        elif isinstance(step, Crop) and step.corner != sizes.TOP_LEFT:
            steps.append(step)
            is_full = False
        elif isinstance(step, Pointwise):
            steps.append(step)
        elif not isinstance(step, Pad | Resize | Crop):  # These only round the size.
            raise UnsupportedError(f"fusegen cannot fit a {step.words[0]} to a static shape")
    return steps if is_full else [*steps, Pad(canvas, sizes.TOP_LEFT, fill)]


def _describe(steps: list[Step]) -> str:
    words = [" ".join(s.words).partition(", with")[0] for s in steps if isinstance(s, Geometric)]
    return "; ".join(words) or "no change of size"

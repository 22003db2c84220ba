"""The legacy MultiScaleFlipAug and Resize, which pass the scale on through `results`.

mmdet and mmseg differ in who sets it. In both, a Resize leaves its scale for the next one.
"""

from dataclasses import dataclass

from fusegen.errors import SourceError, UnsupportedError
from fusegen.frontends.evaluation import images, protocol
from fusegen.frontends.evaluation.arguments import Arguments
from fusegen.frontends.evaluation.builder import Builder
from fusegen.frontends.settings import is_number
from fusegen.ir import sizes
from fusegen.ir.formula import formula, round_down
from fusegen.ir.geometry import Size
from fusegen.ir.pipeline import Filter, SizeRule


@dataclass(frozen=True)
class _Relative:
    """The image's size times `ratio`, truncated, as it was after so many geometric steps."""

    ratio: float
    steps: int
    is_applied: bool = False
    """The image has been resized to it since, and `steps` counts that resize."""
    is_exact: bool = False
    """That resize gave this very size, as it did not keep the aspect ratio."""


_Scale = Size | _Relative
_USED_UP = _Relative(1.0, -1)


def multi_scale_flip(args: Arguments, builder: Builder) -> None:
    """Of the variants, take the unflipped one at a ratio of 1, or else at the first scale."""
    args.skip("flip_direction")
    if args.flag("flip", False):
        builder.note(protocol.FLIPS)
    scales, factors, ratios = (
        _scales(args),
        _ratios(args, "scale_factor"),
        _ratios(args, "img_ratios"),
    )
    if bool(factors) == bool(scales or ratios):
        raise SourceError(f"{args.name} needs either scale_factor, or img_scale or img_ratios")
    if scales and not is_number(args.get("img_scale")[0]):
        ratios = ()  # mmseg applies its ratios to a bare pair only, not to a list of pairs.
    choices = factors or ratios
    ratio = 1.0 if not choices or 1 in choices else choices[0]
    if factors:
        builder.results["scale_factor"] = ratio
    elif scales:
        builder.results["scale"] = _times(args, scales[0], ratio)
    else:
        builder.results["scale"] = _Relative(ratio, builder.geometric_steps)
    if (count := len(choices or scales)) > 1:
        chosen = builder.results["scale"] if scales else ratio
        builder.assume(protocol.several_scales(count, f"the one at {chosen}"))
    builder.results["flip"] = False
    builder.run(args.require("transforms"))


def mmdet_resize(args: Arguments, builder: Builder) -> None:
    results, overrides = builder.results, args.flag("override", False)
    args.skip("bbox_clip_border")
    if "scale" not in results and "scale_factor" in results:  # `override` is not looked at.
        results["scale"] = _Relative(results["scale_factor"], builder.geometric_steps)
    elif "scale" not in results or overrides:
        results["scale"] = _own_scale(args, builder)
    elif "scale_factor" in results:
        raise SourceError(
            f"{args.name} comes after another resize, which mmdet rejects; if it is to use its "
            "own img_scale, set override=True"
        )
    results["scale_factor"] = None  # Only its presence matters from here on.
    _resize(args, builder, images.filter_of(args))


def mmseg_resize(args: Arguments, builder: Builder, min_size: int | None = None) -> None:
    if "scale_factor" in builder.results:
        raise SourceError("mmseg's MultiScaleFlipAug takes img_ratios, not scale_factor")
    scale = builder.results["scale"] = builder.results.get("scale") or _own_scale(args, builder)
    if min_size is None or not args.flag("keep_ratio", True):
        _resize(args, builder, images.filter_of(args))
        return
    if not isinstance(scale, Size):
        raise UnsupportedError(f"{args.name} with a least size needs a fixed img_scale")
    args.skip("img_scale", "multiscale_mode", "ratio_range")
    short = max(min(scale), min_size)
    long = short * sizes.LONG_SIDE / sizes.SHORT_SIDE
    rule = SizeRule(long, formula(short), f"short edge {short}")
    images.resize_by_rule(builder, sizes.keep_ratio(rule), Filter.BILINEAR)
    builder.results["scale"] = _USED_UP


def setr_resize(args: Arguments, builder: Builder) -> None:
    """SETR's edit of mmseg's Resize, in which the crop's height is the least size."""
    args.skip("crop_size")
    min_size = args.pair("crop_size")[0] if args.flag("setr_multi_scale", False) else None
    mmseg_resize(args, builder, min_size)


def _resize(args: Arguments, builder: Builder, filter: Filter) -> None:
    args.skip("img_scale", "multiscale_mode", "ratio_range")
    scale: _Scale = builder.results["scale"]
    keep_ratio = args.flag("keep_ratio", True)
    if isinstance(scale, Size):
        (images.rescale if keep_ratio else images.resize)(builder, scale, filter)
    elif scale.steps != builder.geometric_steps or (
        scale.is_applied and not (keep_ratio or scale.is_exact)
    ):
        raise UnsupportedError(
            f"{args.name} takes its scale from the image's size before an earlier step, which no "
            "kernel can do; give MultiScaleFlipAug an img_scale"
        )
    elif not scale.is_applied:  # Resizing to the same scale again changes nothing.
        ratios = scale.ratio, scale.ratio
        images.scale_by(builder, ratios, filter, round_down, keep_ratio=keep_ratio)
        is_exact = not keep_ratio or scale.ratio == 1
        builder.results["scale"] = _Relative(scale.ratio, builder.geometric_steps, True, is_exact)


def _own_scale(args: Arguments, builder: Builder) -> _Scale:
    """Return the scale that a Resize samples, provided that it has only one to sample from."""
    scales, ratios = _scales(args), set(_ratios(args, "ratio_range"))
    if len(set(scales)) > 1 or len(ratios) > 1:
        raise UnsupportedError(f"{args.name} picks its scale at random; give it one img_scale")
    if ratios:
        ratio = ratios.pop()
        return (
            _times(args, scales[0], ratio) if scales else _Relative(ratio, builder.geometric_steps)
        )
    if not scales:
        raise SourceError(f"{args.name} has no img_scale, and is not in a MultiScaleFlipAug")
    is_range = len(scales) > 1 and args.get("multiscale_mode", "range") == "range"
    return Size(max(scales[0]), min(scales[0])) if is_range else scales[0]


def _times(args: Arguments, size: Size, ratio: float) -> Size:
    sides = {"img_scale times its ratio": [side * ratio // 1 for side in size]}
    return Size(*Arguments(sides, args.name).pair(*sides))


def _ratios(args: Arguments, key: str) -> tuple[float, ...]:
    value = args.get(key)
    ratios = () if value is None else (value,) if is_number(value) else args.numbers(key)
    if any(ratio <= 0 for ratio in ratios):
        raise args.invalid(key, "above zero")
    return ratios


def _scales(args: Arguments) -> list[Size]:
    """`img_scale` is one (W, H), or a list of them."""
    value = args.get("img_scale", [])
    if not isinstance(value, list):
        raise args.invalid("img_scale", "(width, height), or a list of those")
    pairs = [value] if any(map(is_number, value)) else value
    return [Size(*Arguments({"img_scale": pair}, args.name).pair("img_scale")) for pair in pairs]

"""The functions of `mmcv.image` that all codebases' transforms call, as IR steps."""

import math
from dataclasses import replace

import numpy as np

from fusegen.errors import SourceError
from fusegen.frontends.evaluation import static
from fusegen.frontends.evaluation.arguments import Arguments
from fusegen.frontends.evaluation.bounds import ANY_SIZE, SizeBounds
from fusegen.frontends.evaluation.builder import Builder, per_channel
from fusegen.frontends.settings import is_number
from fusegen.ir import sizes
from fusegen.ir.formula import HEIGHT, WIDTH, round_half_even, round_half_up
from fusegen.ir.geometry import Size
from fusegen.ir.pipeline import Border, Color, Filter, Pad, Resize, SizeRule
from fusegen.ir.sizes import Rounding

Fill = tuple[float, ...]

_FILTERS = {
    "cv2": {
        "nearest": Filter.NEAREST,
        "bilinear": Filter.BILINEAR,
        "bicubic": Filter.BICUBIC,
        "area": Filter.AREA,
        "lanczos": Filter.LANCZOS,
    },
    "pillow": {f.name.removeprefix("PILLOW_").lower(): f for f in Filter if f.is_pillow},
}
_COLORS = {
    "color": Color.BGR,
    "color_ignore_orientation": Color.BGR,
    "unchanged": None,
    "grayscale": Color.GRAY,
    "grayscale_ignore_orientation": Color.GRAY,
}
_COLORS_BY_CHANNELS = {1: Color.GRAY, 3: Color.BGR, 4: Color.BGRA}
_DECODERS = {"cv2": "OpenCV", "pillow": "Pillow", "turbojpeg": "TurboJPEG"}


def decode(
    args: Arguments,
    builder: Builder,
    *,
    color_key: str = "color_type",
    backend_key: str = "imdecode_backend",
    order: str = "bgr",
) -> None:
    """`imfrombytes`. The caller decodes, so the notes say what the decoder did."""
    color = (
        args.choice(color_key, _COLORS, "color") or _COLORS_BY_CHANNELS[builder.expected.count()]
    )
    decoder = args.choice(backend_key, _DECODERS, "cv2")
    flag = args.get(color_key, "color")
    # With OpenCV, mmcv applies channel_order to the flag "color" only.
    takes_order = flag == "color" or (flag == "color_ignore_orientation" and decoder == "Pillow")
    rgb = args.choice("channel_order", {"bgr": False, "rgb": True}, order)
    keeps_depth = flag == "unchanged" and args.flag("to_float32", False)
    if color is Color.BGRA and not keeps_depth:
        raise args.unsupported(color_key, "a kernel takes four channels only with to_float32=True")
    color = Color.RGB if rgb and takes_order else color
    builder.load(color, keeps_depth=keeps_depth, keeps_channels=flag == "unchanged")
    builder.origin = replace(builder.origin, decoder=args.get(backend_key, "cv2"), color_type=flag)
    if flag == "unchanged":
        builder.assume(
            "Evaluation kept each file's own channels and depth. Going by mean, std and "
            f"in_channels, the kernel takes {'' if keeps_depth else '8-bit '}{color.value} images."
        )
    elif color is Color.GRAY:
        builder.assume(
            "Evaluation had the decoder make the gray image. Given a colour image, the kernel "
            "converts as cv2.cvtColor does, which rounds differently; decode as gray to be exact."
        )
    if decoder != "OpenCV":
        builder.assume(f"Evaluation decoded with {decoder}; another decoder may give other pixels.")


def filter_of(args: Arguments, interpolation: str = "bilinear", backend: str = "cv2") -> Filter:
    filters = args.choice("backend", _FILTERS, backend)
    return args.choice("interpolation", filters, interpolation)


def resize(builder: Builder, size: Size, filter: Filter) -> None:
    """`imresize` to a size that does not depend on the image."""
    step, bounds = Resize(sizes.fixed(*size), filter), SizeBounds(size, size)
    builder.add_step(step, bounds, refit=lambda shape: Resize(sizes.fixed(*shape), filter))


def resize_by_rule(
    builder: Builder, rule: SizeRule, filter: Filter, bounds: SizeBounds = ANY_SIZE
) -> None:
    """`imresize` by a rule that keeps the aspect ratio."""
    step = Resize(rule, filter)
    builder.add_step(step, bounds, refit=lambda shape: Resize(static.fit_inside(shape), filter))


def rescale(
    builder: Builder, scale: Size, filter: Filter, rounding: Rounding = round_half_up
) -> None:
    """`imrescale`: the largest size that fits `scale` in either orientation."""
    rule, longest = sizes.keep_ratio(sizes.fixed(*scale), rounding), max(scale)
    # Truncation can leave the long side a pixel short.
    is_exact = scale.width == scale.height and rounding is round_half_up

    def refit(shape: Size) -> Resize:
        if static.is_padded(scale, shape):
            return Resize(static.shrink_if_larger(rule, shape), filter)
        return Resize(static.fit_inside(shape, rounding), filter)

    bounds = SizeBounds(largest=Size(longest, longest), long_side=longest if is_exact else None)
    builder.add_step(Resize(rule, filter), bounds, refit=refit)


def scale_by(
    builder: Builder,
    factors: tuple[float, ...],
    filter: Filter,
    rounding: Rounding,
    *,
    keep_ratio: bool,
) -> None:
    """Multiply the sides. With `keep_ratio`, that size is then the scale of `imrescale`."""
    if factors != (1, 1):
        words = "the size times " + " by ".join(f"{factor:g}" for factor in dict.fromkeys(factors))
        rule = SizeRule(rounding(WIDTH * factors[0]), rounding(HEIGHT * factors[1]), words)
        resize_by_rule(builder, sizes.keep_ratio(rule) if keep_ratio else rule, filter)


def resize_to_multiple(builder: Builder, divisor: int, filter: Filter) -> None:
    if not builder.bounds.is_multiple_of(divisor):
        rule = sizes.multiple_of(divisor)
        builder.add_step(Resize(rule, filter), replace(builder.bounds.after(rule), divisor=divisor))


def centre_crop(builder: Builder, size: Size) -> None:
    crop = sizes.centre_crop(*size, round_half_even)
    if builder.bounds.largest.width > size.width or builder.bounds.largest.height > size.height:
        builder.add_step(crop, builder.bounds.after(crop.size), refit=size)


def fill_of(args: Arguments, builder: Builder, key: str, *, spreads_integers: bool) -> Fill:
    """The constant of `impad`, from a number, one number a channel, or a dict's "img".

    OpenCV puts a single number in the first channel and zero in the others. Only the current
    generation works around that, and only for an integer.
    """
    value = args.get(key, 0)
    value = value.get("img", 0) if isinstance(value, dict) else value
    if isinstance(value, list | tuple) and all(map(is_number, value)):
        return per_channel(args, key, tuple(map(float, value)), builder)
    if not is_number(value):
        raise args.invalid(key, "a number, one number a channel, or a dict of those")
    if builder.channels == 1 or value == 0 or (spreads_integers and isinstance(value, int)):
        return (float(value),) * builder.channels
    builder.note(f"As in evaluation, {args.name} pads the first channel only with {value}.")
    return float(value), *(0.0,) * (builder.channels - 1)


def border_of(args: Arguments) -> Border:
    return args.choice("padding_mode", {border.value: border for border in Border}, "constant")


def pad_to(builder: Builder, size: Size, fill: Fill, border: Border = Border.CONSTANT) -> None:
    """`impad`: right and below, and never a crop."""
    smallest = builder.bounds.smallest
    if smallest.width >= size.width and smallest.height >= size.height:
        return
    rule = sizes.at_least(sizes.fixed(*size))
    builder.add_step(Pad(rule, sizes.TOP_LEFT, fill, border), builder.bounds.after(rule))


def pad_to_multiple(
    builder: Builder, divisor: int, fill: Fill, border: Border = Border.CONSTANT
) -> None:
    if not builder.bounds.is_multiple_of(divisor):
        rule = sizes.multiple_of(divisor)
        bounds = replace(builder.bounds.after(rule), divisor=divisor)
        builder.add_step(Pad(rule, sizes.TOP_LEFT, fill, border), bounds)


def pad_to_square(builder: Builder, divisor: int, fill: Fill, border: Border) -> None:
    """One border, up to the smallest square whose side is a multiple of `divisor`."""
    rule = sizes.square()
    if divisor > 1:
        side = sizes.up_to_multiple(rule.width, divisor)
        rule = SizeRule(side, side, f"a square, a multiple of {divisor}")
    bounds = replace(builder.bounds.after(rule), divisor=divisor)
    if long_side := builder.bounds.long_side:
        length = math.ceil(long_side / divisor) * divisor
        bounds = SizeBounds(Size(length, length), Size(length, length))
    builder.add_step(Pad(rule, sizes.TOP_LEFT, fill, border), bounds)


def normalize(args: Arguments, builder: Builder, mean: Fill, std: Fill) -> None:
    """`(x - mean) / std` in float32, to which `imnormalize`'s float64 reciprocal is equal."""
    with np.errstate(over="ignore"):
        singles = np.array(mean + std, np.float32)
    if not singles[len(mean) :].all():
        raise SourceError(f"{args.name}: std must not be zero, but is {list(std)}")
    if not np.isfinite(singles).all():
        raise SourceError(f"{args.name}: mean and std must fit in float32")
    mean, std = per_channel(args, "mean", mean, builder), per_channel(args, "std", std, builder)
    builder.normalize(mean, std)


def imnormalize(args: Arguments, builder: Builder, *, to_rgb: bool) -> None:
    if args.flag("to_rgb", to_rgb):
        builder.swap_channels()
    normalize(args, builder, args.numbers("mean"), args.numbers("std"))


def to_unit_range(builder: Builder) -> None:
    """Divide by 255. It rounds, so it cannot be folded into a later std."""
    builder.normalize((0.0,) * builder.channels, (255.0,) * builder.channels)

"""The functions of `mmcv.image` that every codebase's transforms are made of, as steps."""

import math
from dataclasses import replace

import numpy as np

from fusegen.errors import SourceError
from fusegen.frontends.evaluation import static
from fusegen.frontends.evaluation.arguments import Arguments
from fusegen.frontends.evaluation.draft import Draft, per_channel
from fusegen.frontends.evaluation.extent import ANY_SIZE, Extent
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
    "unchanged": Color.BGR,
    "grayscale": Color.GRAY,
    "grayscale_ignore_orientation": Color.GRAY,
}
_DECODERS = {"cv2": "OpenCV", "pillow": "Pillow", "turbojpeg": "TurboJPEG"}


def decode(
    settings: Arguments,
    draft: Draft,
    *,
    color_key: str = "color_type",
    backend_key: str = "imdecode_backend",
    order: str = "bgr",
) -> None:
    """`imfrombytes`. The caller decodes, so the notes say what the decoder did."""
    color = settings.choice(color_key, _COLORS, "color")
    decoder = settings.choice(backend_key, _DECODERS, "cv2")
    flag = settings.get(color_key, "color")
    # With OpenCV, mmcv heeds the channel order for the flag "color" only.
    heeded = flag == "color" or (flag == "color_ignore_orientation" and decoder == "Pillow")
    rgb = settings.choice("channel_order", {"bgr": False, "rgb": True}, order)
    draft.load(Color.RGB if rgb and heeded else color)
    if color is Color.GRAY:
        draft.note(
            "Evaluation had the decoder make the gray image. Given a colour image, the kernel "
            "converts as cv2.cvtColor does, which rounds differently; decode as gray to be exact."
        )
    if flag == "unchanged":
        draft.note("Evaluation kept each file's own channels and depth; this is for 8-bit colour.")
    if decoder != "OpenCV":
        draft.note(f"Evaluation decoded with {decoder}; another decoder may give other pixels.")


def filter_of(settings: Arguments, interpolation: str = "bilinear", backend: str = "cv2") -> Filter:
    filters = settings.choice("backend", _FILTERS, backend)
    return settings.choice("interpolation", filters, interpolation)


def resize(draft: Draft, size: Size, filter: Filter) -> None:
    """`imresize` to a size that does not depend on the image."""
    draft.reshape(
        Resize(sizes.fixed(*size), filter),
        Extent(size, size),
        refit=lambda shape: Resize(sizes.fixed(*shape), filter),
    )


def resize_by_rule(draft: Draft, rule: SizeRule, filter: Filter, extent: Extent = ANY_SIZE) -> None:
    """`imresize` by a rule that keeps the image's proportions."""
    step = Resize(rule, filter)
    draft.reshape(step, extent, refit=lambda shape: Resize(static.inside(shape), filter))


def rescale(draft: Draft, bounds: Size, filter: Filter, rounding: Rounding = round_half_up) -> None:
    """`imrescale`: the largest size that fits `bounds`, turned whichever way suits."""
    rule, longest = sizes.keep_ratio(sizes.fixed(*bounds), rounding), max(bounds)
    # Truncation can leave the long side a pixel short.
    reaches = bounds.width == bounds.height and rounding is round_half_up

    def refit(shape: Size) -> Resize:
        if static.is_padded(bounds, shape):
            return Resize(static.unless_outside(rule, shape), filter)
        return Resize(static.inside(shape, rounding), filter)

    extent = Extent(largest=Size(longest, longest), long_side=longest if reaches else None)
    draft.reshape(Resize(rule, filter), extent, refit=refit)


def scale_by(
    draft: Draft, factors: tuple[float, float], filter: Filter, rounding: Rounding, *, keep: bool
) -> None:
    """Multiply the sides. With `keep`, that size then serves as the bounds of `imrescale`."""
    if factors != (1, 1):
        words = "the size times " + " by ".join(f"{factor:g}" for factor in dict.fromkeys(factors))
        rule = SizeRule(rounding(WIDTH * factors[0]), rounding(HEIGHT * factors[1]), words)
        resize_by_rule(draft, sizes.keep_ratio(rule) if keep else rule, filter)


def resize_to_multiple(draft: Draft, divisor: int, filter: Filter) -> None:
    if not draft.extent.is_multiple_of(divisor):
        rule = sizes.multiple_of(divisor)
        draft.reshape(Resize(rule, filter), replace(draft.extent.through(rule), divisor=divisor))


def centre_crop(draft: Draft, size: Size) -> None:
    crop = sizes.centre_crop(*size, round_half_even)
    if draft.extent.largest.width > size.width or draft.extent.largest.height > size.height:
        draft.reshape(crop, draft.extent.through(crop.size), window=size)


def fill_of(settings: Arguments, draft: Draft, key: str, *, spreads_integers: bool) -> Fill:
    """The constant of `impad`, from a number, one number a channel, or a dict's "img".

    OpenCV puts a lone number in the first channel and zero in the others. Only the current
    generation works round that, and only for an integer.
    """
    value = settings.get(key, 0)
    value = value.get("img", 0) if isinstance(value, dict) else value
    if isinstance(value, list | tuple) and all(map(is_number, value)):
        return per_channel(settings, key, tuple(map(float, value)), draft)
    if not is_number(value):
        raise settings.invalid(key, "a number, one number a channel, or a dict of those")
    if draft.channels == 1 or value == 0 or (spreads_integers and isinstance(value, int)):
        return (float(value),) * draft.channels
    draft.note(
        f"{settings.name} gives {value} to the first channel only and pads the others with 0, as "
        "it did in evaluation."
    )
    return float(value), 0.0, 0.0


def border_of(settings: Arguments) -> Border:
    return settings.choice("padding_mode", {border.value: border for border in Border}, "constant")


def pad_to(draft: Draft, size: Size, fill: Fill, border: Border = Border.CONSTANT) -> None:
    """`impad`: right and below, and never a crop."""
    smallest = draft.extent.smallest
    if smallest.width >= size.width and smallest.height >= size.height:
        return
    rule = sizes.at_least(sizes.fixed(*size))
    draft.reshape(Pad(rule, sizes.TOP_LEFT, fill, border), draft.extent.through(rule))


def pad_to_multiple(
    draft: Draft, divisor: int, fill: Fill, border: Border = Border.CONSTANT
) -> None:
    if not draft.extent.is_multiple_of(divisor):
        rule = sizes.multiple_of(divisor)
        extent = replace(draft.extent.through(rule), divisor=divisor)
        draft.reshape(Pad(rule, sizes.TOP_LEFT, fill, border), extent)


def pad_to_square(draft: Draft, divisor: int, fill: Fill, border: Border = Border.CONSTANT) -> None:
    """One border, up to the least square whose side is a multiple of `divisor`."""
    rule = sizes.square()
    if divisor > 1:
        side = sizes.up_to_multiple(rule.width, divisor)
        rule = SizeRule(side, side, f"a square, a multiple of {divisor}")
    extent = replace(draft.extent.through(rule), divisor=divisor)
    if long_side := draft.extent.long_side:
        length = math.ceil(long_side / divisor) * divisor
        extent = Extent(Size(length, length), Size(length, length))
    draft.reshape(Pad(rule, sizes.TOP_LEFT, fill, border), extent)


def normalize(settings: Arguments, draft: Draft, mean: Fill, std: Fill) -> None:
    """`(x - mean) / std` in float32, to which `imnormalize`'s float64 reciprocal is equal."""
    with np.errstate(over="ignore"):
        singles = np.array(mean + std, np.float32)
    if not singles[len(mean) :].all():
        raise SourceError(f"{settings.name}: std must not be zero, but is {list(std)}")
    if not np.isfinite(singles).all():
        raise SourceError(f"{settings.name}: mean and std must fit in float32")
    draft.normalize(
        per_channel(settings, "mean", mean, draft), per_channel(settings, "std", std, draft)
    )


def imnormalize(settings: Arguments, draft: Draft, *, to_rgb: bool) -> None:
    if settings.flag("to_rgb", to_rgb):
        draft.swap_channels()
    normalize(settings, draft, settings.numbers("mean"), settings.numbers("std"))


def to_unit_range(draft: Draft) -> None:
    """Divide by 255. It is a rounding of its own, so it cannot be folded into a later std."""
    draft.normalize((0.0,) * draft.channels, (255.0,) * draft.channels)

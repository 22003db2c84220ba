"""mmocr."""

import math
from collections.abc import Callable

from fusegen.frontends.evaluation import images, mmcv, mmdet
from fusegen.frontends.evaluation.arguments import Arguments
from fusegen.frontends.evaluation.bounds import SizeBounds
from fusegen.frontends.evaluation.builder import Builder, Transform, no_ops
from fusegen.frontends.evaluation.preprocessors import image_preprocessor
from fusegen.ir import sizes
from fusegen.ir.formula import (
    HEIGHT,
    WIDTH,
    Formula,
    formula,
    maximum,
    minimum,
    round_half_even,
    round_up,
)
from fusegen.ir.geometry import Size
from fusegen.ir.pipeline import MAX_SIDE, Filter, Resize, SizeRule

# Maps the width that keeps the aspect ratio, and the maximum width, to the output width.
_WidthRule = Callable[[Formula, int], Formula]


def _load(args: Arguments, builder: Builder) -> None:
    args.skip("min_size")
    mmcv.load(args, builder)


def _inner_filter(args: Arguments) -> Filter:
    filter, keep_ratio = mmcv.inner_resize(args)
    if keep_ratio:
        raise args.unsupported("keep_ratio", "it keeps the ratio by itself; leave this out")
    return filter


def _short_scale_aspect_jitter(args: Arguments, builder: Builder) -> None:
    ratio = _single_value(args, "ratio_range")
    root = math.sqrt(_single_value(args, "aspect_ratio_range"))
    length, divisor = args.integer("short_size", 736), args.integer("scale_divisor", 1)
    factor = ratio * length / sizes.SHORT_SIDE
    width, height = (
        sizes.up_to_multiple(round_half_even(side), divisor)
        for side in (WIDTH * (factor / root), HEIGHT * (factor * root))
    )
    rule = SizeRule(width, height, f"short edge {ratio * length:g}")
    images.resize_by_rule(builder, rule, _inner_filter(args), SizeBounds(divisor=divisor))


def _single_value(args: Arguments, key: str) -> float:
    values = set(args.numbers(key)) if args.has(key) else set()
    if len(values) != 1 or min(values) <= 0:
        raise args.unsupported(key, "a range is sampled at random; give (1.0, 1.0)")
    return values.pop()


def _rescale_to_height(args: Arguments, builder: Builder) -> None:
    least, divisor = args.integer("min_width", 0, least=0), args.integer("width_divisor", 1)

    def clamp_then_round(width: Formula, limit: int) -> Formula:
        return round_half_even(minimum(maximum(width, least), limit) / divisor) * divisor

    _resize_text_line(args, builder, clamp_then_round, _inner_filter(args))


def _resize_ocr(args: Arguments, builder: Builder) -> None:
    least = args.integer("min_width", 0, least=0)
    ratio = args.number("width_downsample_ratio", 1 / 16)
    if not 1 / MAX_SIDE <= ratio <= 1:
        raise args.invalid("width_downsample_ratio", "a fraction, such as 1 / 16")
    divisor = int(1 / ratio)
    filter, border = images.filter_of(args), images.border_of(args)
    fill = images.fill_of(args, builder, "img_pad_value", spreads_integers=False)

    def round_then_clamp(width: Formula, limit: int) -> Formula:
        return minimum(maximum(round_half_even(width / divisor) * divisor, least), limit)

    if not args.flag("keep_aspect_ratio", True):
        images.resize(builder, Size(args.integer("max_width"), args.integer("height")), filter)
        return
    _resize_text_line(args, builder, round_then_clamp, filter)
    if args.has("max_width"):
        size = Size(args.integer("max_width"), args.integer("height"))
        images.pad_to(builder, size, fill, border)


def _resize_text_line(
    args: Arguments, builder: Builder, width_rule: _WidthRule, filter: Filter
) -> None:
    """A line of text gets a fixed height. Past max_width only its width is reduced."""
    # With no limit, a line that is too long for any kernel must still be refused.
    height, limit = args.integer("height"), args.integer("max_width", 2 * MAX_SIDE)

    def rule(height: int, limit: int) -> SizeRule:
        words = f"height {height}" + (f", width at most {limit}" if limit <= MAX_SIDE else "")
        return SizeRule(
            width_rule(round_up(height / HEIGHT * WIDTH), limit), formula(height), words
        )

    def refit(shape: Size) -> Resize:
        line = rule(shape.height, shape.width)
        width = minimum(maximum(line.width, 1), shape.width)
        return Resize(SizeRule(width, line.height, line.words), filter)

    # The width is least for the tallest image and greatest for the widest.
    tallest, widest = Size(1, MAX_SIDE), Size(MAX_SIDE, 1)
    bounds = SizeBounds(tallest, widest).after(rule(height, limit))
    builder.add_step(Resize(rule(height, limit), filter), bounds, refit=refit)


def _pad_to_width(args: Arguments, builder: Builder) -> None:
    size = Size(args.integer("width"), builder.bounds.smallest.height)
    images.pad_to(builder, size, *mmcv.inner_pad(args, builder))


def _multi_rotate(args: Arguments, builder: Builder) -> None:
    degrees, always = args.get("rotate_degrees", 0), args.flag("force_rotate", False)
    if degrees not in (0, [0]):
        which = "every image" if always else "each image that is taller than wide"
        builder.note(
            f"Evaluation rotated {which} by {degrees} degrees and kept the best reading; this is "
            "the unrotated image."
        )
    mmcv.compose(args, builder)


def _to_tensor(args: Arguments, builder: Builder) -> None:
    """torchvision's `to_tensor`, which scales 8-bit images only."""
    if not builder.is_float:
        images.to_unit_range(builder)


_TEXT_BOXES = "The model also takes the text boxes and their text."


def _kie_bundle(args: Arguments, builder: Builder) -> None:
    builder.note(_TEXT_BOXES)
    mmdet.format_bundle(args, builder)


V2: dict[str, Transform] = {
    "LoadImageFromFile": _load,
    "LoadImageFromNDArray": _load,
    "InferencerLoader": _load,
    "ShortScaleAspectJitter": _short_scale_aspect_jitter,
    "RescaleToHeight": _rescale_to_height,
    "PadToWidth": _pad_to_width,
    **no_ops("LoadOCRAnnotations FixInvalidPolygon PackTextDetInputs PackTextRecogInputs"),
    **no_ops("LoadKIEAnnotations PackKIEInputs", _TEXT_BOXES),
}
V1: dict[str, Transform] = {
    **mmdet.V1,
    "LoadImageFromNdarray": mmcv.load,
    "ResizeOCR": _resize_ocr,
    "MultiRotateAugOCR": _multi_rotate,
    "ToTensorOCR": _to_tensor,
    "NormalizeOCR": mmcv.normalize_tensor,
    "KIEFormatBundle": _kie_bundle,
    **no_ops("LoadTextAnnotations ResizeNoImg"),
}
PREPROCESSORS: dict[str, Transform] = {
    **mmdet.PREPROCESSORS,
    "TextDetDataPreprocessor": image_preprocessor(),
    "TextRecogDataPreprocessor": image_preprocessor(),
}

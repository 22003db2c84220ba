"""mmocr."""

import math
from collections.abc import Callable

from fusegen.frontends.evaluation import images, mmcv, mmdet
from fusegen.frontends.evaluation.arguments import Arguments
from fusegen.frontends.evaluation.draft import Draft, Transform, bystanders
from fusegen.frontends.evaluation.extent import Extent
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

# From the width that keeps a line of text's proportions, and its limit, to the width it gets.
_WidthRule = Callable[[Formula, int], Formula]


def _load(settings: Arguments, draft: Draft) -> None:
    settings.skip("min_size")
    mmcv.load(settings, draft)


def _inner_filter(settings: Arguments) -> Filter:
    filter, keep_ratio = mmcv.inner_resize(settings)
    if keep_ratio:
        raise settings.unsupported("keep_ratio", "it keeps the ratio by itself; leave this out")
    return filter


def _short_scale_aspect_jitter(settings: Arguments, draft: Draft) -> None:
    ratio = _single_value(settings, "ratio_range")
    root = math.sqrt(_single_value(settings, "aspect_ratio_range"))
    length, divisor = settings.integer("short_size", 736), settings.integer("scale_divisor", 1)
    factor = ratio * length / sizes.SHORT_SIDE
    width, height = (
        sizes.up_to_multiple(round_half_even(side), divisor)
        for side in (WIDTH * (factor / root), HEIGHT * (factor * root))
    )
    rule = SizeRule(width, height, f"short edge {ratio * length:g}")
    images.resize_by_rule(draft, rule, _inner_filter(settings), Extent(divisor=divisor))


def _single_value(settings: Arguments, key: str) -> float:
    values = set(settings.numbers(key)) if settings.has(key) else set()
    if len(values) != 1 or min(values) <= 0:
        raise settings.unsupported(key, "a range is sampled at random; give (1.0, 1.0)")
    return values.pop()


def _rescale_to_height(settings: Arguments, draft: Draft) -> None:
    least, divisor = settings.integer("min_width", 0, least=0), settings.integer("width_divisor", 1)

    def clamp_then_round(width: Formula, most: int) -> Formula:
        return round_half_even(minimum(maximum(width, least), most) / divisor) * divisor

    _resize_line(settings, draft, clamp_then_round, _inner_filter(settings))


def _resize_ocr(settings: Arguments, draft: Draft) -> None:
    least = settings.integer("min_width", 0, least=0)
    ratio = settings.number("width_downsample_ratio", 1 / 16)
    if not 1 / MAX_SIDE <= ratio <= 1:
        raise settings.invalid("width_downsample_ratio", "a fraction, such as 1 / 16")
    divisor = int(1 / ratio)
    filter, border = images.filter_of(settings), images.border_of(settings)
    fill = images.fill_of(settings, draft, "img_pad_value", spreads_integers=False)

    def round_then_clamp(width: Formula, most: int) -> Formula:
        return minimum(maximum(round_half_even(width / divisor) * divisor, least), most)

    if not settings.flag("keep_aspect_ratio", True):
        images.resize(
            draft, Size(settings.integer("max_width"), settings.integer("height")), filter
        )
        return
    _resize_line(settings, draft, round_then_clamp, filter)
    if settings.has("max_width"):
        size = Size(settings.integer("max_width"), settings.integer("height"))
        images.pad_to(draft, size, fill, border)


def _resize_line(settings: Arguments, draft: Draft, width_rule: _WidthRule, filter: Filter) -> None:
    """A line of text gets a fixed height. One that is too long is squeezed, not shrunk."""
    # With no limit, a line that is too long for any kernel must stay too long.
    height, most = settings.integer("height"), settings.integer("max_width", 2 * MAX_SIDE)

    def rule(height: int, most: int) -> SizeRule:
        words = f"height {height}" + (f", width at most {most}" if most <= MAX_SIDE else "")
        return SizeRule(width_rule(round_up(height / HEIGHT * WIDTH), most), formula(height), words)

    def refit(shape: Size) -> Resize:
        line = rule(shape.height, shape.width)
        width = minimum(maximum(line.width, 1), shape.width)
        return Resize(SizeRule(width, line.height, line.words), filter)

    # The width is least for the tallest image and greatest for the flattest.
    tallest, flattest = Size(1, MAX_SIDE), Size(MAX_SIDE, 1)
    extent = Extent(tallest, flattest).through(rule(height, most))
    draft.reshape(Resize(rule(height, most), filter), extent, refit=refit)


def _pad_to_width(settings: Arguments, draft: Draft) -> None:
    size = Size(settings.integer("width"), draft.extent.smallest.height)
    images.pad_to(draft, size, *mmcv.inner_pad(settings, draft))


def _multi_rotate(settings: Arguments, draft: Draft) -> None:
    degrees, always = settings.get("rotate_degrees", 0), settings.flag("force_rotate", False)
    if degrees not in (0, [0]):
        which = "every image" if always else "each image that is taller than wide"
        draft.note(
            f"Evaluation turned {which} by {degrees} degrees and kept the best reading; this is "
            "the image as it stands."
        )
    mmcv.compose(settings, draft)


def _to_tensor(settings: Arguments, draft: Draft) -> None:
    """torchvision's `to_tensor`, which scales 8-bit images only."""
    if not draft.is_float:
        images.to_unit_range(draft)


_TEXT_BOXES = "The model also takes the text boxes and their text."


def _kie_bundle(settings: Arguments, draft: Draft) -> None:
    draft.note(_TEXT_BOXES)
    mmdet.format_bundle(settings, draft)


V2: dict[str, Transform] = {
    "LoadImageFromFile": _load,
    "LoadImageFromNDArray": _load,
    "InferencerLoader": _load,
    "ShortScaleAspectJitter": _short_scale_aspect_jitter,
    "RescaleToHeight": _rescale_to_height,
    "PadToWidth": _pad_to_width,
    **bystanders("LoadOCRAnnotations FixInvalidPolygon PackTextDetInputs PackTextRecogInputs"),
    **bystanders("LoadKIEAnnotations PackKIEInputs", _TEXT_BOXES),
}
V1: dict[str, Transform] = {
    **mmdet.V1,
    "LoadImageFromNdarray": mmcv.load,
    "ResizeOCR": _resize_ocr,
    "MultiRotateAugOCR": _multi_rotate,
    "ToTensorOCR": _to_tensor,
    "NormalizeOCR": mmcv.normalize_tensor,
    "KIEFormatBundle": _kie_bundle,
    **bystanders("LoadTextAnnotations ResizeNoImg"),
}
PREPROCESSORS: dict[str, Transform] = {
    **mmdet.PREPROCESSORS,
    "TextDetDataPreprocessor": image_preprocessor(),
    "TextRecogDataPreprocessor": image_preprocessor(),
}

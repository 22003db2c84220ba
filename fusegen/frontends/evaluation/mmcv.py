"""The transforms that codebases share: mmcv's and mmengine's, and what the legacy ones copied."""

from fusegen.errors import SourceError, UnsupportedError
from fusegen.frontends.datasets import type_of
from fusegen.frontends.evaluation import images, protocol
from fusegen.frontends.evaluation.arguments import Arguments
from fusegen.frontends.evaluation.draft import Draft, Transform, bystanders
from fusegen.frontends.evaluation.preprocessors import image_preprocessor
from fusegen.frontends.settings import is_number
from fusegen.ir import sizes
from fusegen.ir.formula import HEIGHT, WIDTH, if_less, maximum, round_down, round_half_up
from fusegen.ir.geometry import Size
from fusegen.ir.pipeline import Border, Filter, SizeRule
from fusegen.ir.sizes import Rounding


def load(settings: Arguments, draft: Draft, order: str = "bgr") -> None:
    settings.skip("file_client_args", "backend_args", "ignore_empty")
    images.decode(settings, draft, order=order)
    if settings.flag("to_float32", False):
        draft.to_float()


def resize(settings: Arguments, draft: Draft, rounding: Rounding = round_half_up) -> None:
    settings.skip("clip_object_border", "scale_factor")
    filter, keep_ratio = images.filter_of(settings), settings.flag("keep_ratio", False)
    if settings.has("scale_factor") and not settings.has("scale"):
        factor = settings.get("scale_factor")
        factors = (factor, factor) if is_number(factor) else settings.numbers("scale_factor")
        if len(factors) != 2 or min(factors) <= 0:
            raise settings.invalid("scale_factor", "one or two numbers above zero")
        if keep_ratio and rounding is not round_half_up:
            raise settings.unsupported("scale_factor", "give a scale instead")
        images.scale_by(draft, (factors[0], factors[1]), filter, round_half_up, keep=keep_ratio)
    elif keep_ratio:
        images.rescale(draft, Size(*settings.pair("scale")), filter, rounding)
    else:
        images.resize(draft, Size(*settings.pair("scale")), filter)


def inner_resize(settings: Arguments) -> tuple[Filter, bool]:
    """The filter and `keep_ratio` of the Resize that a transform makes from its spare keys."""
    settings.skip("clip_object_border")
    if type_of({"type": settings.get("resize_type", "Resize")}) != "Resize":
        raise settings.unsupported("resize_type", "fusegen knows Resize")
    return images.filter_of(settings), settings.flag("keep_ratio", False)


def inner_pad(settings: Arguments, draft: Draft) -> tuple[images.Fill, Border]:
    """The fill and the border of the Pad that a transform makes from its `pad_cfg`."""
    inner = Arguments(settings.get("pad_cfg", {"type": "Pad"}))
    if inner.name.rpartition(".")[2] != "Pad":
        raise settings.unsupported("pad_cfg", "fusegen knows Pad")
    found = images.fill_of(inner, draft, "pad_val", spreads_integers=True), images.border_of(inner)
    inner.refuse_unread(["size"])
    return found


def shortest_edge(settings: Arguments) -> SizeRule:
    """ResizeShortestEdge, which mmdet and mmseg both have."""
    length = min(settings.pair("scale"))
    factor = length / sizes.SHORT_SIDE
    width = if_less(HEIGHT, WIDTH, factor * WIDTH, length)
    height = if_less(HEIGHT, WIDTH, length, factor * HEIGHT)
    words = f"short edge {length}"
    if settings.has("max_size"):
        limit, longer = settings.integer("max_size"), maximum(width, height)
        shrink = if_less(limit, longer, limit / longer, 1)
        width, height = width * shrink, height * shrink
        words += f", long edge at most {limit}"
    return SizeRule(round_half_up(width), round_half_up(height), words)


def pad(settings: Arguments, draft: Draft) -> None:
    fill = images.fill_of(settings, draft, "pad_val", spreads_integers=True)
    _pad(settings, draft, fill, height_first=False)


def legacy_pad(settings: Arguments, draft: Draft) -> None:
    settings.skip("seg_pad_val")
    fill = images.fill_of(settings, draft, "pad_val", spreads_integers=False)
    _pad(settings, draft, fill, height_first=True)


def _pad(settings: Arguments, draft: Draft, fill: images.Fill, *, height_first: bool) -> None:
    border, square = images.border_of(settings), settings.flag("pad_to_square", False)
    if settings.has("size") == (square or settings.has("size_divisor")):
        raise SourceError(f"{settings.name} needs either size, or size_divisor or pad_to_square")
    if square:
        images.pad_to_square(draft, settings.integer("size_divisor", 1), fill, border)
    elif settings.has("size_divisor"):
        images.pad_to_multiple(draft, settings.integer("size_divisor"), fill, border)
    else:
        first, second = settings.pair("size")
        size = Size(second, first) if height_first else Size(first, second)
        images.pad_to(draft, size, fill, border)


def _centre_crop(settings: Arguments, draft: Draft) -> None:
    settings.skip("clip_object_border", "pad_cfg")
    size = Size(*settings.pair("crop_size"))
    images.centre_crop(draft, size)
    # mmcv pads first. Each axis is either padded or cropped, so the order makes no difference.
    if settings.flag("auto_pad", False):
        images.pad_to(draft, size, *inner_pad(settings, draft))


def _normalize(settings: Arguments, draft: Draft) -> None:
    images.imnormalize(settings, draft, to_rgb=True)


def normalize_tensor(settings: Arguments, draft: Draft) -> None:
    """torchvision's `normalize`."""
    images.normalize(settings, draft, settings.numbers("mean"), settings.numbers("std"))


def _random_flip(settings: Arguments, draft: Draft) -> None:
    """Inside MultiScaleFlipAug it does as it is told, and the first variant is not flipped."""
    settings.skip("direction", "swap_seg_labels", "version")
    for key in "prob", "flip_ratio", "flip_prob":
        if settings.get(key) and "scale" not in draft.results:
            raise settings.unsupported(key, "a random flip has no one result; take it out")


def _multi_scale_flip(settings: Arguments, draft: Draft) -> None:
    """Of the variants, take the unflipped one at a ratio of 1, or else at the first scale."""
    settings.skip("flip_direction")
    if settings.flag("flip", False):
        draft.note(protocol.FLIPS)
    ratios = _ratios(settings, "img_ratios" if settings.has("img_ratios") else "scale_factor")
    ratio = 1.0 if not ratios or 1 in ratios else ratios[0]
    scales = scales_of(settings)
    if not scales and not ratios:
        raise SourceError(f"{settings.name} needs img_scale, scale_factor or img_ratios")
    if len(scales) > 1:
        ratios, ratio = (), 1.0  # mmseg applies its ratios to a single scale only.
    scale = Size(*(int(side * ratio) for side in scales[0])) if scales else ratio
    if (count := max(len(scales), len(ratios))) > 1:
        draft.note(protocol.several_scales(count, f"the one at {scale}"))
    draft.results["scale"] = scale
    draft.run(settings.require("transforms"))


def _ratios(settings: Arguments, key: str) -> tuple[float, ...]:
    value = settings.get(key)
    ratios = () if value is None else (value,) if is_number(value) else settings.numbers(key)
    if any(ratio <= 0 for ratio in ratios):
        raise settings.invalid(key, "above zero")
    return ratios


def scales_of(settings: Arguments) -> list[Size]:
    """The legacy `img_scale`: one (W, H), or a list of them."""
    value = settings.get("img_scale", [])
    several = isinstance(value, list) and not any(map(is_number, value))
    pairs = [{"img_scale": item} for item in (value if several else [value])]
    return [Size(*Arguments(pair, settings.name).pair("img_scale")) for pair in pairs]


def legacy_scale(settings: Arguments, draft: Draft) -> Size | float:
    """The size or the factor that a legacy Resize works to: MultiScaleFlipAug's, or its own."""
    settings.skip("multiscale_mode", "ratio_range", "bbox_clip_border")
    own = scales_of(settings)
    if not settings.flag("override", False) and "scale" in draft.results:
        scale: Size | float = draft.results["scale"]
        return scale
    if len(set(own)) > 1 or settings.get("ratio_range", [1, 1]) != [1, 1]:
        raise UnsupportedError(f"{settings.name} picks its scale at random; give it one img_scale")
    if not own:
        raise SourceError(f"{settings.name} has no img_scale, and is not in a MultiScaleFlipAug")
    return own[0]


def legacy_resize(settings: Arguments, draft: Draft) -> None:
    scale, filter = legacy_scale(settings, draft), images.filter_of(settings)
    keep_ratio = settings.flag("keep_ratio", True)
    if not isinstance(scale, Size):
        images.scale_by(draft, (scale, scale), filter, round_down, keep=keep_ratio)
    elif keep_ratio:
        images.rescale(draft, scale, filter)
    else:
        images.resize(draft, scale, filter)


def each_frame(settings: Arguments, draft: Draft) -> None:
    """A wrapper that runs its transforms on every frame, or on every image of a sample."""
    settings.skip("share_random_params", "scatter_key", "collate_keys")
    draft.note(protocol.FRAMES)
    draft.run(settings.require("transforms"))


def compose(settings: Arguments, draft: Draft) -> None:
    draft.run(settings.require("transforms"))


V2: dict[str, Transform] = {
    "LoadImageFromFile": load,
    "Resize": resize,
    "CenterCrop": _centre_crop,
    "Pad": pad,
    "Normalize": _normalize,
    "RandomFlip": _random_flip,
    "Compose": compose,
    "TransformBroadcaster": each_frame,
    **bystanders("LoadAnnotations ImageToTensor ToTensor"),
}
V1: dict[str, Transform] = {
    "LoadImageFromFile": load,
    "MultiScaleFlipAug": _multi_scale_flip,
    "Resize": legacy_resize,
    "Pad": legacy_pad,
    "Normalize": _normalize,
    "RandomFlip": _random_flip,
    "Compose": compose,
    **bystanders("LoadAnnotations ImageToTensor ToTensor ToDataContainer Collect"),
}
PREPROCESSORS: dict[str, Transform] = {
    "ImgDataPreprocessor": image_preprocessor(),
    **bystanders("BaseDataPreprocessor"),
}

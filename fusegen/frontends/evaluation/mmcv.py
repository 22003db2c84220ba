"""The transforms that codebases share: mmcv's and mmengine's, and what the legacy ones copied."""

from fusegen.errors import SourceError, UnsupportedError
from fusegen.frontends.datasets import type_of
from fusegen.frontends.evaluation import images, protocol
from fusegen.frontends.evaluation.arguments import Arguments
from fusegen.frontends.evaluation.builder import Builder, Transform, no_ops
from fusegen.frontends.evaluation.preprocessors import image_preprocessor
from fusegen.frontends.settings import is_number
from fusegen.ir import sizes
from fusegen.ir.formula import HEIGHT, WIDTH, if_less, maximum, round_down, round_half_up
from fusegen.ir.geometry import Size
from fusegen.ir.pipeline import Border, Filter, SizeRule
from fusegen.ir.sizes import Rounding


def load(args: Arguments, builder: Builder, order: str = "bgr") -> None:
    args.skip("file_client_args", "backend_args", "ignore_empty")
    images.decode(args, builder, order=order)
    if args.flag("to_float32", False):
        builder.to_float()


def resize(args: Arguments, builder: Builder, rounding: Rounding = round_half_up) -> None:
    args.skip("clip_object_border", "scale_factor")
    filter, keep_ratio = images.filter_of(args), args.flag("keep_ratio", False)
    if args.has("scale_factor") and not args.has("scale"):
        factor = args.get("scale_factor")
        factors = (factor, factor) if is_number(factor) else args.numbers("scale_factor")
        if len(factors) != 2 or min(factors) <= 0:
            raise args.invalid("scale_factor", "one or two numbers above zero")
        if keep_ratio and rounding is not round_half_up:
            raise args.unsupported("scale_factor", "give a scale instead")
        images.scale_by(builder, factors, filter, round_half_up, keep_ratio=keep_ratio)
    elif keep_ratio:
        images.rescale(builder, Size(*args.pair("scale")), filter, rounding)
    else:
        images.resize(builder, Size(*args.pair("scale")), filter)


def inner_resize(args: Arguments) -> tuple[Filter, bool]:
    """The filter and `keep_ratio` of the Resize that a transform builds from its other keys."""
    args.skip("clip_object_border")
    if type_of({"type": args.get("resize_type", "Resize")}) != "Resize":
        raise args.unsupported("resize_type", "fusegen knows Resize")
    return images.filter_of(args), args.flag("keep_ratio", False)


def inner_pad(args: Arguments, builder: Builder) -> tuple[images.Fill, Border]:
    """The fill and the border of the Pad that a transform makes from its `pad_cfg`."""
    inner = Arguments(args.get("pad_cfg", {"type": "Pad"}))
    if inner.name.rpartition(".")[2] != "Pad":
        raise args.unsupported("pad_cfg", "fusegen knows Pad")
    inner.refuse_unread(["size", "pad_val", "padding_mode"])
    return images.fill_of(inner, builder, "pad_val", spreads_integers=True), images.border_of(inner)


def shortest_edge(args: Arguments) -> SizeRule:
    """ResizeShortestEdge, which mmdet and mmseg both have."""
    length = min(args.pair("scale"))
    factor = length / sizes.SHORT_SIDE
    width = if_less(HEIGHT, WIDTH, factor * WIDTH, length)
    height = if_less(HEIGHT, WIDTH, length, factor * HEIGHT)
    words = f"short edge {length}"
    if args.has("max_size"):
        limit, longer = args.integer("max_size"), maximum(width, height)
        shrink = if_less(limit, longer, limit / longer, 1)
        width, height = width * shrink, height * shrink
        words += f", long edge at most {limit}"
    return SizeRule(round_half_up(width), round_half_up(height), words)


def pad(args: Arguments, builder: Builder) -> None:
    fill = images.fill_of(args, builder, "pad_val", spreads_integers=True)
    _pad(args, builder, fill, height_first=False)


def legacy_pad(args: Arguments, builder: Builder) -> None:
    args.skip("seg_pad_val")
    fill = images.fill_of(args, builder, "pad_val", spreads_integers=False)
    _pad(args, builder, fill, height_first=True)


def _pad(args: Arguments, builder: Builder, fill: images.Fill, *, height_first: bool) -> None:
    border, square = images.border_of(args), args.flag("pad_to_square", False)
    if args.has("size") == (square or args.has("size_divisor")):
        raise SourceError(f"{args.name} needs either size, or size_divisor or pad_to_square")
    if square:
        images.pad_to_square(builder, args.integer("size_divisor", 1), fill, border)
    elif args.has("size_divisor"):
        images.pad_to_multiple(builder, args.integer("size_divisor"), fill, border)
    else:
        first, second = args.pair("size")
        size = Size(second, first) if height_first else Size(first, second)
        images.pad_to(builder, size, fill, border)


def _centre_crop(args: Arguments, builder: Builder) -> None:
    args.skip("clip_object_border", "pad_cfg")
    size = Size(*args.pair("crop_size"))
    images.centre_crop(builder, size)
    # mmcv pads first. Each axis is either padded or cropped, so the order makes no difference.
    if args.flag("auto_pad", False):
        images.pad_to(builder, size, *inner_pad(args, builder))


def _normalize(args: Arguments, builder: Builder) -> None:
    images.imnormalize(args, builder, to_rgb=True)


def normalize_tensor(args: Arguments, builder: Builder) -> None:
    """torchvision's `normalize`."""
    images.normalize(args, builder, args.numbers("mean"), args.numbers("std"))


def _random_flip(args: Arguments, builder: Builder) -> None:
    """Inside MultiScaleFlipAug the wrapper decides, and its first variant is not flipped."""
    args.skip("direction", "swap_seg_labels", "version")
    for key in "prob", "flip_ratio", "flip_prob":
        if args.get(key) and "scale" not in builder.results:
            raise args.unsupported(key, "a random flip has no one result; take it out")


def _multi_scale_flip(args: Arguments, builder: Builder) -> None:
    """Of the variants, take the unflipped one at a ratio of 1, or else at the first scale."""
    args.skip("flip_direction")
    if args.flag("flip", False):
        builder.note(protocol.FLIPS)
    ratios = _ratios(args, "img_ratios" if args.has("img_ratios") else "scale_factor")
    ratio = 1.0 if not ratios or 1 in ratios else ratios[0]
    scales = scales_of(args)
    if not scales and not ratios:
        raise SourceError(f"{args.name} needs img_scale, scale_factor or img_ratios")
    if len(scales) > 1:
        ratios, ratio = (), 1.0  # mmseg applies its ratios to a single scale only.
    scale = Size(*(int(side * ratio) for side in scales[0])) if scales else ratio
    if (count := max(len(scales), len(ratios))) > 1:
        builder.note(protocol.several_scales(count, f"the one at {scale}"))
    builder.results["scale"] = scale
    builder.run(args.require("transforms"))


def _ratios(args: Arguments, key: str) -> tuple[float, ...]:
    value = args.get(key)
    ratios = () if value is None else (value,) if is_number(value) else args.numbers(key)
    if any(ratio <= 0 for ratio in ratios):
        raise args.invalid(key, "above zero")
    return ratios


def scales_of(args: Arguments) -> list[Size]:
    """The legacy `img_scale`: one (W, H), or a list of them."""
    value = args.get("img_scale", [])
    several = isinstance(value, list) and not any(map(is_number, value))
    pairs = [{"img_scale": item} for item in (value if several else [value])]
    return [Size(*Arguments(pair, args.name).pair("img_scale")) for pair in pairs]


def legacy_scale(args: Arguments, builder: Builder) -> Size | float:
    """The size or the factor that a legacy Resize uses: MultiScaleFlipAug's, or its own."""
    args.skip("multiscale_mode", "ratio_range", "bbox_clip_border")
    own = scales_of(args)
    if not args.flag("override", False) and "scale" in builder.results:
        scale: Size | float = builder.results["scale"]
        return scale
    if len(set(own)) > 1 or args.get("ratio_range", [1, 1]) != [1, 1]:
        raise UnsupportedError(f"{args.name} picks its scale at random; give it one img_scale")
    if not own:
        raise SourceError(f"{args.name} has no img_scale, and is not in a MultiScaleFlipAug")
    return own[0]


def legacy_resize(args: Arguments, builder: Builder) -> None:
    scale, filter = legacy_scale(args, builder), images.filter_of(args)
    keep_ratio = args.flag("keep_ratio", True)
    if not isinstance(scale, Size):
        images.scale_by(builder, (scale, scale), filter, round_down, keep_ratio=keep_ratio)
    elif keep_ratio:
        images.rescale(builder, scale, filter)
    else:
        images.resize(builder, scale, filter)


def each_frame(args: Arguments, builder: Builder) -> None:
    """A wrapper that runs its transforms on every frame, or on every image of a sample."""
    args.skip("share_random_params", "scatter_key", "collate_keys")
    builder.note(protocol.FRAMES)
    builder.run(args.require("transforms"))


def compose(args: Arguments, builder: Builder) -> None:
    builder.run(args.require("transforms"))


V2: dict[str, Transform] = {
    "LoadImageFromFile": load,
    "Resize": resize,
    "CenterCrop": _centre_crop,
    "Pad": pad,
    "Normalize": _normalize,
    "RandomFlip": _random_flip,
    "Compose": compose,
    "TransformBroadcaster": each_frame,
    **no_ops("LoadAnnotations ImageToTensor ToTensor"),
}
V1: dict[str, Transform] = {
    "LoadImageFromFile": load,
    "MultiScaleFlipAug": _multi_scale_flip,
    "Resize": legacy_resize,
    "Pad": legacy_pad,
    "Normalize": _normalize,
    "RandomFlip": _random_flip,
    "Compose": compose,
    **no_ops("LoadAnnotations ImageToTensor ToTensor ToDataContainer Collect"),
}
PREPROCESSORS: dict[str, Transform] = {
    "ImgDataPreprocessor": image_preprocessor(),
    **no_ops("BaseDataPreprocessor"),
}

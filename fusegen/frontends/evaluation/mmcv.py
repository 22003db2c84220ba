"""The transforms that codebases share: mmcv's and mmengine's, and what the legacy ones copied."""

from fusegen.errors import SourceError, UnsupportedError
from fusegen.frontends.datasets import type_of
from fusegen.frontends.evaluation import images, legacy_resize, protocol
from fusegen.frontends.evaluation.arguments import Arguments
from fusegen.frontends.evaluation.builder import Builder, NoOp, Transform, no_ops, unsupported
from fusegen.frontends.evaluation.preprocessors import image_preprocessor
from fusegen.frontends.settings import is_number
from fusegen.ir import sizes
from fusegen.ir.formula import HEIGHT, WIDTH, if_less, maximum, round_half_up
from fusegen.ir.geometry import Size
from fusegen.ir.pipeline import Border, Filter, SizeRule
from fusegen.ir.sizes import Rounding


def load(args: Arguments, builder: Builder, order: str = "bgr") -> None:
    args.skip("file_client_args", "backend_args", "ignore_empty")
    images.decode(args, builder, order=order)
    if args.flag("to_float32", False):
        builder.to_float()


def load_unless_loaded(args: Arguments, builder: Builder) -> None:
    """A loader that takes the array in `results`, if an earlier step has put one there."""
    if not builder.is_loaded:
        load(args, builder)
        return
    args.skip("file_client_args", "backend_args", "ignore_empty", "color_type", "imdecode_backend")
    if args.flag("to_float32", False):
        builder.to_float()


def resize(args: Arguments, builder: Builder, rounding: Rounding = round_half_up) -> None:
    args.skip("clip_object_border", "scale_factor")
    filter, keep_ratio = images.filter_of(args), args.flag("keep_ratio", False)
    if isinstance(args.get("scale"), float):  # mmcv may take it for a factor.
        raise args.invalid("scale", "a size in whole pixels; a factor belongs in scale_factor")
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


def random_flip(args: Arguments, builder: Builder, default: float | None = None) -> None:
    """Inside MultiScaleFlipAug the wrapper decides, and its first variant is not flipped."""
    args.skip("direction", "swap_seg_labels", "version")
    given = {key: args.get(key) for key in ("prob", "flip_ratio", "flip_prob") if args.has(key)}
    if any(given.values() if given else [default]) and "flip" not in builder.results:
        raise UnsupportedError(
            f"{args.name} is a random flip, which has no one result; for the unflipped image, "
            f"pass --alias {args.name}="
        )


class _ImageToTensor(NoOp):
    def __call__(self, args: Arguments, builder: Builder) -> None:
        builder.results["is_chw"] = True


class _ToTensor(NoOp):
    """Unlike ImageToTensor, it does not transpose."""

    def __call__(self, args: Arguments, builder: Builder) -> None:
        keys = args.get("keys")
        if isinstance(keys, list) and "img" in keys and "is_chw" not in builder.results:
            raise args.unsupported("keys", "it leaves HWC; use ImageToTensor, and --layout nhwc")


def each_frame(args: Arguments, builder: Builder) -> None:
    """A wrapper that runs its transforms on every frame, or on every image of a sample."""
    args.skip("share_random_params", "scatter_key", "collate_keys")
    builder.note(protocol.FRAMES)
    builder.run(args.require("transforms"))


def compose(args: Arguments, builder: Builder) -> None:
    builder.run(args.require("transforms"))


# Stock transforms that change the image. Their refusal must not suggest an alias.
_NO_KERNEL = {
    **unsupported(
        "AdjustGamma AutoContrast CLAHE Corrupt Equalize Invert RGB2Gray Rerange ToGray Transpose",
        "no kernel computes it",
    ),
    **unsupported(
        "Albu Albumentation Albumentations ImgAug ImgAugWrapper TorchVisionWrapper",
        "fusegen does not read that library's transforms",
    ),
    **unsupported(
        "PhotoMetricDistortion RandomChoiceResize RandomCrop RandomResize RandomResizedCrop "
        "RandomRotate",
        "it is random; name a config whose test pipeline is not",
    ),
    **unsupported("LoadMultiChannelImageFromFiles", "the model takes several files' channels"),
}
V2: dict[str, Transform] = {
    "LoadImageFromFile": load,
    "Resize": resize,
    "CenterCrop": _centre_crop,
    "Pad": pad,
    "Normalize": _normalize,
    "RandomFlip": random_flip,
    "Compose": compose,
    "TransformBroadcaster": each_frame,
    "ImageToTensor": _ImageToTensor(),
    "ToTensor": _ToTensor(),
    **no_ops("LoadAnnotations"),
    **_NO_KERNEL,
}
V1: dict[str, Transform] = {
    "LoadImageFromFile": load,
    "MultiScaleFlipAug": legacy_resize.multi_scale_flip,
    "Resize": legacy_resize.mmdet_resize,
    "Pad": legacy_pad,
    "Normalize": _normalize,
    "RandomFlip": random_flip,
    "Compose": compose,
    "ImageToTensor": _ImageToTensor(),
    "ToTensor": _ToTensor(),
    **no_ops("LoadAnnotations ToDataContainer Collect"),
    **_NO_KERNEL,
}
PREPROCESSORS: dict[str, Transform] = {
    "ImgDataPreprocessor": image_preprocessor(),
    **no_ops("BaseDataPreprocessor"),
}

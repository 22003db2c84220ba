"""mmpretrain, and mmclassification before it."""

from functools import partial

from fusegen.frontends.evaluation import images
from fusegen.frontends.evaluation.arguments import Arguments
from fusegen.frontends.evaluation.bounds import ANY_SIZE, SizeBounds
from fusegen.frontends.evaluation.builder import Builder, Transform, no_ops
from fusegen.frontends.evaluation.mmcv import each_frame, random_flip
from fusegen.frontends.evaluation.preprocessors import cast_and_normalize, image_preprocessor
from fusegen.ir import sizes
from fusegen.ir.formula import HEIGHT, WIDTH, formula, if_less, round_down, round_half_even
from fusegen.ir.geometry import Size
from fusegen.ir.pipeline import MAX_SIDE, Crop, Filter, Point, SizeRule

_EDGES = {edge: edge for edge in ("short", "long", "width", "height")}


def _resize_edge(args: Arguments, builder: Builder) -> None:
    edge = args.choice("edge", _EDGES, "short")
    _set_edge(builder, edge, args.integer("scale"), images.filter_of(args))


def _set_edge(builder: Builder, edge: str, length: int, filter: Filter) -> None:
    """One edge becomes `length`; the other follows, truncated."""
    width, height = round_down(length * WIDTH / HEIGHT), round_down(length * HEIGHT / WIDTH)
    square = Size(length, length)
    if edge == "short":
        rule, bounds = sizes.short_edge(length), SizeBounds(smallest=square)
    elif edge == "long":
        sides = if_less(HEIGHT, WIDTH, length, width), if_less(HEIGHT, WIDTH, height, length)
        rule = SizeRule(*sides, f"long edge {length}")
        bounds = SizeBounds(largest=square, long_side=length)
    elif edge == "width":
        rule = SizeRule(formula(length), height, f"width {length}")
        bounds = SizeBounds(Size(length, 1), Size(length, MAX_SIDE))
    else:
        rule = SizeRule(width, formula(length), f"height {length}")
        bounds = SizeBounds(Size(1, length), Size(MAX_SIDE, length))
    images.resize_by_rule(builder, rule, filter, bounds)


def _efficientnet_crop(args: Arguments, builder: Builder, interpolation: str = "bicubic") -> None:
    """Crop a share of the short side, which need not be whole pixels, then resize."""
    length, padding = args.integer("crop_size"), args.integer("crop_padding", 32, least=0)
    side = length / (length + padding) * sizes.SHORT_SIDE
    left, top = (round_half_even((full - side) / 2) for full in (WIDTH, HEIGHT))
    # The last index is truncated towards zero, so a crop of less than one pixel takes one.
    width, height = (
        if_less(first + side, 1, 1, round_down(first + side - 1) - first + 1)
        for first in (left, top)
    )
    words = f"the middle square, {length}/{length + padding} of the short edge"
    builder.add_step(Crop(SizeRule(width, height, words), Point(left, top)), ANY_SIZE)
    images.resize(builder, Size(length, length), images.filter_of(args, interpolation))


def _legacy_resize(args: Arguments, builder: Builder) -> None:
    height, width = args.pair("size", least=-1)
    if height < 1 or width == 0:
        raise args.invalid("size", "(height, width), or (length, -1)")
    edge, filter = args.choice("adaptive_side", _EDGES, "short"), images.filter_of(args)
    if width == -1:
        _set_edge(builder, edge, height, filter)
    else:
        images.resize(builder, Size(width, height), filter)


def _legacy_centre_crop(args: Arguments, builder: Builder) -> None:
    if args.flag("efficientnet_style", False):
        _efficientnet_crop(args, builder, "bilinear")
    else:
        args.skip("crop_padding", "interpolation", "backend")
        height, width = args.pair("crop_size")
        images.centre_crop(builder, Size(width, height))


def _self_supervised(args: Arguments, builder: Builder) -> None:
    """It accepts the settings of a pad, but never pads."""
    args.skip("pad_size_divisor", "pad_value")
    cast_and_normalize(args, builder, ("to_rgb", "bgr_to_rgb", "rgb_to_bgr"))


V2: dict[str, Transform] = {
    "ResizeEdge": _resize_edge,
    "EfficientNetCenterCrop": _efficientnet_crop,
    "ApplyToList": each_frame,
    **no_ops("PackInputs PackClsInputs PackMultiTaskInputs CleanCaption OFAAddObjects"),
}
V1: dict[str, Transform] = {
    "Resize": _legacy_resize,
    "CenterCrop": _legacy_centre_crop,
    "RandomFlip": partial(random_flip, default=0.5),
}
PREPROCESSORS: dict[str, Transform] = {
    "ClsDataPreprocessor": image_preprocessor("to_onehot num_classes", ("to_rgb",)),
    "MultiModalDataPreprocessor": image_preprocessor(swap_keys=("to_rgb",)),
    "SelfSupDataPreprocessor": _self_supervised,
}

"""mmsegmentation."""

from fusegen.errors import SourceError
from fusegen.frontends.evaluation import images, legacy_resize, mmcv
from fusegen.frontends.evaluation.arguments import Arguments
from fusegen.frontends.evaluation.builder import Builder, Transform, no_ops
from fusegen.frontends.evaluation.preprocessors import cast_and_normalize
from fusegen.ir import sizes
from fusegen.ir.geometry import Size
from fusegen.ir.pipeline import Filter


def _resize_to_multiple(args: Arguments, builder: Builder) -> None:
    divisor = args.integer("size_divisor", 32)
    images.resize_to_multiple(builder, divisor, images.filter_of(args))


def _resize_shortest_edge(args: Arguments, builder: Builder) -> None:
    images.resize_by_rule(builder, sizes.keep_ratio(mmcv.shortest_edge(args)), Filter.BILINEAR)


def _legacy_resize(args: Arguments, builder: Builder) -> None:
    if args.has("setr_multi_scale"):
        builder.assume(f"{args.name} has setr_multi_scale, so it is taken to be that of SETR.")
        legacy_resize.setr_resize(args, builder)
        return
    min_size = args.integer("min_size") if args.has("min_size") else None
    legacy_resize.mmseg_resize(args, builder, min_size)


def _preprocess(args: Arguments, builder: Builder) -> None:
    """Its own `size` and `size_divisor` are for training. A test pads by `test_cfg` alone."""
    args.skip("size", "size_divisor", "seg_pad_val")
    swap_keys = "bgr_to_rgb", "rgb_to_bgr"
    args.skip(*swap_keys)
    cast_and_normalize(args, builder, swap_keys if builder.channels == 3 else ())
    builder.batch_fill = args.number("pad_val", 0)
    if not args.get("test_cfg"):
        return
    test = Arguments(args.get("test_cfg"), f"{args.name}'s test_cfg")
    fill = (builder.batch_fill,) * builder.channels
    if test.has("size") == test.has("size_divisor"):
        raise SourceError(f"{test.name} needs either size or size_divisor")
    if test.has("size"):
        height, width = test.pair("size")
        images.pad_to(builder, Size(width, height), fill)
    else:
        images.pad_to_multiple(builder, test.integer("size_divisor"), fill)
    test.refuse_unread()


V2: dict[str, Transform] = {
    "LoadImageFromNDArray": mmcv.load_unless_loaded,
    "InferencerLoader": mmcv.load,
    "ResizeToMultiple": _resize_to_multiple,
    "ResizeShortestEdge": _resize_shortest_edge,
    **no_ops("LoadDepthAnnotation PackSegInputs"),
}
V1: dict[str, Transform] = {
    "Resize": _legacy_resize,
    "ResizeToMultiple": _resize_to_multiple,
    **no_ops("DefaultFormatBundle"),
}
PREPROCESSORS: dict[str, Transform] = {"SegDataPreProcessor": _preprocess}

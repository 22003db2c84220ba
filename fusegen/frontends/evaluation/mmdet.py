"""mmdetection."""

from fusegen.errors import SourceError
from fusegen.frontends.evaluation import images, mmcv
from fusegen.frontends.evaluation.arguments import Arguments
from fusegen.frontends.evaluation.bounds import ANY_SIZE, SizeBounds
from fusegen.frontends.evaluation.builder import Builder, Transform, no_ops, per_channel
from fusegen.frontends.evaluation.preprocessors import image_preprocessor
from fusegen.frontends.settings import is_integer
from fusegen.ir import sizes
from fusegen.ir.formula import HEIGHT, WIDTH, minimum, round_down, round_half_up
from fusegen.ir.geometry import Size
from fusegen.ir.pipeline import MAX_SIDE, Crop, Pad, SizeRule

FOR_TRAINING = "pad_mask mask_pad_value pad_seg seg_pad_value boxtype2tensor"
_BOXINST = "mask_stride pairwise_size pairwise_dilation pairwise_color_thresh bottom_pixels_removed"


def _fix_scale_resize(args: Arguments, builder: Builder) -> None:
    mmcv.resize(args, builder, round_down)


def _fix_shape_resize(args: Arguments, builder: Builder) -> None:
    args.skip("clip_object_border", "pad_val")
    size = Size(args.integer("width"), args.integer("height"))
    filter = images.filter_of(args)
    if not args.flag("keep_ratio", False):
        images.resize(builder, size, filter)
        return
    builder.record(uniform_scale_factor=True)
    factor = minimum(size.width / WIDTH, size.height / HEIGHT)
    rule = sizes.keep_ratio(sizes.scaled(factor, round_half_up, f"fit inside {size}"))
    images.resize_by_rule(builder, rule, filter, SizeBounds(largest=size))
    images.pad_to(builder, size, images.fill_of(args, builder, "pad_val", spreads_integers=True))


def _resize_shortest_edge(args: Arguments, builder: Builder) -> None:
    rule, (filter, keep_ratio) = mmcv.shortest_edge(args), mmcv.inner_resize(args)
    images.resize_by_rule(builder, sizes.keep_ratio(rule) if keep_ratio else rule, filter)


def _centre_pad(args: Arguments, builder: Builder) -> None:
    """RandomCenterCropPad, which in test mode puts the image in the middle of its `mean`."""
    args.skip("std", "bbox_clip_border", "crop_size", "ratios", "border")
    if not args.flag("test_mode", False):
        raise args.unsupported("test_mode", "it crops at random; set test_mode=True")
    if not builder.is_float:
        raise SourceError(f"{args.name} needs a float32 image; load it with to_float32=True")
    extra = args.integer("test_pad_add_pix", 0, least=0)
    match args.get("test_pad_mode", ["logical_or", 127]):
        case ["logical_or", mask] if is_integer(mask) and 0 < mask < MAX_SIDE and mask % 2:
            canvas, may_be_odd_and_full = sizes.bits_set(mask, extra), extra == 0
        case ["size_divisor", divisor] if is_integer(divisor) and 1 < divisor < MAX_SIDE:
            canvas, may_be_odd_and_full = sizes.multiple_of(divisor), divisor % 2 == 1
        case _:
            known = "logical_or with an odd mask, and size_divisor above 1"
            raise args.unsupported("test_pad_mode", f"fusegen knows {known}")
    if may_be_odd_and_full:
        # It copies half the canvas, rounded down, to each side of the image's middle. So an image
        # that fills an odd canvas loses its last column or row to the fill.
        width, height = (
            minimum(side, round_down(side / 2) + round_down(full / 2))
            for side, full in ((WIDTH, canvas.width), (HEIGHT, canvas.height))
        )
        words = "the image, less the last line of a side that would fill the canvas"
        builder.add_step(Crop(SizeRule(width, height, words), sizes.TOP_LEFT), ANY_SIZE)
    mean = per_channel(args, "mean", args.numbers("mean"), builder)
    fill = mean[::-1] if args.flag("to_rgb", False) else mean
    builder.add_step(Pad(canvas, sizes.centre_on_centre(canvas), fill), ANY_SIZE)


def format_bundle(args: Arguments, builder: Builder) -> None:
    if args.flag("img_to_float", True):
        builder.to_float()
    padding = Arguments(args.get("pad_val", {}), f"{args.name}'s pad_val")
    builder.batch_fill = padding.number("img", 0)


preprocess = image_preprocessor(FOR_TRAINING)
_PROPOSALS = no_ops("LoadProposals", "The model also takes proposals, scaled like the image.")

V2: dict[str, Transform] = {
    "LoadImageFromNDArray": mmcv.load_unless_loaded,
    "InferencerLoader": mmcv.load,
    "FixScaleResize": _fix_scale_resize,
    "FixShapeResize": _fix_shape_resize,
    "ResizeShortestEdge": _resize_shortest_edge,
    "RandomCenterCropPad": _centre_pad,
    "ProposalBroadcaster": mmcv.compose,
    **_PROPOSALS,
    **no_ops("LoadPanopticAnnotations LoadTrackAnnotations LoadEmptyAnnotations"),
    **no_ops("LoadTextAnnotations FilterAnnotations"),
    **no_ops("PackDetInputs PackTrackInputs PackReIDInputs"),
}
V1: dict[str, Transform] = {
    "LoadImageFromWebcam": mmcv.load_unless_loaded,
    "RandomCenterCropPad": _centre_pad,
    "DefaultFormatBundle": format_bundle,
    **_PROPOSALS,
    **no_ops("LoadPanopticAnnotations WrapFieldsToLists"),
}
PREPROCESSORS: dict[str, Transform] = {
    "DetDataPreprocessor": preprocess,
    "BoxInstDataPreprocessor": image_preprocessor(f"{FOR_TRAINING} {_BOXINST}"),
    "TrackDataPreprocessor": image_preprocessor(f"{FOR_TRAINING} use_det_processor"),
    "ReIDDataPreprocessor": image_preprocessor("to_onehot num_classes", ("to_rgb",)),
}

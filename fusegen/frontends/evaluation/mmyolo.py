"""mmyolo: the letterbox."""

from fusegen.frontends.evaluation import images, mmdet, static
from fusegen.frontends.evaluation.arguments import Arguments
from fusegen.frontends.evaluation.bounds import SizeBounds
from fusegen.frontends.evaluation.builder import Builder, Transform, no_ops
from fusegen.ir import sizes
from fusegen.ir.formula import HEIGHT, WIDTH, minimum, round_down, round_half_even
from fusegen.ir.geometry import Size
from fusegen.ir.pipeline import Filter, Pad, Resize, SizeRule


def _keep_ratio_resize(args: Arguments, builder: Builder) -> None:
    """Area to shrink and bilinear to enlarge, whatever `interpolation` says."""
    args.skip("clip_object_border", "interpolation")
    if not args.flag("keep_ratio", True):
        raise args.invalid("keep_ratio", "true")
    filter = args.choice("backend", {"cv2": Filter.AREA_OR_BILINEAR}, "cv2")
    images.rescale(builder, Size(*args.pair("scale")), filter, round_down)


def _letter_resize(args: Arguments, builder: Builder) -> None:
    args.skip("clip_object_border")
    builder.record(letterbox=True, half_pad_param=bool(args.get("half_pad_param")))
    size, filter = Size(*args.pair("scale")), images.filter_of(args)
    fill = images.fill_of(args, builder, "pad_val", spreads_integers=True)
    enlarges, mini = args.flag("allow_scale_up", True), args.flag("use_mini_pad", False)
    if args.flag("stretch_only", False) and not mini:
        images.resize(builder, size, filter)
        return

    largest = builder.bounds.largest
    if enlarges or largest.width > size.width or largest.height > size.height:
        factor = minimum(size.height / HEIGHT, size.width / WIDTH)
        words = f"fit inside {size}" if enlarges else f"fit inside {size}, never enlarging"
        rule = sizes.scaled(factor if enlarges else minimum(factor, 1), round_half_even, words)

        def refit(shape: Size) -> Resize:
            fitted = static.fit_inside(shape, round_half_even)
            return Resize(fitted if enlarges else _no_larger(fitted), filter)

        builder.add_step(Resize(rule, filter), SizeBounds(largest=size), refit=refit)

    canvas, bounds = sizes.fixed(*size), SizeBounds(size, size)
    if mini:
        canvas = sizes.mini_pad(*size)
        whole = bounds.is_multiple_of(sizes.MINI_PAD_STRIDE)
        bounds = SizeBounds(largest=size, divisor=sizes.MINI_PAD_STRIDE if whole else 1)
    builder.add_step(Pad(canvas, sizes.centred_corner(canvas), fill), bounds)


def _no_larger(rule: SizeRule) -> SizeRule:
    width, height = minimum(rule.width, WIDTH), minimum(rule.height, HEIGHT)
    return SizeRule(width, height, f"{rule.words}, never enlarging")


V2: dict[str, Transform] = {
    **mmdet.V2,
    "YOLOv5KeepRatioResize": _keep_ratio_resize,
    "LetterResize": _letter_resize,
    **no_ops("PackPoseInputs RemoveDataElement RegularizeRotatedBox Polygon2Mask"),
}
PREPROCESSORS: dict[str, Transform] = {
    **mmdet.PREPROCESSORS,
    "YOLOv5DetDataPreprocessor": mmdet.preprocess,
    "PPYOLOEDetDataPreprocessor": mmdet.preprocess,
}

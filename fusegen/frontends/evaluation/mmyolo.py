"""mmyolo: the letterbox."""

from fusegen.frontends.evaluation import images, mmdet, static
from fusegen.frontends.evaluation.arguments import Arguments
from fusegen.frontends.evaluation.draft import Draft, Transform, bystanders
from fusegen.frontends.evaluation.extent import Extent
from fusegen.ir import sizes
from fusegen.ir.formula import HEIGHT, WIDTH, minimum, round_down, round_half_even
from fusegen.ir.geometry import Size
from fusegen.ir.pipeline import Filter, Pad, Resize, SizeRule


def _keep_ratio_resize(settings: Arguments, draft: Draft) -> None:
    """Area to shrink and bilinear to enlarge, whatever `interpolation` says."""
    settings.skip("clip_object_border", "interpolation")
    if not settings.flag("keep_ratio", True):
        raise settings.invalid("keep_ratio", "true")
    filter = settings.choice("backend", {"cv2": Filter.AREA_OR_BILINEAR}, "cv2")
    images.rescale(draft, Size(*settings.pair("scale")), filter, round_down)


def _letter_resize(settings: Arguments, draft: Draft) -> None:
    settings.skip("clip_object_border", "half_pad_param")
    size, filter = Size(*settings.pair("scale")), images.filter_of(settings)
    fill = images.fill_of(settings, draft, "pad_val", spreads_integers=True)
    enlarges, mini = settings.flag("allow_scale_up", True), settings.flag("use_mini_pad", False)
    if settings.flag("stretch_only", False) and not mini:
        images.resize(draft, size, filter)
        return

    largest = draft.extent.largest
    if enlarges or largest.width > size.width or largest.height > size.height:
        factor = minimum(size.height / HEIGHT, size.width / WIDTH)
        words = f"fit inside {size}" if enlarges else f"fit inside {size}, never enlarging"
        rule = sizes.scaled(factor if enlarges else minimum(factor, 1), round_half_even, words)

        def refit(shape: Size) -> Resize:
            fitted = static.inside(shape, round_half_even)
            return Resize(fitted if enlarges else _no_larger(fitted), filter)

        draft.reshape(Resize(rule, filter), Extent(largest=size), refit=refit)

    canvas, extent = sizes.fixed(*size), Extent(size, size)
    if mini:
        canvas = sizes.mini_pad(*size)
        whole = extent.is_multiple_of(sizes.MINI_PAD_STRIDE)
        extent = Extent(largest=size, divisor=sizes.MINI_PAD_STRIDE if whole else 1)
    draft.reshape(Pad(canvas, sizes.half_the_slack(canvas), fill), extent)


def _no_larger(rule: SizeRule) -> SizeRule:
    width, height = minimum(rule.width, WIDTH), minimum(rule.height, HEIGHT)
    return SizeRule(width, height, f"{rule.words}, never enlarging")


V2: dict[str, Transform] = {
    **mmdet.V2,
    "YOLOv5KeepRatioResize": _keep_ratio_resize,
    "LetterResize": _letter_resize,
    **bystanders("PackPoseInputs RemoveDataElement RegularizeRotatedBox Polygon2Mask"),
}
PREPROCESSORS: dict[str, Transform] = {
    **mmdet.PREPROCESSORS,
    "YOLOv5DetDataPreprocessor": mmdet.PREPROCESSORS["DetDataPreprocessor"],
    "PPYOLOEDetDataPreprocessor": mmdet.PREPROCESSORS["DetDataPreprocessor"],
}

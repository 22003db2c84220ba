"""mmsegmentation."""

from fusegen.errors import SourceError
from fusegen.frontends.evaluation import images, mmcv
from fusegen.frontends.evaluation.arguments import Arguments
from fusegen.frontends.evaluation.draft import Draft, Transform, bystanders
from fusegen.frontends.evaluation.preprocessors import cast_and_normalize
from fusegen.ir import sizes
from fusegen.ir.formula import formula
from fusegen.ir.geometry import Size
from fusegen.ir.pipeline import Filter, SizeRule


def _resize_to_multiple(settings: Arguments, draft: Draft) -> None:
    divisor = settings.integer("size_divisor", 32)
    images.resize_to_multiple(draft, divisor, images.filter_of(settings))


def _resize_shortest_edge(settings: Arguments, draft: Draft) -> None:
    images.resize_by_rule(draft, sizes.keep_ratio(mmcv.shortest_edge(settings)), Filter.BILINEAR)


def _legacy_resize(settings: Arguments, draft: Draft) -> None:
    if not (settings.has("min_size") and settings.flag("keep_ratio", True)):
        mmcv.legacy_resize(settings, draft)
        return
    scale = mmcv.legacy_scale(settings, draft)
    if not isinstance(scale, Size):
        raise settings.unsupported("min_size", "it needs an img_scale")
    short = max(min(scale), settings.integer("min_size"))
    long = short * sizes.LONG_SIDE / sizes.SHORT_SIDE
    bounds = SizeRule(long, formula(short), f"short edge {short}")
    images.resize_by_rule(draft, sizes.keep_ratio(bounds), Filter.BILINEAR)


def _preprocess(settings: Arguments, draft: Draft) -> None:
    """Its own `size` and `size_divisor` are for training. A test pads by `test_cfg` alone."""
    settings.skip("size", "size_divisor", "seg_pad_val")
    cast_and_normalize(settings, draft, ("bgr_to_rgb", "rgb_to_bgr"))
    draft.batch_fill = settings.number("pad_val", 0)
    if not settings.get("test_cfg"):
        return
    test = Arguments(settings.get("test_cfg"), f"{settings.name}'s test_cfg")
    fill = (draft.batch_fill,) * draft.channels
    if test.has("size") == test.has("size_divisor"):
        raise SourceError(f"{test.name} needs either size or size_divisor")
    if test.has("size"):
        height, width = test.pair("size")
        images.pad_to(draft, Size(width, height), fill)
    else:
        images.pad_to_multiple(draft, test.integer("size_divisor"), fill)
    test.refuse_unread()


V2: dict[str, Transform] = {
    "LoadImageFromNDArray": mmcv.load,
    "InferencerLoader": mmcv.load,
    "ResizeToMultiple": _resize_to_multiple,
    "ResizeShortestEdge": _resize_shortest_edge,
    **bystanders("LoadDepthAnnotation PackSegInputs"),
}
V1: dict[str, Transform] = {
    "Resize": _legacy_resize,
    "ResizeToMultiple": _resize_to_multiple,
    **bystanders("DefaultFormatBundle"),
}
PREPROCESSORS: dict[str, Transform] = {"SegDataPreProcessor": _preprocess}

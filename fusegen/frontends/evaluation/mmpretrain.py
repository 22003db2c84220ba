"""mmpretrain, and mmclassification before it."""

from fusegen.frontends.evaluation import images
from fusegen.frontends.evaluation.arguments import Arguments
from fusegen.frontends.evaluation.draft import Draft, Transform, bystanders
from fusegen.frontends.evaluation.extent import ANY_SIZE, Extent
from fusegen.frontends.evaluation.mmcv import each_frame
from fusegen.frontends.evaluation.preprocessors import image_preprocessor
from fusegen.ir import sizes
from fusegen.ir.formula import HEIGHT, WIDTH, formula, if_less, round_down, round_half_even
from fusegen.ir.geometry import Size
from fusegen.ir.pipeline import MAX_SIDE, Crop, Filter, Point, SizeRule

_EDGES = {edge: edge for edge in ("short", "long", "width", "height")}


def _resize_edge(settings: Arguments, draft: Draft) -> None:
    edge = settings.choice("edge", _EDGES, "short")
    _set_edge(draft, edge, settings.integer("scale"), images.filter_of(settings))


def _set_edge(draft: Draft, edge: str, length: int, filter: Filter) -> None:
    """One edge becomes `length`; the other follows, truncated."""
    width, height = round_down(length * WIDTH / HEIGHT), round_down(length * HEIGHT / WIDTH)
    square = Size(length, length)
    if edge == "short":
        rule, extent = sizes.short_edge(length), Extent(smallest=square)
    elif edge == "long":
        sides = if_less(HEIGHT, WIDTH, length, width), if_less(HEIGHT, WIDTH, height, length)
        rule = SizeRule(*sides, f"long edge {length}")
        extent = Extent(largest=square, long_side=length)
    elif edge == "width":
        rule = SizeRule(formula(length), height, f"width {length}")
        extent = Extent(Size(length, 1), Size(length, MAX_SIDE))
    else:
        rule = SizeRule(width, formula(length), f"height {length}")
        extent = Extent(Size(1, length), Size(MAX_SIDE, length))
    images.resize_by_rule(draft, rule, filter, extent)


def _efficientnet_crop(settings: Arguments, draft: Draft, interpolation: str = "bicubic") -> None:
    """Crop a share of the short side, which need not be whole pixels, then resize."""
    length, padding = settings.integer("crop_size"), settings.integer("crop_padding", 32, least=0)
    side = length / (length + padding) * sizes.SHORT_SIDE
    left, top = (round_half_even((extent - side) / 2) for extent in (WIDTH, HEIGHT))
    # The last index is truncated towards zero, so a crop of less than one pixel takes one.
    width, height = (
        if_less(first + side, 1, 1, round_down(first + side - 1) - first + 1)
        for first in (left, top)
    )
    words = f"the middle square, {length}/{length + padding} of the short edge"
    draft.reshape(Crop(SizeRule(width, height, words), Point(left, top)), ANY_SIZE)
    images.resize(draft, Size(length, length), images.filter_of(settings, interpolation))


def _legacy_resize(settings: Arguments, draft: Draft) -> None:
    height, width = settings.pair("size", least=-1)
    if height < 1 or width == 0:
        raise settings.invalid("size", "(height, width), or (length, -1)")
    edge, filter = settings.choice("adaptive_side", _EDGES, "short"), images.filter_of(settings)
    if width == -1:
        _set_edge(draft, edge, height, filter)
    else:
        images.resize(draft, Size(width, height), filter)


def _legacy_centre_crop(settings: Arguments, draft: Draft) -> None:
    if settings.flag("efficientnet_style", False):
        _efficientnet_crop(settings, draft, "bilinear")
    else:
        settings.skip("crop_padding", "interpolation", "backend")
        height, width = settings.pair("crop_size")
        images.centre_crop(draft, Size(width, height))


V2: dict[str, Transform] = {
    "ResizeEdge": _resize_edge,
    "EfficientNetCenterCrop": _efficientnet_crop,
    "ApplyToList": each_frame,
    **bystanders("PackInputs PackClsInputs PackMultiTaskInputs CleanCaption OFAAddObjects"),
}
V1: dict[str, Transform] = {"Resize": _legacy_resize, "CenterCrop": _legacy_centre_crop}
PREPROCESSORS: dict[str, Transform] = {
    "ClsDataPreprocessor": image_preprocessor("to_onehot num_classes", ("to_rgb",)),
    "MultiModalDataPreprocessor": image_preprocessor(swap_keys=("to_rgb",)),
}

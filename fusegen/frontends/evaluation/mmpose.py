"""mmpose: top-down models warp the caller's box, bottom-up ones the whole image."""

import math
from collections.abc import Callable
from functools import partial

from fusegen.errors import SourceError, UnsupportedError
from fusegen.frontends.datasets import section
from fusegen.frontends.evaluation import images, mmcv, pose_datasets, protocol, warps
from fusegen.frontends.evaluation.arguments import Arguments
from fusegen.frontends.evaluation.bounds import ANY_SIZE, SizeBounds
from fusegen.frontends.evaluation.builder import Builder, Transform, no_ops, unsupported
from fusegen.frontends.evaluation.preprocessors import image_preprocessor
from fusegen.ir import sizes
from fusegen.ir.formula import (
    BOX_X0,
    BOX_X1,
    BOX_Y0,
    BOX_Y1,
    HEIGHT,
    WIDTH,
    Formula,
    float32,
    if_less,
    maximum,
    minimum,
    round_down,
    round_half_even,
)
from fusegen.ir.geometry import Size
from fusegen.ir.pipeline import Matrix, Point, SizeRule, Triangles, Warp

# The legacy generation keeps a box's size in these units, and rounds on the way in and out.
_PIXEL_STD = 200


def _box_padding(args: Arguments, builder: Builder) -> None:
    if "padding" in builder.results:
        raise UnsupportedError(f"{args.name} occurs twice; multiply the paddings instead")
    builder.results["padding"] = args.positive("padding", 1.25)


def _warp_box(
    builder: Builder, size: Size, mapping: Callable[[Size, float], Matrix | Triangles], udp: bool
) -> None:
    padding = builder.results.get("padding", 1.0)
    if pose_datasets.has_centre_and_scale(builder.dataset) or "padding" not in builder.results:
        builder.assume(
            "Evaluation took each centre and scale from the data set, not from a box. The kernel "
            f"takes them from the caller's box, enlarged {padding:g} times."
        )

    def warp(shape: Size) -> Warp:
        words = f"{shape}, from the box enlarged {padding:g} times" + (", unbiased" if udp else "")
        rule = sizes.fixed(*shape)
        fill = (0.0,) * builder.channels
        return Warp(SizeRule(rule.width, rule.height, words), mapping(shape, padding), fill)

    builder.add_step(warp(size), SizeBounds(size, size), refit=warp)


def _top_down(args: Arguments, builder: Builder) -> None:
    udp = args.flag("use_udp", False)

    def mapping(size: Size, padding: float) -> Matrix | Triangles:
        x0, y0, x1, y1 = map(float32, (BOX_X0, BOX_Y0, BOX_X1, BOX_Y1))
        centre = Point(float32(x1 + x0) * 0.5, float32(y1 + y0) * 0.5)
        width, height = (float32(float32(d) * float32(padding)) for d in (x1 - x0, y1 - y0))
        ratio = float32(size.width / size.height)
        widened = float32(height * ratio)
        region = (
            if_less(widened, width, width, widened),
            if_less(widened, width, float32(width / ratio), height),
        )
        builder.record(center_and_scale=(centre.x, centre.y, *region))
        if udp:
            return warps.unbiased(centre, region, sizes.fixed(*size))
        return warps.centre_to_centre(centre, region[0], sizes.fixed(*size), vertical=False)

    _warp_box(builder, Size(*args.pair("input_size")), mapping, udp)


def _legacy_top_down(args: Arguments, builder: Builder, *, is_mesh: bool = False) -> None:
    udp, margin = args.flag("use_udp", False), None
    if "padding" not in builder.results and not is_mesh:
        margin = pose_datasets.margin_before_0_26(builder.dataset)
    if margin:
        builder.results["padding"] = margin.factor
        builder.assume(margin.assumption)

    def mapping(size: Size, padding: float) -> Matrix | Triangles:
        width, height, ratio = BOX_X1 - BOX_X0, BOX_Y1 - BOX_Y0, size.width / size.height
        centre = Point(float32(BOX_X0 + width * 0.5), float32(BOX_Y0 + height * 0.5))
        widened = ratio * height
        # The data sets divided before they cast to float32; the transform casts first.
        scale = [
            float32(float32((side if margin else float32(side)) / _PIXEL_STD) * float32(padding))
            for side in (maximum(width, widened), if_less(widened, width, width / ratio, height))
        ]
        builder.record(center_and_scale=(centre.x, centre.y, *scale))
        src_w, src_h = (float32(side * _PIXEL_STD) for side in scale)
        if udp:
            return warps.unbiased(centre, (src_w, src_h), sizes.fixed(*size))
        return warps.centre_to_centre(centre, src_w, sizes.fixed(*size), vertical=True)

    _warp_box(builder, _image_size(builder), mapping, udp)


def _image_size(builder: Builder) -> Size:
    data_cfg = section(builder.dataset.settings, "data_cfg")
    return Size(*Arguments(data_cfg, "the test data set's data_cfg").pair("image_size"))


def _bottom_up(args: Arguments, builder: Builder) -> None:
    _require_whole_image(args, builder)
    size, factor = Size(*args.pair("input_size")), args.integer("size_factor", 32)
    expands = args.choice("resize_mode", {"fit": False, "expand": True}, "fit")
    udp = args.flag("use_udp", False)
    fill = images.fill_of(args, builder, "pad_val", spreads_integers=False)
    if args.get("aug_scales"):
        count = len(args.numbers("aug_scales")) + 1
        builder.assume(protocol.several_scales(count, "the one at input_size"))
    rounded = Size(*(math.ceil(side / factor) * factor for side in size))
    if not expands and rounded != size:
        raise args.invalid("input_size", f"a multiple of size_factor, {factor}")

    def warp(size: Size, expands: bool = False) -> Warp:
        ratio, bound = WIDTH / HEIGHT, maximum if expands else minimum
        content = SizeRule(
            bound(size.width, size.height * ratio), bound(size.height, size.width / ratio), ""
        )
        output = sizes.fixed(*size)
        if expands:
            width, height = (
                sizes.up_to_multiple(s, factor) for s in (content.width, content.height)
            )
            output = SizeRule(width, height, f"cover {size}, in multiples of {factor}")
        if udp:
            centre = Point((WIDTH - 1) / 2, (HEIGHT - 1) / 2)
            builder.record(center_and_scale=(centre.x, centre.y, WIDTH, HEIGHT))
            return Warp(output, warps.unbiased(centre, (WIDTH, HEIGHT), content), fill)
        centre, src_w = Point(WIDTH / 2, HEIGHT / 2), float32(WIDTH * output.width / content.width)
        src_h = HEIGHT * output.height / content.height
        builder.record(center_and_scale=(centre.x, centre.y, src_w, src_h))
        return Warp(output, warps.centre_to_centre(centre, src_w, output, vertical=False), fill)

    bounds = SizeBounds(smallest=rounded, divisor=factor) if expands else SizeBounds(size, size)
    builder.add_step(warp(rounded, expands), bounds, refit=warp)


def _require_whole_image(args: Arguments, builder: Builder) -> None:
    if builder.geometric_steps:
        raise UnsupportedError(f"{args.name} works from the loaded size; put it after the load")


def _legacy_scales(args: Arguments, builder: Builder) -> None:
    """BottomUpGetImgSize. The rest of it is for mapping results back."""
    args.skip("current_scale", "base_length", "use_udp")
    builder.results["scales"] = scales = args.numbers("test_scale_factor")
    if min(scales) <= 0:
        raise args.invalid("test_scale_factor", "above zero")


def _legacy_bottom_up(args: Arguments, builder: Builder) -> None:
    if "scales" not in builder.results:
        raise SourceError(f"{args.name} needs a BottomUpGetImgSize before it")
    scales, base = builder.results["scales"], args.integer("base_length", 64)
    scale, least = 1.0 if 1 in scales else max(scales), min(scales)
    if len(scales) > 1:
        builder.assume(protocol.several_scales(len(scales), f"the one at {scale:g}"))
    short = Size(*(math.ceil(least * side / base) * base for side in _image_size(builder)))

    def output(scale: float) -> SizeRule:
        width = sizes.up_to_multiple(short.height / HEIGHT * WIDTH, base)
        height = sizes.up_to_multiple(short.width / WIDTH * HEIGHT, base)
        return SizeRule(
            round_down(if_less(WIDTH, HEIGHT, short.width, width) * scale / least),
            round_down(if_less(WIDTH, HEIGHT, height, short.height) * scale / least),
            f"short edge {min(short) * scale / least:g}, the long one rounded up",
        )

    udp, fill = args.flag("use_udp", False), (0.0,) * builder.channels
    centre = Point(round_half_even(WIDTH / 2), round_half_even(HEIGHT / 2))
    size = output(scale)

    def record(src_w: Formula, src_h: Formula) -> None:
        scale = (src_w, src_h) if udp else (src_w / _PIXEL_STD, src_h / _PIXEL_STD)
        middle = (src_w / 2, src_h / 2) if udp else (centre.x, centre.y)
        builder.record(center_and_scale=(*middle, *scale))

    mapping: Matrix | Triangles
    if udp:  # Align the short side's corners, and take the smallest scale's aspect ratio.
        last_x, last_y = output(least).width - 1, output(least).height - 1
        src_w = if_less(WIDTH, HEIGHT, WIDTH - 1, last_x / last_y * (HEIGHT - 1))
        src_h = if_less(WIDTH, HEIGHT, last_y / last_x * (WIDTH - 1), HEIGHT - 1)
        kx, ky = (size.width - 1) / float32(src_w), (size.height - 1) / float32(src_h)
        mapping = warps.scale_and_shift(kx, ky, 0, 0)
        record(src_w, src_h)
    else:
        src_w = if_less(WIDTH, HEIGHT, WIDTH, size.width / size.height * HEIGHT)
        record(src_w, if_less(WIDTH, HEIGHT, size.height / size.width * WIDTH, HEIGHT))
        src_w = src_w / _PIXEL_STD * _PIXEL_STD
        mapping = warps.centre_to_centre(centre, src_w, size, vertical=True)

    def refit(shape: Size) -> Warp:
        canvas = sizes.fixed(*shape)
        if udp:
            x, y = (shape.width - 1) / (WIDTH - 1), (shape.height - 1) / (HEIGHT - 1)
            record((shape.width - 1) / minimum(x, y), (shape.height - 1) / minimum(x, y))
            return Warp(canvas, warps.scale_and_shift(minimum(x, y), minimum(x, y), 0, 0), fill)
        src_w = maximum(WIDTH, shape.width / shape.height * HEIGHT)
        record(src_w, shape.height / shape.width * src_w)
        return Warp(canvas, warps.centre_to_centre(centre, src_w, canvas, vertical=True), fill)

    builder.add_step(Warp(size, mapping, fill), ANY_SIZE, refit=refit)
    mmcv.compose(args, builder)


def _to_tensor(args: Arguments, builder: Builder) -> None:
    args.skip("device")
    images.to_unit_range(builder)


V2: dict[str, Transform] = {
    "LoadImage": mmcv.load_unless_loaded,
    "RandomFlip": partial(mmcv.random_flip, default=0.5),
    "GetBBoxCenterScale": _box_padding,
    "TopdownAffine": _top_down,
    "BottomupResize": _bottom_up,
    **no_ops("KeypointConverter GenerateTarget FilterAnnotations PackPoseInputs"),
}
V1: dict[str, Transform] = {
    "LoadImageFromFile": partial(mmcv.load, order="rgb"),
    "TopDownGetBboxCenterScale": _box_padding,
    "TopDownAffine": _legacy_top_down,
    "MeshAffine": partial(_legacy_top_down, is_mesh=True),
    "BottomUpGetImgSize": _legacy_scales,
    "BottomUpResizeAlign": _legacy_bottom_up,
    "ToTensor": _to_tensor,
    "NormalizeTensor": mmcv.normalize_tensor,
    **no_ops("TopDownGenerateTarget"),
    **unsupported("GetRootCenteredPose", "the model takes keypoints, not an image"),
    **unsupported("MultiItemProcess", "the model takes several cameras' views"),
    **unsupported("LoadVideoFromFile", "the model takes a video clip"),
}
PREPROCESSORS: dict[str, Transform] = {"PoseDataPreprocessor": image_preprocessor()}

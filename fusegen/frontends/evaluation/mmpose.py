"""mmpose: top-down models warp the caller's box, bottom-up ones the whole image."""

import math
from collections.abc import Callable
from functools import partial

from fusegen.errors import SourceError, UnsupportedError
from fusegen.frontends.datasets import section
from fusegen.frontends.evaluation import images, mmcv, protocol, warps
from fusegen.frontends.evaluation.arguments import Arguments
from fusegen.frontends.evaluation.draft import Draft, Transform, bystanders, refusals
from fusegen.frontends.evaluation.extent import ANY_SIZE, Extent
from fusegen.frontends.evaluation.preprocessors import image_preprocessor
from fusegen.ir import sizes
from fusegen.ir.formula import (
    BOX_X0,
    BOX_X1,
    BOX_Y0,
    BOX_Y1,
    HEIGHT,
    WIDTH,
    float32,
    if_less,
    maximum,
    minimum,
    round_down,
    round_half_even,
)
from fusegen.ir.geometry import Size
from fusegen.ir.pipeline import Crop, Matrix, Pad, Point, Resize, SizeRule, Triangles, Warp

# The legacy generation keeps a box's size in these units, and rounds on the way in and out.
_PIXEL_STD = 200
# Data sets whose annotations hold a centre and a scale.
_WITHOUT_BOXES = ("Mpii", "WFLW", "AFLW", "Face300", "H36M", "Mesh")


def _box_padding(settings: Arguments, draft: Draft) -> None:
    if "padding" in draft.results:
        raise UnsupportedError(f"{settings.name} occurs twice; multiply the paddings instead")
    draft.results["padding"] = settings.positive("padding", 1.25)


def _cut_out(
    draft: Draft, size: Size, mapping: Callable[[Size, float], Matrix | Triangles], udp: bool
) -> None:
    padding = draft.results.get("padding", 1.0)
    if any(name in draft.dataset.name for name in _WITHOUT_BOXES) or "padding" not in draft.results:
        draft.note(
            "Evaluation took each centre and scale from the data set, not from a box. The kernel "
            f"takes them from the caller's box, enlarged {padding:g} times."
        )

    def warp(shape: Size) -> Warp:
        words = f"{shape}, from the box enlarged {padding:g} times" + (", unbiased" if udp else "")
        rule = sizes.fixed(*shape)
        fill = (0.0,) * draft.channels
        return Warp(SizeRule(rule.width, rule.height, words), mapping(shape, padding), fill)

    draft.reshape(warp(size), Extent(size, size), refit=warp)


def _top_down(settings: Arguments, draft: Draft) -> None:
    udp = settings.flag("use_udp", False)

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
        if udp:
            return warps.unbiased(centre, region, sizes.fixed(*size))
        return warps.centre_to_centre(centre, region[0], sizes.fixed(*size), upwards=False)

    _cut_out(draft, Size(*settings.pair("input_size")), mapping, udp)


def _legacy_top_down(settings: Arguments, draft: Draft) -> None:
    udp = settings.flag("use_udp", False)

    def mapping(size: Size, padding: float) -> Matrix | Triangles:
        width, height, ratio = BOX_X1 - BOX_X0, BOX_Y1 - BOX_Y0, size.width / size.height
        centre = Point(float32(BOX_X0 + width * 0.5), float32(BOX_Y0 + height * 0.5))
        widened = ratio * height
        across, down = (
            float32(float32(float32(float32(side) / _PIXEL_STD) * float32(padding)) * _PIXEL_STD)
            for side in (maximum(width, widened), if_less(widened, width, width / ratio, height))
        )
        if udp:
            return warps.unbiased(centre, (across, down), sizes.fixed(*size))
        return warps.centre_to_centre(centre, across, sizes.fixed(*size), upwards=True)

    _cut_out(draft, _image_size(draft), mapping, udp)


def _image_size(draft: Draft) -> Size:
    data_cfg = section(draft.dataset.settings, "data_cfg")
    return Size(*Arguments(data_cfg, "the test data set's data_cfg").pair("image_size"))


def _bottom_up(settings: Arguments, draft: Draft) -> None:
    _require_whole_image(settings, draft)
    size, factor = Size(*settings.pair("input_size")), settings.integer("size_factor", 32)
    expands = settings.choice("resize_mode", {"fit": False, "expand": True}, "fit")
    udp = settings.flag("use_udp", False)
    fill = images.fill_of(settings, draft, "pad_val", spreads_integers=False)
    if settings.get("aug_scales"):
        count = len(settings.numbers("aug_scales")) + 1
        draft.note(protocol.several_scales(count, "the one at input_size"))
    rounded = Size(*(math.ceil(side / factor) * factor for side in size))
    if not expands and rounded != size:
        raise settings.invalid("input_size", f"a multiple of size_factor, {factor}")

    def warp(size: Size, expands: bool = False) -> Warp:
        ratio, bound = WIDTH / HEIGHT, maximum if expands else minimum
        picture = SizeRule(
            bound(size.width, size.height * ratio), bound(size.height, size.width / ratio), ""
        )
        output = sizes.fixed(*size)
        if expands:
            width, height = (
                sizes.up_to_multiple(s, factor) for s in (picture.width, picture.height)
            )
            output = SizeRule(width, height, f"cover {size}, in multiples of {factor}")
        if udp:
            centre = Point((WIDTH - 1) / 2, (HEIGHT - 1) / 2)
            return Warp(output, warps.unbiased(centre, (WIDTH, HEIGHT), picture), fill)
        centre, across = Point(WIDTH / 2, HEIGHT / 2), float32(WIDTH * output.width / picture.width)
        return Warp(output, warps.centre_to_centre(centre, across, output, upwards=False), fill)

    extent = Extent(smallest=rounded, divisor=factor) if expands else Extent(size, size)
    draft.reshape(warp(rounded, expands), extent, refit=warp)


def _require_whole_image(settings: Arguments, draft: Draft) -> None:
    if any(isinstance(entry.step, Resize | Crop | Pad | Warp) for entry in draft.entries):
        raise UnsupportedError(f"{settings.name} works from the loaded size; put it after the load")


def _legacy_scales(settings: Arguments, draft: Draft) -> None:
    """BottomUpGetImgSize. The rest of it is for mapping results back."""
    settings.skip("current_scale", "base_length", "use_udp")
    draft.results["scales"] = scales = settings.numbers("test_scale_factor")
    if min(scales) <= 0:
        raise settings.invalid("test_scale_factor", "above zero")


def _legacy_bottom_up(settings: Arguments, draft: Draft) -> None:
    if "scales" not in draft.results:
        raise SourceError(f"{settings.name} needs a BottomUpGetImgSize before it")
    scales, base = draft.results["scales"], settings.integer("base_length", 64)
    scale, least = 1.0 if 1 in scales else max(scales), min(scales)
    if len(scales) > 1:
        draft.note(protocol.several_scales(len(scales), f"the one at {scale:g}"))
    short = Size(*(math.ceil(least * side / base) * base for side in _image_size(draft)))

    def output(scale: float) -> SizeRule:
        width = sizes.up_to_multiple(short.height / HEIGHT * WIDTH, base)
        height = sizes.up_to_multiple(short.width / WIDTH * HEIGHT, base)
        return SizeRule(
            round_down(if_less(WIDTH, HEIGHT, short.width, width) * scale / least),
            round_down(if_less(WIDTH, HEIGHT, height, short.height) * scale / least),
            f"short edge {min(short) * scale / least:g}, the long one rounded up",
        )

    udp, fill = settings.flag("use_udp", False), (0.0,) * draft.channels
    centre = Point(round_half_even(WIDTH / 2), round_half_even(HEIGHT / 2))
    size = output(scale)
    mapping: Matrix | Triangles
    if udp:  # The short side's ends meet the output's, and the proportions are the least scale's.
        last_x, last_y = output(least).width - 1, output(least).height - 1
        across = if_less(WIDTH, HEIGHT, WIDTH - 1, last_x / last_y * (HEIGHT - 1))
        down = if_less(WIDTH, HEIGHT, last_y / last_x * (WIDTH - 1), HEIGHT - 1)
        kx, ky = (size.width - 1) / float32(across), (size.height - 1) / float32(down)
        mapping = warps.scale_and_shift(kx, ky, 0, 0)
    else:
        across = if_less(WIDTH, HEIGHT, WIDTH, size.width / size.height * HEIGHT)
        across = across / _PIXEL_STD * _PIXEL_STD
        mapping = warps.centre_to_centre(centre, across, size, upwards=True)

    def refit(shape: Size) -> Warp:
        canvas = sizes.fixed(*shape)
        if udp:
            x, y = (shape.width - 1) / (WIDTH - 1), (shape.height - 1) / (HEIGHT - 1)
            return Warp(canvas, warps.scale_and_shift(minimum(x, y), minimum(x, y), 0, 0), fill)
        across = maximum(WIDTH, shape.width / shape.height * HEIGHT)
        return Warp(canvas, warps.centre_to_centre(centre, across, canvas, upwards=True), fill)

    draft.reshape(Warp(size, mapping, fill), ANY_SIZE, refit=refit)
    mmcv.compose(settings, draft)


def _to_tensor(settings: Arguments, draft: Draft) -> None:
    settings.skip("device")
    images.to_unit_range(draft)


V2: dict[str, Transform] = {
    "LoadImage": mmcv.load,
    "GetBBoxCenterScale": _box_padding,
    "TopdownAffine": _top_down,
    "BottomupResize": _bottom_up,
    **bystanders("KeypointConverter GenerateTarget FilterAnnotations PackPoseInputs"),
}
V1: dict[str, Transform] = {
    "LoadImageFromFile": partial(mmcv.load, order="rgb"),
    "TopDownGetBboxCenterScale": _box_padding,
    "TopDownAffine": _legacy_top_down,
    "MeshAffine": _legacy_top_down,
    "BottomUpGetImgSize": _legacy_scales,
    "BottomUpResizeAlign": _legacy_bottom_up,
    "ToTensor": _to_tensor,
    "NormalizeTensor": mmcv.normalize_tensor,
    **bystanders("TopDownGenerateTarget"),
    **refusals("GetRootCenteredPose", "the model takes keypoints, not an image"),
    **refusals("MultiItemProcess", "the model takes several cameras' views"),
    **refusals("LoadVideoFromFile", "the model takes a video clip"),
}
PREPROCESSORS: dict[str, Transform] = {"PoseDataPreprocessor": image_preprocessor()}

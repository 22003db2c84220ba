"""The SDK's basic transforms, which its fusion hook supports."""

from collections.abc import Mapping

import numpy as np

from fusegen.discover.identity import Generation
from fusegen.errors import SourceError, UnsupportedError
from fusegen.frontends.sdk.state import State, interpolation
from fusegen.frontends.settings import Settings, is_number
from fusegen.ir import pipeline as ir, sizes
from fusegen.ir.formula import HEIGHT, WIDTH, float32, if_less, round_half_up
from fusegen.ir.pipeline import Border, Color, Layout, Point, SizeRule

COLOR_TYPES = ("color", "color_ignore_orientation")
_BORDERS = {border.value: border for border in Border}


def load(settings: Settings, generation: Generation) -> State:
    if settings.get("color_type", "color") not in COLOR_TYPES:
        color = Color.GRAY
    elif generation is Generation.V2 and settings.get("channel_order", "bgr") != "bgr":
        color = Color.RGB
    else:
        color = Color.BGR
    state = State(color, generation=generation)
    if settings.flag("to_float32", False):
        state.add(ir.ToFloat())
    state.record("img_shape", int, *state.shape)
    return state


def _width_and_height(state: State, pair: tuple[int, int]) -> tuple[int, int]:
    return pair if state.generation is Generation.V2 else (pair[1], pair[0])


def resize(state: State, settings: Settings) -> None:
    if state.recorded("scale_factor") or state.recorded("scale"):
        raise UnsupportedError("the SDK cannot run a Resize after another step has set a scale")
    if not settings.has("size"):
        raise UnsupportedError("Resize has no size, the one key that the SDK reads")
    first, second = settings.pair("size", least=-1)
    if first < 1 or second == 0:
        raise settings.invalid("size", "a number, two numbers or [n, -1], each above 0")
    if second == -1:
        size = sizes.short_edge(first)
    else:
        size = sizes.fixed(*_width_and_height(state, (first, second)))
    keeps_ratio = settings.flag("keep_ratio", False)
    if keeps_ratio:
        size = sizes.keep_ratio(size, single=True)
    width, height = state.width, state.height
    state.add(ir.Resize(size, interpolation(settings)))
    state.record("scale_factor", float, *(state.width / width, state.height / height) * 2)
    state.record_one("keep_ratio", bool, keeps_ratio)
    state.record("img_shape", int, *state.shape)


def centre_crop(state: State, settings: Settings) -> None:
    height, width = settings.pair("crop_size")
    crop = sizes.centre_crop(width, height, round_half_up)
    x, y = crop.corner.x, crop.corner.y
    if scale := state.recorded("scale_factor"):
        state.append(
            "offset", float, float32(x / float32(scale[0])), float32(y / float32(scale[1]))
        )
    else:
        state.append("offset", int, x, y)
    state.add(crop)
    state.record("img_shape", int, *state.shape)


def _pad_value(settings: Settings) -> float:
    value = settings.get("pad_val", 0)
    if isinstance(value, Mapping) and isinstance(value.get("img"), list | tuple) and value["img"]:
        value = value["img"][0]
    if not is_number(value):
        raise settings.unsupported("pad_val", 'the SDK takes a number or {"img": [number, ...]}')
    return float(value)


def _canvas(state: State, settings: Settings) -> tuple[SizeRule, Point]:
    """Return the padded size and the corner. The SDK takes the first setting that is given."""
    if settings.flag("pad_to_square", False):
        return sizes.square(), sizes.TOP_LEFT
    if settings.has("size") and all(pair := settings.pair("size", least=0)):
        if not settings.flag("orientation_agnostic", False):
            return sizes.fixed(*_width_and_height(state, pair)), sizes.TOP_LEFT
        short, long = sorted(pair)
        width, height = if_less(WIDTH, HEIGHT, short, long), if_less(WIDTH, HEIGHT, long, short)
        return SizeRule(width, height, f"{long}x{short}, turned as the image is"), sizes.TOP_LEFT
    divisor = settings.integer("size_divisor", 1)
    mask = settings.integer("logical_or_val", 0, least=0)
    if divisor == 1 and mask and state.generation is Generation.V2:
        canvas = sizes.bits_set(mask, settings.integer("add_pix_val", 0, least=0))
        return canvas, sizes.centre_on_centre(canvas)
    if divisor != 1:
        state.record_one("pad_size_divisor", int, divisor)
    return sizes.multiple_of(divisor), sizes.TOP_LEFT


def pad(state: State, settings: Settings) -> None:
    canvas, corner = _canvas(state, settings)
    if corner is not sizes.TOP_LEFT:
        state.append("border", int, corner.y, corner.x, corner.y + HEIGHT, corner.x + WIDTH)
    border = settings.choice("padding_mode", _BORDERS, "constant")
    state.add(ir.Pad(canvas, corner, (_pad_value(settings),) * state.channels, border))
    state.append("pad_shape", int, *state.shape)
    if corner is sizes.TOP_LEFT:
        state.append("pad_fixed_size", int, HEIGHT, WIDTH)


def _for_each_channel(state: State, numbers: tuple[float, ...]) -> tuple[float, ...]:
    # One number on three channels makes the SDK read past it. The codebase means it for all three.
    return numbers * 3 if len(numbers) < state.channels else numbers[: state.channels]


def normalize(state: State, settings: Settings) -> None:
    mean, std = settings.numbers("mean"), settings.numbers("std")
    if len(mean) != len(std) or len(mean) not in (1, 3):
        raise UnsupportedError(
            f"Normalize has {len(mean)} means and {len(std)} stds; it takes one of each or three"
        )
    with np.errstate(all="ignore"):
        singles = np.array([mean, std], np.float32)
        if not (np.isfinite(singles).all() and np.isfinite(1 / singles[1]).all()):
            raise SourceError(f"Normalize cannot use mean {list(mean)} with std {list(std)}")
    to_rgb, to_float = settings.flag("to_rgb", True), settings.flag("to_float", True)
    if not to_float and (any(mean) or set(std) != {1}):
        raise settings.unsupported("to_float", "the SDK then needs a mean of 0 and a std of 1")
    if not to_float and to_rgb and state.channels == 1:
        raise settings.unsupported("to_float", "the SDK would swap the channels of a gray image")

    if to_float and not state.is_float:
        state.add(ir.ToFloat())
    if to_rgb:
        state.add(ir.SwapChannels())
    if to_float:
        mean_each, std_each = _for_each_channel(state, mean), _for_each_channel(state, std)
        state.add(ir.Normalize(mean_each, std_each, reciprocal=True))
    state.append("img_norm_cfg.mean", float, *map(float32, mean))
    state.append("img_norm_cfg.std", float, *map(float32, std))
    state.record_one("img_norm_cfg.to_rgb", bool, to_rgb)


def image_to_tensor(state: State, settings: Settings) -> None:
    if settings.require("keys") not in (["img"], ("img",)):
        raise settings.unsupported("keys", "the SDK holds its one image under 'img'")
    state.layout = Layout.CHW


def format_bundle(state: State, settings: Settings) -> None:
    # The SDK ignores a value that is not a boolean.
    if settings.get("img_to_float") is not False and not state.is_float:
        state.add(ir.ToFloat())
    state.layout = Layout.CHW
    if not state.recorded("pad_shape"):
        state.record("pad_shape", int, *state.shape)
    if not state.recorded("scale_factor"):
        state.record("scale_factor", float, 1, 1, 1, 1)
    if not state.recorded("img_norm_cfg.mean"):
        state.record("img_norm_cfg.mean", float, *[0] * state.channels)
        state.record("img_norm_cfg.std", float, *[1] * state.channels)
        state.record_one("img_norm_cfg.to_rgb", bool, False)

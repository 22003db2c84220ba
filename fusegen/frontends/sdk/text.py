"""The SDK's resizes for mmocr."""

import numpy as np

from fusegen.frontends.sdk.state import State
from fusegen.frontends.settings import Settings, is_integer
from fusegen.ir import sizes
from fusegen.ir.formula import (
    HEIGHT,
    SOURCE_HEIGHT,
    SOURCE_WIDTH,
    WIDTH,
    Formula,
    float32,
    formula,
    maximum,
    minimum,
    round_half_up,
    round_up,
)
from fusegen.ir.pipeline import Filter, Pad, Resize, SizeRule


def _optional(settings: Settings, key: str) -> int | None:
    """The SDK ignores anything but a whole number above 0."""
    value = settings.get(key)
    return value if is_integer(value) and value > 0 else None


def _width_at(height: int) -> Formula:
    return round_up(float32(float32(height / HEIGHT) * WIDTH))


def _nearest_multiple(width: Formula, divisor: int) -> Formula:
    return round_half_up(float32(width / divisor)) * divisor


def _resize_line(state: State, width: Formula, height: int) -> None:
    state.add(Resize(SizeRule(width, formula(height), f"height {height}"), Filter.BILINEAR))


def _record_shapes(state: State) -> None:
    state.record("resize_shape", int, *state.shape)
    state.record("pad_shape", int, *state.shape)


def resize_ocr(state: State, settings: Settings) -> None:
    state.require_source_size(settings)
    height, widest = settings.integer("height"), _optional(settings, "max_width")
    state.record_one("valid_ratio", float, 1)
    if not settings.flag("keep_aspect_ratio", True):
        state.add(Resize(sizes.fixed(settings.integer("max_width"), height), Filter.BILINEAR))
        return _record_shapes(state)

    ratio = np.float32(settings.number("width_downsample_ratio", 1 / 16))
    if not 2**-20 <= ratio <= 1:
        raise settings.invalid("width_downsample_ratio", "above 0 and at most 1")
    width = _nearest_multiple(_width_at(height), int(np.float32(1) / ratio))
    width = maximum(width, _optional(settings, "min_width") or 0)
    if widest is None:
        _resize_line(state, width, height)
    else:
        state.record_one("valid_ratio", float, float32(minimum(width / widest, 1)))
        _resize_line(state, minimum(width, widest), height)
        value = (settings.number("img_pad_value", 0),) * state.channels
        state.add(Pad(sizes.fixed(widest, height), sizes.TOP_LEFT, value))
    return _record_shapes(state)


def rescale_to_height(state: State, settings: Settings) -> None:
    state.require_source_size(settings)
    height = settings.integer("height")
    width = maximum(_width_at(height), _optional(settings, "min_width") or 0)
    if widest := _optional(settings, "max_width"):
        width = minimum(width, widest)
    _resize_line(state, _nearest_multiple(width, _optional(settings, "width_divisor") or 1), height)
    _record_shapes(state)
    state.record("scale", int, WIDTH, HEIGHT)
    state.record_one("valid_ratio", float, 1)


def short_scale(state: State, settings: Settings) -> None:
    state.require_source_size(settings)
    for key in ("ratio_range", "aspect_ratio_range"):
        if settings.numbers(key) != (1, 1):
            raise settings.unsupported(key, "the SDK runs it only with [1, 1]")
    short = _optional(settings, "short_size") or 736
    divisor = _optional(settings, "scale_divisor") or 1
    size = sizes.scaled(short / sizes.SHORT_SIDE, round_half_up, f"short edge {short}", single=True)
    width, height = (sizes.up_to_multiple(side, divisor) for side in (size.width, size.height))
    state.add(Resize(SizeRule(width, height, size.words), Filter.BILINEAR))
    factors = float32(WIDTH / SOURCE_WIDTH), float32(HEIGHT / SOURCE_HEIGHT)
    state.record("scale_factor", float, *factors)
    state.record("resize_shape", int, *state.shape)
    state.record("scale", int, WIDTH, HEIGHT)

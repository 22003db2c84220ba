"""The SDK's LetterResize, which works in float32."""

from collections.abc import Mapping

from fusegen.frontends.sdk.state import State, interpolation
from fusegen.frontends.settings import Settings, is_number
from fusegen.ir import sizes
from fusegen.ir.formula import HEIGHT, WIDTH, float32, formula, minimum, round_half_up
from fusegen.ir.pipeline import Pad, Resize


def _pad_value(settings: Settings) -> float:
    value = settings.get("pad_val", 0)
    if isinstance(value, Mapping):
        value = value.get("img", 0)
    elif isinstance(value, list | tuple):
        value = 0  # the SDK ignores a list
    if not is_number(value):
        raise settings.unsupported("pad_val", 'the SDK takes a number or {"img": number}')
    return float(value)


def letter_resize(state: State, settings: Settings) -> None:
    height, width = settings.pair("scale")
    canvas = sizes.fixed(width, height)
    ratios = float32(width / WIDTH), float32(height / HEIGHT)
    mini_pad = settings.flag("use_mini_pad", False)
    if settings.flag("stretch_only", False) and not mini_pad:
        content = canvas
    else:
        ratio = minimum(*ratios)
        words = f"fit inside {canvas.words}"
        if not settings.flag("allow_scale_up", True):
            ratio, words = minimum(ratio, 1), f"{words}, never enlarging"
        ratios = ratio, ratio
        content = sizes.scaled(ratio, round_half_up, words, single=True)

    before = state.recorded("scale_factor") or (formula(1),) * 4
    factors = (float32(float32(old) * new) for old, new in zip(before, ratios * 2, strict=False))
    state.record("scale_factor", float, *factors)
    state.add(Resize(content, interpolation(settings)))

    if mini_pad:
        canvas = sizes.mini_pad(width, height)
    corner = sizes.centred_corner(canvas)
    bottom, right = canvas.height - HEIGHT - corner.y, canvas.width - WIDTH - corner.x
    state.record("pad_param", int, corner.y, corner.x, bottom, right)
    state.add(Pad(canvas, corner, (_pad_value(settings),) * state.channels))
    state.record("img_shape", int, *state.shape)

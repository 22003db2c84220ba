"""The SDK's top-down pose transforms, which work in float32.

TopDownAffine does not warp: it crops a rectangle of whole pixels, resizes that and pads it.
"""

from typing import NamedTuple

from fusegen.errors import UnsupportedError
from fusegen.frontends.sdk.state import State
from fusegen.frontends.settings import Settings
from fusegen.ir import sizes
from fusegen.ir.formula import (
    BOX_X0,
    BOX_X1,
    BOX_Y0,
    BOX_Y1,
    SOURCE_HEIGHT,
    SOURCE_WIDTH,
    Formula,
    Operand,
    float32,
    if_less,
    maximum,
    minimum,
    round_half_up,
)
from fusegen.ir.pipeline import Crop, Filter, Pad, Point, Resize, SizeRule

# mmpose measures a box in units of this many pixels.
SCALE_UNIT = 200


class _Interval(NamedTuple):
    start: Formula
    length: Formula

    def clipped(self, limit: Operand) -> "_Interval":
        start = maximum(self.start, 0)
        return _Interval(start, minimum(self.start + self.length, limit) - start)

    def centre(self) -> Formula:
        return self.start + (self.length - 1) / 2


def _round_half_away(x: Formula) -> Formula:
    return if_less(x, 0, 0 - round_half_up(0 - x), round_half_up(x))


def _record_box(state: State, size: tuple[int, int], padding: float) -> None:
    width, height = float32(BOX_X1 - BOX_X0), float32(BOX_Y1 - BOX_Y0)
    centre = float32(float32(BOX_X0) + width / 2), float32(float32(BOX_Y0) + height / 2)
    aspect = float32(size[0] / size[1])
    fitting_width = float32(aspect * height)
    sides = (
        maximum(width, fitting_width),
        if_less(fitting_width, width, float32(width / aspect), height),
    )
    state.box_margin = padding
    state.record("center", float, *centre)
    state.record(
        "scale", float, *(float32(float32(side / SCALE_UNIT) * float32(padding)) for side in sides)
    )


def centre_and_scale(state: State, settings: Settings) -> None:
    _record_box(state, settings.pair("image_size"), settings.number("padding", 1.25))


def top_down_affine(state: State, settings: Settings) -> None:
    state.require_source_size(settings)
    if state.is_float:
        raise UnsupportedError("fusegen fuses TopDownAffine only on 8-bit images")
    size = settings.pair("image_size")
    if not state.recorded("center"):
        _record_box(state, size, 1.25)
    extents = [float32(scale * SCALE_UNIT) for scale in state.recorded("scale")]
    factor = float32(size[0] / extents[0])

    sources, targets, centres, scales = [], [], [], []
    for centre, extent, side, limit in zip(
        state.recorded("center"), extents, size, (SOURCE_WIDTH, SOURCE_HEIGHT), strict=True
    ):
        wanted = _Interval(_round_half_away(float32(centre - extent / 2)), round_half_up(extent))
        source = wanted.clipped(limit)
        target = _Interval(
            round_half_up(float32((source.start - wanted.start) * factor)),
            round_half_up(float32(source.length * factor)),
        ).clipped(side)
        # Rounding has moved the box, so the SDK tells post-processing where it really was.
        zoom = float32(target.length / source.length)
        centres.append(float32(source.centre() + float32((side / 2 - target.centre()) / zoom)))
        scales.append(float32(float32(side / zoom) / SCALE_UNIT))
        sources.append(source)
        targets.append(target)

    (x, y), (to_x, to_y) = sources, targets
    box = f"the box enlarged {state.box_margin:g} times"
    state.add(Crop(SizeRule(x.length, y.length, box), Point(x.start, y.start)))
    state.add(Resize(SizeRule(to_x.length, to_y.length, "its part of the output"), Filter.BILINEAR))
    state.add(Pad(sizes.fixed(*size), Point(to_x.start, to_y.start), (0.0,) * state.channels))
    state.record("img_shape", int, *state.shape)
    state.record("center", float, *centres)
    state.record("scale", float, *scales)

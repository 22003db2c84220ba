"""The numbers that a pipeline's formulas give for one image: sizes, corners and matrices."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from fusegen.errors import InputError, assert_never
from fusegen.ir import pipeline as ir
from fusegen.ir.affine import Affine, Triangle, inverse, through_triangles
from fusegen.ir.formats import DEPTHS, Family, PixelFormat
from fusegen.ir.formula import (
    BOX_X0,
    BOX_X1,
    BOX_Y0,
    BOX_Y1,
    HEIGHT,
    SOURCE_HEIGHT,
    SOURCE_WIDTH,
    WIDTH,
    Formula,
    evaluate,
)
from fusegen.ir.pipeline import MAX_SIDE, Crop, Matrix, Pad, Pipeline, Resize, Step, Warp

Box = tuple[float, float, float, float]
_Value = Callable[[Formula], float]

# OpenCV's sampling positions are 32-bit numbers of 1/1024 pixels, each the sum of two parts.
MAX_WARP_OFFSET = (1 << 20) - 1


class Size(NamedTuple):
    width: int
    height: int

    def __str__(self) -> str:
        return f"{self.width}x{self.height}"


class Region(NamedTuple):
    left: int
    top: int
    size: Size

    @property
    def slices(self) -> tuple[slice, slice]:
        """Its rows and columns."""
        left, top, (width, height) = self
        return slice(top, top + height), slice(left, left + width)


@dataclass(frozen=True)
class Placement:
    """What one step does to one image."""

    step: Step
    before: Size
    after: Size
    corner: tuple[int, int] = (0, 0)  # of a crop in the image, or of the image in a pad
    matrix: Affine | None = None  # of a warp, from its input to its output
    triangles: tuple[Triangle, Triangle] | None = None  # that the matrix was solved from


def source_size(shape: Sequence[int], format: PixelFormat) -> Size:
    """Return the size of the picture in an array, which is held as OpenCV holds it."""
    height, width = (*shape, 0, 0)[:2]
    match family := format.info.family:
        case Family.GRAY:
            wanted = "[H, W]"
        case Family.RGB:
            wanted = f"[H, W, {format.info.channels}]"
        case Family.YUV_PACKED:
            wanted = "[H, W, 2] and an even width"
        case Family.YUV_SEMI_PLANAR | Family.YUV_PLANAR:
            wanted, height = "[H * 3 // 2, W] and an even width and height", height // 3 * 2
        case _:
            assert_never(family)
    expected = format.array_shape(width, height)
    if tuple(shape) not in (expected, (*expected, 1)[:3]) or not format.can_hold(width, height):
        raise InputError(f"an image in {format.name} has the shape {wanted}, not {list(shape)}")
    return Size(width, height)


def check_pixels(pipeline: Pipeline, format: PixelFormat, dtype: str) -> None:
    """Raise unless the pipeline takes pixels of this format and type."""
    if dtype != "uint8":
        if not pipeline.keeps_depth or format.is_yuv:
            raise InputError(
                f"an image must be uint8, not {dtype}: "
                + (f"{format.name} has 8 bits" if format.is_yuv else "this model loads 8 bits")
            )
        if dtype not in DEPTHS:
            raise InputError(f"an image must be uint8, uint16 or float32, not {dtype}")
        if pipeline.channels == 1 and format.info.channels > 1:
            raise InputError(f"this model takes one band, so a {dtype} image must be [H, W]")
    if (pipeline.keeps_channels or pipeline.channels == 4) and format.bands != pipeline.channels:
        raise InputError(
            f"this model loads files unchanged and takes {pipeline.channels} channel"
            f"{'s' * (pipeline.channels > 1)}, not the {format.bands} of {format.name}"
        )


def region_of(pipeline: Pipeline, source: tuple[int, int], box: Sequence[float] | None) -> Region:
    """Return the part of an image of `source` (width, height) that the first step takes.

    That is the box, rounded outwards and cut to the image, unless the steps read the box.
    """
    size = Size(*source)
    if not all(1 <= side <= MAX_SIDE for side in size):
        raise InputError(f"the image is {size}; each side must be from 1 to {MAX_SIDE} pixels")
    if box is None or pipeline.uses_box:
        return Region(0, 0, size)
    x0, y0, x1, y1 = corners = checked_box(box)
    left, top = max(math.floor(x0), 0), max(math.floor(y0), 0)
    kept = Size(min(math.ceil(x1), size.width) - left, min(math.ceil(y1), size.height) - top)
    if min(kept) < 1:
        raise InputError(f"{_named(corners)} lies outside the {size} image")
    return Region(left, top, kept)


def place(
    pipeline: Pipeline, source: tuple[int, int], box: Sequence[float] | None = None
) -> tuple[Placement, ...]:
    """Follow an image of `source` (width, height) through the steps; raise if one cannot take it.

    `box` is (x0, y0, x1, y1). It may reach outside the image, and by default is the whole of it.
    """
    size = region_of(pipeline, source, box).size
    corners = (0, 0, *size) if box is None else checked_box(box)
    variables = dict(zip((BOX_X0, BOX_Y0, BOX_X1, BOX_Y1), corners, strict=True))
    variables |= {SOURCE_WIDTH: size.width, SOURCE_HEIGHT: size.height}
    placements = []
    for step in pipeline.steps:
        value = partial(evaluate, variables=variables | {WIDTH: size.width, HEIGHT: size.height})
        placements.append(_place_step(step, size, value))
        size = placements[-1].after
    return tuple(placements)


def output_size(
    pipeline: Pipeline, source: tuple[int, int], box: Sequence[float] | None = None
) -> Size:
    placements = place(pipeline, source, box)
    return placements[-1].after if placements else region_of(pipeline, source, box).size


def checked_box(box: Sequence[float]) -> Box:
    try:
        x0, y0, x1, y1 = (float(number) for number in box)
    except (TypeError, ValueError, OverflowError):
        raise InputError(f"a box is four numbers, (x0, y0, x1, y1), not {box!r}") from None
    shown = _named((x0, y0, x1, y1))
    if not all(map(math.isfinite, (x0, y0, x1, y1))):
        raise InputError(f"{shown} has a coordinate that is not a finite number")
    if x1 < x0 or y1 < y0:
        raise InputError(f"{shown} is inverted; give its corners as (x0, y0, x1, y1)")
    if x1 == x0 or y1 == y0:
        raise InputError(f"{shown} is empty; it needs x0 < x1 and y0 < y1")
    return x0, y0, x1, y1


def _named(box: Box) -> str:
    return f"the box ({', '.join(f'{edge:g}' for edge in box)})"


def _place_step(step: Step, before: Size, value: _Value) -> Placement:
    if isinstance(step, ir.ToFloat | ir.SwapChannels | ir.Normalize | ir.Scale):
        return Placement(step, before, before)
    action = f"the {type(step).__name__.lower()} to {step.size.words}"
    after = _size(value(step.size.width), value(step.size.height), before, action)
    if isinstance(step, Resize):
        return Placement(step, before, after)
    if isinstance(step, Warp):
        return _place_warp(step, before, after, value)
    if not isinstance(step, Crop | Pad):
        assert_never(step)
    x, y = value(step.corner.x), value(step.corner.y)
    inner, outer = (after, before) if isinstance(step, Crop) else (before, after)
    if 0 <= x <= outer.width - inner.width and 0 <= y <= outer.height - inner.height:
        return Placement(step, before, after, (int(x), int(y)))
    if isinstance(step, Crop):
        raise InputError(
            f"{action} takes {after} pixels at ({x:g}, {y:g}), outside the {before} image; "
            "give a larger image"
        )
    raise InputError(
        f"{action} makes a {after} canvas, which cannot hold the {before} image at "
        f"({x:g}, {y:g}); a pad never crops, so give an image that fits"
    )


def _size(width: float, height: float, before: Size, action: str) -> Size:
    if not (math.isfinite(width) and math.isfinite(height)):
        raise InputError(f"{action} gives no finite size for a {before} image")
    outcome = f"{action} turns a {before} image into {width:.0f}x{height:.0f}"
    if min(width, height) < 1:
        raise InputError(f"{outcome}: a side rounds to zero; give a larger or squarer image")
    if max(width, height) > MAX_SIDE:
        raise InputError(f"{outcome}: no side may exceed {MAX_SIDE}; give a squarer image")
    return Size(int(width), int(height))


def _place_warp(step: Warp, before: Size, after: Size, value: _Value) -> Placement:
    triangles = None
    matrix: Affine | None
    if isinstance(step.mapping, Matrix):
        matrix = Affine(*map(value, step.mapping.entries))
    else:
        source, target = (
            tuple((value(point.x), value(point.y)) for point in points)
            for points in (step.mapping.source, step.mapping.target)
        )
        triangles = source, target
        matrix = through_triangles(source, target)
    back = inverse(matrix) if matrix else None
    if back is None:
        raise InputError("the box is too small or too large to warp in single precision")
    x, y = after.width - 1, after.height - 1
    parts = back.a * x, back.c, back.b * y + back.c, back.d * x, back.f, back.e * y + back.f
    if not all(abs(part) <= MAX_WARP_OFFSET for part in parts):
        raise InputError(
            f"the warp would sample more than {MAX_WARP_OFFSET} pixels from the image's corner; "
            "give a box in pixels, on or near the image"
        )
    return Placement(step, before, after, matrix=matrix, triangles=triangles)

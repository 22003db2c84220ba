"""The numbers that a pipeline's formulas give for one image: sizes, corners and matrices."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from fusegen.errors import InputError, assert_never, counted
from fusegen.ir import pipeline as ir
from fusegen.ir.affine import IDENTITY, Affine, Triangle, inverse, through_triangles
from fusegen.ir.formats import DEPTHS, Family, PixelFormat
from fusegen.ir.formula import (
    BOX,
    FRAMES,
    HEIGHT,
    ITEM,
    SOURCE_HEIGHT,
    SOURCE_WIDTH,
    WIDTH,
    Formula,
    Variable,
    evaluate,
)
from fusegen.ir.pipeline import MAX_SIDE, Crop, Matrix, Pad, Pipeline, Resize, Step, Warp

Box = tuple[float, float, float, float]
_Value = Callable[[Formula], float]

# OpenCV's sampling positions are 32-bit numbers of 1/1024 pixels, each the sum of two parts.
MAX_WARP_OFFSET = (1 << 20) - 1
MAX_ITEMS = 1 << 16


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
    matrix: Affine | None = None  # of a warp, whose whole numbers are the centres of pixels
    triangles: tuple[Triangle, Triangle] | None = None  # that a warp's matrix was solved from
    moves: Affine = IDENTITY
    """From the input's coordinates to the output's."""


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
        if pipeline.color.channels == 1 and format.info.channels > 1:
            raise InputError(f"this model takes one band, so a {dtype} image must be [H, W]")
    if (
        pipeline.keeps_channels or pipeline.color.channels == 4
    ) and format.bands != pipeline.color.channels:
        raise InputError(
            f"this model loads files unchanged and takes {pipeline.color.channels} channel"
            f"{'s' * (pipeline.color.channels > 1)}, not the {format.bands} of {format.name}"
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


def variables_for(
    pipeline: Pipeline, source: tuple[int, int], box: Sequence[float] | None, frames: int = 1
) -> dict[Variable, float]:
    """Return what formulas know before the first step, for the first item."""
    width, height = region_of(pipeline, source, box).size
    corners = (0, 0, width, height) if box is None else checked_box(box)
    sizes = {SOURCE_WIDTH: width, SOURCE_HEIGHT: height, WIDTH: width, HEIGHT: height}
    return {**dict(zip(BOX, corners, strict=True)), **sizes, ITEM: 0, FRAMES: frames}


def item_count(
    pipeline: Pipeline, source: tuple[int, int], box: Sequence[float] | None = None, frames: int = 1
) -> int:
    """Return how many items an image gives. Raise if the model refuses it."""
    value = partial(evaluate, variables=variables_for(pipeline, source, box, frames))
    given = f"a {region_of(pipeline, source, box).size} image"
    if pipeline.takes_clips:
        given = f"a clip of {counted(frames, 'frame')} of {Size(*source)}"
    for each in pipeline.requirements:
        if value(each.high) < value(each.low):
            raise InputError(f"the model refuses {given}: {each.words}")
    if not 1 <= (count := value(pipeline.count) if pipeline.count else 1) <= MAX_ITEMS:
        raise InputError(f"{given} gives {count:g} items; there must be from 1 to {MAX_ITEMS}")
    return int(count)


def place(
    pipeline: Pipeline,
    source: tuple[int, int],
    box: Sequence[float] | None = None,
    item: int = 0,
    frames: int = 1,
) -> tuple[Placement, ...]:
    """Follow an image of `source` (width, height) through the steps; raise if one cannot take it.

    `box` is (x0, y0, x1, y1). It may reach outside the image, and by default is the whole of it.
    """
    if pipeline.requirements:
        item_count(pipeline, source, box, frames)
    variables = variables_for(pipeline, source, box, frames) | {ITEM: item}
    size = region_of(pipeline, source, box).size
    placements = []
    for step in pipeline.steps:
        value = partial(evaluate, variables=variables | {WIDTH: size.width, HEIGHT: size.height})
        placements.append(_place_step(step, size, value))
        size = placements[-1].after
    if pipeline.view and (
        size.width % pipeline.view.multiple[0] or size.height % pipeline.view.multiple[1]
    ):
        raise InputError(f"a {size} image is not whole patches of {Size(*pipeline.view.multiple)}")
    return tuple(placements)


def output_size(
    pipeline: Pipeline,
    source: tuple[int, int],
    box: Sequence[float] | None = None,
    item: int = 0,
    frames: int = 1,
) -> Size:
    placements = place(pipeline, source, box, item, frames)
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
    if isinstance(step, ir.Pointwise):
        return Placement(step, before, before)
    if isinstance(step, ir.Flip):
        mirror = Affine(-1, 0, before.width, 0, 1, 0)
        return Placement(step, before, before, moves=mirror if value(step.when) else IDENTITY)
    action = f"the {type(step).__name__.lower()} to {step.size.words}"
    after = _size(value(step.size.width), value(step.size.height), before, action)
    if isinstance(step, Resize):
        x, y = after.width / before.width, after.height / before.height
        return Placement(step, before, after, moves=Affine(x, 0, 0, 0, y, 0))
    if isinstance(step, Warp):
        return _place_warp(step, before, after, value)
    if not isinstance(step, Crop | Pad):
        assert_never(step)
    x, y = value(step.corner.x), value(step.corner.y)
    inner, outer = (after, before) if isinstance(step, Crop) else (before, after)
    if 0 <= x <= outer.width - inner.width and 0 <= y <= outer.height - inner.height:
        left, top, sign = int(x), int(y), -1 if isinstance(step, Crop) else 1
        shift = Affine(1, 0, sign * left, 0, 1, sign * top)
        return Placement(step, before, after, (left, top), moves=shift)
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
    if matrix is None or back is None:
        raise InputError("the box is too small or too large to warp in single precision")
    x, y = after.width - 1, after.height - 1
    parts = back.a * x, back.c, back.b * y + back.c, back.d * x, back.f, back.e * y + back.f
    if not all(abs(part) <= MAX_WARP_OFFSET for part in parts):
        raise InputError(
            f"the warp would sample more than {MAX_WARP_OFFSET} pixels from the image's corner; "
            "give a box in pixels, on or near the image"
        )
    return Placement(step, before, after, matrix=matrix, triangles=triangles, moves=matrix)

"""The bytes that each step moves and the arithmetic that it does, fused and unfused.

Unfused, a step computes its whole result and stores it. Fused, it computes only what reaches the
output, and only the source and the output are in memory. A pixel with no weight does not count.
Steps that items share count once, for the columns and rows that any item needs.
A multiply-add is two operations, in whatever type.
Tables of taps and coordinates are not counted. Of a row that is read at all, every byte from the
first that is needed to the last is counted, since memory comes in whole lines.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fusegen.errors import assert_never
from fusegen.ir.affine import IDENTITY, inverse
from fusegen.ir.encoding import Program
from fusegen.ir.formats import Family
from fusegen.ir.geometry import Placement, Size
from fusegen.ir.pipeline import (
    Border,
    Color,
    Crop,
    Filter,
    Flip,
    Layout,
    Pad,
    PixelFormat,
    Pointwise,
    Resize,
    SwapChannels,
    ToFloat,
)
from fusegen.reference.opencv_taps import centres
from fusegen.tools.items import Items, channels_through

_Indices = NDArray[np.intp]
_YUV_OPERATIONS, _GRAY_OPERATIONS = 12, 5  # a pixel


@dataclass(frozen=True)
class Work:
    read: int = 0
    written: int = 0
    operations: int = 0

    @property
    def bytes(self) -> int:
        return self.read + self.written

    def times(self, count: int) -> "Work":
        return Work(self.read * count, self.written * count, self.operations * count)


@dataclass(frozen=True)
class StepCount:
    name: str
    """Load, a step's type, or Store."""
    size: Size
    """Of its result, or of the largest one."""
    unfused: Work
    fused: Work
    count: int = 1
    """How many items and frames it runs on. The work is that of all."""


@dataclass(frozen=True)
class Counts:
    """For one image or clip."""

    steps: tuple[StepCount, ...]

    @property
    def fused(self) -> Work:
        return total(step.fused for step in self.steps)

    @property
    def unfused(self) -> Work:
        return total(step.unfused for step in self.steps)


class _Region(NamedTuple):
    """The pixels where some columns cross some rows. Both are sorted."""

    columns: _Indices
    rows: _Indices

    @property
    def pixels(self) -> int:
        return len(self.columns) * len(self.rows)

    @property
    def span(self) -> int:
        return int(self.columns[-1] - self.columns[0]) + 1 if self.pixels else 0


def count(
    program: Program,
    size: tuple[int, int],
    format: PixelFormat = PixelFormat.BGR,
    box: Sequence[float] | None = None,
    depth: str = "uint8",
    frames: int = 1,
) -> Counts:
    pipeline, value_bytes = program.pipeline, np.dtype(depth).itemsize
    items, channels = Items(pipeline, size, box, frames), channels_through(pipeline)
    # The bytes of a pixel after loading, and after each step.
    floats = accumulate((step.makes_float for step in pipeline.steps), max, initial=False)
    depths = [
        n * (4 if is_float else value_bytes) for n, is_float in zip(channels, floats, strict=True)
    ]

    needed, steps = dict(enumerate(map(_whole, items.sizes))), []
    for index in reversed(range(len(pipeline.steps))):
        groups, n = items.alike(index), channels[index + 1]
        placements = [items.placed[group[0]][index] for group in groups]
        wanted = [_union([needed[item] for item in group if item in needed]) for group in groups]
        traced = [_trace(*each, skips_zeros=True) for each in zip(placements, wanted, strict=True)]
        # The first item of a group stands for all of it.
        needed = {group[0]: region for group, (region, _) in zip(groups, traced, strict=True)}
        unfused = total(_unfused(each, n, *depths[index : index + 2]) for each in placements)
        fused = Work(operations=n * sum(operations for _, operations in traced))
        largest = max((each.after for each in placements), key=math.prod)
        name = type(pipeline.steps[index]).__name__
        steps.append(StepCount(name, largest, unfused, fused, len(placements)))
    read = _union(list(needed.values()))
    steps.append(_load(items.region.size, read, format, pipeline.color, value_bytes))
    in_order = (
        StepCount(s.name, s.size, s.unfused.times(frames), s.fused.times(frames), s.count * frames)
        for s in reversed(steps)
    )
    return Counts((*in_order, _store(program, items, depths[-1])))


def report_steps(steps: Sequence[Any]) -> dict[str, Any]:
    """Return the steps of an image or a point cloud as JSON, with their totals."""
    totals = {side: asdict(total(getattr(s, side) for s in steps)) for side in ("unfused", "fused")}
    return {"steps": list(map(asdict, steps)), **totals}


def total(works: Iterable[Work]) -> Work:
    return Work(*map(sum, zip(*((w.read, w.written, w.operations) for w in works), strict=True)))


def _whole(size: Size) -> _Region:
    return _Region(np.arange(size.width), np.arange(size.height))


def _union(regions: Sequence[_Region]) -> _Region:
    seen = [region for region in regions if region.pixels] or regions
    return _Region(*(np.unique(np.concatenate(indices)) for indices in zip(*seen, strict=True)))


def _load(size: Size, needed: _Region, format: PixelFormat, color: Color, item: int) -> StepCount:
    pixel_bytes, has_chroma_plane, operations = format.info.channels * item, False, 0
    match family := format.info.family:
        case Family.GRAY:
            pass
        case Family.RGB:
            operations = _GRAY_OPERATIONS if color is Color.GRAY else 0
        case Family.YUV_SEMI_PLANAR | Family.YUV_PLANAR | Family.YUV_PACKED:
            operations = 0 if color is Color.GRAY else _YUV_OPERATIONS
            has_chroma_plane = color is not Color.GRAY and family is not Family.YUV_PACKED
        case _:
            assert_never(family)

    def work(region: _Region, depth: int) -> Work:
        rows = len(region.rows) * pixel_bytes
        rows += len(np.unique(region.rows // 2)) if has_chroma_plane else 0
        return Work(rows * region.span, region.pixels * depth, region.pixels * operations)

    converts = format.name != color.name
    unfused = work(_whole(size), item * color.channels) if converts else Work()
    return StepCount("Load", size, unfused, work(needed, 0))


def _store(program: Program, items: Items, depth: int) -> StepCount:
    pipeline, pixels = program.pipeline, items.frames * sum(map(math.prod, items.sizes))
    values = pixels * pipeline.channels
    written = math.prod(items.shape) * program.storage.itemsize
    operations = 2 * values if program.quantization else 0
    transposes = pipeline.layout is Layout.CHW and pipeline.channels > 1
    is_a_pass = pipeline.view or transposes or operations or written != pixels * depth
    unfused = Work(pixels * depth, written, operations) if is_a_pass else Work()
    count = items.frames * len(items.sizes)
    return StepCount("Store", items.largest, unfused, Work(0, written, operations), count)


def _unfused(placement: Placement, channels: int, depth_in: int, depth_out: int) -> Work:
    """A crop is a view, and a step that changes nothing is left out."""
    step = placement.step
    is_no_op = (
        (isinstance(step, Resize | Pad) and placement.before == placement.after)
        or (isinstance(step, Flip) and placement.moves == IDENTITY)
        or (isinstance(step, ToFloat) and depth_in == depth_out)
        or (isinstance(step, SwapChannels) and channels == 1)
    )
    if is_no_op or isinstance(step, Crop):
        return Work()
    result = _whole(placement.after)
    source, operations = _trace(placement, result, skips_zeros=False)
    read = len(source.rows) * source.span * depth_in
    return Work(read, result.pixels * depth_out, operations * channels)


def _trace(placement: Placement, wanted: _Region, *, skips_zeros: bool) -> tuple[_Region, int]:
    """Return what a step reads to give a part of its result, and its operations on a channel."""
    before, after = placement.before, placement.after
    axes = zip(wanted, placement.corner, before, strict=True)
    if not wanted.pixels:
        return wanted, 0
    match step := placement.step:
        case Pointwise():
            return wanted, step.operations * wanted.pixels
        case Pad(border=border):
            return _Region(*(_unpadded(i - start, n, border) for i, start, n in axes)), 0
        case Resize(filter=filter) if before != after:
            if filter in (Filter.AREA, Filter.AREA_OR_BILINEAR):
                grows = after.width > before.width or after.height > before.height
                filter = Filter.BILINEAR if grows else Filter.AREA
            columns, horizontal = _taps(
                wanted.columns, before.width, after.width, filter, skips_zeros
            )
            rows, vertical = _taps(wanted.rows, before.height, after.height, filter, skips_zeros)
            return _Region(columns, rows), 2 * (
                horizontal * len(rows) + vertical * len(wanted.columns)
            )
        case _ if placement.matrix:
            return _unwarped(placement, wanted), 2 * 4 * wanted.pixels
        case _:
            return _unmoved(placement, wanted), 0


def _unmoved(placement: Placement, wanted: _Region) -> _Region:
    """For a step that only rearranges whole pixels."""
    back = inverse(placement.moves)
    assert back
    centres = back.a * (wanted.columns + 0.5) + back.c, back.e * (wanted.rows + 0.5) + back.f
    return _Region(*(np.unique(centre.astype(np.intp)) for centre in centres))


def _unpadded(indices: _Indices, length: int, border: Border) -> _Indices:
    if border is Border.CONSTANT:
        return indices[(indices >= 0) & (indices < length)]
    before, after = max(-int(indices[0]), 0), max(int(indices[-1]) + 1 - length, 0)
    sources = np.pad(np.arange(length), (before, after), border.value)
    return np.unique(sources[indices + before])


def _taps(
    wanted: _Indices, length: int, target: int, filter: Filter, skips_zeros: bool
) -> tuple[_Indices, int]:
    """Return the inputs that some outputs of one axis read, and how many products they sum."""
    step = length / target
    if not filter.radius or (filter.stretches and step == 1):
        return np.unique(((wanted + 0.5 * (not filter.is_opencv)) * step).astype(np.intp)), 0
    if filter is Filter.AREA:
        first, end = wanted * length // target, -(-(wanted + 1) * length // target)
    else:
        radius = filter.radius * (max(step, 1) if filter.stretches else 1)
        first, end = (np.floor((wanted + 0.5) * step + r + 0.5) for r in (-radius, radius))
        if skips_zeros and not filter.stretches:
            # A sample that falls on a pixel, as all do at an odd whole ratio, weighs no other.
            pixel, fraction = (each[wanted] for each in centres(length, target))
            first, end = np.where(fraction == 0, [pixel, pixel + 1], [first, end])
    low, high = (edge.clip(0, length).astype(np.intp) for edge in (first, end))
    opened, closed = (np.bincount(edge, minlength=length + 1) for edge in (low, high))
    # Pillow drops the taps outside the image. OpenCV clamps them.
    products = (high - low if filter.stretches else end - first).sum()
    return np.flatnonzero(np.cumsum(opened - closed)), int(products)


def _unwarped(placement: Placement, wanted: _Region) -> _Region:
    """No front end rotates, so the axes are traced apart."""
    back = placement.matrix and inverse(placement.matrix)
    assert back
    positions = back.a * wanted.columns + back.c, back.e * wanted.rows + back.f
    firsts = (np.floor(position).astype(np.intp) for position in positions)
    return _Region(
        *(
            _unpadded(np.union1d(first, first + 1), length, Border.CONSTANT)
            for first, length in zip(firsts, placement.before, strict=True)
        )
    )

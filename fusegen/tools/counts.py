"""The bytes that each step moves and the arithmetic that it does, fused and unfused.

Unfused, a step computes its whole result and stores it. Fused, it computes only what reaches the
output, and only the source and the output are in memory. A pixel with no weight does not count.
A multiply-add is two operations, in whatever type.
Tables of taps and coordinates are not counted. Of a row that is read at all, every byte from the
first that is needed to the last is counted, since memory comes in whole lines.
"""

from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fusegen.errors import assert_never
from fusegen.ir.affine import inverse
from fusegen.ir.encoding import Program
from fusegen.ir.formats import Family
from fusegen.ir.geometry import Placement, Size, output_size, place, region_of
from fusegen.ir.pipeline import (
    Border,
    Color,
    Crop,
    Filter,
    Layout,
    Pad,
    PixelFormat,
    Pointwise,
    Resize,
    SwapChannels,
    ToFloat,
)
from fusegen.reference.opencv_taps import centres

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


@dataclass(frozen=True)
class StepCount:
    name: str
    """Load, a step's type, or Store."""
    size: Size
    """Of its result."""
    unfused: Work
    fused: Work


@dataclass(frozen=True)
class Counts:
    """For one image."""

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
) -> Counts:
    pipeline, source = program.pipeline, Size(*size)
    item = np.dtype(depth).itemsize
    placements, channels = place(pipeline, source, box), pipeline.channels
    # The bytes of a pixel after loading, and after each step.
    depths = [channels * item]
    for step in pipeline.steps:
        depths.append(4 * channels if step.makes_float else depths[-1])

    output = output_size(pipeline, source, box)
    needed = _whole(output)
    steps = [_store(program, output, depths[-1])]
    for index, placement in reversed(list(enumerate(placements))):
        needed, operations = _trace(placement, needed, skips_zeros=True)
        unfused = _unfused(placement, channels, *depths[index : index + 2])
        fused = Work(operations=operations * channels)
        steps.append(StepCount(type(placement.step).__name__, placement.after, unfused, fused))
    steps.append(_load(region_of(pipeline, source, box).size, needed, format, pipeline.color, item))
    return Counts(tuple(reversed(steps)))


def report_steps(steps: Sequence[Any]) -> dict[str, Any]:
    """Return the steps of an image or a point cloud as JSON, with their totals."""
    totals = {side: asdict(total(getattr(s, side) for s in steps)) for side in ("unfused", "fused")}
    return {"steps": list(map(asdict, steps)), **totals}


def total(works: Iterable[Work]) -> Work:
    return Work(*map(sum, zip(*((w.read, w.written, w.operations) for w in works), strict=True)))


def _whole(size: Size) -> _Region:
    return _Region(np.arange(size.width), np.arange(size.height))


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


def _store(program: Program, size: Size, depth: int) -> StepCount:
    pipeline, pixels = program.pipeline, size.width * size.height
    values = pixels * pipeline.channels
    written = values * program.storage.itemsize
    operations = 2 * values if program.quantization else 0
    transposes = pipeline.layout is Layout.CHW and pipeline.channels > 1
    is_a_pass = transposes or operations or written != pixels * depth
    unfused = Work(pixels * depth, written, operations) if is_a_pass else Work()
    return StepCount("Store", size, unfused, Work(0, written, operations))


def _unfused(placement: Placement, channels: int, depth_in: int, depth_out: int) -> Work:
    """A crop is a view, and a step that changes nothing is left out."""
    step = placement.step
    is_no_op = (
        (isinstance(step, Resize | Pad) and placement.before == placement.after)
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
        return np.unique(((wanted + 0.5 * filter.stretches) * step).astype(np.intp)), 0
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

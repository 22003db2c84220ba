"""An image's items, from sizes alone: their steps, and where each lies in the result."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from fusegen.errors import InputError
from fusegen.ir.formula import FRAMES, HEIGHT, WIDTH, Formula, evaluate
from fusegen.ir.geometry import Placement, Size, item_count, place, region_of
from fusegen.ir.pipeline import Layout, Pipeline, Pointwise
from fusegen.ir.views import COORDINATES, Dim, View

USUAL_FRAMES = 16
_MOST_FRAMES = 4096
_PIXEL_DIMS = [dim for dims in COORDINATES[2:] for dim in dims]


class Slot(NamedTuple):
    """One item of one frame in the result, counted in values. The axes split its [H, W, C]."""

    offset: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]


class Items:
    """Those of one image or clip. It raises InputError if the pipeline refuses that."""

    def __init__(
        self,
        pipeline: Pipeline,
        source: tuple[int, int],
        box: Sequence[float] | None = None,
        frames: int = 1,
    ) -> None:
        self.pipeline, self.frames = pipeline, frames
        self.region = region_of(pipeline, source, box)
        count = item_count(pipeline, source, box, frames)
        self.placed = [place(pipeline, source, box, item, frames) for item in range(count)]
        self.sizes = [steps[-1].after if steps else self.region.size for steps in self.placed]
        self.largest = Size(*map(max, zip(*self.sizes, strict=True)))

    def alike(self, index: int) -> list[list[int]]:
        """Group the items that are the same after this step, as tiles are before their crops."""
        groups: dict[object, list[int]] = {}
        for item, steps in enumerate(self.placed):
            so_far = tuple((each.after, each.moves) for each in steps[: index + 1])
            groups.setdefault(so_far, []).append(item)
        return list(groups.values())

    def chain(
        self, operator_for: Callable[[int, Placement, int | None], Callable[[Any], Any]]
    ) -> Callable[[Any], Iterator[Any]]:
        """Return a function that yields an image's items, and computes what they share once.

        `operator_for` takes a step's index and placement, and the first item that shares its
        result, or None if that need not be kept.
        """
        paths: list[list[Any]] = [[] for _ in self.placed]
        for index in range(len(self.pipeline.steps)):
            for first, *others in self.alike(index):
                keeper = first if others else None
                operator = operator_for(index, self.placed[first][index], keeper)
                for item in first, *others:
                    paths[item].append((operator, (index, first) if others else None))

        def run(image: Any) -> Iterator[Any]:
            kept: dict[object, Any] = {}
            for path in paths:
                result = image
                for operator, key in path:
                    result = kept[key] if key in kept else operator(result)
                    if key:
                        kept[key] = result
                yield result

        return run

    @property
    def shape(self) -> tuple[int, ...]:
        """Of the result, as `Kernel.shape` gives it."""
        (width, height), channels = self.largest, self.pipeline.channels
        if not (view := self.pipeline.view):
            is_planar = self.pipeline.layout is Layout.CHW
            return (channels, height, width) if is_planar else (height, width, channels)
        room = self._value(view.room) or width * height * channels
        values = len(self.sizes) * self._stored_frames(view) * room
        row = tuple(map(self._value, view.row_shape))
        return max(-(-values // math.prod(row)), self._value(view.min_rows)), *row

    def slots(self) -> list[list[Slot]]:
        """Return each item's slot in each stored frame. Frames past the clip's repeat its last."""
        planes = (Dim.CHANNEL, *_PIXEL_DIMS[:-1])
        order = list(planes if self.pipeline.layout is Layout.CHW else _PIXEL_DIMS)
        order, given = [*list(Dim)[:3], *order], dict.fromkeys(Dim, 1)
        given |= dict.fromkeys((dims[-1] for dims in COORDINATES), 0)
        frames, room = 1, 0
        if view := self.pipeline.view:
            order, given = [axis.dim for axis in view.axes], view.lengths
            frames, room = self._stored_frames(view), self._value(view.room)

        def lengths_for(size: Size) -> dict[Dim, int]:
            totals = len(self.sizes), frames, size.height, size.width, self.pipeline.channels
            return {
                dim: given[dim] or total // math.prod(given[each] or 1 for each in dims)
                for dims, total in zip(COORDINATES, totals, strict=True)
                for dim in dims
            }

        def slot(frame: int, item: int) -> Slot:
            own = lengths_for(self.sizes[item])
            lengths, strides, stride = own if room else lengths_for(self.largest), {}, 1
            for index, dim in reversed(list(enumerate(order))):
                strides[dim] = stride = room if room and index == 2 else stride
                stride *= lengths[dim]
            group, frame = divmod(frame, lengths[Dim.FRAME])
            at = item * strides[Dim.ITEM] + group * strides[Dim.GROUP] + frame * strides[Dim.FRAME]
            return Slot(at, *(tuple(of[dim] for dim in _PIXEL_DIMS) for of in (own, strides)))

        return [[slot(frame, item) for item in range(len(self.sizes))] for frame in range(frames)]

    def _stored_frames(self, view: View) -> int:
        return self.frames + -self.frames % (view.lengths[Dim.FRAME] or 1)

    def _value(self, formula: Formula | None) -> int:
        variables = {WIDTH: self.largest.width, HEIGHT: self.largest.height, FRAMES: self.frames}
        return int(evaluate(formula, variables)) if formula else 0


def channels_through(pipeline: Pipeline) -> list[int]:
    """Return how many channels there are after loading, and after each step."""
    counts = [pipeline.color.channels]
    for step in pipeline.steps:
        pixel = np.zeros((1, 1, counts[-1]), np.uint8)
        counts.append((step(pixel) if isinstance(step, Pointwise) else pixel).shape[-1])
    return counts


def frames_for(pipeline: Pipeline, wanted: int = USUAL_FRAMES) -> int:
    """Return the length of clip nearest to this one that the model takes; for images, 1."""
    if not pipeline.takes_clips:
        return 1
    for frames in sorted(range(1, _MOST_FRAMES + 1), key=lambda each: abs(each - wanted)):
        with suppress(InputError):
            item_count(pipeline, (640, 480), None, frames)
            return frames
    return wanted

"""One image's way through a pipeline's steps, worked out only if it is asked for."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fusegen.errors import InputError
from fusegen.ir.formula import Variable
from fusegen.ir.geometry import Placement, Size, place, region_of, variables_for
from fusegen.ir.metadata import marks
from fusegen.ir.pipeline import Geometric, Pipeline


@dataclass(frozen=True)
class Trace:
    pipeline: Pipeline
    frame: Size
    box: Sequence[float] | None
    item: int = 0
    frames: int = 1

    @cached_property
    def placements(self) -> tuple[Placement, ...]:
        return place(self.pipeline, self.frame, self.box, self.item, self.frames)

    @cached_property
    def variables(self) -> dict[Variable, float]:
        """What the formulas of recorded metadata read."""
        known = variables_for(self.pipeline, self.frame, self.box, self.frames)
        moved = [(*p.after, *p.corner) for p in self.placements if isinstance(p.step, Geometric)]
        for count, numbers in enumerate([(*self.source, 0, 0), *moved]):
            known.update(zip(marks(count), numbers, strict=True))
        return known

    @cached_property
    def source(self) -> Size:
        """The size of what the first step takes: the frame, or a region of it."""
        return region_of(self.pipeline, self.frame, self.box).size

    @property
    def tensor(self) -> Size:
        return self.placements[-1].after if self.placements else self.source

    @property
    def warps(self) -> bool:
        return any(each.matrix for each in self.placements)

    def picture(self, axis: int) -> tuple[float, float]:
        """Return the stretch of the tensor along x (0) or y (1) that is not padding."""
        start, stop = 0.0, float(self.source[axis])
        for each in self.placements:
            if each.matrix:
                start, stop = 0, each.after[axis]
                continue
            scale, shift = each.moves[4 * axis], each.moves[2 + 3 * axis]
            start, stop = sorted((start * scale + shift, stop * scale + shift))
            start, stop = max(start, 0), min(stop, each.after[axis])
        return start, stop

    def batch_size(self, shape: Sequence[int] | None) -> Size:
        """Return the size of a batch of this (height, width). By default the tensor is alone."""
        if shape is None:
            return self.tensor
        sides = np.asarray(shape)
        if sides.shape != (2,) or sides.dtype.kind not in "iu" or any(sides < self.tensor[::-1]):
            raise InputError(
                f"batch_shape must be a (height, width) that holds the tensor's "
                f"{self.tensor[::-1]}, not {shape!r}"
            )
        return Size(int(sides[1]), int(sides[0]))

"""What a kernel can tell from sizes alone."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import starmap
from typing import Any

import numpy as np

from fusegen.errors import InputError
from fusegen.ir.encoding import Program
from fusegen.ir.geometry import Size, checked_box, item_count
from fusegen.runtime import model_inputs
from fusegen.runtime.arrays import Image, packed
from fusegen.runtime.batches import Batch, Box, Queries, each_item, paired
from fusegen.runtime.geometry import Geometry
from fusegen.runtime.layouts import ImageLayout, pixel_format
from fusegen.runtime.metainfo import metainfo
from fusegen.runtime.native import Maps
from fusegen.runtime.torch_compile import eager
from fusegen.runtime.trace import Trace
from fusegen.runtime.units import Unit


class SizeQueries:
    """The half of `Kernel` that touches no pixel."""

    program: Program
    _queries: Queries

    def _in_batch(self, batch_shape: Sequence[int] | None) -> "SizeQueries":
        """Return the kernel that computed a batch of this (height, width)."""
        raise NotImplementedError

    @eager
    def input_shapes(
        self, width: int, height: int, box: Box | None = None, *, frames: int = 1
    ) -> dict[str, tuple[int, ...]]:
        """Return the shapes that `model_inputs` gives for one image, or one clip, of this size."""
        return model_inputs.shapes(self, [Unit(Size(width, height), box, frames)])

    @eager
    def measures(
        self, width: int, height: int, box: Box | None = None, *, frames: int = 1
    ) -> dict[str, int]:
        """Return the counts for this size: its "items" and, by the model, its grid and "tokens"."""
        unit = Unit(Size(width, height), box, frames)
        items = self._viewed([unit], False)[1] if self._queries.view else 1
        image = self._image_of_size(width, height)
        return {"items": items} | self._queries.measures((image, box), frames)

    @eager
    def shape(
        self, width: int, height: int, box: Box | None = None, *, frames: int = 1
    ) -> tuple[int, ...]:
        """Return the shape of the tensor for an image of this size, or a clip of such `frames`."""
        if self._queries.view:
            return self._viewed([Unit(Size(width, height), box, frames)], False)[0]
        return self._queries.shape(*paired([self._image_of_size(width, height)], [box]))

    def batch_shape(self, units: Sequence[Unit]) -> tuple[int, ...]:
        """Return the shape of `batch` for these images or clips."""
        if not (view := self._queries.view):
            images = [self._image_of_size(*unit.size) for unit in units]
            batch = paired(images, [unit.box for unit in units]) if units else Batch([], b"")
            return len(units), *self._queries.shape(*batch)
        if not view.takes_clips:
            return self._viewed(units, True)[0]
        first, *others = shapes = each_item(lambda unit: self._viewed([unit], False)[0], units)
        if different := [s for s in others if s[not view.stacks :] != first[not view.stacks :]]:
            raise InputError(
                f"these clips give {list(first)} and {list(different[0])}, which cannot be one "
                "batch; give clips of one length and size"
            )
        return (len(units), *first) if view.stacks else (sum(s[0] for s in shapes), *first[1:])

    @eager
    def geometry(
        self,
        width: int,
        height: int,
        box: Box | None = None,
        *,
        batch_shape: Sequence[int] | None = None,
        item: int = 0,
        frames: int = 1,
    ) -> Geometry:
        """Return the maps between an image of this size and its tensor, or one `item` of that.

        `batch_shape` is the (height, width) of its batch, which tells whether that gave up `rect`.
        """
        if (kernel := self._in_batch(batch_shape)) is not self:
            return kernel.geometry(width, height, box)
        image, maps = self._image_of_size(width, height), Maps()
        trace, binary = self._trace(width, height, box), self._queries.binary
        if item or self._queries.view:
            count = item_count(self.program.pipeline, trace.frame, box, self._checked(frames))
            if item not in range(count):
                raise InputError(f"a {trace.frame} image has items 0 to {count - 1}, not {item!r}")
            maps[:] = list(self._queries.item((image, box), int(item), frames)[2:])
            trace = replace(trace, item=int(item), frames=frames)
        else:
            while status := binary.geometry(binary.numbers, packed(image, box), maps):
                binary = self._queries.recover(status, [(image, box)])
        to_source, from_source = np.array(maps).reshape(2, 2, 3)
        return Geometry(to_source, from_source, trace)

    @eager
    def metainfo(
        self,
        width: int,
        height: int,
        box: Box | None = None,
        *,
        batch_shape: Sequence[int] | None = None,
    ) -> dict[str, Any]:
        """Return what the codebase's own post-processing reads about an image of this size.

        `batch_shape` is the (height, width) of a batch in which the tensor was padded further.
        """
        self._image_of_size(width, height)
        return metainfo(self._in_batch(batch_shape)._trace(width, height, box), batch_shape)

    def _image_of_size(self, width: int, height: int) -> Image:
        sides = width, height
        if not all(isinstance(n, int | np.integer) and abs(int(n)) < 1 << 31 for n in sides):
            raise InputError(f"{width!r} by {height!r} is not the size of an image")
        format = pixel_format(None, (height, width, self.program.pipeline.color.channels))
        return Image((0, 0, 0), ImageLayout(0, 0, width, height, format.value))

    def _trace(self, width: int, height: int, box: Box | None) -> Trace:
        corners = None if box is None else checked_box(box)
        return Trace(self.program.pipeline, Size(int(width), int(height)), corners)

    def _checked(self, frames: int) -> int:
        if not isinstance(frames, int | np.integer) or not 1 <= frames <= 1 << 20:
            raise InputError(f"a clip has from 1 to {1 << 20:,} frames, not {frames!r}")
        if frames > 1 and not self.program.pipeline.takes_clips:
            raise InputError("this model takes images, not clips; leave `frames` out")
        return int(frames)

    def _viewed(self, units: Sequence[Unit], is_batch: bool) -> tuple[tuple[int, ...], int]:
        items = [
            item
            for size, box, frames in units
            for item in [(self._image_of_size(*size), box)] * self._checked(frames)
        ]
        return self._queries.viewed(b"".join(starmap(packed, items)), lambda: items, is_batch)

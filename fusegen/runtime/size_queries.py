"""What a kernel can tell from sizes alone."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import starmap
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fusegen.errors import InputError, UnsupportedError
from fusegen.ir.encoding import Program
from fusegen.ir.geometry import Size, checked_box, item_count
from fusegen.ir.origin import Origin
from fusegen.runtime import clip_sampling, model_inputs, video_sampling
from fusegen.runtime.arrays import Image, packed
from fusegen.runtime.batches import Batch, Box, Queries, each_item, paired
from fusegen.runtime.geometry import Geometry
from fusegen.runtime.layouts import ImageLayout, pixel_format
from fusegen.runtime.metainfo import metainfo
from fusegen.runtime.native import Maps
from fusegen.runtime.torch_compile import eager
from fusegen.runtime.trace import Trace
from fusegen.runtime.units import Unit
from fusegen.runtime.windows import merged


class SizeQueries:
    """The half of `Kernel` that touches no pixel."""

    program: Program
    _queries: Queries

    def _in_batch(self, batch_shape: Sequence[int] | None) -> "SizeQueries":
        """Return the kernel that computed a batch of this (height, width)."""
        raise NotImplementedError

    @property
    def _fed(self) -> "SizeQueries":
        """The kernel of what the network sees: this one, or that of its windows."""
        raise NotImplementedError

    @eager
    def input_shapes(
        self, width: int, height: int, box: Box | None = None, *, frames: int | None = None
    ) -> dict[str, tuple[int, ...]]:
        """Return the shapes that `model_inputs` gives for one image, or one clip, of this size."""
        return model_inputs.shapes(self._fed, [self._unit(width, height, box, frames)])

    @eager
    def measures(
        self, width: int, height: int, box: Box | None = None, *, frames: int | None = None
    ) -> dict[str, int]:
        """Return the counts for this size: its "items" and, by the model, its grid and "tokens"."""
        if self._fed is not self:
            return self._fed.measures(width, height, box, frames=frames)
        unit = self._unit(width, height, box, frames)
        items = self._viewed([unit], False)[1] if self._queries.view else 1
        image = self._image_of_size(width, height)
        return {"items": items} | self._queries.measures((image, box), unit.frames)

    @eager
    def shape(
        self, width: int, height: int, box: Box | None = None, *, frames: int | None = None
    ) -> tuple[int, ...]:
        """Return the shape of the tensor for an image of this size, or a clip of such `frames`."""
        if self._queries.view:
            return self._viewed([self._unit(width, height, box, frames)], False)[0]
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
        frames: int | None = None,
    ) -> Geometry:
        """Return the maps between an image of this size and its tensor, or one `item` of that.

        `batch_shape` is the (height, width) of its batch, which tells whether that gave up `rect`.
        """
        if (kernel := self._in_batch(batch_shape)) is not self:
            return kernel.geometry(width, height, box)
        image, maps = self._image_of_size(width, height), Maps()
        trace, binary = self._trace(width, height, box), self._queries.binary
        frames = trace.frames if frames is None else frames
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

    def frame_indices(
        self, length: int, fps: float | None = None, *, key_frame: int | None = None
    ) -> list[int]:
        """Return the numbers, from 0, of the frames that evaluation takes from such a video.

        A detector of actions takes those around a `key_frame`.
        """
        origin = self.program.pipeline.origin
        if origin and origin.sampler:
            return clip_sampling.frame_indices(origin.sampler, length, fps, key_frame)
        if key_frame is not None:
            raise InputError("this model looks around no key frame; leave `key_frame` out")
        return video_sampling.frame_indices(origin or Origin(), length, fps)

    @eager
    def window_boxes(self, width: int, height: int, box: Box | None = None) -> NDArray[np.int64]:
        """Return each sliding window's (x0, y0, x1, y1) in the whole tensor, in mmseg's order."""
        if (windows := self._fed) is self:
            raise UnsupportedError("this model is not evaluated on sliding windows")
        count, trace = (
            self.measures(width, height, box)["items"],
            windows._trace(width, height, box),
        )
        crops = (replace(trace, item=item).placements[-1] for item in range(count))
        return np.array([(*c.corner, *np.add(c.corner, c.after)) for c in crops], np.int64)

    @eager
    def merge_windows(self, logits: Any, width: int, height: int, box: Box | None = None) -> Any:
        """Return one image's logits, [classes, height, width], from those of its windows.

        `logits` is [windows, classes, H, W], of NumPy or torch, and may be at a network's stride.
        With a box, the result has the size of that region.
        """
        boxes, keys = self.window_boxes(width, height, box), self.metainfo(width, height, box)
        image, source = (Size(*keys[key][1::-1]) for key in ("img_shape", "ori_shape"))
        origin = self.program.pipeline.origin
        assert origin and origin.windows
        return merged(logits, boxes, image, source, origin.windows.align_corners)

    def _image_of_size(self, width: int, height: int) -> Image:
        sides = width, height
        if not all(isinstance(n, int | np.integer) and abs(int(n)) < 1 << 31 for n in sides):
            raise InputError(f"{width!r} by {height!r} is not the size of an image")
        format = pixel_format(None, (height, width, self.program.pipeline.color.channels))
        return Image((0, 0, 0), ImageLayout(0, 0, width, height, format.value))

    def _trace(self, width: int, height: int, box: Box | None) -> Trace:
        corners = None if box is None else checked_box(box)
        size, frames = Size(int(width), int(height)), self._unit(width, height, box, None).frames
        return Trace(self.program.pipeline, size, corners, frames=frames)

    def _unit(self, width: int, height: int, box: Box | None, frames: int | None) -> Unit:
        """By default a clip has the count of frames that its model takes, or else one."""
        if frames is None:
            sampler = self.program.pipeline.origin and self.program.pipeline.origin.sampler
            frames = (sampler.frames or sampler.clip_len) if sampler else 1
        return Unit(Size(width, height), box, frames)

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

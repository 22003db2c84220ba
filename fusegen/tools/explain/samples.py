"""The images that a pipeline is shown and measured on."""

from dataclasses import dataclass, replace
from functools import cache, cached_property

import numpy as np

from fusegen import reference
from fusegen.errors import InputError
from fusegen.ir.formats import PixelFormat
from fusegen.ir.geometry import Box, Placement, Size, place
from fusegen.ir.pipeline import Pipeline
from fusegen.reference.pixels import Pixels, saturate
from fusegen.reference.walker import walk_items
from fusegen.tools.items import Items

# The reference keeps every intermediate image whole, in 32 bits.
MAX_PIXELS = 1 << 26
_TILE = 512


@dataclass(frozen=True, eq=False)
class Sample:
    size: Size
    box: Box | None = None
    photo: Pixels | None = None
    """BGR. Without one, the sample is a synthetic image."""
    crops: bool = True
    """Whether the box also counts for a pipeline that would take it for a region."""
    frames: int = 1
    """The length of the clip that it is a frame of."""

    @cached_property
    def image(self) -> Pixels:
        if self.photo is not None:
            return self.photo
        rows, columns = (np.arange(side) % _TILE for side in reversed(self.size))
        return _texture().take(rows, axis=0).take(columns, axis=1)

    def place(self, pipeline: Pipeline) -> tuple[Placement, ...]:
        return place(pipeline, self.size, self._box_for(pipeline), frames=self.frames)

    def items(self, pipeline: Pipeline) -> Items:
        return Items(pipeline, self.size, self._box_for(pipeline), self.frames)

    def run(self, pipeline: Pipeline) -> list[Pixels]:
        """Return each item, as [H, W, C]."""
        items = self.items(pipeline)
        stacked = Size(items.largest.width, items.largest.height * len(items.sizes))
        for size in self.size, stacked, *(each.after for steps in items.placed for each in steps):
            if size.width * size.height > MAX_PIXELS:
                raise InputError(f"{size} pixels are too many to measure; give a smaller image")
        image, format = self.image, PixelFormat.BGR
        if pipeline.color.channels == 4:  # The second band stands in for the fourth.
            image, format = image[..., [0, 1, 2, 1]], PixelFormat.BGRA
        pipeline = replace(pipeline, keeps_channels=False)
        box = self._box_for(pipeline)
        return walk_items(reference.OPERATIONS, pipeline, image, format, box, frames=self.frames)

    def _box_for(self, pipeline: Pipeline) -> Box | None:
        return self.box if self.crops or pipeline.uses_box else None


@cache
def _texture() -> Pixels:
    """Noise that fades with frequency, as a photograph's detail does. It tiles without a seam.

    White noise would overstate what a change of filter does, and a gradient would hide it.
    """
    spectrum = np.fft.rfft2(np.random.RandomState(0).standard_normal((3, _TILE, _TILE)))
    frequency = np.hypot(np.fft.fftfreq(_TILE)[:, None], np.fft.rfftfreq(_TILE))
    frequency[0, 0] = np.inf
    planes = np.fft.irfft2(spectrum / frequency)
    return saturate(120 + planes * (45 / planes.std())).transpose(1, 2, 0)


def probes() -> list[Sample]:
    """Images that between them make every step work: wide and tall, to enlarge and to shrink."""
    sizes = (640, 427), (427, 640), (1280, 721), (333, 501), (203, 31), (97, 1001)
    return [_with_a_box(*size) for size in sizes]


def size_probes() -> list[Sample]:
    """Many more shapes, since two size rules may agree on all but a few."""
    return [_with_a_box(200 + i * 367 % 1100, 200 + i * 211 % 700) for i in range(60)]


def _with_a_box(w: int, h: int) -> Sample:
    return Sample(Size(w, h), (w * 0.125, h * 0.0625, w * 0.75, h * 0.9375), crops=False)

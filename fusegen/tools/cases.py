"""The inputs that a kernel is tried on. harness/cases.h makes the same pixels from a seed."""

import itertools
import math
import random
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from enum import Enum
from typing import Any

import numpy as np

from fusegen.errors import InputError, counted
from fusegen.ir.formats import DEPTHS, OPENCV_YUV, Family, PixelFormat, YuvCoding, YuvMatrix
from fusegen.ir.geometry import Box, Size, place
from fusegen.ir.pipeline import Pipeline, Resize
from fusegen.reference.pixels import Pixels
from fusegen.tools.items import Items, frames_for

# A reference keeps each intermediate image whole, in 32 bits.
MAX_PIXELS = 1 << 26
_MAX_SYNTHETIC_PIXELS = 1 << 22

_VGA = Size(640, 480)
_SIZES = (1, 1), (500, 375), (2, 2), (1920, 1080), (1, 7), (9, 1), (720, 1280), (333, 501)
_SLIVER = Size(4001, 1)  # Its height rounds to zero wherever a ratio is kept.
_DEFAULTS = "uint8", "packed"
_RATIOS = 1, 2, 3, 0.5
_CHOSEN_SIZES = len(_SIZES) + 1 + len(_RATIOS)
_CLIP_LENGTHS = 2, 1, 3, 8, 5
# A clip's frames repeat, so that a reference need not compute hundreds. No usual group has 7.
_DISTINCT_FRAMES = 7
_CODINGS = [YuvCoding(matrix, full_range) for matrix in YuvMatrix for full_range in (False, True)]


class View(Enum):
    """How an image lies in memory."""

    PACKED = "packed"
    PLANAR = "planar"  # chw.transpose(1, 2, 0)
    MIRRORED = "mirrored"  # image[:, ::-1]
    SLICED = "sliced"  # rgba[..., :3]
    PLANES = "planes"  # a tuple of the planes of a 4:2:0 image

    def suits(self, format: PixelFormat) -> bool:
        if self is View.PLANES:
            return format.subsampling == (2, 2)
        if self is View.MIRRORED:
            return not format.is_yuv
        return self is View.PACKED or format.info.family is Family.RGB


@dataclass(frozen=True, eq=False)
class Case:
    size: Size
    format: PixelFormat = PixelFormat.BGR
    box: Box | None = None
    seed: int = 0
    is_binary: bool = False
    """Only 0 and 255, which drive a filter's overshoot and a colour conversion to their limits."""
    photo: Pixels | None = field(default=None, repr=False)
    yuv: YuvCoding = OPENCV_YUV
    depth: str = "uint8"
    view: View = View.PACKED
    frames: int = 1

    def clip(self) -> list["Case"]:
        """Return a case for each frame, and the same one for equal frames. An image is its own."""
        distinct = [replace(self, frames=1)]
        for i in range(1, min(self.frames, _DISTINCT_FRAMES)):
            photo = None if self.photo is None else np.roll(self.photo, i, axis=1)
            distinct.append(replace(distinct[0], seed=self.seed + i, photo=photo))
        return [distinct[i % _DISTINCT_FRAMES] for i in range(self.frames)]

    def memory(self) -> Pixels:
        """Return the contiguous array that the image is a view of."""
        if self.photo is not None:
            return self.photo
        shape = self.format.array_shape(*self.size)
        if self.view is View.PLANAR:
            shape = shape[2], *shape[:2]
        if self.view is View.SLICED:
            shape = *shape[:2], shape[2] + 1
        noise = _noise(self.seed, math.prod(shape) * np.dtype(self.depth).itemsize)
        noise = (noise & 1) * np.uint8(255) if self.is_binary else noise
        if self.depth == "float32":  # Any bits would give NaNs and infinities.
            noise = (noise.view("<i4") >> 12).astype(np.float32) / np.float32(64)
        return noise.view(self.depth).reshape(shape)

    def image(self, memory: Pixels | None = None) -> Pixels:
        """Return the image as one array."""
        memory = self.memory() if memory is None else memory
        if self.view is View.PLANAR:
            return memory.transpose(1, 2, 0)
        if self.view is View.MIRRORED:
            return memory[:, ::-1]
        return memory[..., :-1] if self.view is View.SLICED else memory

    def planes(self, memory: Pixels) -> tuple[Pixels, ...]:
        """Return the image as a kernel is given it."""
        if self.view is not View.PLANES:
            return (self.image(memory),)
        if self.format.info.family is Family.YUV_SEMI_PLANAR:
            return tuple(np.split(memory, [self.size.height]))
        return tuple(plane[0] for plane in self.format.split(memory[None]).values())

    def keywords(self) -> dict[str, Any]:
        return {"matrix": self.yuv.matrix.name.lower(), "full_range": self.yuv.full_range}

    @property
    def label(self) -> str:
        """The size, the format, and whatever else is not the default."""
        unusual = [word for word in (self.depth, self.view.value) if word not in _DEFAULTS]
        unusual += [str(self.yuv)] * (self.yuv != OPENCV_YUV)
        unusual += [counted(self.frames, "frame")] * (self.frames > 1)
        return ", ".join([f"{self.size} {self.format.name}", *unusual])

    def __str__(self) -> str:
        return self.label + (", box " + ",".join(f"{n:.10g}" for n in self.box) if self.box else "")

    def report(self) -> dict[str, Any]:
        pixels = {"depth": self.depth, "view": self.view.value, **self.keywords()}
        pixels["frames"] = self.frames
        return {**self.size._asdict(), "format": self.format.name, "box": self.box, **pixels}


def _noise(seed: int, count: int) -> Pixels:
    """SplitMix64, each word's low byte first."""
    words = np.arange(1, count // 8 + 2, dtype=np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    words += np.uint64(seed)
    for shift, factor in (30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1):
        words ^= words >> np.uint64(shift)
        words *= np.uint64(factor)
    return words.astype("<u8", copy=False).view(np.uint8)[:count]


def formats_of(pipeline: Pipeline) -> list[PixelFormat]:
    """Return the formats that a pipeline takes. The first is the default."""
    is_strict = pipeline.keeps_channels or pipeline.color.channels == 4
    return [each for each in PixelFormat if not is_strict or each.bands == pipeline.color.channels]


def fits(pipeline: Pipeline, case: Case, limit: int = MAX_PIXELS) -> bool:
    """Tell whether a reference has room for the case. One that is refused needs only its image."""
    return _pixels(pipeline, case) <= limit


def _pixels(pipeline: Pipeline, case: Case) -> int:
    """The most that a reference holds at once: of the source, of a step or of the result."""
    # A clip is held as it is given, in bytes.
    counts = [math.prod(case.size) * max(case.frames // 4, 1)]
    with suppress(InputError):
        items = Items(pipeline, case.size, case.box, case.frames)
        counts += [math.prod(placement.after) for steps in items.placed for placement in steps]
        counts.append(math.prod(items.shape) // pipeline.channels)
    return max(counts)


def require_room(pipeline: Pipeline, case: Case) -> None:
    if not fits(pipeline, case):
        raise InputError(
            f"a {case.size} {'clip' if case.frames > 1 else 'image'}, or a step's result for it, "
            f"has over {MAX_PIXELS:,} pixels, which the reference has no room for; give a smaller "
            "or squarer one"
        )


def synthetic(pipeline: Pipeline, count: int, seed: int, frames: int | None = None) -> list[Case]:
    """Edge cases, camera sizes and whole ratios, then random sizes. The formats take turns."""
    rng, formats = random.Random(seed), formats_of(pipeline)
    cases: list[Case] = []
    turn, lengths = 0, [frames or frames_for(pipeline, each) for each in _CLIP_LENGTHS]
    usual = _pixels(pipeline, Case(_VGA, frames=max(lengths)))
    # The limit ends the search for a pipeline whose every result is huge.
    for size in itertools.islice(_sizes(pipeline, rng), 20 * count):
        if (index := len(cases)) == count:
            break
        format = formats[(turn + seed) % len(formats)]
        is_edge_case = min(size) < 16 and not format.can_hold(*size)
        if is_edge_case:  # It keeps its size, and the format waits for the next.
            format = formats[0]
        elif not format.can_hold(*size):
            size = Size(size.width & ~1, size.height & ~1)
        # A region would undo the sizes that are chosen for their ratios.
        has_box = pipeline.uses_box or (index >= _CHOSEN_SIZES and index % 2)
        box = _box(size, index if pipeline.uses_box else index // 2 + 1, rng) if has_box else None
        case = Case(size, format, box, rng.getrandbits(63), is_binary=index % 5 == 4)
        case = replace(case, frames=lengths[index % len(lengths)])
        if fits(pipeline, case, min(max(_MAX_SYNTHETIC_PIXELS, 2 * usual), MAX_PIXELS)):
            cases.append(_varied(pipeline, case, turn // len(formats), rng))
            turn += not is_edge_case
    return cases


def _varied(pipeline: Pipeline, case: Case, turn: int, rng: random.Random) -> Case:
    """On its first turn a format is plain. Later ones vary the view, the matrix and the depth."""
    if turn == 0:
        return case
    format = case.format
    view = rng.choice([view for view in View if view.suits(format)][1:] or [View.PACKED])
    if format.is_yuv:
        return replace(case, view=view, yuv=rng.choice(_CODINGS[1:]))
    is_deep = pipeline.keeps_depth and (pipeline.color.channels > 1 or format.info.channels == 1)
    return replace(case, view=view, depth=DEPTHS[turn % len(DEPTHS) if is_deep else 0])


def of_sizes(pipeline: Pipeline, sizes: Sequence[Size], seed: int) -> list[Case]:
    """Each size in every format that can hold it."""
    rng, boxed, formats = random.Random(seed), pipeline.uses_box, formats_of(pipeline)
    pairs = [(size, format) for size in sizes for format in formats if format.can_hold(*size)]
    return [
        Case(size, format, _box(size, index, rng) if boxed else None, rng.getrandbits(63))
        for index, (size, format) in enumerate(pairs)
    ]


def of_photo(pipeline: Pipeline, photo: Pixels, seed: int) -> list[Case]:
    size, rng = Size(*photo.shape[1::-1]), random.Random(seed)
    boxes = [_box(size, index, rng) for index in range(4)] if pipeline.uses_box else [None]
    # For a kernel that takes no BGR, green stands in for gray and for the fourth band.
    format = formats_of(pipeline)[0]
    if format is not PixelFormat.BGR:
        photo = photo.take([1] if pipeline.color.channels == 1 else [0, 1, 2, 1], axis=2)
    return [Case(size, format, box, photo=photo) for box in boxes]


def _sizes(pipeline: Pipeline, rng: random.Random) -> Iterator[Size]:
    yield from itertools.starmap(Size, _SIZES)
    yield _SLIVER
    # At whole ratios, the libraries and the kernels take other paths.
    with suppress(InputError, StopIteration):
        placed = place(pipeline, _VGA, frames=frames_for(pipeline))
        width, height = next(p.after for p in placed if isinstance(p.step, Resize))
        for ratio in _RATIOS:
            yield Size(max(int(width * ratio), 1), max(int(height * ratio), 1))
    while True:
        width = round(2 ** rng.uniform(3, 10.5))
        yield Size(width, round(width * 2 ** rng.uniform(-1.3, 1.3)))


def _box(size: Size, index: int, rng: random.Random) -> Box | None:
    """None, then boxes inside the image and over its edges; now and then an empty one."""
    if index % 8 == 0:
        return None
    reach = 0.4 if index % 2 == 0 else 0.0
    # Detectors give float32, and sixteenths are the same in both precisions.
    (x0, x1), (y0, y1) = (
        [round(side * rng.uniform(*span) * 16) / 16 for span in ((-reach, 0.4), (0.6, 1 + reach))]
        for side in size
    )
    return x0, y0, x0 if index % 16 == 15 else x1, y1

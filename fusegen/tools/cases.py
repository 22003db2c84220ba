"""The inputs that a kernel is tried on. harness/cases.h makes the same pixels from a seed."""

import itertools
import random
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from fusegen.emit.plan import Plan, Term
from fusegen.errors import InputError
from fusegen.ir.formats import PixelFormat
from fusegen.ir.geometry import Box, Size, place
from fusegen.ir.pipeline import Pipeline, Resize
from fusegen.reference.pixels import Pixels

# A reference keeps each intermediate image whole, in 32 bits.
MAX_PIXELS = 1 << 26
_MAX_SYNTHETIC_PIXELS = 1 << 22

_VGA = Size(640, 480)
_SIZES = (1, 1), (500, 375), (2, 2), (1920, 1080), (1, 7), (9, 1), (720, 1280), (333, 501)
_SLIVER = Size(4001, 1)  # Its height rounds to zero wherever a ratio is kept.


@dataclass(frozen=True, eq=False)
class Case:
    size: Size
    format: PixelFormat = PixelFormat.BGR
    box: Box | None = None
    seed: int = 0
    is_binary: bool = False
    """Only 0 and 255, which drive a filter's overshoot and a colour conversion to their limits."""
    photo: Pixels | None = field(default=None, repr=False)

    def image(self) -> Pixels:
        if self.photo is not None:
            return self.photo
        shape = self.format.array_shape(*self.size)
        pixels = _noise(self.seed, int(np.prod(shape))).reshape(shape)
        return (pixels & 1) * np.uint8(255) if self.is_binary else pixels

    def __str__(self) -> str:
        box = ", box " + ",".join(f"{n:.10g}" for n in self.box) if self.box else ""
        return f"{self.size} {self.format.name}{box}"

    def report(self) -> dict[str, Any]:
        return {**self.size._asdict(), "format": self.format.name, "box": self.box}


def _noise(seed: int, count: int) -> Pixels:
    """SplitMix64, each word's low byte first."""
    words = np.arange(1, count // 8 + 2, dtype=np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    words += np.uint64(seed)
    for shift, factor in (30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1):
        words ^= words >> np.uint64(shift)
        words *= np.uint64(factor)
    return words.astype("<u8", copy=False).view(np.uint8)[:count]


def takes_box(plan: Plan) -> bool:
    def has_box(term: Term) -> bool:
        return term.name.startswith("box_") or any(map(has_box, term.operands))

    blocks = [step.block for step in plan.steps]
    return any(has_box(t) for block in blocks for t in (*block.terms, *dict(block.locals).values()))


def fits(pipeline: Pipeline, case: Case, limit: int = MAX_PIXELS) -> bool:
    """Tell whether a reference has room for the case. One that is refused needs only its image."""
    sizes = [case.size]
    with suppress(InputError):
        sizes += [placement.after for placement in place(pipeline, case.size, case.box)]
    return all(width * height <= limit for width, height in sizes)


def require_room(pipeline: Pipeline, case: Case) -> None:
    if not fits(pipeline, case):
        raise InputError(
            f"a {case.size} image, or a step's result for it, has over {MAX_PIXELS:,} pixels, "
            "which the reference has no room for; give a smaller or squarer one"
        )


def synthetic(plan: Plan, count: int, seed: int) -> list[Case]:
    """Edge cases, camera sizes and whole ratios, then random sizes. The formats take turns."""
    pipeline, rng, boxed = plan.program.pipeline, random.Random(seed), takes_box(plan)
    formats = list(PixelFormat)
    cases: list[Case] = []
    # The limit ends the search for a pipeline whose every result is huge.
    for size in itertools.islice(_sizes(pipeline, rng), 20 * count):
        if (index := len(cases)) == count:
            break
        format = formats[(index + seed) % len(formats)]
        if not format.can_hold(*size):
            if min(size) < 16:  # An edge case keeps its size.
                format = PixelFormat.BGR
            else:
                size = Size(size.width & ~1, size.height & ~1)
        box = _box(size, index, rng) if boxed else None
        case = Case(size, format, box, rng.getrandbits(63), is_binary=index % 5 == 4)
        if fits(pipeline, case, max(_MAX_SYNTHETIC_PIXELS, 2 * _pixels_at_vga(pipeline))):
            cases.append(case)
    return cases


def of_sizes(plan: Plan, sizes: Sequence[Size], seed: int) -> list[Case]:
    """Each size in every format that can hold it."""
    rng, boxed = random.Random(seed), takes_box(plan)
    pairs = [(size, format) for size in sizes for format in PixelFormat if format.can_hold(*size)]
    return [
        Case(size, format, _box(size, index, rng) if boxed else None, rng.getrandbits(63))
        for index, (size, format) in enumerate(pairs)
    ]


def of_photo(plan: Plan, photo: Pixels, seed: int) -> list[Case]:
    size, rng = Size(*photo.shape[1::-1]), random.Random(seed)
    boxes = [_box(size, index, rng) for index in range(4)] if takes_box(plan) else [None]
    return [Case(size, box=box, photo=photo) for box in boxes]


def _pixels_at_vga(pipeline: Pipeline) -> int:
    with suppress(InputError):
        return max((p.after.width * p.after.height for p in place(pipeline, _VGA)), default=0)
    return 0


def _sizes(pipeline: Pipeline, rng: random.Random) -> Iterator[Size]:
    yield from itertools.starmap(Size, _SIZES)
    yield _SLIVER
    # At whole ratios, the libraries and the kernels take other paths.
    with suppress(InputError, StopIteration):
        width, height = next(p.after for p in place(pipeline, _VGA) if isinstance(p.step, Resize))
        for ratio in 1, 2, 3, 0.5:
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

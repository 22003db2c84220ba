"""What is timed, and the figures that come of it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from fusegen.emit.plan import Plan
from fusegen.errors import FusegenError, InputError
from fusegen.ir.encoding import Program
from fusegen.ir.geometry import Size
from fusegen.ir.pipeline import PixelFormat
from fusegen.reference.encoding import store
from fusegen.reference.pixels import Pixels
from fusegen.tools.bench.timer import Timing
from fusegen.tools.cost import Work, count
from fusegen.tools.verify.cases import Case, require_room, suits, takes_box
from fusegen.tools.verify.comparison import how_they_differ
from fusegen.tools.verify.references import in_numpy

SIZES = Size(640, 480), Size(1920, 1080)
BATCH_SIZES = {"cpu": (1, 8), "cuda": (1, 8, 32)}
_MOST_BYTES = 8 << 30


class WrongResultError(FusegenError):
    """A kernel differs from the reference, so its speed is of no interest."""


@dataclass(frozen=True)
class Workload:
    """A batch whose items are copies of one image, each in memory of its own."""

    case: Case
    batch_size: int
    image: Pixels
    tensor: Pixels
    """The reference's, for one item."""
    work: Work
    """For one item."""

    @property
    def boxes(self) -> list[Any]:
        return [self.case.box] * self.batch_size

    def check(self, result: Pixels) -> None:
        for index, item in enumerate(result):
            if words := how_they_differ(item, self.tensor):
                raise WrongResultError(f"on {self.case}, item {index}: {words}")


@dataclass(frozen=True)
class Measurement:
    workload: Workload
    timing: Timing
    """Of one call, for the whole batch."""
    beside: dict[str, Timing]
    """Others for the same batch: unfused, and on CUDA with_upload and copy."""

    def rate(self, amount_an_image: int) -> float:
        return amount_an_image * self.workload.batch_size / self.timing.median

    def ratio(self, other: str) -> float | None:
        """How many times as long the other takes."""
        return self.beside[other].median / self.timing.median if other in self.beside else None

    def report(self) -> dict[str, Any]:
        workload, work = self.workload, self.workload.work
        return {
            **workload.case.report(),
            "batch_size": workload.batch_size,
            "shape": [workload.batch_size, *workload.tensor.shape],
            "bytes": work.bytes * workload.batch_size,
            "operations": work.operations * workload.batch_size,
            "images_per_second": self.rate(1),
            "gigabytes_per_second": self.rate(work.bytes) / 1e9,
            "gigaflops": self.rate(work.operations) / 1e9,
            "speedup": self.ratio("unfused"),
            "fused": self.timing.report(),
            **{name: timing.report() for name, timing in self.beside.items()},
        }


def workloads(
    plan: Plan, sizes: Sequence[Size], batch_sizes: Sequence[int], format: PixelFormat
) -> list[Workload]:
    """A pipeline that takes a box gets the middle of the image: a third across, two down."""
    found: list[Workload] = []
    for width, height in sizes:
        box = width // 3, height // 6, width - width // 3, height - height // 6
        case = Case(Size(width, height), format, box if takes_box(plan) else None)
        found += _of_case(plan.program, case, batch_sizes)
    return found


def _of_case(program: Program, case: Case, batch_sizes: Sequence[int]) -> Iterator[Workload]:
    if not suits(case.size, case.format):
        raise InputError(f"{case.format.name} needs an even width and height, not {case.size}")
    require_room(program.pipeline, case)
    image = case.image()
    tensor = store(program, in_numpy(program.pipeline).run(image, case.format, case.box))
    one = Workload(case, 1, image, tensor, count(program, case.size, case.format, case.box).fused)
    for batch_size in batch_sizes:
        if batch_size * (image.nbytes + tensor.nbytes) > _MOST_BYTES:
            raise InputError(
                f"a batch of {batch_size} {case.size} images needs over {_MOST_BYTES >> 30} GiB; "
                "give a smaller one"
            )
        yield replace(one, batch_size=batch_size)

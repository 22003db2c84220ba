"""A kernel as the tools see it. Images and point clouds each implement `Subject`."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from fusegen.ir.geometry import Box, Size
from fusegen.runtime.cuda.binary import CudaRuntime
from fusegen.runtime.cuda.device_array import DeviceArray
from fusegen.tools.bench.timer import Action
from fusegen.tools.counts import Work
from fusegen.tools.explain import Explanation


@dataclass(frozen=True)
class Inputs:
    """What a tool runs the kernel on. Each field has the name of its flag."""

    count: int | None = None
    seed: int = 0
    points: Sequence[Path] = ()
    image: Sequence[Path] = ()
    size: Size | None = None
    sizes: Sequence[Size] = ()
    batch_sizes: Sequence[int] = ()
    format: str = "bgr"
    view: str = "packed"
    depth: str = "uint8"
    matrix: str = "bt601"
    full_range: bool = False
    box: Box | None = None
    frames: int | None = None
    threads: int = 1
    reference: str = "numpy"


IMAGE_INPUTS = (
    *("image", "size", "sizes", "batch_sizes", "format", "view", "depth", "matrix", "full_range"),
    *("box", "frames", "threads", "reference"),
)
CLOUD_INPUTS = ("points",)
BUILD_LINES = {
    "cpu": "c++ -std=c++17 -O3 -pthread harness.cpp kernel.cpp -o harness",
    "cuda": "nvcc -std=c++17 -O3 -DHARNESS_CUDA harness.cpp kernel.cpp kernel_cuda.cu -o harness",
}


@dataclass(frozen=True)
class Reference:
    name: str
    run: Callable[..., Any]
    """Returns the right result, or raises InputError."""
    caveats: tuple[str, ...] = ()


@dataclass(frozen=True, eq=False)
class Trial:
    """One call: its cases, which have a `str` and a `report()`, and the reference's result."""

    cases: tuple[Any, ...]
    expected: Any
    """An InputError if the reference refuses the input."""
    values: int
    others: Mapping[str, Any] = field(default_factory=dict)
    """What else the kernel must give for these cases, by name, such as a model's other inputs."""

    def __str__(self) -> str:
        batch = "a batch of " if len(self.cases) > 1 else ""
        return batch + "; ".join(dict.fromkeys(map(str, self.cases)))


@dataclass(frozen=True)
class Workload:
    """A trial to time. Its cases are equal, and `work` is for one of them."""

    trial: Trial
    work: Work
    label: str
    details: Mapping[str, Any]
    """Keys for the JSON report."""


class Call(NamedTuple):
    """A trial with its buffers allocated, ready to run again and again."""

    run: Callable[[int | None], object]
    """Takes a CUDA stream, or None."""
    result: Callable[[], Any]
    uploaded: Sequence[DeviceArray] = ()
    others: Callable[[], Mapping[str, Any]] | None = None
    """Gives the trial's `others`. None if they do not depend on this device."""


@dataclass(frozen=True)
class BackEnd:
    name: str
    prepare: Callable[[Trial], Call]
    cuda: CudaRuntime | None = None


@dataclass(frozen=True)
class Peer:
    """The unfused path that a kernel is timed beside."""

    name: str
    prepare: Callable[[Trial], Action]
    synchronize: Action | None = None


class Subject(Protocol):
    unit: str
    """What one case is: "image", "clip" or "cloud"."""
    inputs: Inputs

    def reference(self) -> Reference: ...

    def given_cases(self) -> Sequence[Any]:
        """Return the cases that the user named."""

    def synthetic_cases(self, count: int) -> Sequence[Any]: ...

    def trials(self, cases: Sequence[Any], reference: Reference) -> Iterator[Trial]: ...

    def describe(self, cases: Sequence[Any]) -> dict[str, str]:
        """Return lines that sum the cases up, by label."""

    def difference(self, found: Any, expected: Any) -> str | None:
        """Return where two results first differ, or None if they have the same bits."""

    def back_ends(self, device: str) -> Iterator[BackEnd]:
        """Yield each way to run the kernel. The first is the one to time."""

    def workloads(self, batch_sizes: Sequence[int]) -> list[Workload]:
        """`batch_sizes` is the default, for a kernel that takes batches."""

    def peer(self, device: str) -> AbstractContextManager[Peer | None]: ...

    def harness(
        self, reference: Reference, trials: Iterable[Trial], workloads: Sequence[Workload]
    ) -> Mapping[str, str | bytes]:
        """Return the files of a program that checks and times the kernel without fusegen."""

    def cost(self) -> dict[str, Any]:
        """Return the keys of `fusegen cost --json`. See docs/exactness.md."""

    def explain(self) -> Explanation: ...

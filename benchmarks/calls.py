"""What Python adds to a kernel's call, on the CPU and on CUDA. It needs no GPU.

python -m benchmarks.calls

CUDA is the tests' stand-in, with launches that do nothing, and an array's export is free.
"""

import os
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np

import fusegen
from benchmarks import machine
from benchmarks.compare import print_table
from fusegen.ir import sizes
from fusegen.ir.encoding import encode
from fusegen.ir.pipeline import Color, Filter, Normalize, Pipeline, Resize
from fusegen.runtime.cuda import dlpack, driver

_TESTS = Path(__file__).parents[1] / "tests"
_TIMER = fusegen.Timer(samples=41, sample_seconds=0.004, clock=time.thread_time)
Call = Callable[[], object]


class OnGpu:
    """fusegen only reads a capsule, so one serves every call."""

    def __init__(self, array: Any) -> None:
        self._capsule = array.__dlpack__()

    def __dlpack_device__(self) -> tuple[int, int]:
        return dlpack.CUDA, 0

    def __dlpack__(self, stream: int, max_version: object = None) -> object:
        return self._capsule


def native_part(kernel: fusegen.Kernel, call: Call) -> Call:
    """Return a function that repeats only the call's `run` and `shape` of the C interface."""
    call()
    made: list[Call] = []

    def noted(function: Callable[..., int]) -> Callable[..., int]:
        def note(*arguments: Any) -> int:
            made.append(partial(function, *arguments))
            return function(*arguments)

        return note

    cpu, cuda = kernel._queries.library, kernel.cuda.binary
    with (
        patch.object(cpu, "run", noted(cpu.run)),
        patch.object(cpu, "shape", noted(cpu.shape)),
        patch.object(cuda, "launch", noted(cuda.launch)),
    ):
        result = call()

    def repeat(_kept: object = result) -> None:
        for each in made:
            each()

    return repeat


def main() -> None:
    machine.use_one_core()
    print(machine.describe())
    script, stand_in = _TESTS / "runtime/nvcc_on_the_host.sh", _TESTS / "native/cuda_stub"
    os.environ |= {"CUDACXX": f'sh "{script}" "{stand_in}"', "CUDA_STUB_SKIP_KERNELS": "1"}
    # So small that the CPU kernel's own time hides nothing.
    steps = Resize(sizes.fixed(4, 4), Filter.BILINEAR), Normalize((1.5,) * 3, (58.395,) * 3)
    kernel = fusegen.Kernel(encode(Pipeline(Color.RGB, steps)))
    with patch.object(driver, "architectures", lambda: [90]):
        kernel.cuda  # noqa: B018 - compiles it
    stack = np.zeros((32, 8, 8, 3), np.uint8)
    image, out = stack[0], np.zeros((3, 4, 4), np.float32)
    boxes = np.random.default_rng(0).uniform((0, 0, 5, 5), (3, 3, 8, 8), (100, 4))
    calls: dict[str, Call] = {
        "CPU": partial(kernel, image),
        "CPU, with out": partial(kernel, image, out=out),
        "CUDA": partial(kernel, OnGpu(image)),
        "CUDA, with out": partial(kernel, OnGpu(image), out=OnGpu(out)),
        "CUDA, a stacked batch of 32": partial(kernel.batch, OnGpu(stack)),
        "CUDA, 100 boxes": partial(kernel.batch, [OnGpu(image)], boxes=boxes),
    }
    timed = {(name, False): call for name, call in calls.items()}
    timed |= {(name, True): native_part(kernel, call) for name, call in calls.items()}
    seconds = {key: timing.median for key, timing in _TIMER.compare(timed).items()}
    added = {name: seconds[name, False] - seconds[name, True] for name in calls}

    def ratio(name: str) -> str:
        if name.startswith("CPU"):
            return ""
        if (on_cpu := name.replace("CUDA", "CPU")) in added:
            return f"{added[name] / added[on_cpu]:.1f}x the CPU's"
        return f"{added[name] / added['CUDA']:.1f}x a single call's"

    print("\nMedian microseconds.")
    print_table(
        ["Call", "In all", "C interface", "Python", "Python's share is"],
        [
            [
                name,
                *(
                    f"{s * 1e6:.1f}"
                    for s in (seconds[name, False], seconds[name, True], added[name])
                ),
                ratio(name),
            ]
            for name in calls
        ],
    )


if __name__ == "__main__":
    main()

"""Check each workload, then time it: in turns with its peer, or on a GPU in graphs."""

import platform
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from fusegen.errors import WrongResultError
from fusegen.runtime.cuda.binary import DEFAULT_STREAM, CudaRuntime
from fusegen.runtime.cuda.memory import Memory, PinnedMemory
from fusegen.tools.bench.timer import Timer, Timing
from fusegen.tools.subject import BackEnd, Call, Peer, Subject, Workload
from fusegen.tools.verify.run import check

BATCH_SIZES = {"cpu": (1, 8), "cuda": (1, 8, 32)}
CALLS_IN_A_GRAPH = 20


@dataclass(frozen=True)
class Measurement:
    workload: Workload
    timings: dict[str, Timing]
    """Of one call, for the whole batch: fused, unfused, and on CUDA with_upload and copy."""

    def ratio(self, other: str) -> float | None:
        """Return how many times as long the other takes, if it was timed."""
        timings = self.timings
        return timings[other].median / timings["fused"].median if other in timings else None

    def report(self, unit: str) -> dict[str, Any]:
        work, count = self.workload.work, len(self.workload.trial.cases)
        rate = count / self.timings["fused"].median
        return {
            **self.workload.details,
            "batch_size": count,
            "bytes": work.bytes * count,
            "operations": work.operations * count,
            f"{unit}s_per_second": rate,
            "gigabytes_per_second": rate * work.bytes / 1e9,
            "gigaflops": rate * work.operations / 1e9,
            "speedup": self.ratio("unfused"),
            **self.timings["fused"].report(),
            **{name: timing.report() for name, timing in self.timings.items()},
        }


@dataclass(frozen=True)
class Benchmark:
    unit: str
    device: str
    processor: str
    kernel: str
    unfused: str | None
    results: list[Measurement]

    def report(self) -> dict[str, Any]:
        about = {key: getattr(self, key) for key in ("device", "processor", "kernel", "unfused")}
        return about | {"results": [result.report(self.unit) for result in self.results]}


def bench(
    subject: Subject, device: str, timer: Timer, progress: Callable[[int, int], None] | None = None
) -> Benchmark:
    """Raise WrongResultError if a result differs from the NumPy reference."""
    workloads, results = subject.workloads(BATCH_SIZES[device]), []
    back_end = next(subject.back_ends(device))
    with subject.peer(device) as peer:
        for done, workload in enumerate(workloads):
            if progress:
                progress(done, len(workloads))
            results.append(_measure(subject, back_end, peer, workload, timer))
    processor, kernel = processor_name(), back_end.name
    if back_end.cuda:
        processor = back_end.cuda.device_name()
        kernel = f"CUDA, in graphs of {CALLS_IN_A_GRAPH} calls"
    return Benchmark(subject.unit, device, processor, kernel, peer.name if peer else None, results)


def processor_name() -> str:
    with suppress(OSError):
        if found := re.search(r"model name\s*: (.+)", Path("/proc/cpuinfo").read_text("utf-8")):
            return found[1]
    return platform.processor() or platform.machine()


def _measure(
    subject: Subject, back_end: BackEnd, peer: Peer | None, workload: Workload, timer: Timer
) -> Measurement:
    call, wrong = check(subject, back_end, workload.trial)
    if wrong or not call:
        raise WrongResultError(
            f"the kernel differs from the NumPy reference on {workload.trial}: {wrong}"
        )
    actions = {"unfused": peer.prepare(workload.trial)} if peer else {}
    if not back_end.cuda:
        return Measurement(workload, timer.compare({"fused": partial(call.run, None), **actions}))
    traffic = workload.work.bytes * len(workload.trial.cases)
    timings = _in_graphs(back_end.cuda, call, traffic, timer.samples)
    unfused = replace(timer, synchronize=peer.synchronize if peer else None).compare(actions)
    return Measurement(workload, timings | unfused)


def _in_graphs(cuda: CudaRuntime, call: Call, traffic: int, samples: int) -> dict[str, Timing]:
    inputs = [array.memory for array in call.uploaded]
    pinned = [PinnedMemory(cuda, memory.size) for memory in inputs]
    for host, memory in zip(pinned, inputs, strict=True):
        cuda.copy(host.address, memory.address, memory.size, DEFAULT_STREAM)
    cuda.synchronize(DEFAULT_STREAM)

    def upload_and_run(stream: int) -> None:
        for host, memory in zip(pinned, inputs, strict=True):
            cuda.copy(memory.address, host.address, memory.size, stream)
        call.run(stream)

    # A copy reads and writes each byte, so half as many make the same traffic.
    half = max(traffic // 2, 1)
    source, target = Memory(cuda, half), Memory(cuda, half)
    graphs: dict[str, Callable[[int], object]] = {
        "fused": call.run,
        "with_upload": upload_and_run,
        "copy": partial(cuda.copy, target.address, source.address, half),
    }
    return {
        name: Timing(tuple(cuda.time_graph(enqueue, CALLS_IN_A_GRAPH, samples)), CALLS_IN_A_GRAPH)
        for name, enqueue in graphs.items()
    }

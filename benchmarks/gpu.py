"""The CUDA kernels beside CV-CUDA, transformers and a copy. Without a GPU it does nothing.

python -m benchmarks.gpu [--only TEXT] [--batch-sizes N...]
"""

import argparse
import importlib
import itertools
import statistics
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

import fusegen
from benchmarks import gpu_items
from benchmarks.compare import print_table
from benchmarks.peers import cv_cuda
from benchmarks.workloads import GPU_ITEM_WORKLOADS, GPU_WORKLOADS, Job
from fusegen.errors import WrongResultError
from fusegen.runtime.cuda import driver
from fusegen.runtime.cuda.device_array import DeviceArray
from fusegen.runtime.cuda.memory import Memory
from fusegen.tools.counts import count

CALLS, SAMPLES = 12, 15
# The calls take turns over buffers that together exceed any GPU's cache, at batch 32.
_ROTATED_BYTES = 400 << 20


class Row(NamedTuple):
    workload: str
    ours: float
    copy: float
    cv_cuda: float | None


def measure(job: Job, items: int, has_peer: bool) -> Row:
    load = job.workload
    kernel = fusegen.load(load.path)
    cuda, box = kernel.cuda.binary, load.boxes[0] if load.boxes else None
    traffic = items * count(kernel.program, load.source, load.format, box).fused.bytes
    buffers = min(CALLS, -(-_ROTATED_BYTES // traffic))

    def in_graphs(enqueue: Callable[[int, int], object]) -> float:
        turns = itertools.cycle(range(buffers))
        return statistics.median(
            cuda.time_graph(lambda stream: enqueue(next(turns), stream), CALLS, SAMPLES)
        )

    def ours() -> float:
        stack, boxes = np.stack([job.image] * items), box and np.array([box] * items)
        unwritten = np.full((items, *job.expected.shape[1:]), np.nan, np.float32)
        inputs = [DeviceArray.upload(cuda, stack) for _ in range(buffers)]
        outs = [DeviceArray.upload(cuda, unwritten) for _ in range(buffers)]
        for images, out in zip(inputs, outs, strict=True):
            if (kernel.batch(images, load.format, boxes, out).numpy() != job.expected).any():
                raise WrongResultError("fusegen's tensor is wrong")
        return in_graphs(
            lambda i, stream: kernel.batch(inputs[i], load.format, boxes, outs[i], stream=stream)
        )

    def copy() -> float:
        # A copy reads and writes each byte, so half as many make the same traffic.
        pairs = [[Memory(cuda, traffic // 2) for _ in range(2)] for _ in range(buffers)]
        return in_graphs(
            lambda i, stream: cuda.copy(
                pairs[i][0].address, pairs[i][1].address, traffic // 2, stream
            )
        )

    row = Row(load.name, ours(), copy(), None)
    try:
        peer = cv_cuda.seconds(job, items, buffers, CALLS, SAMPLES) if has_peer else None
    except Exception as error:  # Our own time stands without it.
        print(f"CV-CUDA is left out of {load.name}: {error!r}")
        return row
    return row._replace(cv_cuda=peer)


def show(rows: Sequence[Row], items: int) -> None:
    print(f"\nBatch {items}, median microseconds. fusegen's tensors are exact.")
    print_table(
        ["Workload", "Copy", "fusegen", "Of a copy", "CV-CUDA", "fusegen is faster by"],
        [
            [name, f"{copy * 1e6:.1f}", f"{ours * 1e6:.1f}", f"{copy / ours:.0%}"]
            + ([f"{peer * 1e6:.1f}", f"{peer / ours:.2f}x"] if peer else ["", ""])
            for name, ours, copy, peer in rows
        ],
    )
    if ratios := [row.cv_cuda / row.ours for row in rows if row.cv_cuda]:
        print(f"\nAgainst CV-CUDA: {statistics.geometric_mean(ratios):.2f}x on geometric mean.")


def _has_peer() -> bool:
    try:
        importlib.import_module("cvcuda")
        if importlib.import_module("torch").cuda.is_available():
            return True
    except ImportError:
        pass
    print("CV-CUDA is left out: it needs cvcuda-cu12 or cvcuda-cu13, and a CUDA build of torch")
    return False


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--only", default="", help="workloads whose name holds this")
    parser.add_argument("--batch-sizes", type=int, nargs="+", default=[32, 1])
    given = parser.parse_args()
    try:
        driver.architectures()
    except fusegen.ToolError as error:
        print(f"The GPU is left out: {error}")
        return
    jobs, has_peer = [Job(each) for each in GPU_WORKLOADS if given.only in each.name], _has_peer()
    failures = 0
    for items in given.batch_sizes:
        rows = []
        for job in jobs:
            try:
                rows.append(measure(job, items, has_peer))
            except Exception as error:  # The other workloads still tell something.
                failures += 1
                print(f"FAILED: {job.workload.name} at batch {items}: {error!r}")
        show(rows, items)
    chosen = [load for load in GPU_ITEM_WORKLOADS if given.only in load.name]
    failures += gpu_items.run(chosen, fusegen.Timer(SAMPLES))
    if failures:
        raise SystemExit(f"{failures} failed")


if __name__ == "__main__":
    main()

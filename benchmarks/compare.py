"""fusegen beside its peers, on one thread, in one run.

python -m benchmarks.compare [--only TEXT] [--opfuse PROGRAM] [--chart FILE.svg]
"""

import argparse
import ctypes
import statistics
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import fusegen
from benchmarks import chart, machine
from benchmarks.peers import Variants, opencv, opfuse, resizers, sdk
from benchmarks.workloads import WORKLOADS, Job, Tensor
from fusegen.ir.encoding import encode
from fusegen.tools.counts import count

Peer = Callable[[Job], Variants]
PEERS: dict[str, Peer] = {
    "SDK": sdk.wheel,
    "mmcv": opencv.mmcv_functions,
    "OpenCV chain": opencv.tuned_chain,
    "blobFromImage": opencv.blob_from_image,
    "ncnn": resizers.ncnn_mat,
    "kornia-rs": resizers.kornia,
    "Pillow": resizers.pillow,
    "fast_image_resize": resizers.fast_image_resize,
}
OURS, PORTABLE = "fusegen", "portable"
FILL, READ_AND_FILL = FLOORS = "fill", "read and fill"
# A peer whose mean error is larger, in 8-bit levels, is computing something else.
_MOST_LEVELS_OFF = 4
_TIMER = fusegen.Timer(samples=21, sample_seconds=0.02)


@dataclass(frozen=True)
class Row:
    workload: str
    seconds: dict[str, float]
    exact: set[str]

    @property
    def fastest_peer(self) -> str:
        return min(self.seconds.keys() - {OURS, PORTABLE, *FLOORS}, key=self.seconds.__getitem__)

    def times_faster_than(self, name: str) -> float:
        return self.seconds[name] / self.seconds[OURS]


def ours(job: Job, *, portable: bool = False, threads: int = 1) -> Variants:
    kernel = fusegen.load(job.workload.path, portable=portable, threads=threads)
    output, format, boxes = job.new_output(), job.workload.format, job.workload.boxes
    if len(boxes) > 1:
        yield partial(kernel.batch, [job.image], format, boxes, output)
    else:
        yield partial(kernel, job.image, format, boxes[0] if boxes else None, output[0])


def memset(output: Tensor) -> Callable[[], object]:
    # Unlike a bare address, this pointer keeps the array alive.
    return partial(ctypes.memset, output.ctypes.data_as(ctypes.c_void_p), 1, output.nbytes)


def _fills(output: Tensor) -> Variants:
    yield memset(output)
    yield partial(output.fill, 1)


def read_and_fill(needed: int, output: Tensor) -> Variants:
    """It reads as many bytes as the result depends on, in one run, by searching them in vain."""
    source = np.ones(needed, np.uint8)
    pointer, size = source.ctypes.data_as(ctypes.c_void_p), ctypes.c_size_t(source.size)
    read = partial(ctypes.CDLL(None).memchr, pointer, 0, size)
    for fill in _fills(output):
        yield lambda fill=fill: (read(), fill())


def _read_and_fill(job: Job) -> Variants:
    load, program = job.workload, encode(job.pipeline)
    needed = sum(
        count(program, load.source, load.format, b).fused.read for b in load.boxes or [None]
    )
    return read_and_fill(min(needed, job.image.nbytes), job.new_output())


def _is_exact(job: Job, name: str, result: Any) -> bool:
    tensor = np.array(result).reshape(job.expected.shape)
    levels = (abs(tensor - job.expected) * job.std[:, None, None]).mean()
    if not levels <= (0 if name in (OURS, PORTABLE) else _MOST_LEVELS_OFF):
        raise SystemExit(f"{name} is {levels:.3g} levels off on {job.workload.name}")
    return bool(levels == 0)


def measure(job: Job, peers: dict[str, Peer]) -> Row:
    floors = {FILL: lambda job: _fills(job.new_output()), READ_AND_FILL: _read_and_fill}
    contenders = {OURS: ours, PORTABLE: partial(ours, portable=True), **floors, **peers}
    calls = {}
    for name, contender in contenders.items():
        try:
            calls |= {(name, i): call for i, call in enumerate(contender(job))}
        except (ImportError, fusegen.ToolError) as error:
            if name not in peers:
                raise
            print(f"{name} is left out: {error}")
            del peers[name]
    exact = {
        key: key[0] not in FLOORS and _is_exact(job, key[0], call()) for key, call in calls.items()
    }
    medians = {key: timing.median for key, timing in _TIMER.compare(calls).items()}
    best = {key[0]: key for key in sorted(medians, key=medians.__getitem__, reverse=True)}
    seconds = {name: medians[key] for name, key in best.items()}
    return Row(job.workload.name, seconds, {name for name, key in best.items() if exact[key]})


def print_table(header: list[str], rows: list[list[str]]) -> None:
    print()
    for cells in (header, ["---", *["---:"] * (len(header) - 1)], *rows):
        print("|", " | ".join(cells), "|")


def show(rows: list[Row], peers: list[str]) -> None:
    def cell(row: Row, name: str) -> str:
        if name not in row.seconds:
            return ""
        return f"{row.seconds[name] * 1e3:.3f}{' =' if name in row.exact else ''}"

    names = [OURS, PORTABLE, *FLOORS, *peers]
    print("\nMedian milliseconds. = marks a tensor that is exact.")
    print_table(["Workload", *names], [[r.workload, *(cell(r, n) for n in names)] for r in rows])
    print_table(
        ["Workload", "Fastest peer", "fusegen is faster by", *(f"Over {name}" for name in FLOORS)],
        [
            [
                row.workload,
                row.fastest_peer,
                f"{row.times_faster_than(row.fastest_peer):.1f}x",
                *(f"{1 / row.times_faster_than(name):.1f}x" for name in FLOORS),
            ]
            for row in rows
        ],
    )
    mean = statistics.geometric_mean(row.times_faster_than(row.fastest_peer) for row in rows)
    print(f"\nAgainst the fastest peer of each: {mean:.1f}x on geometric mean.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--only", default="", help="workloads whose name holds this")
    parser.add_argument("--opfuse", type=Path, help="CVFusion's OpFuse, as one more peer")
    parser.add_argument("--chart", type=Path, help="draw the result to this SVG file")
    given = parser.parse_args()
    machine.keep_pages()
    machine.use_one_core()
    print(machine.describe())
    peers = dict(PEERS)
    if given.opfuse:
        peers["OpFuse"] = partial(opfuse.opfuse, program=given.opfuse.absolute())
    rows = [measure(Job(each), peers) for each in WORKLOADS if given.only in each.name]
    show(rows, list(peers))
    if given.chart:
        bars = [(r.workload, r.fastest_peer, r.times_faster_than(r.fastest_peer)) for r in rows]
        chart.draw(bars, given.chart)


if __name__ == "__main__":
    main()

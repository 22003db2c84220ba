"""Patches, tiles and clips beside transformers, on one thread, in one run.

python -m benchmarks.patches [--only TEXT] [--frames N] [--keep-pages] [--cpu-time]

Both sides get decoded pixels, and return all of the model's inputs in fresh memory. Each set-up of
the library is tried, and the two quickest are timed in turns with fusegen.
"""

import argparse
import statistics
import time
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

import fusegen
from benchmarks import machine
from benchmarks.compare import print_table, read_and_fill
from benchmarks.peers.processors import set_ups
from benchmarks.workloads import (
    CLIP_FRAMES,
    CLIP_WORKLOADS,
    FULL_HD,
    PATCH_WORKLOADS,
    Image,
    ItemWorkload,
    picture,
)
from fusegen.ir.geometry import Size
from fusegen.runtime.model_inputs import pixel_key
from fusegen.tools.counts import count
from fusegen.tools.images import ImageSubject

SIZES = FULL_HD, Size(4000, 3000)


class Row(NamedTuple):
    """Seconds, then bytes."""

    workload: str
    source: Size
    fresh: float
    reused: float
    floor: float
    library: float
    set_up: str
    result: int
    peak: int | None
    library_peak: int | None


def measure(load: ItemWorkload, rgb: Image, timer: fusegen.Timer) -> Row:
    size, frames = Size(*rgb.shape[-2:-4:-1]), len(rgb) if rgb.ndim == 4 else 1
    kernel = fusegen.load(load.path, modality=load.modality, format="RGB")
    fresh = partial(kernel.model_inputs, [rgb])
    peak = machine.peak_bytes(fresh)  # of the first call, so that what a kernel keeps counts
    peers, inputs = dict(set_ups(load, rgb)), fresh()
    _require_equal(load, inputs, next(iter(peers.values()))())

    def once(name: str) -> float:
        start = timer.clock()
        peers[name]()
        return timer.clock() - start

    finalists = sorted(peers, key=lambda name: min(once(name), once(name)))[:2]
    pixels = inputs[pixel_key(kernel.program.pipeline)]
    needed = count(kernel.program, size, frames=frames).fused.read
    calls = {
        "fresh": fresh,
        "reused": partial(fresh, out=inputs),
        **{("floor", i): each for i, each in enumerate(read_and_fill(needed, pixels))},
        **{name: peers[name] for name in finalists},
    }
    seconds = {key: timing.median for key, timing in timer.compare(calls).items()}
    best = min(finalists, key=seconds.__getitem__)
    times = seconds["fresh"], seconds["reused"], min(seconds["floor", i] for i in range(2))
    memory = pixels.nbytes, peak, machine.peak_bytes(peers[best])
    return Row(load.name, size, *times, seconds[best], best, *memory)


def _require_equal(load: ItemWorkload, ours: dict, theirs: dict) -> None:
    if ours.keys() != theirs.keys():
        raise SystemExit(f"{load.name}: fusegen gives {list(ours)}, the library {list(theirs)}")
    for key in ours:
        if wrong := ImageSubject.difference(ours[key], theirs[key]):
            raise SystemExit(f"{load.name}, {key}: {wrong}")


def show(rows: Sequence[Row]) -> None:
    def megabytes(count: int | None) -> str:
        return "" if count is None else f"{count / 1e6:.0f}"

    print("\nMedian milliseconds. Every input equals the torchvision backend's.")
    print_table(
        [
            *("Model", "Source", "fusegen", "transformers", "Its quickest set-up", "Faster by"),
            *("Reused buffers", "Read and fill", "Over that"),
            *("Result, MB", "Peak, MB", "transformers' peak"),
        ],
        [
            [
                *(row.workload, str(row.source), f"{row.fresh * 1e3:.1f}"),
                *(f"{row.library * 1e3:.1f}", row.set_up, f"{row.library / row.fresh:.1f}x"),
                *(f"{row.reused * 1e3:.1f}", f"{row.floor * 1e3:.1f}"),
                f"{row.reused / row.floor:.1f}x",
                *map(megabytes, (row.result, row.peak, row.library_peak)),
            ]
            for row in rows
        ],
    )
    ratios = [row.library / row.fresh for row in rows]
    mean = statistics.geometric_mean(ratios)
    print(f"\n{mean:.1f}x on geometric mean, and {min(ratios):.1f}x at least.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--only", default="", help="workloads whose name holds this")
    parser.add_argument("--frames", type=int, default=CLIP_FRAMES, help="of a clip")
    parser.add_argument("--samples", type=int, default=7)
    parser.add_argument("--keep-pages", action="store_true", help="spare both sides page faults")
    parser.add_argument("--cpu-time", action="store_true", help="for a busy machine")
    given = parser.parse_args()
    if given.keep_pages:
        machine.keep_pages()
    machine.use_one_core()
    print(machine.describe())
    # A hypervisor may take back free pages within seconds, and is slow to return them.
    timer = fusegen.Timer(given.samples, warmup_seconds=0, lead_calls=1)
    timer = replace(timer, clock=time.process_time) if given.cpu_time else timer
    images = [picture(size) for size in SIZES]
    clip = np.stack([np.roll(images[0], 8 * i, axis=1) for i in range(given.frames)])
    for loads, sources in (PATCH_WORKLOADS, images), (CLIP_WORKLOADS, [clip]):
        chosen = [load for load in loads if given.only in load.name]
        if rows := [measure(load, rgb, timer) for load in chosen for rgb in sources]:
            show(rows)


if __name__ == "__main__":
    main()

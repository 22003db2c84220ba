"""Patches, tiles, clips and windows on a GPU, beside transformers there. benchmarks.gpu runs it."""

import importlib
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

import fusegen
from benchmarks.compare import print_table
from benchmarks.peers.processors import set_ups
from benchmarks.workloads import FULL_HD, ItemWorkload, picture
from fusegen.ir.geometry import Size
from fusegen.options import Options
from fusegen.resolve import resolve
from fusegen.tools.bench.measure import bench
from fusegen.tools.subject import Inputs
from fusegen.tools.subjects import subject_of

_COLUMNS = {
    "copy": "Copy",
    "fused": "fusegen in a graph",
    "call": "fusegen's call",
    "transformers": "transformers' call",
    "unfused": "PyTorch's operators",
}


def measure(load: ItemWorkload, timer: fusegen.Timer, size: Size = FULL_HD) -> dict[str, float]:
    """Return seconds for one image or clip, by column. `bench` checks the result first."""
    job = resolve(load.path, Options(modality=load.modality))
    (result,) = bench(subject_of(job, Inputs(sizes=[size], batch_sizes=[1])), "cuda", timer).results
    seconds = {name: timing.median for name, timing in result.timings.items()}
    if load.modality:
        frames = result.workload.trial.cases[0].frames
        rgb = np.stack([picture(size)] * frames) if load.modality == "video" else picture(size)
        try:
            seconds |= calls_from_python(load, rgb, timer, "cuda")
        except Exception as error:  # Our own time stands without it.
            print(f"transformers is left out of {load.name}: {error!r}")
    return seconds


def calls_from_python(
    load: ItemWorkload, rgb: np.ndarray, timer: fusegen.Timer, device: str
) -> dict[str, float]:
    """Both take pixels that lie on the device. There, transformers' values are only close."""
    torch = importlib.import_module("torch")
    kernel = fusegen.load(load.path, modality=load.modality, format="RGB")
    calls = dict(set_ups(load, rgb, device))
    calls["call"] = partial(kernel.model_inputs, [torch.from_numpy(rgb).to(device)])
    timings = replace(timer, synchronize=getattr(torch, device).synchronize).compare(calls)
    ours = timings.pop("call").median
    return {"call": ours, "transformers": min(each.median for each in timings.values())}


def run(loads: Sequence[ItemWorkload], timer: fusegen.Timer, size: Size = FULL_HD) -> int:
    """Print the table, and return how many workloads failed."""
    rows = []
    for load in loads:
        try:
            seconds = measure(load, timer, size)
        except Exception as error:  # The other workloads still tell something.
            print(f"FAILED: {load.name}: {error!r}")
            continue
        cells = (f"{seconds[key] * 1e6:.0f}" if key in seconds else "" for key in _COLUMNS)
        rows.append([load.name, *cells])
    print(f"\nFrom {size}, median microseconds. fusegen's tensors are exact.")
    print_table(["Workload", *_COLUMNS.values()], rows)
    return len(loads) - len(rows)

"""The end-to-end gain from a JPEG file, where every contender pays for the same decoding.

python -m benchmarks.files
"""

import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import cv2
import numpy as np

import fusegen
from benchmarks import machine
from benchmarks.compare import print_table
from benchmarks.peers import opencv
from benchmarks.workloads import WORKLOADS, Job
from fusegen.errors import ToolError
from fusegen.ir.formats import PixelFormat

_TIMER = fusegen.Timer(samples=21, sample_seconds=0.05)
_PEERS = {"OpenCV chain": opencv.tuned_chain, "mmcv": opencv.mmcv_functions}
_QUALITY = 90


def _after_decoding(job: Job, path: Path, peer: Callable[[], object]) -> object:
    job.image = cv2.imread(str(path))
    return peer()


def row(job: Job, path: Path) -> list[str]:
    cv2.imwrite(str(path), job.image, [cv2.IMWRITE_JPEG_QUALITY, _QUALITY])
    kernel = fusegen.load(job.workload.path)
    out = kernel(path)
    assert np.array_equal(out, kernel(cv2.imread(str(path))))
    calls = {"decode": partial(cv2.imread, str(path)), "fusegen": partial(kernel, path, out=out)}
    for name, peer in _PEERS.items():
        try:
            calls[name] = partial(_after_decoding, job, path, next(peer(job)))
        except (ToolError, ImportError) as error:
            print(f"{name} is left out: {error}")
    ms = {name: timing.median * 1e3 for name, timing in _TIMER.compare(calls).items()}
    peers = (f"{ms[name] / ms['fusegen']:.2f}x" if name in ms else "" for name in _PEERS)
    size = f"{path.stat().st_size / 1024:.0f}"
    return [job.workload.name, size, f"{ms['decode']:.2f}", f"{ms['fusegen']:.2f}", *peers]


if __name__ == "__main__":
    machine.keep_pages()
    machine.use_one_core()
    print(machine.describe())
    chosen = [each for each in WORKLOADS if each.format is PixelFormat.BGR and not each.boxes]
    with tempfile.TemporaryDirectory() as folder:
        rows = [row(Job(workload), Path(folder, "image.jpg")) for workload in chosen]
    gains = [f"Faster than {name} by" for name in _PEERS]
    print_table(["Workload", "File, KiB", "Decoding alone, ms", "fusegen, ms", *gains], rows)

"""DINOv2 from a JPEG and from a Pillow image, on one thread, beside transformers.

python -m benchmarks.files [--cpu-time]
"""

import argparse
import importlib.util
import io
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import simplejpeg
from PIL import Image

import fusegen
from benchmarks import machine
from benchmarks.compare import print_table
from benchmarks.workloads import picture

MODEL = Path(__file__).with_name("models") / "dinov2"
SIZES = (1920, 1080), (4000, 3000)
_QUALITY = 90


def _transformers(path: Path) -> Iterator[tuple[str, Callable[[], Any]]]:
    """Its set-ups that start from a file."""
    import torch
    from transformers import AutoImageProcessor

    torch.set_num_threads(1)
    for backend, tensors in ("torchvision", "pt"), ("pil", "np"):
        processor = AutoImageProcessor.from_pretrained(MODEL, backend=backend)
        run = partial(processor, return_tensors=tensors)
        yield f"{backend} on a path", partial(run, str(path))
        yield f"{backend} on Image.open", lambda run=run: run(Image.open(path))


def rows(size: tuple[int, int], path: Path, timer: fusegen.Timer) -> dict[str, str]:
    Image.fromarray(picture(size)).save(path, quality=_QUALITY)
    kernel, content = fusegen.load(MODEL, format="RGB"), path.read_bytes()
    image = Image.open(io.BytesIO(content))
    array = np.array(image)
    out, buffer = kernel(array), np.empty_like(array)
    inputs = {"An array": array, "A Pillow image": image, "JPEG bytes": content, "A path": path}
    assert all(np.array_equal(kernel(each), out) for each in inputs.values())
    calls = {name: partial(kernel, each, out=out) for name, each in inputs.items()}
    calls["Bare decoding"] = partial(simplejpeg.decode_jpeg, content, buffer=buffer)
    peers = dict(_transformers(path)) if importlib.util.find_spec("transformers") else {}
    ms = {name: timing.median * 1e3 for name, timing in timer.compare(calls | peers).items()}

    found = {f"{name}, ms": f"{ms[name]:.2f}" for name in calls}
    floor = ms["Bare decoding"] + ms["An array"]
    found["JPEG bytes over decoding plus the kernel"] = f"{ms['JPEG bytes'] / floor:.2f}x"
    found["A Pillow image over an array"] = f"{ms['A Pillow image'] / ms['An array']:.2f}x"
    if peers:
        best = min(peers, key=ms.__getitem__)
        found["transformers from a file, ms"] = f"{ms[best]:.2f} ({best})"
        found["A path is faster by"] = f"{ms[best] / ms['A path']:.2f}x"
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--cpu-time", action="store_true", help="for a busy machine")
    clock = time.process_time if parser.parse_args().cpu_time else time.perf_counter
    machine.keep_pages()
    machine.use_one_core()
    print(machine.describe())
    timer = fusegen.Timer(samples=15, sample_seconds=0.02, clock=clock)
    with tempfile.TemporaryDirectory() as folder:
        columns = [rows(size, Path(folder, "image.jpg"), timer) for size in SIZES]
    header = ["DINOv2", *(f"{width}x{height}" for width, height in SIZES)]
    print_table(header, [[name, *(each[name] for each in columns)] for name in columns[0]])


if __name__ == "__main__":
    main()

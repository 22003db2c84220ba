"""How fusegen's time and scratch memory follow threads, source size and batch size.

python -m benchmarks.scaling
"""

import ctypes
from functools import partial

import numpy as np

import fusegen
from benchmarks import machine
from benchmarks.compare import memset, ours, print_table
from benchmarks.workloads import CASES, WORKLOADS, Job, picture
from fusegen.emit.lowering import lower_program
from fusegen.ir.geometry import Size
from fusegen.runtime.arrays import host_image, packed
from fusegen.runtime.native import OPTIONS, TENSOR, CpuBinary

_TIMER = fusegen.Timer(samples=21, sample_seconds=0.02)
_SOURCES = (Size(1920, 1080), Size(3840, 2160), Size(7680, 4320))
_MODELS = {
    "ATSS (bilinear)": "mmdetection/configs/atss-r50.py",
    "YOLOv8-s (area)": "mmyolo/configs/yolov8-s.py",
    "Swin-T (Pillow bicubic)": "mmpretrain/configs/swin-tiny.py",
}


def _medians(*calls: object) -> list[float]:
    return [timing.median for timing in _TIMER.compare(dict(enumerate(calls))).values()]


def _packed(image: np.ndarray) -> bytes:
    return packed(host_image(image, "BGR"), None)


def _scratch(kernel: fusegen.Kernel, images: list[np.ndarray]) -> str:
    library, size = CpuBinary(lower_program(kernel.program), None, 1, False), ctypes.c_size_t()
    packed = b"".join(map(_packed, images))
    library.workspace(library.numbers, packed, len(images), None, None, ctypes.byref(size))
    return f"{size.value / 1024:.0f}"


def threads() -> None:
    rows = []
    for job in map(Job, WORKLOADS):
        one, two = _medians(*(next(ours(job, threads=n)) for n in (1, 2)))
        rows.append(
            [job.workload.name, f"{one * 1e3:.3f}", f"{two * 1e3:.3f}", f"{one / two:.2f}x"]
        )
    print_table(["Workload", "One thread, ms", "Two, ms", "Faster by"], rows)


def sources() -> None:
    rows, images = [], list(map(picture, _SOURCES))
    for name, config in _MODELS.items():
        kernel = fusegen.load(CASES / config)
        seconds = _medians(*(partial(kernel, image, out=kernel(image)) for image in images))
        cells = (
            f"{s * 1e3:.2f} ms, {_scratch(kernel, [i])} KiB"
            for s, i in zip(seconds, images, strict=True)
        )
        rows.append([name, *cells])
    print_table(["Time and scratch", *map(str, _SOURCES)], rows)


def batches() -> None:
    kernel, counts = fusegen.load(CASES / "mmpretrain/configs/resnet50.py"), (1, 16, 160)
    images = [picture(Size(500, 375)).copy() for _ in range(max(counts))]
    calls = [partial(kernel.batch, images[:n], out=kernel.batch(images[:n])) for n in counts]
    fills = [memset(call.keywords["out"]) for call in calls]
    seconds = np.reshape(_medians(*calls, *fills), (2, -1)) / counts * 1e3
    rows = [
        [str(n), f"{run:.3f}", f"{fill:.3f}", _scratch(kernel, images[:n])]
        for n, run, fill in zip(counts, *seconds, strict=True)
    ]
    print_table(["ResNet-50, batch", "ms an image", "Floor, ms an image", "Scratch, KiB"], rows)


def python_overhead() -> None:
    kernel, image = fusegen.load(CASES / "mmocr/configs/crnn.py"), picture(Size(32, 32))
    library, output = CpuBinary(lower_program(kernel.program), None, 1, False), kernel(image)
    # One C call over a long batch stands for calls with no Python in between.
    count = 500
    many = np.empty((count, *output.shape), np.float32)
    tensor, options = TENSOR.pack(many.ctypes.data, many.nbytes, 0, 0), bytes(OPTIONS.size)
    in_c = partial(library.run, library.numbers, _packed(image) * count, count, tensor, options)
    batch, reusing, allocating = _medians(
        in_c, partial(kernel, image, out=output), partial(kernel, image)
    )
    reusing, allocating = ((seconds - batch / count) * 1e6 for seconds in (reusing, allocating))
    print(f"\nA call from Python adds {reusing:.1f} us with `out`, and {allocating:.1f} without.")


if __name__ == "__main__":
    machine.keep_pages()
    print(machine.describe())
    threads()
    sources()
    batches()
    python_overhead()

"""Time a kernel on a GPU, beside a device copy of the same bytes and a PyTorch chain."""

import importlib
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from fusegen.runtime.cuda.device_array import NO_STREAM, DeviceArray
from fusegen.runtime.cuda.library import DEFAULT_STREAM, Memory
from fusegen.runtime.kernel import Kernel
from fusegen.tools.bench import pytorch
from fusegen.tools.bench.timer import Timer, Timing
from fusegen.tools.bench.workloads import Measurement, Workload

CALLS_IN_A_GRAPH = 20


def find_torch() -> Any:
    """Return PyTorch if it can use the GPU, else None."""
    try:
        torch = importlib.import_module("torch")
    except ImportError:
        return None
    return torch if torch.cuda.is_available() else None


def measure(kernel: Kernel, workload: Workload, torch: Any, timer: Timer) -> Measurement:
    library, count, image = kernel.cuda.library, workload.batch_size, workload.image
    images = [DeviceArray.upload(library, image) for _ in range(count)]
    blank = np.zeros((count, *workload.tensor.shape), kernel.dtype)
    out = DeviceArray.upload(library, blank)

    def run(stream: int) -> None:
        kernel.batch(images, workload.case.format, workload.boxes, out, stream=stream)

    def graph(enqueue: Callable[[int], None]) -> Timing:
        seconds = library.time_graph(enqueue, CALLS_IN_A_GRAPH, timer.samples)
        out.stream = NO_STREAM  # The graph's has finished, and is gone.
        return Timing(tuple(seconds), CALLS_IN_A_GRAPH)

    run(DEFAULT_STREAM)
    workload.check(out.numpy())

    pinned = Memory(library, image.nbytes, pinned=True)
    library.copy(pinned.address, images[0].memory.address, image.nbytes, DEFAULT_STREAM)
    library.synchronize(DEFAULT_STREAM)

    def upload_and_run(stream: int) -> None:
        for item in images:
            library.copy(item.memory.address, pinned.address, image.nbytes, stream)
        run(stream)

    # A copy reads and writes each byte, so half as many make the same traffic.
    half = max(workload.work.bytes * count // 2, 1)
    source, target = Memory(library, half), Memory(library, half)
    timing = graph(run)
    beside = {
        "with_upload": graph(upload_and_run),
        "copy": graph(lambda stream: library.copy(target.address, source.address, half, stream)),
    }
    if torch:
        batch = torch.from_numpy(np.stack([image] * count)).cuda()
        chain = pytorch.chain(torch, kernel.program, workload.case, "cuda")
        beside["unfused"] = replace(timer, synchronize=torch.cuda.synchronize)(lambda: chain(batch))
    return Measurement(workload, timing, beside)

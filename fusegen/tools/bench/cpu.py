"""Time a kernel on the CPU, in turns with the unfused path."""

import platform
import re
from contextlib import suppress
from pathlib import Path

import numpy as np

from fusegen.runtime.kernel import Kernel
from fusegen.tools.bench.timer import Timer
from fusegen.tools.bench.unfused import Chain
from fusegen.tools.bench.workloads import Measurement, Workload


def processor_name() -> str:
    with suppress(OSError):
        if found := re.search(r"model name\s*: (.+)", Path("/proc/cpuinfo").read_text("utf-8")):
            return found[1]
    return platform.processor() or platform.machine()


def measure(kernel: Kernel, workload: Workload, unfused: Chain, timer: Timer) -> Measurement:
    count, format, boxes = workload.batch_size, workload.case.format, workload.boxes
    images = [workload.image.copy() for _ in range(count)]
    out = np.zeros((count, *workload.tensor.shape), kernel.dtype)
    workload.check(kernel.batch(images, format, boxes, out))
    other = np.zeros_like(out)
    timings = timer.compare(
        {
            "fused": lambda: kernel.batch(images, format, boxes, out),
            "unfused": lambda: list(map(unfused, images, other)),
        }
    )
    return Measurement(workload, timings.pop("fused"), timings)

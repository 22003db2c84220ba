"""CV-CUDA, in its quickest set-up: one fused operator, after another where the workload needs it.

It does less than fusegen: it writes no padding, and has one mean and deviation for all channels.
"""

import statistics
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from benchmarks.workloads import Job
from fusegen.ir.formats import PixelFormat
from fusegen.ir.pipeline import Color, Filter

_MOST_LEVELS_OFF = 4
_SLEEP_CYCLES = 40_000_000  # some 20 ms


def seconds(job: Job, count: int, buffers: int, calls: int, samples: int) -> float:
    """Time a batch. CV-CUDA refuses graph capture, so its calls queue up behind a long kernel."""
    import cvcuda
    import torch

    stream = torch.cuda.Stream()
    with torch.cuda.stream(stream):
        runs = [
            _prepared(cvcuda, torch, job, count, cvcuda.as_stream(stream)) for _ in range(buffers)
        ]
        found = []
        for _ in range(samples):
            start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
            torch.cuda._sleep(_SLEEP_CYCLES)
            start.record()
            for index in range(calls):
                runs[index % buffers]()
            end.record()
            end.synchronize()
            found.append(start.elapsed_time(end) / 1e3 / calls)
    return float(statistics.median(found))


def _prepared(cvcuda: Any, torch: Any, job: Job, count: int, stream: Any) -> Callable[[], None]:
    steps: list[Callable[..., object]] = []

    def first(operator: Any, source: Any, size: tuple[int, int], *arguments: Any) -> Any:
        pixels = torch.empty((count, size[1], size[0], 3), dtype=torch.uint8, device="cuda")
        result = cvcuda.as_tensor(pixels, "NHWC")
        steps.append(partial(operator, result, source, *arguments))
        return result

    images = torch.from_numpy(np.stack([np.atleast_3d(job.image)] * count)).cuda()
    pixels, size = cvcuda.as_tensor(images, "NHWC"), job.resized
    interp = cvcuda.Interp.NEAREST  # once the size is right
    if job.workload.format is PixelFormat.NV12:
        code = cvcuda.ColorConversion.YUV2BGR_NV12
        pixels = first(cvcuda.cvtcolor_into, pixels, job.workload.source, code)
    if job.matrices:
        size, matrix = job.content, np.float32(job.matrices[0])
        pixels = first(cvcuda.warp_affine_into, pixels, size, matrix, cvcuda.Interp.LINEAR)
    elif job.filter is Filter.PILLOW_BICUBIC:
        pixels = first(
            cvcuda.pillowresize_into, pixels, size, cvcuda.Format.RGB8, cvcuda.Interp.CUBIC
        )
    elif job.shrinks_by_area:
        pixels = first(cvcuda.resize_into, pixels, size, cvcuda.Interp.AREA)
    else:
        interp = cvcuda.Interp.LINEAR

    width, height = job.content
    out = torch.empty((count, 3, height, width), dtype=torch.float32, device="cuda")
    mean, std = float(job.mean.mean()), float(job.std.mean())
    swaps = job.swaps != (job.pipeline.color is Color.RGB)
    manip = cvcuda.ChannelManip.REVERSE if swaps else cvcuda.ChannelManip.NO_OP
    arguments = cvcuda.as_tensor(out, "NCHW"), pixels, tuple(size), interp, tuple(job.crop)
    fused = cvcuda.resize_crop_convert_reformat_into
    steps.append(partial(fused, *arguments, manip=manip, scale=1 / std, offset=-mean / std))

    def run() -> None:
        for step in steps:
            step(stream=stream)

    run()
    (left, top), levels = (
        job.corner,
        job.expected[0] * job.std[:, None, None] + job.mean[:, None, None],
    )
    wanted = levels[:, top : top + height, left : left + width]
    if not (off := abs(out[-1].cpu().numpy() * std + mean - wanted).mean()) <= _MOST_LEVELS_OFF:
        raise RuntimeError(f"CV-CUDA is {off:.3g} levels off on {job.workload.name}")
    return run

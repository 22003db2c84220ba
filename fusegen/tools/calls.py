"""A trial of an image kernel as a call, with its buffers, on the CPU or a GPU."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from types import SimpleNamespace
from typing import Any

import numpy as np

from fusegen.ir.encoding import Program
from fusegen.reference.pixels import Pixels
from fusegen.runtime.arrays import address_of
from fusegen.runtime.cuda.device_array import DeviceArray
from fusegen.runtime.kernel import Kernel
from fusegen.runtime.model_inputs import has_sample_axis
from fusegen.runtime.saved import SavedKernel
from fusegen.runtime.units import Unit
from fusegen.tools.bfloat16 import as_bits, for_python, values_of
from fusegen.tools.cases import Case
from fusegen.tools.subject import BackEnd, Call, Trial

_THREADS = 3  # They split most heights unevenly.
MEASURES = "measures"
"""The key of `Trial.others` that has `Kernel.measures` for each case. Any other is the model's."""


def back_ends(
    program: Program, saved: SavedKernel | None, device: str, threads: int
) -> Iterator[BackEnd]:
    """Yield each way to run a program. The first is the one to time."""
    kernel_with = partial(Kernel, as_bits(program), saved=saved)
    kernel = kernel_with(threads)
    if device == "cuda":
        cuda = kernel.cuda.binary
        yield BackEnd(f"CUDA on {cuda.device_name()}", partial(_on_cuda, kernel), cuda)
        return
    name = kernel.instruction_set + (f", {threads} threads" if threads > 1 else "")
    in_python = cache(
        lambda: Kernel(for_python(program)) if program.dtype == "bfloat16" else kernel
    )
    yield BackEnd(name, partial(_on_cpu, kernel, in_python))
    yield BackEnd("portable", partial(_on_cpu, kernel_with(portable=True), in_python))
    yield BackEnd(f"{_THREADS} threads", partial(_on_cpu, kernel_with(_THREADS), in_python))


def _on_cpu(kernel: Kernel, in_python: Callable[[], Kernel], trial: Trial) -> Call:
    """`in_python` gives the kernel to ask for the trial's other results."""
    images = [_given(case, case.planes, kernel) for case in trial.cases]
    out = _unwritten(kernel, trial)
    call = _call(kernel, trial, images, out, lambda part: part)
    others = partial(_others, in_python, trial, images)
    return Call(call, partial(values_of, kernel.program, out), others=others)


def _on_cuda(kernel: Kernel, trial: Trial) -> Call:
    uploaded: list[DeviceArray] = []

    def planes_of(case: Case, host: Pixels) -> tuple[object, ...]:
        uploaded.append(DeviceArray.upload(kernel.cuda.binary, host))
        return tuple(_device_view(host, uploaded[-1], plane) for plane in case.planes(host))

    images = [_given(case, partial(planes_of, case), kernel) for case in trial.cases]
    unwritten = _unwritten(kernel, trial)
    out = DeviceArray.upload(kernel.cuda.binary, unwritten)
    # As a view it remembers no stream, which a graph's timer destroys after use.
    call = _call(kernel, trial, images, unwritten, partial(_device_view, unwritten, out))
    return Call(call, lambda: values_of(kernel.program, out.numpy()), uploaded)


def _given(case: Case, planes_of: Callable[[Pixels], Sequence[Any]], kernel: Kernel) -> Any:
    """Return an image or a clip as a kernel is given it."""
    frames = [planes_of(frame.memory()) for frame in case.clip()]
    images = [planes[0] if len(planes) == 1 else planes for planes in frames]
    return images if kernel.program.pipeline.takes_clips else images[0]


def _device_view(host: Pixels, device: DeviceArray, view: Pixels) -> object:
    """Return the same view of the uploaded copy, which its method keeps alive."""
    address = device.memory.address + address_of(view) - address_of(host)
    interface = view.__array_interface__ | {"data": (address, False), "strides": view.strides}
    return SimpleNamespace(
        __cuda_array_interface__=interface,
        __dlpack_device__=device.__dlpack_device__,
        shape=view.shape,
    )


def _call(
    kernel: Kernel,
    trial: Trial,
    images: Sequence[Any],
    out: Pixels,
    on_device: Callable[[Pixels], Any],
) -> Callable[[int | None], object]:
    first, boxes = trial.cases[0], [case.box for case in trial.cases]
    batch: Callable[..., object] = partial(kernel.batch, **first.keywords())
    if not kernel.program.pipeline.takes_clips:
        whole = on_device(out[None] if has_sample_axis(kernel.program.pipeline) else out)
        return lambda stream: batch(images, first.format, boxes, whole, stream=stream)
    # A kernel takes one clip at a time, and those of a trial have one size.
    clips = list(zip(images, boxes, map(on_device, np.split(out, len(images))), strict=True))
    return lambda stream: [
        batch([clip], first.format, [box], part, stream=stream) for clip, box, part in clips
    ]


def _unwritten(kernel: Kernel, trial: Trial) -> Pixels:
    """Fresh memory often holds the last right answer, which would hide a value left out."""
    units = [Unit(case.size, case.box, case.frames) for case in trial.cases]
    out = np.empty(kernel.batch_shape(units), kernel.program.storage)
    out.view(np.uint8).fill(0xA5)
    return out


def _others(in_python: Callable[[], Kernel], trial: Trial, images: Sequence[Any]) -> dict[str, Any]:
    first, found = trial.cases[0], {}
    if trial.others.keys() - {MEASURES}:
        boxes = [case.box for case in trial.cases]
        found = in_python().model_inputs(images, first.format, boxes, **first.keywords())
    if MEASURES in trial.others:
        counts = [
            in_python().measures(c.size.width, c.size.height, c.box, frames=c.frames)
            for c in trial.cases
        ]
        found[MEASURES] = np.array([list(each.values()) for each in counts], np.int64)
    return found

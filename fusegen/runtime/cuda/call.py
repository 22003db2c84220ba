"""One call of a kernel on a GPU."""

import ctypes
import math
import threading
from collections.abc import Sequence
from typing import Any

import numpy as np

from fusegen.errors import InputError, ToolError
from fusegen.runtime.arrays import Image, is_on_cuda, planes_of
from fusegen.runtime.batches import Batch, Queries, check_out, each_item, paired
from fusegen.runtime.cuda import dlpack, foreign
from fusegen.runtime.cuda.device_array import DeviceArray
from fusegen.runtime.cuda.library import CudaLibrary, Memory
from fusegen.runtime.frames import Frame
from fusegen.runtime.layouts import layout_of
from fusegen.runtime.native import OPTIONS, TENSOR, Status


class CudaCalls:
    def __init__(self, queries: Queries, handle: ctypes.CDLL | None = None) -> None:
        self.library = CudaLibrary(queries.plan, handle)
        self._queries = queries
        self._workspaces = _Workspaces()

    def run(self, frames: Sequence[Frame], boxes: Any, out: Any, stream: Any, axis: bool) -> Any:
        """With `axis`, the result has a batch axis."""
        images = [frame.pixels for frame in frames]
        arrays = [plane for image in images for plane in planes_of(image)]
        arrays += [] if out is None else [out]
        if not all(map(is_on_cuda, arrays)):
            raise InputError("the images and out must all be on the GPU, or all on the CPU")
        stream = foreign.stream_for(stream, arrays)
        planes = [[foreign.borrow(p, stream, "an image") for p in planes_of(i)] for i in images]
        borrowed = [plane for group in planes for plane in group]
        batch = paired(each_item(lambda i: _image(planes[i], frames[i]), range(len(frames))), boxes)
        shape = (len(batch.items),) * axis + self._queries.shape(*batch)
        dtype = np.dtype(self._queries.plan.program.dtype)
        if out is not None:
            borrowed.append(_borrow_out(out, stream, shape, dtype, borrowed))

        # An empty array may have no memory.
        device = self._device_of([array for array in borrowed if all(array.shape)])
        others = {array.stream for array in borrowed} - {None, stream}
        with self.library.using(device):
            result = DeviceArray(self.library, shape, dtype, stream) if out is None else out
            address = result.memory.address if out is None else borrowed[-1].address
            tensor = TENSOR.pack(address, math.prod(shape) * dtype.itemsize, 0, 0)
            for other in others:
                self.library.order(other, stream)
            self._launch(batch, tensor, device, stream)
            for other in others:
                self.library.order(stream, other)
        if isinstance(result, DeviceArray):
            result.stream = stream
        return result

    def _device_of(self, arrays: Sequence[foreign.Borrowed]) -> int:
        devices = {self.library.device_of(array.address) for array in arrays}
        if len(devices) > 1 or -1 in devices:
            raise InputError("the images and out must all be in the memory of one GPU")
        return devices.pop()

    def _launch(self, batch: Batch, tensor: bytes, device: int, stream: int) -> None:
        library, needed = self.library, ctypes.c_size_t()
        arguments = library.numbers, batch.packed, len(batch.items), tensor
        status = library.workspace(*arguments, None, ctypes.byref(needed))
        if not status:
            workspace = self._workspaces.get(library, (device, stream), needed.value)
            status = library.run(*arguments, OPTIONS.pack(*workspace, 0, 0, 0, 0, stream))
        if status == Status.CUDA_ERROR:
            library.check(library.last_error())
            raise ToolError("CUDA refused to launch the kernel")
        if status:
            self._queries.fail(status, batch.items)


class _Workspaces(threading.local):
    """Calls from one thread on one stream run in turn, so they can share their scratch memory."""

    def __init__(self) -> None:
        self._memory: dict[tuple[int, int], list[Memory]] = {}

    def get(self, library: CudaLibrary, queue: tuple[int, int], size: int) -> tuple[int, int]:
        if not size:
            return 0, 0
        # A smaller workspace is not freed, because a captured graph may point into it.
        held = self._memory.setdefault(queue, [])
        if not held or held[-1].size < size:
            held.append(Memory(library, 2 * size))
        return held[-1].address, held[-1].size


def _image(planes: Sequence[foreign.Borrowed], frame: Frame) -> Image:
    layout = layout_of(tuple((p.shape, p.strides, p.dtype) for p in planes), *frame[1:])
    if layout is None:
        raise InputError(
            "no strides describe this image, which is broadcast, or I420 or YV12 with gaps between "
            "its rows; make it contiguous, or give its three planes"
        )
    return Image([*(plane.address for plane in planes), 0, 0][:3], layout)


def _borrow_out(
    out: Any,
    stream: int,
    shape: tuple[int, ...],
    dtype: np.dtype[Any],
    images: Sequence[foreign.Borrowed],
) -> foreign.Borrowed:
    view = foreign.borrow(out, stream, "out")
    packed = dlpack.packed_strides(view.shape, dtype.itemsize)
    is_packed = all(
        n == 1 or a == b for n, a, b in zip(view.shape, view.strides, packed, strict=True)
    )
    is_usable = is_packed and view.writable and view.address % dtype.itemsize == 0
    check_out((dtype.name, shape), (view.dtype, view.shape), is_usable)
    start, stop = view.address, view.address + math.prod(shape) * dtype.itemsize
    if any(low < stop and start <= high for low, high in (_bounds(i) for i in images)):
        raise InputError("out overlaps the image")
    return view


def _bounds(view: foreign.Borrowed) -> tuple[int, int]:
    reaches = [(n - 1) * stride for n, stride in zip(view.shape, view.strides, strict=True)]
    return (
        view.address + sum(min(reach, 0) for reach in reaches),
        view.address + sum(max(reach, 0) for reach in reaches),
    )

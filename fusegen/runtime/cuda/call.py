"""One call of a kernel on a GPU.

A kernel takes a few microseconds, so every line here counts: `python -m benchmarks.calls`.
"""

import math
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import lru_cache, partial
from struct import Struct
from typing import Any

import numpy as np

from fusegen.errors import InputError, SourceError, ToolError
from fusegen.runtime import native
from fusegen.runtime.arrays import Image, packed, planes_of
from fusegen.runtime.batches import Batch, Item, Queries, check_out, each_item, paired
from fusegen.runtime.cuda.binary import CudaBinary, load_for_gpus, source_for
from fusegen.runtime.cuda.device_array import DeviceArray
from fusegen.runtime.cuda.dlpack import ArrayLayout
from fusegen.runtime.cuda.host_frames import HostKernel, frames_to_upload
from fusegen.runtime.cuda.pooled import PooledBinary
from fusegen.runtime.cuda.queue import Queue
from fusegen.runtime.frames import Frame, require_batch
from fusegen.runtime.layouts import ImageLayout, Strided, layout_of
from fusegen.runtime.native import BOX_OFFSET, IMAGE, OPTIONS, TENSOR, OutgrownError, Status
from fusegen.runtime.saved import compiling_because

_Borrowed = tuple[int, ArrayLayout]
_Items = Callable[[], Sequence[Item]]  # Only an error needs them.
# A call's fusegen_images, the shape of its result, the arrays that it reads, and its items.
_Inputs = tuple[bytes, tuple[int, ...], Sequence[_Borrowed], _Items]
_Queue = Queue[CudaBinary]
_Describe = Callable[[_Queue, Any, Any], _Inputs]
_ADDRESS = Struct("P")  # with which a fusegen_image starts
_NO_CODE = 209, 222  # cudaErrorNoKernelImageForDevice, cudaErrorUnsupportedPtxVersion


class CudaCalls:
    def __init__(self, queries: Queries, built: native.Prebuilt | None) -> None:
        self._queries, self._dtype = queries, queries.lowered.program.dtype
        self._host_kernel = HostKernel(queries)
        self._load(built)

    def _load(self, saved: native.Prebuilt | None) -> None:
        lowered = self._queries.lowered
        numbers = native.packed_numbers(lowered)
        built = saved or native.Prebuilt(load_for_gpus(source_for(lowered)), numbers, {})
        is_pooled = hasattr(built.handle, "fusegen_kernel_take")
        self.binary = (PooledBinary if is_pooled else CudaBinary)(built, "_cuda")
        self._saved = self.binary if saved else None

    def single(self, frame: Frame, box: Any, out: Any, stream: Any) -> Any:
        """One image, and a result with no batch axis."""
        return self._call(self._single, planes_of(frame[0]), frame, box, out, stream)

    def stacked(self, frame: Frame, boxes: Any, out: Any, stream: Any) -> Any:
        """One array, whose first axis counts the images."""
        return self._call(self._stacked, (frame[0],), frame, boxes, out, stream)

    def listed(self, frames: Sequence[Frame], boxes: Any, out: Any, stream: Any) -> Any:
        arrays = [plane for frame in frames for plane in planes_of(frame[0])]
        return self._call(self._listed, arrays, frames, boxes, out, stream)

    def from_host(self, batch: Batch, axis: tuple[int, ...], out: Any, stream: Any) -> Any:
        """Images on the CPU, and `out` on a GPU. `axis` is the result's batch axis, if any."""
        shape = axis + self._queries.shape(*batch)
        if self._queries.view:
            shape, _ = self._queries.viewed(batch.packed, lambda: batch.items, bool(axis))
        try:
            with Queue(self.binary, (out,), stream) as queue:
                return self._from_host(queue, out, batch, shape)
        except OutgrownError:
            self._compile()
        return self.from_host(batch, axis, out, stream)

    def _call(
        self, describe: _Describe, arrays: Any, frames: Any, boxes: Any, out: Any, stream: Any
    ) -> Any:
        try:
            with Queue(self.binary, arrays if out is None else (*arrays, out), stream) as queue:
                structs, shape, borrowed, items = describe(queue, frames, boxes)
                if self._queries.view:
                    shape, _ = self._queries.viewed(structs, items, bool(shape))
                result = queue.result(shape, self._dtype) if out is None else out
                address, size = self._borrow_out(queue, result, shape, borrowed)
                if structs:
                    self._launch(queue, structs, address, size, items)
                return result
        except OutgrownError:
            self._compile()
        return self._call(describe, arrays, frames, boxes, out, stream)

    def _compile(self) -> None:
        with compiling_because(SourceError("the saved CUDA binary cannot serve this call")):
            self._load(None)

    def _from_host(self, queue: _Queue, out: Any, batch: Batch, shape: tuple[int, ...]) -> Any:
        binary, stream = queue.runtime, queue.stream
        if binary.is_capturing(stream):
            raise InputError("a graph cannot capture a call on images that are on the CPU")
        address, size = self._borrow_out(queue, out, shape, ())
        if not batch.items:
            return out
        if not (frames := frames_to_upload(binary, batch, size)):
            self._host_kernel.run(binary, batch, address, size, stream)
            return out
        with ExitStack() as allocated:
            structs = b""
            for images, frame_size in frames:
                memory = binary.allocate(frame_size, stream)
                allocated.callback(binary.free, memory, stream)
                structs += binary.upload(images, memory, stream)
            self._launch(queue, structs, address, size, lambda: batch.items)
        return out

    def _single(self, queue: _Queue, frame: Frame, box: Any) -> _Inputs:
        if box is None and (known := _usual_image(queue, frame)):
            structs, item, array = known
            items, borrowed = [item], [array]
        else:
            image, borrowed = _image(queue, frame)
            items, structs = [(image, box)], packed(image, box)
        return structs, self._queries.shape(items, structs), borrowed, items.copy

    def _listed(self, queue: _Queue, frames: Sequence[Frame], boxes: Any) -> _Inputs:
        if boxes is None and all(known := each_item(partial(_usual_image, queue), frames)):
            each, items, arrays = zip(*known, strict=True)
            structs = b"".join(each)
            return (
                structs,
                (len(items), *self._queries.shape(items, structs)),
                arrays,
                lambda: items,
            )
        if len(frames) == 1:
            image, borrowed = _image(queue, frames[0])
            return self._repeated(image, 1, 0, boxes, borrowed)
        described = each_item(partial(_image, queue), frames)
        return self._paired(
            [image for image, _ in described], boxes, [b for _, each in described for b in each]
        )

    def _stacked(self, queue: _Queue, frame: Frame, boxes: Any) -> _Inputs:
        address, form = borrowed = queue.borrow(frame[0], "the images")
        require_batch(form, frame.format)
        if not form.shape or not form.shape[0]:
            raise InputError("a batch needs at least one image")
        layout = _layout(((form.shape[1:], form.strides[1:], form.dtype),), frame)
        image = _aligned(Image((address, 0, 0), layout), form)
        return self._repeated(image, form.shape[0], form.strides[0], boxes, (borrowed,))

    def _repeated(
        self, image: Image, count: int, step: int, boxes: Any, borrowed: Sequence[_Borrowed]
    ) -> _Inputs:
        """`count` images, each `step` bytes after the one before. Python does nothing for each."""

        def one_by_one() -> list[Image]:
            first, *others = image.addresses
            return [Image((first + i * step, *others), image.layout) for i in range(count)]

        corners = None if boxes is None else _as_corners(boxes)
        total = count if corners is None else len(corners)
        if (boxes is not None and corners is None) or count not in (1, total) or not total:
            return self._paired(one_by_one(), boxes, borrowed)

        def items() -> Sequence[Item]:
            return paired(one_by_one(), corners).items

        one = packed(image, None if corners is None else (0, 0, 0, 0))
        structs = _stack(one, total, step) if count > 1 else one * total
        if corners is None:
            shape = self._queries.shape([(image, None)], one)
        else:
            table = bytearray(structs)
            np.ndarray((total, 4), float, table, BOX_OFFSET, (IMAGE.size, 8))[:] = corners
            structs = bytes(table)
            shape = self._queries.largest_shape(structs, total, items)
        return structs, (total, *shape), borrowed, items

    def _paired(
        self, images: Sequence[Image], boxes: Any, borrowed: Sequence[_Borrowed]
    ) -> _Inputs:
        items, structs = paired(images, boxes)
        return structs, (len(items), *self._queries.shape(items, structs)), borrowed, lambda: items

    def _borrow_out(
        self, queue: _Queue, out: Any, shape: tuple[int, ...], images: Sequence[_Borrowed]
    ) -> tuple[int, int]:
        """Return its address and its size in bytes."""
        address, form = queue.borrow(out, "out")
        is_usable = form.is_packed and form.writable and address % form.item == 0
        if not is_usable or form.shape != shape or form.dtype != self._dtype:
            check_out((self._dtype, shape), (form.dtype, form.shape), is_usable)
        for start, image in images:
            if start + image.low < address + form.high and address < start + image.high:
                raise InputError("out overlaps the image")
        if type(out) is DeviceArray:
            queue.mark_written(out)
        return address, form.high

    def _launch(
        self, queue: _Queue, structs: bytes, address: int, size: int, items: _Items
    ) -> None:
        binary, tensor = queue.runtime, TENSOR.pack(address, size, 0, 0)
        count, options = len(structs) // IMAGE.size, _options_for(queue.stream)
        if not (status := binary.launch(binary.numbers, structs, count, tensor, options)):
            return
        if status == Status.SMALL_WORKSPACE and isinstance(binary, PooledBinary):
            status = binary.launch_with_workspace(queue, structs, tensor)
        error = binary.last_error() if status == Status.CUDA_ERROR else max(-status, 0)
        is_refused = status > 0 and status != Status.CUDA_ERROR
        # The shape query has accepted the images, so a saved binary that refuses them is outgrown.
        if binary is self._saved and (is_refused or error in _NO_CODE):
            raise OutgrownError
        if is_refused:
            self._queries.fail(status, items())
        binary.check(error)
        if status:
            raise ToolError("CUDA refused to launch the kernel")


@lru_cache(maxsize=64)
def _options_for(stream: int) -> bytes:
    return OPTIONS.pack(0, 0, 0, 0, 0, 0, stream, 0)


@lru_cache(maxsize=16)
def _stack(image: bytes, count: int, step: int) -> bytes:
    table = bytearray(image * count)
    np.ndarray(count, np.intp, table, 0, IMAGE.size)[:] += np.arange(count) * step
    return bytes(table)


def _usual_image(queue: _Queue, frame: Frame) -> tuple[bytes, Item, _Borrowed] | None:
    """One array of bytes. A video repeats all of its fusegen_image but the address."""
    pixels, format, matrix, full_range = frame
    is_plain = matrix is None and full_range is None and (format is None or type(format) is str)
    if not is_plain or isinstance(pixels, tuple):
        return None
    address, form = array = queue.borrow(pixels, "an image")
    if form.item != 1:
        return None
    rest, item = _without_address(form, format)
    return _ADDRESS.pack(address) + rest, item, array


@lru_cache(maxsize=256)
def _without_address(form: ArrayLayout, format: str | None) -> tuple[bytes, Item]:
    image = Image((0, 0, 0), _layout((form[:3],), Frame(None, format)))
    return packed(image, None)[_ADDRESS.size :], (image, None)


def _image(queue: _Queue, frame: Frame) -> tuple[Image, list[_Borrowed]]:
    if not isinstance(frame[0], tuple):
        address, form = borrowed = queue.borrow(frame[0], "an image")
        image = Image((address, 0, 0), _layout((form[:3],), frame))
        return image if form.item == 1 else _aligned(image, form), [borrowed]
    planes = [queue.borrow(plane, "an image") for plane in frame[0]]
    layout = _layout(tuple(form[:3] for _, form in planes), frame)
    return Image([*(address for address, _ in planes), 0, 0][:3], layout), planes


def _layout(planes: tuple[Strided, ...], frame: Frame) -> ImageLayout:
    if layout := layout_of(planes, frame[1], frame[2], frame[3]):
        return layout
    raise InputError(
        "no strides describe this image, which is broadcast, or I420 or YV12 with gaps between "
        "its rows; make it contiguous, or give its three planes"
    )


def _aligned(image: Image, form: ArrayLayout) -> Image:
    if form.item > 1 and math.gcd(image.addresses[0], form.item, *form.strides) != form.item:
        raise InputError(f"an image of {form.dtype} on a GPU must be aligned to {form.item} bytes")
    return image


def _as_corners(boxes: Any) -> Any:
    """Return an array or a tensor of boxes as an array [N, 4], and anything else as None."""
    if type(boxes) is not np.ndarray:
        if not hasattr(boxes, "detach"):
            return None
        boxes = boxes.detach().cpu().double().numpy()
    is_table = boxes.ndim == 2 and boxes.shape[1] == 4 and boxes.dtype.kind in "fiu"
    return boxes if is_table else None

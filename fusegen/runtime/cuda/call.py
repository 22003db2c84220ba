"""One call of a kernel on a GPU.

A kernel takes a few microseconds, so every line here counts: `python -m benchmarks.calls`.
"""

import ctypes
import math
import threading
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from fusegen.errors import InputError, ToolError
from fusegen.runtime.arrays import Image, packed, planes_of
from fusegen.runtime.batches import Batch, Item, Queries, check_out, each_item, paired
from fusegen.runtime.cuda import foreign
from fusegen.runtime.cuda.device_array import DeviceArray
from fusegen.runtime.cuda.dlpack import Form
from fusegen.runtime.cuda.foreign import Borrowed
from fusegen.runtime.cuda.host_frames import HostFrames
from fusegen.runtime.cuda.library import CudaLibrary
from fusegen.runtime.cuda.memory import Memory
from fusegen.runtime.frames import Frame, require_batch
from fusegen.runtime.layouts import ImageLayout, Strided, layout_of
from fusegen.runtime.native import IMAGE, OPTIONS, TENSOR, Prebuilt, Status

# A call's fusegen_images; the shape of its result; the arrays that it reads; and a function that
# gives its items, which only an error needs.
_Inputs = tuple[bytes, tuple[int, ...], Sequence[Borrowed], Callable[[], Sequence[Item]]]
_Describe = Callable[[Any, Any, int], _Inputs]


class CudaCalls:
    def __init__(self, queries: Queries, built: Prebuilt | None) -> None:
        self.library = CudaLibrary(queries.plan, built)
        self._queries = queries
        self._dtype = np.dtype(queries.plan.program.dtype)
        self._dtype_name = self._dtype.name
        self._workspaces = _Workspaces()
        self._host_frames = HostFrames(self.library, queries)

    def single(self, frame: Frame, box: Any, out: Any, stream: Any) -> Any:
        """One image, and a result with no batch axis."""
        return self._call(self._single, frame, box, planes_of(frame[0]), out, stream)

    def stacked(self, frame: Frame, boxes: Any, out: Any, stream: Any) -> Any:
        """One array, whose first axis counts the images."""
        return self._call(self._stacked, frame, boxes, (frame[0],), out, stream)

    def listed(self, frames: Sequence[Frame], boxes: Any, out: Any, stream: Any) -> Any:
        arrays = [plane for frame in frames for plane in planes_of(frame[0])]
        return self._call(self._listed, frames, boxes, arrays, out, stream)

    def from_host(self, batch: Batch, axis: tuple[int, ...], out: Any, stream: Any) -> Any:
        """Images on the CPU, and `out` on a GPU. `axis` is the result's batch axis, if any."""
        shape = axis + self._queries.shape(*batch)
        device = foreign.device_of(self.library, (out,))
        return self.library.on_device(device, self._from_host, batch, shape, device, out, stream)

    def _call(
        self,
        describe: _Describe,
        frames: Any,
        boxes: Any,
        arrays: Sequence[Any],
        out: Any,
        stream: Any,
    ) -> Any:
        arrays = arrays if out is None else (*arrays, out)
        device = foreign.device_of(self.library, arrays)
        return self.library.on_device(
            device, self._run, describe, frames, boxes, arrays, device, out, stream
        )

    def _run(
        self,
        describe: _Describe,
        frames: Any,
        boxes: Any,
        arrays: Sequence[Any],
        device: int,
        out: Any,
        given: Any,
    ) -> Any:
        library = self.library
        stream, owner = foreign.stream_for(given, arrays)
        structs, shape, borrowed, items = describe(frames, boxes, stream)
        if out is None:
            out = DeviceArray(library, shape, self._dtype, stream, device, owner)
            address, size = out.memory.address, out.memory.size
        else:
            target = self._borrow_out(out, shape, borrowed, stream, owner)
            address, size, borrowed = target[0], target[1].high, (*borrowed, target)
        others = None
        for _, _, other, _ in borrowed:
            if other and other != stream:
                others = {other, *(others or ())}
        for other in others or ():
            library.order(other, stream)
        if status := self._launch(structs, address, size, device, stream):
            self._queries.fail(status, items())
        for other in others or ():
            library.order(stream, other)
        return out

    def _from_host(
        self, batch: Batch, shape: tuple[int, ...], device: int, out: Any, given: Any
    ) -> Any:
        stream, owner = foreign.stream_for(given, (out,))
        address, form, other, _capsule = self._borrow_out(out, shape, (), stream, owner)
        if not batch.items:
            return out
        if is_ordered := other and other != stream:
            self.library.order(other, stream)
        if uploaded := self._host_frames.upload(batch, form.high, stream):
            if status := self._launch(uploaded[0], address, form.high, device, stream):
                self._queries.fail(status, batch.items)
        else:
            self._host_frames.compute_and_upload(batch, address, form.high, stream)
        if is_ordered:
            self.library.order(stream, other)
        return out

    def _single(self, frame: Frame, box: Any, stream: int) -> _Inputs:
        image, borrowed = self._image(frame, stream)
        items, structs = [(image, box)], packed(image, box)
        return structs, self._queries.shape(items, structs), borrowed, lambda: items

    def _listed(self, frames: Sequence[Frame], boxes: Any, stream: int) -> _Inputs:
        if len(frames) == 1:
            image, borrowed = self._image(frames[0], stream)
            return self._repeated(image, 1, 0, boxes, borrowed)
        described = each_item(lambda frame: self._image(frame, stream), frames)
        return self._paired(
            [image for image, _ in described], boxes, [b for _, each in described for b in each]
        )

    def _stacked(self, frame: Frame, boxes: Any, stream: int) -> _Inputs:
        borrowed = foreign.borrow(self.library, frame[0], stream, "the images")
        address, form, _, _ = borrowed
        require_batch(form, frame.format)
        if not form.shape or not form.shape[0]:
            raise InputError("a batch needs at least one image")
        layout = _layout(((form.shape[1:], form.strides[1:], form.dtype),), frame)
        image = _aligned(Image((address, 0, 0), layout), form)
        return self._repeated(image, form.shape[0], form.strides[0], boxes, (borrowed,))

    def _repeated(
        self, image: Image, count: int, step: int, boxes: Any, borrowed: Sequence[Borrowed]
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

        one, values = packed(image, None), None if corners is None else corners.tobytes()
        structs = self.library.repeat(one, total, step if count > 1 else 0, values)
        if corners is None:
            shape = self._queries.shape([(image, None)], one)
        else:
            shape = self._queries.largest_shape(structs, total, items)
        return structs, (total, *shape), borrowed, items

    def _paired(self, images: Sequence[Image], boxes: Any, borrowed: Sequence[Borrowed]) -> _Inputs:
        items, structs = paired(images, boxes)
        return structs, (len(items), *self._queries.shape(items, structs)), borrowed, lambda: items

    def _image(self, frame: Frame, stream: int) -> tuple[Image, Sequence[Borrowed]]:
        if not isinstance(frame[0], tuple):
            borrowed = foreign.borrow(self.library, frame[0], stream, "an image")
            address, form, _, _ = borrowed
            image = Image((address, 0, 0), _layout((form[:3],), frame))
            return image if form.item == 1 else _aligned(image, form), (borrowed,)
        planes = [foreign.borrow(self.library, plane, stream, "an image") for plane in frame[0]]
        layout = _layout(tuple(form[:3] for _, form, _, _ in planes), frame)
        return Image([*(plane[0] for plane in planes), 0, 0][:3], layout), planes

    def _borrow_out(
        self,
        out: Any,
        shape: tuple[int, ...],
        images: Sequence[Borrowed],
        stream: int,
        owner: object,
    ) -> Borrowed:
        borrowed = foreign.borrow(self.library, out, stream, "out")
        address, form, _, _ = borrowed
        is_usable = form.is_packed and form.writable and address % form.item == 0
        if not is_usable or form.shape != shape or form.dtype != self._dtype_name:
            check_out((self._dtype_name, shape), (form.dtype, form.shape), is_usable)
        for start, image, _, _ in images:
            if start + image.low < address + form.high and address < start + image.high:
                raise InputError("out overlaps the image")
        if type(out) is DeviceArray:
            out.stream, out.stream_owner = stream, owner
        return borrowed

    def _launch(self, structs: bytes, address: int, size: int, device: int, stream: int) -> int:
        """Return the status, unless it is CUDA's error."""
        library, count = self.library, len(structs) // IMAGE.size
        tensor = TENSOR.pack(address, size, 0, 0)
        options = self._workspaces.options.get((device, stream)) or _options_for(stream)
        if not (status := library.run(library.numbers, structs, count, tensor, options)):
            return 0
        if status == Status.SMALL_WORKSPACE:
            needed = ctypes.c_size_t()
            library.workspace(library.numbers, structs, count, tensor, None, ctypes.byref(needed))
            options = self._workspaces.grow(library, device, stream, needed.value)
            status = library.run(library.numbers, structs, count, tensor, options)
        if status == Status.CUDA_ERROR:
            library.check(library.last_error())
            raise ToolError("CUDA refused to launch the kernel")
        return int(status)


class _Workspaces(threading.local):
    """Calls from one thread on one stream run in turn, so they can share their scratch memory."""

    def __init__(self) -> None:
        self.options: dict[tuple[int, int], bytes] = {}
        # A smaller workspace is not freed, because a captured graph may point into it.
        self._memory: list[Memory] = []

    def grow(self, library: CudaLibrary, device: int, stream: int, size: int) -> bytes:
        """Return the fusegen_options for a stream, with a new workspace."""
        memory = Memory(library, 2 * size, stream)
        library.share(memory.address)  # A graph may be replayed on any stream.
        self._memory.append(memory)
        self.options[device, stream] = OPTIONS.pack(
            memory.address, memory.size, 0, 0, 0, 0, stream, 0
        )
        return self.options[device, stream]


@lru_cache(maxsize=64)
def _options_for(stream: int) -> bytes:
    return OPTIONS.pack(0, 0, 0, 0, 0, 0, stream, 0)


def _layout(planes: tuple[Strided, ...], frame: Frame) -> ImageLayout:
    if layout := layout_of(planes, frame[1], frame[2], frame[3]):
        return layout
    raise InputError(
        "no strides describe this image, which is broadcast, or I420 or YV12 with gaps between "
        "its rows; make it contiguous, or give its three planes"
    )


def _aligned(image: Image, form: Form) -> Image:
    if form.item > 1 and math.gcd(image.addresses[0], form.item, *form.strides) != form.item:
        raise InputError(f"an image of {form.dtype} on a GPU must be aligned to {form.item} bytes")
    return image


def _as_corners(boxes: Any) -> Any:
    """Return an array or a tensor of boxes as float64 [N, 4], and anything else as None."""
    if type(boxes) is not np.ndarray:
        if not hasattr(boxes, "detach"):
            return None
        boxes = boxes.detach().cpu().double().numpy()
    is_table = boxes.ndim == 2 and boxes.shape[1] == 4 and boxes.dtype.kind in "fiu"
    return boxes.astype(np.float64, copy=False) if is_table else None

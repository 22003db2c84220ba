"""Other libraries' CUDA arrays and streams."""

import sys
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from fusegen.errors import InputError
from fusegen.runtime.arrays import DLPACK_CUDA_DEVICES
from fusegen.runtime.cuda import dlpack, driver
from fusegen.runtime.cuda.binary import DEFAULT_STREAM, CudaRuntime
from fusegen.runtime.cuda.device_array import NO_STREAM, DeviceArray
from fusegen.runtime.cuda.dlpack import ArrayLayout

_before_versions: set[type] = set()


def device_of(runtime: CudaRuntime, arrays: Iterable[Any]) -> int:
    """Return the GPU that has all the arrays."""
    found = None
    for array in arrays:
        if LIBRARIES[type(array)] is TORCH:
            device = array.get_device() if array.is_cuda else None
        elif hasattr(array, "__dlpack_device__"):
            kind, device = array.__dlpack_device__()
            device = device if kind in DLPACK_CUDA_DEVICES else None
        elif interface := getattr(array, "__cuda_array_interface__", None):
            if not interface["data"][0]:  # An empty array may have no memory.
                continue
            device = driver.device_of(interface["data"][0])
        else:
            device = None
        if device is None:
            raise InputError("with an array on the GPU, the others must all be on the GPU too")
        if device < 0 or found not in (None, device):
            raise InputError("the arrays of a call must all be in the memory of one GPU")
        found = device
    return int(runtime.current_device()) if found is None else found


def handle_of(stream: Any) -> int:
    if type(stream) is int:
        handle = stream
    elif hasattr(stream, "__cuda_stream__"):
        handle = stream.__cuda_stream__()[1]
    else:  # as PyTorch and CuPy name it
        handle = getattr(stream, "cuda_stream", getattr(stream, "ptr", stream))
    if not isinstance(handle, int) or not 0 <= handle < 1 << 64:
        raise InputError(f"stream must be a CUDA stream or its handle, not {stream!r}")
    return handle or DEFAULT_STREAM


def stream_of(array: Any) -> int | None:
    """Return the stream that an array names."""
    if type(array) is DeviceArray:  # Reading its interface would mark its memory as shared.
        return max(array.stream, 0)
    interface = getattr(array, "__cuda_array_interface__", None)
    return interface and interface.get("stream")


def capsule_of(runtime: CudaRuntime, array: Any, stream: int) -> tuple[object, int | None]:
    """Return an array's DLPack capsule, and any stream that `stream` must still wait for."""
    if stream != DEFAULT_STREAM and runtime.is_capturing(stream):
        stream = NO_STREAM  # The producer would make it wait for work outside the capture.
    try:
        if type(array) not in _before_versions:
            try:
                return array.__dlpack__(stream=stream, max_version=dlpack.VERSION), None
            except TypeError:
                capsule = array.__dlpack__(stream=stream)
                _before_versions.add(type(array))
                return capsule, None
        return array.__dlpack__(stream=stream), None
    except NotImplementedError:  # PyAV takes no stream. To DLPack, None is the default one.
        return array.__dlpack__(stream=None), DEFAULT_STREAM


def read_interface(array: Any) -> tuple[int, ArrayLayout, int | None]:
    """Return an array's address, its form, and the stream that it names."""
    interface = array.__cuda_array_interface__
    if interface.get("mask") is not None:
        raise BufferError("it has a mask")
    address, read_only = interface["data"]
    strides = tuple(interface.get("strides") or ()) or None
    kind = dlpack.kind_of(interface["typestr"])
    form = dlpack.form_of(tuple(interface["shape"]), strides, *kind, not read_only)
    return address, form, interface.get("stream")


def _read_tensor(tensor: Any) -> tuple[int, ArrayLayout]:
    """torch's DLPack export takes longer than all the rest of a call."""
    if tensor.is_neg():
        raise BufferError("its negative bit is set; call resolve_neg()")
    form = _torch_form(tensor.shape, tensor.stride(), tensor.dtype, tensor.requires_grad)
    return tensor.data_ptr(), form


@lru_cache(maxsize=256)
def _torch_form(
    shape: Any, strides: tuple[int, ...], dtype: Any, requires_grad: bool
) -> ArrayLayout:
    name = str(dtype).removeprefix("torch.")
    item = sys.modules["torch"].empty(0, dtype=dtype).element_size()  # torch 2.0 has no itemsize
    strides = tuple(item * stride for stride in strides)
    return dlpack.form_of(tuple(shape), strides, name, item, not requires_grad)


@dataclass(frozen=True, eq=False)
class ArrayLibrary:
    """One that has a current stream and an allocator."""

    current_stream: Callable[[int], int]
    """On a device."""
    read: Callable[[Any], tuple[int, ArrayLayout]]
    empty: Callable[[Any, tuple[int, ...], str], Any]
    """On the device of an array, which is the current one."""


TORCH = ArrayLibrary(
    lambda device: sys.modules["torch"].cuda.current_stream(device).cuda_stream,
    _read_tensor,
    lambda like, shape, dtype: like.new_empty(shape, dtype=getattr(sys.modules["torch"], dtype)),
)
_CUPY = ArrayLibrary(
    lambda device: sys.modules["cupy"].cuda.get_current_stream(device).ptr,
    lambda array: read_interface(array)[:2],
    lambda _, shape, dtype: sys.modules["cupy"].empty(shape, dtype),
)


class _Libraries(dict[type, ArrayLibrary | None]):
    def __missing__(self, kind: type) -> ArrayLibrary | None:
        found = None
        for module, name, library in ("torch", "Tensor", TORCH), ("cupy", "ndarray", _CUPY):
            if issubclass(kind, getattr(sys.modules.get(module), name, ())):
                found = library
        return self.setdefault(kind, found)


LIBRARIES = _Libraries()
"""By the type of an array."""

"""Other libraries' CUDA arrays and streams."""

import sys
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from fusegen.errors import InputError
from fusegen.runtime.arrays import DLPACK_CUDA_DEVICES
from fusegen.runtime.cuda import dlpack
from fusegen.runtime.cuda.dlpack import ADDRESS, Form
from fusegen.runtime.cuda.library import DEFAULT_STREAM, CudaRuntime

# An array's address; its form; its producer's stream, if the caller must still synchronise with
# that; and what keeps it alive. A plain tuple takes a fifth of a named one's time to make.
Borrowed = tuple[int, Form, int | None, object]

_UNREADABLE = BufferError, RuntimeError, TypeError, KeyError, ValueError
_before_versions: set[type] = set()


def device_of(runtime: CudaRuntime, arrays: Iterable[Any]) -> int:
    """Return the GPU that has all the arrays."""
    found = None
    for array in arrays:
        if _torch_of(array):
            device = array.get_device() if array.is_cuda else None
        elif hasattr(array, "__dlpack_device__"):
            kind, device = array.__dlpack_device__()
            device = device if kind in DLPACK_CUDA_DEVICES else None
        elif interface := getattr(array, "__cuda_array_interface__", None):
            if not interface["data"][0]:  # An empty array may have no memory.
                continue
            device = runtime.device_of(interface["data"][0])
        else:
            device = None
        if device is None:
            raise InputError("with an array on the GPU, the others must all be on the GPU too")
        if device < 0 or found not in (None, device):
            raise InputError("the arrays of a call must all be in the memory of one GPU")
        found = device
    return runtime.current_device() if found is None else found


def stream_for(given: Any, arrays: Sequence[Any]) -> tuple[int, object]:
    """Return the given stream, else the current one of the arrays' library, and its owner."""
    if given is None:
        for array in arrays:
            if torch := _torch_of(array):
                return _current_stream(torch, array), None  # torch destroys none of its own
            if stream := _own_stream(array):
                return stream, array
        return DEFAULT_STREAM, None
    if type(given) is int:
        handle = given
    elif hasattr(given, "__cuda_stream__"):
        handle = given.__cuda_stream__()[1]
    else:  # as PyTorch and CuPy name it
        handle = getattr(given, "cuda_stream", getattr(given, "ptr", given))
    if not isinstance(handle, int) or not 0 <= handle < 1 << 64:
        raise InputError(f"stream must be a CUDA stream or its handle, not {given!r}")
    return handle or DEFAULT_STREAM, given


def borrow(runtime: CudaRuntime, array: Any, stream: int, role: str) -> Borrowed:
    """The array's device must be the current one, or its library may refuse to export it."""
    try:
        if torch := _torch_of(array):
            return _from_torch(torch, array)
        if not hasattr(array, "__dlpack__"):
            return _from_interface(array)
        capsule = _capsule_of(array, stream)
        if not (view := runtime.view(capsule)):
            raise BufferError("its DLPack version is unknown, or it has too many axes")
        return ADDRESS.unpack_from(view)[0], dlpack.form_in(view[ADDRESS.size :]), None, capsule
    except _UNREADABLE as error:
        raise InputError(f"{role} cannot be read as a CUDA array: {error}") from None


def _own_stream(array: Any) -> int | None:
    if hasattr(array, "use_on"):  # Ours. Reading its interface would give up its memory's reuse.
        return max(int(array.stream), 0)
    interface = getattr(array, "__cuda_array_interface__", None)
    return interface and interface.get("stream")


def _capsule_of(array: Any, stream: int) -> object:
    if type(array) not in _before_versions:
        try:
            return array.__dlpack__(stream=stream, max_version=dlpack.VERSION)
        except TypeError:
            capsule = array.__dlpack__(stream=stream)
            _before_versions.add(type(array))
            return capsule
    return array.__dlpack__(stream=stream)


def _from_interface(array: Any) -> Borrowed:
    interface = array.__cuda_array_interface__
    if interface.get("mask") is not None:
        raise BufferError("it has a mask")
    address, read_only = interface["data"]
    strides = tuple(interface.get("strides") or ()) or None
    kind = _kind_of(interface["typestr"])
    form = dlpack.form_of(tuple(interface["shape"]), strides, *kind, not read_only)
    return address, form, interface.get("stream"), array


@lru_cache
def _kind_of(typestr: str) -> tuple[str, int]:
    return str(np.dtype(typestr)), np.dtype(typestr).itemsize


# A tensor is asked directly: its DLPack export takes longer than all the rest of a call.


def _torch_of(array: Any) -> Any:
    torch = sys.modules.get("torch")
    return torch if torch and isinstance(array, torch.Tensor) else None


def _current_stream(torch: Any, tensor: Any) -> int:
    """`torch.cuda.current_stream` builds an object. This is what torch's own compiler calls."""
    return torch._C._cuda_getCurrentRawStream(tensor.get_device()) or DEFAULT_STREAM


def _from_torch(torch: Any, tensor: Any) -> Borrowed:
    if tensor.is_neg():
        raise BufferError("its negative bit is set; call resolve_neg()")
    form = _torch_form(tensor.shape, tensor.stride(), tensor.dtype, tensor.requires_grad)
    return tensor.data_ptr(), form, _current_stream(torch, tensor), tensor


@lru_cache(maxsize=256)
def _torch_form(shape: Any, strides: tuple[int, ...], dtype: Any, requires_grad: bool) -> Form:
    name, item = str(dtype).removeprefix("torch."), dtype.itemsize
    strides = tuple(item * stride for stride in strides)
    return dlpack.form_of(tuple(shape), strides, name, item, not requires_grad)

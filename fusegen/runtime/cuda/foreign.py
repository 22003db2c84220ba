"""Other libraries' CUDA arrays and streams."""

import sys
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from fusegen.errors import InputError
from fusegen.runtime.cuda import dlpack
from fusegen.runtime.cuda.library import DEFAULT_STREAM


class Borrowed(NamedTuple):
    address: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    owner: object
    dtype: str
    writable: bool
    stream: int | None
    """The producer's stream, if the caller must still synchronise with it."""


def stream_for(given: Any, arrays: Sequence[Any]) -> int:
    """Return the caller's stream: the given one, else the current one of the arrays' library."""
    if given is None:
        return next(filter(None, map(_own_stream, arrays)), DEFAULT_STREAM)
    if hasattr(given, "__cuda_stream__"):
        handle = given.__cuda_stream__()[1]
    else:  # as PyTorch and CuPy name it
        handle = getattr(given, "cuda_stream", getattr(given, "ptr", given))
    if not isinstance(handle, int) or not 0 <= handle < 1 << 64:
        raise InputError(f"stream must be a CUDA stream or its handle, not {given!r}")
    return handle or DEFAULT_STREAM


def _own_stream(array: Any) -> int | None:
    torch = sys.modules.get("torch")
    if torch and isinstance(array, torch.Tensor):
        return int(torch.cuda.current_stream(array.device).cuda_stream)
    stream: int | None = getattr(array, "__cuda_array_interface__", {}).get("stream")
    return stream


def borrow(array: Any, stream: int, role: str) -> Borrowed:
    try:
        if hasattr(array, "__dlpack__"):
            return _from_dlpack(array.__dlpack__(stream=stream))
        return _from_interface(array)
    except (BufferError, RuntimeError, TypeError, KeyError) as error:
        raise InputError(f"{role} cannot be read as a CUDA array: {error}") from None


def _from_dlpack(capsule: object) -> Borrowed:
    tensor = dlpack.tensor_in(capsule)
    shape, item = tuple(tensor.shape[: tensor.dimensions]), tensor.bits // 8
    strides = dlpack.packed_strides(shape, item)
    if tensor.strides:
        strides = tuple(stride * item for stride in tensor.strides[: tensor.dimensions])
    address = (tensor.data or 0) + tensor.offset
    return Borrowed(address, shape, strides, capsule, tensor.dtype_name(), True, None)


def _from_interface(array: Any) -> Borrowed:
    interface = array.__cuda_array_interface__
    if interface.get("mask") is not None:
        raise BufferError("it has a mask")
    dtype, shape = np.dtype(interface["typestr"]), tuple(interface["shape"])
    strides = tuple(interface.get("strides") or dlpack.packed_strides(shape, dtype.itemsize))
    address, read_only = interface["data"]
    return Borrowed(
        address, shape, strides, array, str(dtype), not read_only, interface.get("stream")
    )

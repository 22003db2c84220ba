"""A call on images that lie in the CPU's memory."""

import importlib
import sys
from ctypes import addressof, c_char
from typing import Any

import numpy as np

from fusegen.errors import InputError, ToolError
from fusegen.runtime.arrays import host_array
from fusegen.runtime.batches import Batch, Queries, check_out
from fusegen.runtime.layouts import name_of
from fusegen.runtime.native import TENSOR


def run(queries: Queries, batch: Batch, axes: tuple[int, ...], out: Any) -> Any:
    """Return the result, whose shape is `axes` and then that of one tensor."""
    items, structs = batch
    shape, dtype = axes + queries.shape(items, structs), queries.lowered.program.dtype
    if queries.view:
        shape, _ = queries.viewed(structs, lambda: items, bool(axes))
    array: Any
    if out is None and dtype != "bfloat16":
        out = array = np.empty(shape, queries.dtype)
    else:
        out = empty(shape, dtype) if out is None else out
        array, checked = checked_out(out, dtype, shape), None
        for image, _ in items:
            for plane in () if image is checked else image.arrays:
                if np.may_share_memory(array, plane):
                    raise InputError("out overlaps the image")
            checked = image
    if items:
        tensor = TENSOR.pack(addressof(c_char.from_buffer(array)), array.nbytes, 0, 0)
        queries.run(items, structs, tensor)
    return out


def element_type(name: str) -> Any:
    """NumPy has no bfloat16, so such a result is torch's."""
    if name != "bfloat16":
        return np.dtype(name)
    try:
        return importlib.import_module("torch").bfloat16
    except ImportError:
        raise ToolError("NumPy has no bfloat16, so in Python it needs torch; install it") from None


def empty(shape: tuple[int, ...], dtype: str) -> Any:
    kind = element_type(dtype)
    if isinstance(kind, np.dtype):
        return np.empty(shape, kind)
    return sys.modules["torch"].empty(shape, dtype=kind, device="cpu")


def checked_out(out: Any, dtype: str, shape: tuple[int, ...]) -> Any:
    """Return a NumPy array over the memory of `out`."""
    # `__array__` may return a copy, and writes to that would be lost.
    if not (isinstance(out, np.ndarray) or hasattr(out, "__dlpack__")):
        raise InputError(f"out must be an array, not {type(out).__name__}")
    array: Any = out
    is_bfloat16 = False
    if type(out) is not np.ndarray:
        is_bfloat16 = str(getattr(out, "dtype", "")) == "torch.bfloat16"
        array = host_array(array.view(sys.modules["torch"].int16) if is_bfloat16 else out, "out")
    given = "bfloat16" if is_bfloat16 else name_of(array.dtype)
    check_out((dtype, shape), (given, array.shape), array.flags.carray)
    return array

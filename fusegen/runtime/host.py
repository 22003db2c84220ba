"""A call on images that lie in the CPU's memory."""

from ctypes import addressof, c_char
from typing import Any

import numpy as np

from fusegen.errors import InputError
from fusegen.runtime.arrays import host_array
from fusegen.runtime.batches import Batch, Queries, check_out
from fusegen.runtime.native import TENSOR


def run(queries: Queries, batch: Batch, axes: tuple[int, ...], out: Any) -> Any:
    """Return the result, whose shape is `axes` and then that of one tensor."""
    items, structs = batch
    shape, dtype = axes + queries.shape(items, structs), queries.dtype
    array: Any
    if out is None:
        out = array = np.empty(shape, dtype)
    else:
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


def checked_out(out: Any, dtype: Any, shape: tuple[int, ...]) -> Any:
    """Return a NumPy array over the memory of `out`."""
    # `__array__` may return a copy, and writes to that would be lost.
    if not (isinstance(out, np.ndarray) or hasattr(out, "__dlpack__")):
        raise InputError(f"out must be an array, not {type(out).__name__}")
    array = host_array(out, "out")
    check_out((dtype, shape), (array.dtype, array.shape), array.flags.carray)
    return array

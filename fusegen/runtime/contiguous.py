"""The usual call, in few steps: one C-contiguous array of colour bytes, on the CPU.

A small image takes the kernel 20 us, so the general path's objects would show. Whatever is unusual
or wrong is left to that path, which also words the errors.
"""

import struct
from ctypes import addressof, c_char
from typing import Any

import numpy as np

from fusegen.ir.formats import Family, PixelFormat
from fusegen.runtime.batches import Box, Queries
from fusegen.runtime.layouts import Format
from fusegen.runtime.loading.loader import Loader
from fusegen.runtime.native import IMAGE, TENSOR

_BYTE = np.dtype(np.uint8)
# By the format's name and the array's channels.
_FORMATS: dict[tuple[Format, int], int] = {
    (name, format.info.channels): format.value
    for format in PixelFormat
    if format.info.family is Family.RGB
    for name in (format, format.name, format.name.lower())
}
# Zeros mean packed 8-bit pixels.
_NO_BOX, _AFTER_BOX = (0, 0.0, 0.0, 0.0, 0.0), (0,) * 9


class ContiguousCalls:
    def __init__(self, queries: Queries, loader: Loader) -> None:
        self._queries, self._dtype = queries, queries.dtype
        self._formats = dict(_FORMATS)
        if order := loader.order:
            self._formats |= {(None, 3): _FORMATS[order, 3], (None, 4): _FORMATS[f"{order}A", 4]}
        if loader.blends_arrays:
            self._formats = {key: value for key, value in self._formats.items() if key[1] == 3}
        if queries.view or queries.lowered.program.dtype == "bfloat16":
            self._formats = {}
        # A video has the same size in every call.
        self._last: tuple[Any, Any] = None, None

    def call(self, image: Any, format: Format, box: Box | None, out: Any) -> Any:
        """Return a NumPy array's tensor, or None if the general path must take this call."""
        if image.ndim != 3 or image.dtype != _BYTE:
            return None
        try:
            height, width, channels = shape = image.shape
            # It takes only writable arrays that are C-contiguous, and not empty.
            source = addressof(c_char.from_buffer(image))
            value = self._formats[format, channels]
            region = _NO_BOX if box is None else (1, *box)
            packed = IMAGE.pack(source, 0, 0, 0, width, height, value, *region, *_AFTER_BOX)
        except (KeyError, OverflowError, TypeError, ValueError, struct.error):
            return None

        last_shape, wanted = self._last
        if box is not None:
            wanted = self._queries.shape_or_none(packed, 1)
        elif shape != last_shape:
            wanted = self._queries.shape_or_none(packed, 1)
            self._last = shape, wanted
        if wanted is None:
            return None

        if out is None:
            out = np.empty(wanted, self._dtype)
        elif type(out) is not np.ndarray or out.dtype != self._dtype:
            return None
        if out.shape != wanted and out.shape != (1, *wanted):
            return None
        try:
            target, size = addressof(c_char.from_buffer(out)), out.nbytes
        except (TypeError, ValueError):
            return None
        if source - size < target < source + height * width * channels:
            return None
        binary = self._queries.binary
        tensor = TENSOR.pack(target, size, 0, 0)
        return None if binary.run(binary.numbers, packed, 1, tensor, binary.options) else out

"""The form of an array on a GPU, and how it travels to and from python/dlpack.h."""

import struct
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

CUDA = 2
VERSION = 1, 0
_KINDS = "iuf"  # by DLPack's type code
_MAX_DIMENSIONS = 8
_READ_ONLY, _COPIED = 1, 2
# address, flags, device, dimensions, code, bits, lanes, shape, strides
VIEW = struct.Struct(f"Q6q{2 * _MAX_DIMENSIONS}q")
ADDRESS = struct.Struct("Q")


class Form(NamedTuple):
    """All about an array but its address. Strides are in bytes."""

    shape: tuple[int, ...]
    strides: tuple[int, ...]
    dtype: str
    writable: bool
    is_packed: bool
    item: int
    low: int
    """From its address to its lowest byte."""
    high: int
    """From its address to past its highest byte."""


def packed_strides(shape: tuple[int, ...], item: int = 1) -> tuple[int, ...]:
    strides = []
    for length in reversed(shape):
        strides.append(item)
        item *= length
    return tuple(reversed(strides))


@lru_cache(maxsize=256)
def form_of(
    shape: tuple[int, ...], strides: tuple[int, ...] | None, dtype: str, item: int, writable: bool
) -> Form:
    packed = packed_strides(shape, item)
    axes = list(zip(shape, strides or packed, packed, strict=True))
    is_packed = all(length <= 1 or given == usual for length, given, usual in axes)
    reaches = [(length - 1) * stride for length, stride, _ in axes]
    low, high = sum(min(n, 0) for n in reaches), sum(max(n, 0) for n in reaches) + item
    if 0 in shape:
        is_packed, low, high = True, 0, 0
    return Form(shape, strides or packed, dtype, writable, is_packed, item, low, high)


@lru_cache(maxsize=256)
def form_in(view: bytes) -> Form:
    """Return the form in a VIEW that lacks its address."""
    _, flags, _, dimensions, code, bits, lanes, *axes = VIEW.unpack(bytes(ADDRESS.size) + view)
    dtype = f"DLPack's type {code} of {bits} bits"
    if code < len(_KINDS) and lanes == 1 and bits in (8, 16, 32, 64):
        dtype = ("int", "uint", "float")[code] + str(bits)
    shape, item = tuple(axes[:dimensions]), max(bits // 8, 1)
    strides = tuple(item * stride for stride in axes[_MAX_DIMENSIONS:][:dimensions])
    # Writes to a copy would be lost.
    return form_of(shape, strides, dtype, item, not flags & (_READ_ONLY | _COPIED))


def view_of(address: int, device: int, shape: tuple[int, ...], dtype: np.dtype[Any]) -> bytes:
    """Return the VIEW of a packed array."""
    unused = (0,) * (_MAX_DIMENSIONS - len(shape))
    axes = *shape, *unused, *packed_strides(shape), *unused
    kind = _KINDS.index(dtype.kind), dtype.itemsize * 8, 1
    return VIEW.pack(address, 0, device, len(shape), *kind, *axes)

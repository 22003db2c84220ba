"""The form of an array on a GPU, and DLPack's capsules."""

import struct
import sys
from ctypes import PYFUNCTYPE, c_char, c_char_p, c_int32, c_void_p, py_object, pythonapi
from functools import lru_cache
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np

CUDA = 2
VERSION = 1, 0
_KINDS = "int", "uint", "float"  # by DLPack's type code
_READ_ONLY, _COPIED = 1, 2
# DLTensor: address, device (skipped), axes, type, shape, strides, offset
_TENSOR = struct.Struct("P8xi4sPPQ")
_VERSIONED = struct.Struct("IIPPQ")  # before it: major, minor, context, deleter, flags
# The host's, by address. A slice of it is far quicker than ctypes.string_at.
_MEMORY: Any = (c_char * sys.maxsize).from_address(0)
_name_of = PYFUNCTYPE(c_char_p, py_object)(("PyCapsule_GetName", pythonapi))
_content_of = PYFUNCTYPE(c_void_p, py_object, c_char_p)(("PyCapsule_GetPointer", pythonapi))


class ArrayLayout(NamedTuple):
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


def _packed_strides(shape: tuple[int, ...], item: int) -> tuple[int, ...]:
    strides = []
    for length in reversed(shape):
        strides.append(item)
        item *= length
    return tuple(reversed(strides))


@lru_cache(maxsize=256)
def form_of(
    shape: tuple[int, ...], strides: tuple[int, ...] | None, dtype: str, item: int, writable: bool
) -> ArrayLayout:
    packed = _packed_strides(shape, item)
    axes = list(zip(shape, strides or packed, packed, strict=True))
    is_packed = all(length <= 1 or given == usual for length, given, usual in axes)
    reaches = [(length - 1) * stride for length, stride, _ in axes]
    low, high = sum(min(n, 0) for n in reaches), sum(max(n, 0) for n in reaches) + item
    if 0 in shape:
        is_packed, low, high = True, 0, 0
    return ArrayLayout(shape, strides or packed, dtype, writable, is_packed, item, low, high)


@lru_cache
def kind_of(typestr: str) -> tuple[str, int]:
    return str(np.dtype(typestr)), np.dtype(typestr).itemsize


def read(capsule: object) -> tuple[int, ArrayLayout]:
    """Return the address and the form of a capsule's array. The capsule stays its owner."""
    at, flags = _content_of(capsule, name := _name_of(capsule)), 0
    if name != b"dltensor":
        major, _, _, _, flags = _VERSIONED.unpack_from(_MEMORY, at)
        if name != b"dltensor_versioned" or major != VERSION[0]:
            raise BufferError("its DLPack version is unknown")
        at += _VERSIONED.size
    address, axes, kind, shape, strides, offset = _TENSOR.unpack_from(_MEMORY, at)
    steps = _MEMORY[strides : strides + 8 * axes] if strides else b""
    return address + offset, _form_in(_MEMORY[shape : shape + 8 * axes], steps, kind, flags)


@lru_cache(maxsize=256)
def _form_in(shape: bytes, steps: bytes, kind: bytes, flags: int) -> ArrayLayout:
    code, bits, lanes = struct.unpack("BBH", kind)
    dtype, item = f"DLPack's type {code} of {bits} bits", max(bits // 8, 1)
    if code < len(_KINDS) and lanes == 1 and bits in (8, 16, 32, 64):
        dtype = f"{_KINDS[code]}{bits}"
    strides = tuple(item * step for step in memoryview(steps).cast("q")) or None
    writable = not flags & (_READ_ONLY | _COPIED)  # Writes to a copy would be lost.
    return form_of(tuple(memoryview(shape).cast("q")), strides, dtype, item, writable)


def export(owner: object, address: int, device: int, shape: tuple[int, ...], dtype: Any) -> object:
    """Return a capsule of a packed array, which keeps `owner`.

    NumPy writes it, and reads no value. Its deleter is safe on any thread, and after Python ends.
    """
    interface = {"version": 3, "shape": shape, "typestr": dtype.str, "data": (address, False)}
    capsule = np.asarray(SimpleNamespace(__array_interface__=interface, owner=owner)).__dlpack__()
    device_at = _content_of(capsule, b"dltensor") + struct.calcsize("P")
    (c_int32 * 2).from_address(device_at)[:] = [CUDA, device]
    return capsule

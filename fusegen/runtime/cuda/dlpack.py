"""DLPack's tensor, and the capsule that it travels in."""

import ctypes
from typing import Any

import numpy as np

CUDA = 2
NAME = b"dltensor"  # A capsule keeps only a pointer to its name.
_KINDS = "iuf"  # by DLPack's type code
_POINTER = ctypes.c_void_p

# Prototypes of our own: those of `ctypes.pythonapi` are shared with every other library.
_pointer = ctypes.PYFUNCTYPE(_POINTER, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)
new_capsule = ctypes.PYFUNCTYPE(ctypes.py_object, _POINTER, ctypes.c_char_p, _POINTER)(
    ("PyCapsule_New", ctypes.pythonapi)
)


class Tensor(ctypes.Structure):
    """DLTensor, with which a DLManagedTensor starts. Its strides count elements."""

    _fields_ = (
        ("data", _POINTER),
        ("device_type", ctypes.c_int32),
        ("device", ctypes.c_int32),
        ("dimensions", ctypes.c_int32),
        ("code", ctypes.c_uint8),
        ("bits", ctypes.c_uint8),
        ("lanes", ctypes.c_uint16),
        ("shape", ctypes.POINTER(ctypes.c_int64)),
        ("strides", ctypes.POINTER(ctypes.c_int64)),
        ("offset", ctypes.c_uint64),
    )

    def dtype_name(self) -> str:
        if self.code >= len(_KINDS) or self.lanes != 1 or self.bits not in (8, 16, 32, 64):
            return f"DLPack's type {self.code} of {self.bits} bits"
        return ("int", "uint", "float")[self.code] + str(self.bits)


def tensor_in(capsule: object) -> Tensor:
    """The capsule stays the tensor's owner."""
    return Tensor.from_address(_pointer(capsule, NAME))


def packed_strides(shape: tuple[int, ...], item: int = 1) -> tuple[int, ...]:
    strides = []
    for length in reversed(shape):
        strides.append(item)
        item *= length
    return tuple(reversed(strides))


def describe(address: int, device: int, shape: tuple[int, ...], dtype: np.dtype[Any]) -> Tensor:
    axes = ctypes.c_int64 * len(shape)
    kind = _KINDS.index(dtype.kind), dtype.itemsize * 8, 1
    return Tensor(
        address, CUDA, device, len(shape), *kind, axes(*shape), axes(*packed_strides(shape))
    )

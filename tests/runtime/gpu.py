"""Arrays that pass for a GPU's, and the state of the stand-in runtime. Its memory is the host's."""

import ctypes

import numpy as np

from fusegen.runtime.cuda import dlpack
from tests.kernels.backends import Counters

DLPACK_CPU = 1
_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


class ByInterface:
    def __init__(self, array, stream=None):
        self.array = array
        self.__cuda_array_interface__ = array.__array_interface__ | {"stream": stream}


class ByDLPack:
    def __init__(self, array, device=0):
        self.array, self.device = array, device

    def __dlpack_device__(self):
        return dlpack.CUDA, self.device

    def __dlpack__(self, stream, max_version=None):
        self.stream = stream
        return self.array.__dlpack__(max_version=max_version)


class ByOldDLPack(ByDLPack):
    def __dlpack__(self, stream):
        return super().__dlpack__(stream)


class _AsHostMemory:
    def __init__(self, capsule):
        self.capsule = capsule

    def __dlpack__(self, **_):
        return self.capsule


def consumed(result, stream=None, max_version=None):
    """Let NumPy, a real consumer, take over a result's capsule."""
    capsule = result.__dlpack__(stream=stream, max_version=max_version)
    name, offset = (b"dltensor_versioned", 40) if max_version else (b"dltensor", 8)
    device_type = ctypes.c_int32.from_address(_pointer(capsule, name) + offset)
    assert device_type.value == dlpack.CUDA
    device_type.value = DLPACK_CPU
    return np.from_dlpack(_AsHostMemory(capsule))


def counters(runtime):
    """Return the stand-in's live counters, set to zero."""
    function = ctypes.CFUNCTYPE(ctypes.POINTER(Counters))(("cuda_stub_counters", runtime.handle))
    found = function().contents
    ctypes.memset(ctypes.byref(found), 0, ctypes.sizeof(found))
    return found

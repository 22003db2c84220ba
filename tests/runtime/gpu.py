"""Arrays that pass for a GPU's, and the state of the stand-in runtime. Its memory is the host's."""

import ctypes
import sys
from contextlib import contextmanager
from types import SimpleNamespace

import numpy as np

from fusegen.runtime.cuda import dlpack
from tests.kernels.backends import Counters
from tests.prerequisites import require_module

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


class LikePyAV(ByDLPack):
    def __dlpack__(self, *, stream=None):
        if stream is not None:
            raise NotImplementedError("pass stream=None")
        return super().__dlpack__(stream)


def torch_on_a_gpu(monkeypatch, stream):
    """Return what makes an array a torch tensor on a GPU, where `stream` is current."""
    torch = require_module("torch")

    class OnGpu(torch.Tensor):
        is_cuda = True

        def get_device(self):
            return 0

    monkeypatch.setattr(torch.cuda, "current_stream", lambda _: SimpleNamespace(cuda_stream=stream))
    return lambda array: torch.from_numpy(array).as_subclass(OnGpu)


def cupy_on_a_gpu(monkeypatch, stream):
    """The same for the little of CuPy that fusegen calls."""

    class Array(ByInterface):
        def __dlpack_device__(self):
            return dlpack.CUDA, 0

        def numpy(self):
            return self.array

    cupy = SimpleNamespace(
        ndarray=Array,
        empty=lambda shape, dtype: Array(np.empty(shape, dtype), stream),
        cuda=SimpleNamespace(get_current_stream=lambda _: SimpleNamespace(ptr=stream)),
    )
    monkeypatch.setitem(sys.modules, "cupy", cupy)
    return lambda array: Array(array, stream)


class Program:
    """The streams and graphs of the program that calls a kernel."""

    def __init__(self, runtime):
        self._handle = runtime.handle

    def __getattr__(self, name):
        def call(*arguments):
            given = (ctypes.c_void_p(each) if type(each) is int else each for each in arguments)
            assert self._handle[f"cuda_stub_{name}"](*given) == 0

        return call

    def new_stream(self):
        self.create_stream(ctypes.byref(stream := ctypes.c_void_p()))
        return stream.value

    @contextmanager
    def capture(self, stream):
        self.begin_capture(stream)
        try:
            yield (graph := ctypes.c_void_p())
        finally:
            self.end_capture(stream, ctypes.byref(graph))


class _AsHostMemory:
    def __init__(self, capsule):
        self.capsule = capsule

    def __dlpack__(self, **_):
        return self.capsule


def consumed(result, stream=None, max_version=None):
    """Let NumPy, a real consumer, take over a result's capsule."""
    capsule = result.__dlpack__(stream=stream, max_version=max_version)
    device_type = ctypes.c_int32.from_address(_pointer(capsule, b"dltensor") + 8)
    assert device_type.value == dlpack.CUDA
    device_type.value = DLPACK_CPU
    return np.from_dlpack(_AsHostMemory(capsule))


def counters(runtime):
    """Return the stand-in's live counters, set to zero."""
    function = ctypes.CFUNCTYPE(ctypes.POINTER(Counters))(("cuda_stub_counters", runtime.handle))
    found = function().contents
    ctypes.memset(ctypes.byref(found), 0, ctypes.sizeof(found))
    return found

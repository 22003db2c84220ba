"""A kernel's CUDA library, and the parts of the CUDA runtime that it passes on."""

import ctypes
from collections.abc import Callable, Mapping
from ctypes import byref, c_char_p, c_int, c_size_t, c_ssize_t, c_void_p, py_object
from struct import Struct
from typing import Any, TypeVar

from fusegen.emit.library import LOADABLE_NAME, loadable_source
from fusegen.emit.plan import Plan
from fusegen.emit.render import render
from fusegen.errors import InputError, ToolError
from fusegen.runtime.compiler import load_library
from fusegen.runtime.cuda import driver
from fusegen.runtime.native import Library, Prebuilt, SharedObject, packed_numbers

# cudaStreamLegacy. Both protocols forbid 0 for it.
DEFAULT_STREAM = 1
PER_THREAD_STREAM = 2  # another stream in each thread
_OUT_OF_MEMORY, _CAPTURING = 2, 900
_R = TypeVar("_R")
# Api in python/dlpack.h
_PYTHON_API = (
    "PyCapsule_IsValid",
    "PyCapsule_GetPointer",
    "PyCapsule_New",
    "PyBytes_FromStringAndSize",
    "PyBytes_AsString",
)
_Enqueue = ctypes.CFUNCTYPE(None, c_void_p)


def source_for(plan: Plan) -> str:
    return render("python/cuda.jinja", kernel=loadable_source(plan, "cuda"), is_for_images=True)


def load_for_gpus(source: str) -> ctypes.CDLL:
    """Machine code runs under a driver that is older than nvcc, which PTX does not."""
    flags = [f"-gencode=arch=compute_{n},code=sm_{n}" for n in driver.architectures()]
    try:
        return load_library(source, "cuda", flags)
    except ToolError as error:
        if "Unsupported gpu architecture" not in error.cause:
            raise
    return load_library(source, "cuda")  # A GPU that is newer than nvcc takes its PTX.


class CudaRuntime(SharedObject):
    """What python/device.h passes on, from a library that includes it."""

    def __init__(self, handle: ctypes.CDLL, sizes: Mapping[Struct, int] = {}) -> None:
        super().__init__(handle, sizes)
        self._error_text = self.function("error_text", c_int, result=c_char_p)
        self.last_error = self.function("last_error")
        self.current_device: Callable[[], int] = self._quick("current_device", c_int)
        self.is_capturing = self.function("is_capturing", c_void_p)
        self.take = self.function("take", c_size_t, c_void_p, result=ctypes.c_int64)
        self.share = self._quick("share", None, c_void_p)
        self.release = self._quick("release", None, c_void_p)
        self.pin = self._checked("pin", c_size_t, c_void_p, c_void_p)
        self.unpin = self.function("unpin", c_void_p, c_void_p, result=None)
        self.copy = self._checked("copy", c_void_p, c_void_p, c_size_t, c_void_p)
        self.upload_pinned = self._checked(
            "upload_pinned", c_void_p, c_void_p, c_size_t, c_void_p, c_void_p
        )
        self.wait_for_event = self._checked("wait_for_event", c_void_p)
        self.synchronize = self._checked("synchronize", c_void_p)
        self.order = self._checked("order", c_void_p, c_void_p)
        self.view = self._quick("view", py_object, py_object)
        self.export = self._quick("export", py_object, c_char_p, c_int)
        self._device_of = self._checked("device_of", c_void_p, c_void_p)
        self._set_device = self._checked("set_device", c_int)
        api = [ctypes.cast(ctypes.pythonapi[name], c_void_p) for name in _PYTHON_API]
        self._quick("set_python_api", None, c_void_p)((c_void_p * len(api))(*api))

    def _quick(self, name: str, result: Any, *arguments: Any) -> Callable[..., Any]:
        """A function that keeps the GIL: it never waits, or it calls Python."""
        return ctypes.PYFUNCTYPE(result, *arguments)((f"{LOADABLE_NAME}_{name}", self.handle))

    def _checked(self, name: str, *arguments: Any) -> Callable[..., None]:
        function = self.function(name, *arguments)
        return lambda *values: self.check(function(*values))

    def check(self, error: int) -> None:
        if error == _OUT_OF_MEMORY:
            raise MemoryError("CUDA is out of memory")
        if error == _CAPTURING:
            raise InputError(
                "a call that a graph captures cannot allocate; give `out`, and first make the same "
                "call once on the same stream"
            )
        if error:
            raise ToolError(f"CUDA failed: {self._error_text(error).decode()}")

    def device_name(self) -> str:
        name = ctypes.create_string_buffer(256)
        self._checked("device_name", c_void_p)(name)
        return name.value.decode(errors="replace")

    def device_of(self, address: int) -> int:
        """-1 for memory that no GPU can read."""
        device = c_int()
        self._device_of(address, byref(device))
        return device.value

    def download(self, array: Any, address: int, stream: int) -> None:
        """Fill a packed NumPy array, and wait for that."""
        self.copy(array.ctypes.data, address, array.nbytes, stream)
        self.synchronize(stream)

    def on_device(self, device: int, function: Callable[..., _R], *arguments: Any) -> _R:
        """Call a function with `device` current, and leave the thread as it was."""
        if device == 0 and self.current_device() == 0:
            return function(*arguments)
        # Setting the earlier device again would create its context, if the thread had none.
        before = driver.current_context()
        try:
            self._set_device(device)
            return function(*arguments)
        finally:
            driver.set_context(before)

    def time_graph(self, enqueue: Callable[[int], object], calls: int, samples: int) -> list[float]:
        """Return the seconds of one `enqueue(stream)`, in each replay of a graph of `calls`."""
        failures: list[BaseException] = []

        def callback(stream: int) -> None:
            try:
                enqueue(stream)
            except BaseException as failure:  # ctypes would print it and go on
                failures.append(failure)

        seconds = (ctypes.c_double * samples)()
        time_graph = self.function("time_graph", _Enqueue, c_int, c_int, c_void_p)
        error = time_graph(_Enqueue(callback), calls, samples, seconds)
        if failures:
            raise failures[0]
        self.check(error)
        return list(seconds)


class CudaLibrary(Library, CudaRuntime):
    def __init__(self, plan: Plan, built: Prebuilt | None = None) -> None:
        built = built or Prebuilt(load_for_gpus(source_for(plan)), packed_numbers(plan), {})
        super().__init__(built, "_cuda")
        self.repeat = self._quick("repeat", py_object, c_char_p, c_size_t, c_ssize_t, c_char_p)
        frame = c_char_p, c_void_p, c_size_t
        self.upload_sizes = self.function("upload_sizes", *frame, c_void_p, result=None)
        self.upload = self._checked("upload", *frame, c_void_p, c_void_p)

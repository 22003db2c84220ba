"""A kernel's CUDA library, and the parts of the CUDA runtime that it passes on."""

import ctypes
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from ctypes import byref, c_char_p, c_int, c_size_t, c_void_p
from typing import Any

from fusegen.emit.library import LOADABLE_NAME, loadable_source
from fusegen.emit.plan import Plan
from fusegen.emit.render import render
from fusegen.errors import ToolError
from fusegen.runtime.compiler import load_library
from fusegen.runtime.cuda import dlpack, driver
from fusegen.runtime.native import Library, Symbols

# cudaStreamLegacy. Both protocols forbid 0 for it.
DEFAULT_STREAM = 1
_OUT_OF_MEMORY = 2
_Enqueue = ctypes.CFUNCTYPE(None, c_void_p)


def source_for(plan: Plan) -> str:
    return render("python/cuda.jinja", kernel=loadable_source(plan, "cuda"))


def load_for_gpus(source: str) -> ctypes.CDLL:
    """Machine code runs under a driver that is older than nvcc, which PTX does not."""
    flags = [f"-gencode=arch=compute_{n},code=sm_{n}" for n in driver.architectures()]
    try:
        return load_library(source, "cuda", flags)
    except ToolError as error:
        if "Unsupported gpu architecture" not in error.cause:
            raise
    return load_library(source, "cuda")  # A GPU that is newer than nvcc takes its PTX.


class CudaRuntime(Symbols):
    """What python/device.h passes on, from a library that includes it."""

    def __init__(self, handle: ctypes.CDLL) -> None:
        super().__init__(handle)
        self._error_text = self.function("error_text", c_int, result=c_char_p)
        self.last_error = self.function("last_error")
        self.release = self.function("release", c_void_p, result=None)
        self.allocate = self._checked("allocate", c_size_t, c_int, c_void_p, c_void_p)
        self.copy = self._checked("copy", c_void_p, c_void_p, c_size_t, c_void_p)
        self.synchronize = self._checked("synchronize", c_void_p)
        self.order = self._checked("order", c_void_p, c_void_p)
        self._device_of = self._checked("device_of", c_void_p, c_void_p)
        self._use_device = self._checked("use_device", c_int, c_void_p)
        self._export = self.function("export", c_void_p, c_void_p, result=c_void_p)
        api = ctypes.pythonapi
        set_api = self.function("set_capsule_api", c_void_p, c_void_p, result=None)
        set_api(api.PyCapsule_IsValid, api.PyCapsule_GetPointer)

    def _checked(self, name: str, *arguments: Any) -> Callable[..., None]:
        function = self.function(name, *arguments)
        return lambda *values: self.check(function(*values))

    def check(self, error: int) -> None:
        if error == _OUT_OF_MEMORY:
            raise MemoryError("CUDA is out of memory")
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

    @contextmanager
    def using(self, device: int) -> Iterator[None]:
        before = c_int()
        self._use_device(device, byref(before))
        try:
            yield
        finally:
            if before.value != device:
                self._use_device(before.value, byref(before))

    def capsule(self, memory: "Memory", tensor: dlpack.Tensor) -> object:
        """Return a DLPack capsule that keeps the memory alive."""
        if not (managed := self._export(memory.handle, byref(tensor))):
            raise MemoryError
        destroy = self.handle[f"{LOADABLE_NAME}_destroy_capsule"]
        return dlpack.new_capsule(managed, dlpack.NAME, destroy)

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
    def __init__(self, plan: Plan, handle: ctypes.CDLL | None = None) -> None:
        super().__init__(plan, handle or load_for_gpus(source_for(plan)), "_cuda")


class Memory:
    """Memory on the current device, or pinned on the host. Freeing it waits for the device."""

    def __init__(self, library: CudaRuntime, size: int, *, pinned: bool = False) -> None:
        self.handle, address = c_void_p(), c_void_p()
        library.allocate(size, pinned, byref(self.handle), byref(address))
        self.address, self.size = address.value or 0, size
        # At exit, CUDA may be gone already.
        weakref.finalize(self, library.release, self.handle).atexit = False

"""A kernel's CUDA binary, and the parts of the CUDA runtime that it passes on."""

import ctypes
import struct
from collections.abc import Callable
from ctypes import byref, c_char_p, c_int, c_size_t, c_void_p
from functools import cached_property
from typing import Any, TypeVar

from fusegen.emit.c_api import LOADABLE_NAME, loadable_source
from fusegen.emit.lowering import LoweredProgram
from fusegen.emit.render import render
from fusegen.errors import InputError, ToolError
from fusegen.runtime.compiler import load_binary
from fusegen.runtime.cuda import driver
from fusegen.runtime.native import IMAGE, OPTIONS, TENSOR, Binary, Bound, SharedObject, bound

# cudaStreamLegacy. Both protocols forbid 0 for it.
DEFAULT_STREAM = 1
PER_THREAD_STREAM = 2  # another stream in each thread
_OUT_OF_MEMORY = 2
_R = TypeVar("_R")
_Enqueue = ctypes.CFUNCTYPE(None, c_void_p)


def source_for(lowered: LoweredProgram) -> str:
    return render("python/cuda.jinja", kernel=loadable_source(lowered, "cuda"), is_for_images=True)


def load_for_gpus(source: str) -> ctypes.CDLL:
    return driver.compile_for(
        driver.architectures(), lambda flags: load_binary(source, "cuda", flags)
    )


# Like `bound`, these two bind a function when it is first used.


def _checked(name: str, *arguments: Any) -> Bound:
    """It raises the cudaError_t that it gets."""

    def bind(self: "CudaRuntime") -> Callable[..., None]:
        function = self.function(name, *arguments)
        return lambda *values: self.check(function(*values))

    return cached_property(bind)


def _quick(name: str, *arguments: Any) -> Bound:
    """It keeps the GIL: it never waits."""
    kind = ctypes.PYFUNCTYPE(c_int, *arguments)
    return cached_property(lambda self: kind((f"{LOADABLE_NAME}_{name}", self.handle)))


class CudaRuntime(SharedObject):
    """What python/device.h passes on, from a binary that includes it."""

    last_error = bound("last_error")
    current_device = _quick("current_device")
    is_capturing = _quick("is_capturing", c_void_p)
    free = _checked("free", c_void_p, c_void_p)
    wait_for_device = _checked("wait_for_device")
    pin = _checked("pin", c_size_t, c_void_p, c_void_p)
    unpin = bound("unpin", c_void_p, c_void_p, result=None)
    copy = _checked("copy", c_void_p, c_void_p, c_size_t, c_void_p)
    upload_pinned = _checked("upload_pinned", c_void_p, c_void_p, c_size_t, c_void_p, c_void_p)
    wait_for_event = _checked("wait_for_event", c_void_p)
    synchronize = _checked("synchronize", c_void_p)
    order = _checked("order", c_void_p, c_void_p)
    _allocate = _checked("allocate", c_size_t, c_void_p, c_void_p)
    _device_name = _checked("device_name", c_void_p)
    _error_text = bound("error_text", c_int, result=c_char_p)
    _set_device = _checked("set_device", c_int)

    def check(self, error: int) -> None:
        if error == _OUT_OF_MEMORY:
            raise MemoryError("CUDA is out of memory")
        if error:
            raise ToolError(f"CUDA failed: {self._error_text(error).decode()}")

    def allocate(self, size: int, stream: int) -> int:
        address = c_void_p()
        self._allocate(size or 1, stream, byref(address))
        return address.value or 0

    def refuse_capture(self, stream: int) -> None:
        """A graph would write to new memory whenever it is replayed, whoever has it then."""
        if self.is_capturing(stream):
            raise InputError("a graph cannot capture a call that allocates its result; give `out`")

    def wait(self, stream: int, other: int) -> bool:
        """Make `stream` wait for `other`. Return False if a capture forbids that.

        A graph holds no wait for work outside it. Whoever replays it orders that work.
        """
        if self.is_capturing(stream) and (other == DEFAULT_STREAM or not self.is_capturing(other)):
            return False
        self.order(other, stream)
        return True

    def device_name(self) -> str:
        name = ctypes.create_string_buffer(256)
        self._device_name(name)
        return name.value.decode(errors="replace")

    def download(self, array: Any, address: int, stream: int) -> None:
        """Fill a packed NumPy array, and wait for that."""
        self.copy(array.ctypes.data, address, array.nbytes, stream)
        self.synchronize(stream)

    def enter(self, device: int) -> c_void_p | None:
        """Make a device current. Return the context to restore, unless nothing changed."""
        if device == 0 and self.current_device() == 0:
            return None
        # Setting the earlier device again would create its context, if the thread had none.
        before = driver.current_context()
        self._set_device(device)
        return before

    def on_device(self, device: int, function: Callable[..., _R], *arguments: Any) -> _R:
        """Call a function with `device` current, and leave the thread as it was."""
        before = self.enter(device)
        try:
            return function(*arguments)
        finally:
            if before is not None:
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


class CudaBinary(Binary, CudaRuntime):
    """With python/images.h. Its callers pack structs at today's sizes, whatever it knows."""

    launch = bound("launch", c_char_p, IMAGE, c_size_t, TENSOR, OPTIONS)
    _upload_sizes = bound("upload_sizes", c_char_p, c_char_p, c_size_t, c_void_p, result=None)
    _upload = _checked("upload", c_char_p, c_void_p, c_size_t, c_void_p, c_void_p)

    def upload_sizes(self, images: bytes) -> list[int]:
        """Return the bytes that one frame's upload moves, and those that it needs on the GPU."""
        sizes, count = (c_size_t * 2)(), len(images) // IMAGE.size
        self._upload_sizes(self.numbers, self.fitted(IMAGE, images), count, sizes)
        return list(sizes)

    def upload(self, images: bytes, address: int, stream: int) -> bytes:
        """Return the images of one frame as they lie at `address`."""
        count, fitted = len(images) // IMAGE.size, self.fitted(IMAGE, images)
        structs, size = ctypes.create_string_buffer(fitted), len(fitted) // count
        self._upload(self.numbers, structs, count, address, stream)
        each = struct.iter_unpack(f"{size}s", structs.raw[:-1])
        return b"".join(struct.pack(f"{IMAGE.size}s", *image) for image in each)  # cuts or pads

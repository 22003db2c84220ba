"""Memory on a GPU, and pinned memory on the host."""

import ctypes
import weakref

from fusegen.runtime.cuda.library import PER_THREAD_STREAM, CudaRuntime


class Memory:
    """A block of python/pool.h, on the current device. Freeing it never waits."""

    __slots__ = ("_release", "address", "size")

    def __init__(self, runtime: CudaRuntime, size: int, stream: int | None = None) -> None:
        """With `stream`, only work on that stream may use it, until `runtime.share` is called."""
        self.address = 0
        address: int = runtime.take(size, None if stream == PER_THREAD_STREAM else stream)
        if address < 0:
            runtime.check(-address)
        self._release, self.address, self.size = runtime.release, address, size

    def __del__(self) -> None:
        if self.address:
            self._release(self.address)


class PinnedMemory:
    """Host memory that the current device copies from quickly. Freeing it waits for the device."""

    def __init__(self, runtime: CudaRuntime, size: int) -> None:
        address, event = ctypes.c_void_p(), ctypes.c_void_p()
        runtime.pin(size, ctypes.byref(address), ctypes.byref(event))
        self.address, self.size = address.value or 0, size
        self._runtime, self._event = runtime, event
        device = runtime.current_device()
        # At exit, CUDA may be gone already.
        weakref.finalize(
            self, runtime.on_device, device, runtime.unpin, address, event
        ).atexit = False

    def upload(self, to: int, size: int, stream: int) -> None:
        self._runtime.upload_pinned(to, self.address, size, stream, self._event)

    def wait(self) -> None:
        """Wait until the last upload has read the memory."""
        self._runtime.wait_for_event(self._event)

"""Memory on a GPU, and pinned memory on the host."""

import ctypes
import weakref
from collections import deque
from contextlib import suppress

from fusegen.runtime.cuda.binary import DEFAULT_STREAM, PER_THREAD_STREAM, CudaRuntime

_MOST_DROPPED, _MOST_DROPPED_BYTES = 64, 256 << 20
# An address, a size and `only_on`, by binary and device.
_dropped: dict[tuple[ctypes.CDLL, int], deque[tuple[int, int, object]]] = {}


class Memory:
    """From CUDA's stream-ordered allocator, on the current device.

    It may be dropped on any thread, in a capture, or after its stream is gone. So the next
    allocation frees it: in order if it was used only on that stream, else after a wait.
    """

    address = 0

    def __init__(
        self, runtime: CudaRuntime, size: int, stream: int = DEFAULT_STREAM, owner: object = None
    ) -> None:
        """`owner` is the stream's object. A handle is no identity: the driver reuses it."""
        runtime.refuse_capture(stream)
        self.size, self.stream, self.device = size, stream, runtime.current_device()
        is_bare = isinstance(owner, int) or stream == PER_THREAD_STREAM
        self.only_on = runtime.handle if stream == DEFAULT_STREAM else None if is_bare else owner
        """What stands for the one stream that uses it. None if that is not known."""
        self._dropped = _dropped.setdefault((runtime.handle, self.device), deque())
        self._free_dropped(runtime, _MOST_DROPPED)
        try:
            self.address = runtime.allocate(size, stream)
        except MemoryError:
            self._free_dropped(runtime, 1)
            self.address = runtime.allocate(size, stream)

    def __del__(self) -> None:
        if self.address:
            self._dropped.append((self.address, self.size, self.only_on))

    def _free_dropped(self, runtime: CudaRuntime, most: int) -> None:
        others = []
        with suppress(IndexError):  # Another thread may take the last.
            while self._dropped:
                address, _, only_on = block = self._dropped.pop()
                if only_on is self.only_on is not None:
                    runtime.free(address, self.stream)
                else:
                    others.append(block)
        if len(others) < most and sum(size for _, size, _ in others) < _MOST_DROPPED_BYTES:
            self._dropped.extend(others)
            return
        runtime.wait_for_device()
        for address, _, _ in others:
            runtime.free(address, self.stream)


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

"""The CUDA binary in a kernel that release 0.2.0 saved. It has a pool in place of CUDA's."""

from ctypes import byref, c_int64, c_size_t, c_void_p
from typing import Any

from fusegen.runtime.cuda.binary import CudaBinary
from fusegen.runtime.cuda.queue import Queue
from fusegen.runtime.native import IMAGE, OPTIONS, OutgrownError, Prebuilt, bound

_in_graphs: list[object] = []  # Nothing tells when a graph is destroyed.


class PooledBinary(CudaBinary):
    _take = bound("take", c_size_t, c_void_p, result=c_int64)
    _release = bound("release", c_void_p, result=None)

    def __init__(self, built: Prebuilt, suffix: str) -> None:
        super().__init__(built, suffix)
        self.launch = self.run
        # Its pool reuses a block that was taken for no stream only after its own wait.
        self.free, self.wait_for_device = lambda address, _: self._release(address), lambda: None

    def allocate(self, size: int, stream: int) -> int:
        self.check(-min(address := self._take(size, None), 0))
        return int(address)

    def upload(self, images: bytes, address: int, stream: int) -> bytes:
        uploaded = super().upload(images, address, stream)
        self.synchronize(stream)  # The frame may be in pageable memory.
        return uploaded

    def launch_with_workspace(self, queue: Queue[CudaBinary], images: bytes, tensor: bytes) -> Any:
        size, call = c_size_t(), (self.numbers, images, len(images) // IMAGE.size, tensor)
        self.workspace(*call, None, byref(size))
        if (is_captured := self.is_capturing(queue.stream)) and not queue.library:
            raise OutgrownError
        workspace = queue.empty((size.value,), "uint8")
        if is_captured:
            _in_graphs.append(workspace)
        address, _ = queue.borrow(workspace, "the workspace")
        return self.run(*call, OPTIONS.pack(address, size.value, 0, 0, 0, 0, queue.stream, 0))

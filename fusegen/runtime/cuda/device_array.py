"""The result of a call on a GPU, when the caller gives no `out`."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fusegen.runtime.cuda import dlpack
from fusegen.runtime.cuda.library import DEFAULT_STREAM, CudaRuntime
from fusegen.runtime.cuda.memory import Memory

NO_STREAM = -1


class DeviceArray:
    """Give it to `torch.from_dlpack` or `cupy.from_dlpack`. They share its memory, and keep it."""

    def __init__(
        self,
        library: CudaRuntime,
        shape: tuple[int, ...],
        dtype: np.dtype[Any],
        stream: int,
        device: int | None = None,
        stream_owner: object = None,
    ) -> None:
        """It is allocated on the current device. `device` saves asking which that is."""
        self.shape, self.dtype = shape, dtype
        self.stream = stream
        """The stream that writes the values, or NO_STREAM if they are there."""
        self.stream_owner = stream_owner
        """Only held, since the stream may be destroyed with it."""
        self.memory = Memory(library, math.prod(shape) * dtype.itemsize, stream)
        self.device = library.current_device() if device is None else device
        self._library, self._first_stream = library, stream

    @classmethod
    def upload(cls, library: CudaRuntime, array: NDArray[Any]) -> "DeviceArray":
        """Return a copy on the current device, once it is there."""
        array = np.ascontiguousarray(array)
        uploaded = cls(library, array.shape, array.dtype, DEFAULT_STREAM)
        library.copy(uploaded.memory.address, array.ctypes.data, array.nbytes, DEFAULT_STREAM)
        library.synchronize(DEFAULT_STREAM)
        uploaded.stream = NO_STREAM
        return uploaded

    def __repr__(self) -> str:
        return f"DeviceArray({self.dtype} {list(self.shape)}, on CUDA device {self.device})"

    def numpy(self) -> NDArray[Any]:
        """Wait for the values, and return a copy of them on the host."""
        array, library = np.empty(self.shape, self.dtype), self._library
        stream = max(self.stream, DEFAULT_STREAM)
        library.on_device(self.device, library.download, array, self.memory.address, stream)
        return array

    def use_on(self, stream: int) -> None:
        """Make what is queued on a stream from now on wait for the values."""
        if stream != self._first_stream:
            self._library.share(self.memory.address)
        if stream != self.stream and NO_STREAM not in (stream, self.stream):
            self._library.on_device(self.device, self._library.order, self.stream, stream)

    @property
    def __cuda_array_interface__(self) -> dict[str, Any]:
        self.use_on(NO_STREAM)  # This protocol does not name the consumer's stream.
        return {
            "version": 3,
            "shape": self.shape,
            "typestr": self.dtype.str,
            "data": (self.memory.address if self.memory.size else 0, False),  # as it prescribes
            "strides": None,
            "stream": None if self.stream == NO_STREAM else self.stream,
        }

    def __dlpack_device__(self) -> tuple[int, int]:
        return dlpack.CUDA, self.device

    def __dlpack__(
        self,
        *,
        stream: int | None = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> object:
        if copy or (dl_device is not None and tuple(dl_device) != self.__dlpack_device__()):
            raise BufferError("a DeviceArray shares its memory, on its own device; see .numpy()")
        self.use_on(stream or DEFAULT_STREAM)
        view = dlpack.view_of(self.memory.address, self.device, self.shape, self.dtype)
        return self._library.export(view, bool(max_version and max_version[0] >= dlpack.VERSION[0]))

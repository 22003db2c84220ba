"""The result of a call on a GPU, when the caller gives no `out`."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fusegen.runtime.cuda import dlpack
from fusegen.runtime.cuda.library import DEFAULT_STREAM, CudaRuntime, Memory

NO_STREAM = -1


class DeviceArray:
    """Give it to `torch.from_dlpack` or `cupy.asarray`. They share its memory, and keep it."""

    def __init__(
        self, library: CudaRuntime, shape: tuple[int, ...], dtype: np.dtype[Any], stream: int
    ) -> None:
        self.shape, self.dtype = shape, dtype
        self.stream = stream
        """The stream that writes the values, or NO_STREAM if they are there."""
        self.memory = Memory(library, max(math.prod(shape) * dtype.itemsize, 1))
        self.device = library.device_of(self.memory.address)
        self._library = library

    @classmethod
    def upload(cls, library: CudaRuntime, array: NDArray[Any]) -> "DeviceArray":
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
        array = np.empty(self.shape, self.dtype)
        stream = max(self.stream, DEFAULT_STREAM)
        with self._library.using(self.device):
            self._library.copy(array.ctypes.data, self.memory.address, array.nbytes, stream)
            self._library.synchronize(stream)
        return array

    @property
    def __cuda_array_interface__(self) -> dict[str, Any]:
        return {
            "version": 3,
            "shape": self.shape,
            "typestr": self.dtype.str,
            "data": (self.memory.address, False),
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
        """Every consumer takes the unversioned form, whatever its `max_version`."""
        if copy or (dl_device is not None and tuple(dl_device) != self.__dlpack_device__()):
            raise BufferError("a DeviceArray shares its memory, on its own device; see .numpy()")
        stream = stream or DEFAULT_STREAM
        if stream != self.stream and NO_STREAM not in (stream, self.stream):
            with self._library.using(self.device):
                self._library.order(self.stream, stream)
        tensor = dlpack.describe(self.memory.address, self.device, self.shape, self.dtype)
        return self._library.capsule(self.memory, tensor)

"""The result of a call on GPU arrays that are neither torch's nor CuPy's."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fusegen.runtime.cuda import dlpack
from fusegen.runtime.cuda.binary import DEFAULT_STREAM, CudaRuntime
from fusegen.runtime.cuda.memory import Memory

NO_STREAM = -1


class DeviceArray:
    """Give it to `torch.from_dlpack` or `cupy.from_dlpack`. They share its memory, and keep it."""

    def __init__(
        self,
        binary: CudaRuntime,
        shape: tuple[int, ...],
        dtype: Any,
        stream: int,
        stream_owner: object = None,
    ) -> None:
        """It is allocated on the current device."""
        self.shape, self.dtype, self._binary = shape, np.dtype(dtype), binary
        self.stream = stream
        """The stream that writes the values, or NO_STREAM if they are there."""
        self.stream_owner = stream_owner
        """Held, since the stream may be destroyed with it."""
        self.memory = Memory(binary, math.prod(shape) * self.dtype.itemsize, stream, stream_owner)
        self.device = self.memory.device

    @classmethod
    def upload(cls, binary: CudaRuntime, array: NDArray[Any]) -> "DeviceArray":
        """Return a copy on the current device, once it is there."""
        array = np.ascontiguousarray(array)
        uploaded = cls(binary, array.shape, array.dtype, DEFAULT_STREAM)
        binary.copy(uploaded.memory.address, array.ctypes.data, array.nbytes, DEFAULT_STREAM)
        binary.synchronize(DEFAULT_STREAM)
        uploaded.stream = NO_STREAM
        return uploaded

    def __repr__(self) -> str:
        return f"DeviceArray({self.dtype} {list(self.shape)}, on CUDA device {self.device})"

    def numpy(self) -> NDArray[Any]:
        """Wait for the values, and return a copy of them on the host."""
        array, binary = np.empty(self.shape, self.dtype), self._binary
        stream = max(self.stream, DEFAULT_STREAM)
        binary.on_device(self.device, binary.download, array, self.memory.address, stream)
        return array

    @property
    def form(self) -> dlpack.ArrayLayout:
        return dlpack.form_of(self.shape, None, *dlpack.kind_of(self.dtype.str), True)

    def use_on(self, stream: int) -> int:
        """Make what is queued on a stream from now on wait for the values. Return the address."""
        # A graph may be replayed on any stream.
        if stream != self.memory.stream or self._binary.is_capturing(stream):
            self.memory.only_on = None
        if stream != self.stream and NO_STREAM not in (stream, self.stream):
            self._binary.on_device(self.device, self._binary.wait, stream, self.stream)
        return self.memory.address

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
        address = self.use_on(stream or DEFAULT_STREAM)
        return dlpack.export(self, address, self.device, self.shape, self.dtype)

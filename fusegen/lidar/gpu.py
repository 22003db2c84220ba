"""The point cloud kernels on arrays that are on a GPU."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, ClassVar, NamedTuple, TypeVar

import numpy as np

from fusegen.emit.render import render
from fusegen.errors import InputError
from fusegen.lidar.emit import loadable_source
from fusegen.lidar.ir import VoxelProgram
from fusegen.lidar.lowering import lower_program
from fusegen.lidar.native import Device
from fusegen.runtime.arrays import is_on_cuda
from fusegen.runtime.cuda.binary import CudaRuntime, load_for_gpus
from fusegen.runtime.cuda.device_array import DeviceArray
from fusegen.runtime.cuda.queue import Queue

_R = TypeVar("_R")


class Borrowed(NamedTuple):
    """A caller's packed array."""

    address: int
    shape: tuple[int, ...]
    dtype: np.dtype[Any]

    @property
    def ndim(self) -> int:
        return len(self.shape)


def voxel_runtime(program: VoxelProgram) -> CudaRuntime:
    return _runtime(loadable_source("voxels", Gpu.name, lower_program(program)))


@cache
def sparse_runtime() -> CudaRuntime:
    return _runtime(loadable_source("sparse", Gpu.name))


def _runtime(kernel: str) -> CudaRuntime:
    return CudaRuntime(
        load_for_gpus(render("python/cuda.jinja", kernel=kernel, is_for_images=False))
    )


@dataclass(frozen=True, kw_only=True)
class Gpu(Device):
    """One call's stream. Results are arrays of the caller's library, or else DeviceArrays."""

    queue: Queue[CudaRuntime]
    """Its runtime has one part's kernels."""
    name: ClassVar[str] = "cuda"

    @classmethod
    def run(
        cls, runtime: CudaRuntime, arrays: Sequence[Any], stream: Any, work: Callable[["Gpu"], _R]
    ) -> _R:
        """Do some work on the arrays' GPU, and on `stream` or else their library's current one."""
        with Queue(runtime, arrays, stream) as queue:
            return work(cls(queue=queue))

    def load(self, source: str) -> CudaRuntime:
        return self.queue.runtime

    def binary(self, part: str) -> CudaRuntime:  # type: ignore[override]
        return self.queue.runtime

    def empty(self, shape: Sequence[int], dtype: str) -> Any:
        return self.queue.result(tuple(shape), dtype)

    def lasting(self, shape: Sequence[int], dtype: str) -> Any:
        return self.queue.device_array(tuple(shape), dtype)

    def borrow(self, thing: Any, dtypes: Sequence[str], name: str) -> Borrowed:
        """Nothing is converted here: the array's own library does that better."""
        if not is_on_cuda(thing):
            raise InputError(f"{name} must be on the GPU, where the other arrays are")
        address, form = self.queue.borrow(thing, name)
        if form.dtype not in dtypes or not form.is_packed or address % form.item:
            found = form.dtype if form.dtype not in dtypes else "strided or misaligned"
            raise InputError(
                f"on a GPU, {name} must be contiguous {' or '.join(dtypes)}, not {found}"
            )
        return Borrowed(address, form.shape, np.dtype(form.dtype))

    def copy(self, array: Borrowed) -> DeviceArray:
        copy = self.queue.device_array(array.shape, array.dtype.name)
        self.queue.runtime.copy(copy.memory.address, array.address, copy.memory.size, self.stream())
        return copy

    def upload(self, array: Any) -> Any:
        return DeviceArray.upload(self.queue.runtime, array)

    def download(self, array: Any) -> Any:
        host = np.empty(array.shape, str(array.dtype).removeprefix("torch."))
        self.queue.runtime.download(host, self.address(array), self.stream())
        return host

    def first_rows(self, array: Any, count: int) -> Any:
        if type(array) is not DeviceArray:
            return array[:count]
        array.shape = (count, *array.shape[1:])
        return array

    def address(self, array: Any) -> int:
        return array.address if type(array) is Borrowed else self.queue.borrow(array, "")[0]

    def stream(self) -> int:
        return self.queue.stream

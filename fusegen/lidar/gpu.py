"""The point cloud kernels on arrays that are on a GPU."""

import ctypes
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Any, ClassVar, NamedTuple, TypeVar

import numpy as np

from fusegen.emit.render import render
from fusegen.errors import InputError
from fusegen.lidar.emit import loadable_source
from fusegen.lidar.ir import VoxelProgram
from fusegen.lidar.native import Device
from fusegen.lidar.plan import plan
from fusegen.runtime.arrays import is_on_cuda
from fusegen.runtime.cuda import foreign
from fusegen.runtime.cuda.device_array import DeviceArray
from fusegen.runtime.cuda.library import DEFAULT_STREAM, CudaRuntime, load_for_gpus

_R = TypeVar("_R")


class Borrowed(NamedTuple):
    """A caller's packed array."""

    address: int
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    owner: object

    @property
    def ndim(self) -> int:
        return len(self.shape)


def voxel_runtime(program: VoxelProgram) -> CudaRuntime:
    return _runtime(loadable_source("voxels", Gpu.name, plan(program)))


@cache
def sparse_runtime() -> CudaRuntime:
    return _runtime(loadable_source("sparse", Gpu.name))


def _runtime(kernel: str) -> CudaRuntime:
    return CudaRuntime(
        load_for_gpus(render("python/cuda.jinja", kernel=kernel, is_for_images=False))
    )


@dataclass(frozen=True, kw_only=True)
class Gpu(Device):
    """One stream of the current GPU. Its own arrays are DeviceArrays."""

    runtime: CudaRuntime
    """One part's kernels, with the CUDA runtime that they were linked to."""
    queue: int = field(default=DEFAULT_STREAM, compare=False)
    queue_owner: object = field(default=None, compare=False)
    producers: set[int] = field(default_factory=set, compare=False)
    """Other streams, which have been waited for, and must wait in turn."""
    name: ClassVar[str] = "cuda"

    @classmethod
    def run(
        cls, runtime: CudaRuntime, arrays: Sequence[Any], stream: Any, work: Callable[["Gpu"], _R]
    ) -> _R:
        """Do some work on the arrays' GPU, and on `stream` or else their library's current one."""

        def ordered() -> _R:
            queue, owner = foreign.stream_for(stream, arrays)
            gpu = cls(runtime=runtime, queue=queue, queue_owner=owner)
            result = work(gpu)
            for producer in gpu.producers:
                runtime.order(queue, producer)
            return result

        return runtime.on_device(foreign.device_of(runtime, arrays), ordered)

    def load(self, source: str) -> ctypes.CDLL:
        return self.runtime.handle

    def empty(self, shape: Sequence[int], dtype: str) -> Any:
        return DeviceArray(
            self.runtime, tuple(shape), np.dtype(dtype), self.queue, None, self.queue_owner
        )

    def borrow(self, thing: Any, dtypes: Sequence[str], name: str) -> Borrowed:
        """Nothing is converted here: the array's own library does that better."""
        if not is_on_cuda(thing):
            raise InputError(f"{name} must be on the GPU, where the other arrays are")
        address, form, producer, owner = foreign.borrow(self.runtime, thing, self.queue, name)
        if form.dtype not in dtypes or not form.is_packed or address % form.item:
            found = form.dtype if form.dtype not in dtypes else "strided or misaligned"
            raise InputError(
                f"on a GPU, {name} must be contiguous {' or '.join(dtypes)}, not {found}"
            )
        if producer and producer != self.queue:
            self.runtime.order(producer, self.queue)
            self.producers.add(producer)
        return Borrowed(address, form.shape, np.dtype(form.dtype), owner)

    def copy(self, array: Any) -> Any:
        copy = self.empty(array.shape, array.dtype.name)
        self.runtime.copy(copy.memory.address, array.address, copy.memory.size, self.queue)
        return copy

    def upload(self, array: Any) -> Any:
        return DeviceArray.upload(self.runtime, array)

    def download(self, array: Any) -> Any:
        host = np.empty(array.shape, array.dtype)
        self.runtime.download(host, self.address(array), self.queue)
        return host

    def first_rows(self, array: Any, count: int) -> Any:
        array.shape = (count, *array.shape[1:])
        return array

    def address(self, array: Any) -> int:
        if isinstance(array, Borrowed):
            return array.address
        array.use_on(self.queue)
        return int(array.memory.address)

    def stream(self) -> int:
        return self.queue

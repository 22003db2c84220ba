"""Run a voxel kernel on a GPU, in memory of fusegen's own."""

import ctypes
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from fusegen.emit.render import render
from fusegen.lidar.emit import loadable_source
from fusegen.lidar.ir import VoxelProgram
from fusegen.lidar.native import Device
from fusegen.lidar.plan import plan
from fusegen.runtime.cuda.device_array import DeviceArray
from fusegen.runtime.cuda.library import DEFAULT_STREAM, CudaRuntime, load_for_gpus


@dataclass(frozen=True, kw_only=True)
class Gpu(Device):
    runtime: CudaRuntime
    """One program's voxel kernel, with the CUDA runtime that it was linked to."""
    queue: int = DEFAULT_STREAM
    name: ClassVar[str] = "cuda"

    @classmethod
    def compile(cls, program: VoxelProgram) -> "Gpu":
        kernel = loadable_source("voxels", cls.name, plan(program))
        return cls(runtime=CudaRuntime(load_for_gpus(render("python/cuda.jinja", kernel=kernel))))

    def load(self, source: str) -> ctypes.CDLL:
        return self.runtime.handle

    def empty(self, shape: Sequence[int], dtype: str) -> Any:
        """Filled with a pattern, so that a value which is left out shows."""
        size = np.prod(shape, dtype=int) * np.dtype(dtype).itemsize
        return self.upload(np.full(size, 0xA5, np.uint8).view(dtype).reshape(shape))

    def upload(self, array: Any) -> Any:
        return DeviceArray.upload(self.runtime, array)

    def download(self, array: Any) -> Any:
        return array.numpy()

    def address(self, array: Any) -> int:
        return int(array.memory.address)

    def stream(self) -> int:
        return self.queue

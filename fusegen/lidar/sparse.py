"""Submanifold 3-D convolution, for inference."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from fusegen.errors import InputError
from fusegen.lidar import native
from fusegen.lidar.native import CPU, Device, as_array, as_int, as_triple, checked_rows
from fusegen.runtime.arrays import is_on_cuda

__all__ = ["BatchNorm", "NeighbourMap", "SubmanifoldConv"]

_MAX_TAPS = 11**3
_PACKED_MULTIPLE = 16


class NeighbourMap:
    """The rulebook: each site's neighbour at each tap. Layers with one kernel size share it.

    `indices` is [M, 4]: a batch index, then a cell of `spatial_shape`. Without `batch_size`, it is
    one more than the greatest batch index. Indices on a GPU give a map there, for features there;
    making it waits for `stream`.
    """

    def __init__(
        self,
        indices: Any,
        spatial_shape: Any,
        kernel_size: Any = 3,
        dilation: Any = 1,
        batch_size: int | None = None,
        device: Device = CPU,
        *,
        stream: Any = None,
    ) -> None:
        self.spatial_shape = as_triple(spatial_shape, "spatial_shape")
        self.kernel_size = _kernel(kernel_size)
        self.dilation = as_triple(dilation, "dilation")
        self.device = device
        self._is_on_gpu = is_on_cuda(indices)
        self._run([indices], stream, lambda on: self._build(on, indices, batch_size))

    def _build(self, device: Any, indices: Any, batch_size: int | None) -> None:
        if self._is_on_gpu:
            given = checked_rows(device.borrow(indices, ["int32"], "indices"), 4, "indices")
            self.indices = device.copy(given)
        else:
            given = checked_rows(as_array(indices, "indices"), 4, "indices")
            if given.size and given.dtype.kind == "f":
                raise InputError(f"indices must be whole numbers, not {given.dtype}")
            self.indices = np.array(given, np.int32, order="C")
        if batch_size is None:
            batch_size = int(device.download(self.indices)[:, 0].max(initial=0)) + 1
        self.batch_size = as_int(batch_size, "batch_size")
        if given.dtype != np.int32 and (given != self.indices).any():
            raise self._bad_site(given)

        self.table = device.lasting((len(self), math.prod(self.kernel_size)), "int32")
        """int32 [M, taps]; -1 where there is no neighbour."""
        self._counts = device.lasting((2,), "uint64")
        binary, (sites, map) = device.binary("sparse"), self.structs(device)
        workspace = device.workspace(binary, "neighbours_workspace", sites)
        device.call(binary, "neighbours", sites, map, workspace=workspace)
        pairs, duplicates, outside = native.MAP_COUNTS.unpack(
            device.download(self._counts).tobytes()
        )
        if duplicates or outside:
            raise self._bad_site(device.download(given))
        self.pairs: int = pairs
        """The number of (site, neighbour) pairs, counting each site as its own neighbour."""
        if not self._is_on_gpu:  # The kernels index with both, unchecked.
            self.indices.flags.writeable = self.table.flags.writeable = False

    def __len__(self) -> int:
        return int(self.indices.shape[0])

    def structs(self, device: Device | None = None) -> tuple[bytes, bytes]:
        """Return the fusegen_sites and the fusegen_neighbours."""
        address = (device or self.device).address
        indices, table, counts = map(address, (self.indices, self.table, self._counts))
        return (
            native.SITES.pack(indices, len(self), 0, self.batch_size, *self.spatial_shape),
            native.NEIGHBOURS.pack(*self.kernel_size, *self.dilation, table, counts),
        )

    def dense(self, features: Any, *, stream: Any = None) -> Any:
        """Return features [M, C] as [batch_size, C, *spatial_shape], zero where no site is."""

        def densify(device: Device) -> Any:
            given = self._features(device, features, None)
            channels = given.shape[1]
            dense = device.empty((self.batch_size, channels, *self.spatial_shape), given.dtype.name)
            arguments = self.structs(device)[0], channels, _in_out(device, given, dense)
            device.call(device.binary("sparse"), "densify", *arguments)
            return dense

        return self._run([features, self.table], stream, densify)

    def _run(self, arrays: list[Any], stream: Any, work: Callable[[Device], Any]) -> Any:
        """Do some work where the map is."""
        if self._is_on_gpu:
            from fusegen.lidar.gpu import Gpu, sparse_runtime

            return Gpu.run(sparse_runtime(), arrays, stream, work)
        if stream is not None or is_on_cuda(arrays[0]):
            raise InputError(
                "this map is on the CPU; for a GPU, make it from indices that are there"
            )
        return work(self.device)

    def _features(self, device: Device, features: Any, channels: int | None) -> Any:
        if self._is_on_gpu:
            array = device.borrow(features, ["float32", "float16"], "features")
        else:
            array = as_array(features, "features")
            array = CPU.array(
                array, "float16" if array.dtype == np.float16 else "float32", "features"
            )
        rows = len(self)
        if array.ndim != 2 or array.shape != (rows, channels or array.shape[1] or 1):
            raise InputError(
                f"features must be [{rows}, {channels or 'C'}], not {list(array.shape)}"
            )
        return array

    def _bad_site(self, indices: Any) -> InputError:
        limits = (self.batch_size, *self.spatial_shape)
        if len(outside := np.flatnonzero(((indices < 0) | (indices >= limits)).any(axis=1))):
            return InputError(
                f"site {indices[outside[0]].tolist()} in row {outside[0]} is outside a batch of "
                f"{self.batch_size} with the shape {list(self.spatial_shape)}"
            )
        sites, counts = np.unique(indices, axis=0, return_counts=True)
        site = sites[counts.argmax()]
        first, second = np.flatnonzero((indices == site).all(axis=1))[:2]
        return InputError(
            f"site {site.tolist()} is in rows {first} and {second}; "
            "each may appear once, so merge duplicates first"
        )


@dataclass(frozen=True, eq=False)
class BatchNorm:
    """A trained batch norm, under torch's names."""

    running_mean: Any
    running_var: Any
    weight: Any = None
    bias: Any = None
    eps: float = 1e-5


class SubmanifoldConv:
    """One layer. `weight` is spconv 2's: [out, k0, k1, k2, in]."""

    def __init__(
        self, weight: Any, bias: Any = None, norm: BatchNorm | None = None, relu: bool = False
    ) -> None:
        weight = CPU.array(weight, "float32", "weight")
        if weight.ndim != 5 or not weight.size:
            raise InputError(f"weight must be [out, k0, k1, k2, in], not {list(weight.shape)}")
        self.out_channels: int = weight.shape[0]
        self.in_channels: int = weight.shape[4]
        self.kernel_size = _kernel(weight.shape[1:4])
        self.relu = bool(relu)

        norm = norm or BatchNorm(None, None)
        given = {
            "bias": bias,
            "running_mean": norm.running_mean,
            "running_var": norm.running_var,
            "the norm's weight": norm.weight,
            "the norm's bias": norm.bias,
        }
        vectors = [self._vector(value, name) for name, value in given.items()]
        if vectors[2] is not None and not (vectors[2].astype(float) + norm.eps > 0).all():
            raise InputError("running_var plus eps must be above 0")
        width = -(-self.out_channels // _PACKED_MULTIPLE) * _PACKED_MULTIPLE
        self._packed = _aligned_floats((weight[0].size + 1) * width)
        addresses = (0 if array is None else CPU.address(array) for array in (weight, *vectors))
        weights = native.WEIGHTS.pack(*addresses, norm.eps)
        layer = self._struct(CPU.address(self._packed))
        CPU.query(CPU.binary("sparse"), "pack_layer", weights, layer)
        self._uploaded: dict[int, Any] = {}  # by GPU

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_uploaded": {}}

    def __call__(self, features: Any, neighbours: NeighbourMap, *, stream: Any = None) -> Any:
        """Return [M, out] for features [M, in]. float16 stays float16; sums are float32."""
        if neighbours.kernel_size != self.kernel_size:
            raise InputError(
                f"the layer's kernel is {self.kernel_size}, but the map's is "
                f"{neighbours.kernel_size}; make a map for each kernel size"
            )

        def convolve(device: Device) -> Any:
            given, packed = neighbours._features(device, features, self.in_channels), self._packed
            if neighbours._is_on_gpu:
                if neighbours.table.device not in self._uploaded:
                    self._uploaded[neighbours.table.device] = device.upload(packed)
                packed = self._uploaded[neighbours.table.device]
            result = device.empty((len(neighbours), self.out_channels), given.dtype.name)
            layer, in_out = self._struct(device.address(packed)), _in_out(device, given, result)
            device.call(
                device.binary("sparse"), "convolve", *neighbours.structs(device), layer, in_out
            )
            return result

        return neighbours._run([features, neighbours.table], stream, convolve)

    def _struct(self, packed: int) -> bytes:
        sizes = math.prod(self.kernel_size), self.in_channels, self.out_channels
        return native.LAYER.pack(packed, *sizes, self.relu)

    def _vector(self, value: Any, name: str) -> Any:
        if value is None:
            return None
        array = CPU.array(value, "float32", name)
        if array.shape != (self.out_channels,):
            raise InputError(f"{name} must be [{self.out_channels}], not {list(array.shape)}")
        return array


def _aligned_floats(count: int) -> Any:
    """A vector that straddles two cache lines takes twice as long to load."""
    spare = np.empty(count + _PACKED_MULTIPLE, np.float32)
    return spare[-CPU.address(spare) // 4 % _PACKED_MULTIPLE :][:count]


def _kernel(size: Any) -> tuple[int, ...]:
    sides = as_triple(size, "kernel_size")
    if not all(side % 2 for side in sides) or math.prod(sides) > _MAX_TAPS:
        raise InputError(
            f"a kernel's sides must be odd, with at most {_MAX_TAPS} taps, not {sides}; "
            "weights are [out, k0, k1, k2, in]"
        )
    return sides


def _in_out(device: Device, input: Any, output: Any) -> bytes:
    return native.FEATURES.pack(*map(device.address, (input, output)), input.dtype == np.float16)

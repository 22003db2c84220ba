"""The structs of lidar/types.h, and the devices that run the point cloud kernels."""

import struct
from collections.abc import Callable, Sequence
from ctypes import byref, c_char_p, c_int32, c_size_t, c_void_p
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import Any, ClassVar

import numpy as np

from fusegen.errors import InputError, ToolError
from fusegen.lidar.emit import loadable_source
from fusegen.runtime.compiler import load_binary
from fusegen.runtime.native import OPTIONS, SharedObject, Status

# A last "0P" adds the tail padding that C gives the struct.
SWEEP = struct.Struct("PN13d")
CLOUD = struct.Struct("PNPNi0P")
VOXELS = struct.Struct("PPPNP")
SITES = struct.Struct("PNP4i")
MAP_COUNTS = struct.Struct("Qii")
NEIGHBOURS = struct.Struct("6iPP")
WEIGHTS = struct.Struct("6Pd")
LAYER = struct.Struct("P4i")
FEATURES = struct.Struct("PPi0P")
ROIS = struct.Struct("PNPN5i0P")
ASSIGNMENT = struct.Struct("PPPN")
POOLING = struct.Struct("PPPii")
_ARGUMENTS = {
    "workspace": (c_char_p, CLOUD, c_void_p),
    "run": (c_char_p, CLOUD, VOXELS, OPTIONS),
    "neighbours_workspace": (SITES, c_void_p),
    "neighbours": (SITES, NEIGHBOURS, OPTIONS),
    "pack_layer": (WEIGHTS, LAYER),
    "convolve": (SITES, NEIGHBOURS, LAYER, FEATURES, OPTIONS),
    "densify": (SITES, c_int32, FEATURES, OPTIONS),
    "assign_workspace": (ROIS, c_void_p),
    "assign": (ROIS, ASSIGNMENT, OPTIONS),
    **dict.fromkeys(["pool", "pool_backward"], (ROIS, ASSIGNMENT, POOLING, OPTIONS)),
}


class BeyondLimitsError(InputError):
    """A binary refused a call."""


@dataclass(frozen=True)
class Device:
    """The CPU, with NumPy arrays. Subclasses use other memory, such as torch tensors."""

    portable: bool = False
    name: ClassVar[str] = "cpu"

    def load(self, source: str) -> SharedObject:
        return SharedObject(load_binary(source))

    @cache  # noqa: B019 - Devices are few, and equal by value.
    def binary(self, part: str) -> SharedObject:
        return self.load(loadable_source(part, self.name))

    def empty(self, shape: Sequence[int], dtype: str) -> Any:
        return np.empty(shape, dtype)

    def lasting(self, shape: Sequence[int], dtype: str) -> Any:
        """Return an empty array that later calls read, on any stream."""
        return self.empty(shape, dtype)

    def array(self, thing: Any, dtype: str, name: str) -> Any:
        """Return `thing` as a contiguous array, copied only if need be."""
        array = as_array(thing, name)
        if array.dtype == dtype and array.flags.c_contiguous and array.flags.aligned:
            return array
        with np.errstate(over="ignore"):
            return np.array(array, dtype, order="C")

    def borrow(self, thing: Any, dtypes: Sequence[str], name: str) -> Any:
        """Return a packed array that is on a GPU, as it is."""
        raise InputError(f"{name} must be on the CPU, where the other arrays are")

    def upload(self, array: Any) -> Any:
        """Return a contiguous NumPy array in this device's memory."""
        return array

    def download(self, array: Any) -> Any:
        return array

    def first_rows(self, array: Any, count: int) -> Any:
        """Return the part of a result that was filled."""
        return self.download(array)[:count]

    def address(self, array: Any) -> int:
        return int(array.ctypes.data)

    def stream(self) -> int:
        return 0

    def call(self, binary: SharedObject, name: str, *arguments: Any, workspace: Any = None) -> None:
        """Call a function that takes options. Bad sites and too little room show in its output."""
        memory = (0, 0) if workspace is None else (self.address(workspace), workspace.shape[0])
        options = OPTIONS.pack(*memory, 1, self.portable, 0, 0, self.stream(), 0)
        self.query(binary, name, *arguments, options)

    def workspace(self, binary: SharedObject, query: str, *arguments: Any) -> Any:
        self.query(binary, query, *arguments, byref(size := c_size_t()))
        return self.empty((size.value,), "uint8")

    def query(self, binary: SharedObject, name: str, *arguments: Any) -> None:
        status = _bound(binary, name, self.name)(*arguments)
        if status == Status.CUDA_ERROR:
            raise ToolError(f"CUDA refused to launch the kernels of {name}")
        if status not in (Status.OK, Status.BAD_SITES, Status.SMALL_OUTPUT):
            raise BeyondLimitsError(f"the input is beyond the limits of {name}: see docs/lidar.md")


CPU = Device()


@lru_cache
def _bound(binary: SharedObject, name: str, device: str) -> Callable[..., int]:
    return binary.function(name if device == "cpu" else f"{name}_{device}", *_ARGUMENTS[name])


def as_array(thing: Any, name: str) -> Any:
    try:
        array = np.asarray(thing.detach() if hasattr(thing, "detach") else thing)
    except (TypeError, ValueError, RuntimeError) as error:
        raise InputError(f"{name} must be an array of numbers on the CPU: {error}") from None
    if array.dtype.kind not in "fiu":
        raise InputError(f"{name} must be an array of numbers, not of {array.dtype}")
    return array


def checked_rows(array: Any, width: int, name: str) -> Any:
    """Return the array if it is [N, width]. An empty list counts as [0, width]."""
    if tuple(array.shape) == (0,) and hasattr(array, "reshape"):
        return array.reshape(0, width)
    if array.ndim != 2 or array.shape[1] != width:
        raise InputError(f"{name} must be [N, {width}], not {list(array.shape)}")
    return array


def as_int(value: Any, name: str, least: int = 1) -> int:
    if isinstance(value, bool) or not isinstance(value, int | np.integer):
        raise InputError(f"{name} must be a whole number, not {value!r}")
    if not least <= value < 1 << 31:
        raise InputError(f"{name} must be {least} or more, and fit 32 bits, not {value}")
    return int(value)


def as_triple(value: Any, name: str) -> tuple[int, ...]:
    """Return three positive integers. A single one is repeated."""
    values = value if isinstance(value, list | tuple) or np.ndim(value) else (value,) * 3
    if len(values) != 3:
        raise InputError(f"{name} must be one whole number or three, not {value!r}")
    return tuple(as_int(each, name) for each in values)

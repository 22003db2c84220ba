"""The C interface of a shared object, as types.h lays it out.

Structs travel as packed bytes, which costs a fraction of what ctypes' own structures do.

Saved kernels of every release are called through this file. So a struct only grows at its end, and
zero there keeps the old meaning; a function never changes, and a new one is bound on first use.
"""

import ctypes
import struct
import weakref
from collections.abc import Callable, Mapping
from enum import IntEnum
from functools import cache, cached_property
from pathlib import Path
from typing import Any, NamedTuple

from fusegen.emit import render
from fusegen.emit.c_api import LOADABLE_NAME, loadable_source
from fusegen.emit.lowering import LoweredProgram
from fusegen.runtime.compiler import load_binary

# planes, strides, width, height, format, has_box, box,
# third_plane, third_stride, pixel_strides, channel_stride, matrix, full_range, depth
IMAGE = struct.Struct("PPnniiii4dPn3nniii4x")
BOX, BOX_OFFSET = struct.Struct("4d"), struct.calcsize("PPnniiii")
# data, bytes, height, width
TENSOR = struct.Struct("PNii")
# workspace, workspace_bytes, threads, portable, parallel_for, pool, stream, plan
OPTIONS = struct.Struct("PNiiPPPP")
# By their names in a saved kernel.
STRUCTS = {"image": IMAGE, "tensor": TENSOR, "options": OPTIONS}

Shape = ctypes.c_int32 * 3
Maps = ctypes.c_double * 12
# bytes, items, rank, shape
RESULT = struct.Struct("NNi8q")
# width, height, geometry
ITEM = struct.Struct("ii12d")


class Status(IntEnum):
    OK = 0
    BAD_ARGUMENT = 1
    BAD_IMAGE = 2
    BAD_BOX = 3
    BAD_GEOMETRY = 4
    SMALL_OUTPUT = 5
    SMALL_WORKSPACE = 6
    NO_MEMORY = 7
    CUDA_ERROR = 8
    BAD_SITES = 9


_BYTES, _COUNT, _POINTER = ctypes.c_char_p, ctypes.c_size_t, ctypes.c_void_p
# The threads of the first kernel that wanted any serve all the others. No binary is unloaded.
_shared: dict[str, int] = {}
Bound = cached_property[Callable[..., Any]]
_RUN = _BYTES, IMAGE, _COUNT, TENSOR, OPTIONS


@cache
def _templates() -> render.Store:
    from fusegen.discover.cache import Cache  # A saved kernel runs without it.

    return Cache("templates", [Path(render.__file__)])


class Prebuilt(NamedTuple):
    """A saved kernel's shared object, and what the release that compiled it called it with."""

    handle: ctypes.CDLL
    numbers: bytes
    sizes: Mapping[struct.Struct, int]
    """Of the structs whose size has changed since."""


class SharedObject:
    """The functions of a compiled kernel. Each releases the GIL."""

    def __init__(self, handle: ctypes.CDLL, sizes: Mapping[struct.Struct, int] = {}) -> None:
        self.handle, self._sizes = handle, sizes

    def function(
        self, name: str, *arguments: Any, result: Any = ctypes.c_int
    ) -> Callable[..., Any]:
        """An argument is a ctypes type, or a Struct for a pointer to any number of packed ones."""
        function = self.handle[f"{LOADABLE_NAME}_{name}"]
        function.argtypes = [_BYTES if isinstance(a, struct.Struct) else a for a in arguments]
        function.restype = result
        if not any(kind in self._sizes for kind in arguments):
            return function

        def call(*values: Any) -> Any:
            try:
                return function(*map(self.fitted, arguments, values))
            except OutgrownError:
                return Status.BAD_ARGUMENT

        return call

    def fitted(self, kind: Any, packed: Any) -> Any:
        """Return packed structs at the size that this shared object knows them by."""
        if not packed or (size := self._sizes.get(kind)) is None:
            return packed
        structs = [packed[at : at + kind.size] for at in range(0, len(packed), kind.size)]
        if any(any(each[size:]) for each in structs):
            raise OutgrownError
        return b"".join(each[:size].ljust(size, b"\0") for each in structs)


def bound(name: str, *arguments: Any, result: Any = ctypes.c_int) -> Bound:
    """A function of a SharedObject that is bound when it is first used."""
    return cached_property(lambda self: self.function(name, *arguments, result=result))


class OutgrownError(Exception):
    """A call sets a field that a saved kernel's shared object does not know."""


def packed_numbers(lowered: LoweredProgram) -> bytes:
    return struct.pack(f"{len(lowered.numbers)}d", *lowered.numbers)


class Binary(SharedObject):
    """A program's functions on one device. Each takes `numbers` first."""

    def __init__(self, built: Prebuilt, suffix: str = "") -> None:
        super().__init__(built.handle, built.sizes)
        self.numbers = built.numbers
        self.run = self.function(f"run{suffix}", *_RUN)
        self.workspace = self.function(f"workspace{suffix}", *_RUN, _POINTER)


class CpuBinary(Binary):
    """The CPU's binary also answers the queries, for every device."""

    result = bound("result", _BYTES, IMAGE, _COUNT, TENSOR, _POINTER)
    item = bound("item", _BYTES, IMAGE, ctypes.c_int32, ctypes.c_int32, _POINTER)
    measures = bound("measures", _BYTES, IMAGE, ctypes.c_int32, _POINTER)

    def __init__(
        self, lowered: LoweredProgram, built: Prebuilt | None, threads: int, portable: bool
    ) -> None:
        self.is_saved = built is not None
        if built is None:
            handle = load_binary(loadable_source(lowered, "cpu", _templates()))
            built = Prebuilt(handle, packed_numbers(lowered), {})
        super().__init__(built)
        self.shape = self.function("shape", _BYTES, IMAGE, _COUNT, _POINTER)
        self.geometry = self.function("geometry", _BYTES, IMAGE, _POINTER)
        self.instruction_set: str = self.function("instruction_set", result=_BYTES)().decode()
        # The fusegen_plan, which keeps the tables of recent sizes.
        tables: int = self.function("plan_create", result=_POINTER)() or 0
        pool = 0
        if threads > 1 and hasattr(self.handle, f"{LOADABLE_NAME}_pool"):
            pool = _shared.setdefault("pool", self.function("pool", result=_POINTER)())
        self.options = OPTIONS.pack(0, 0, threads, bool(portable), pool, 0, 0, tables)
        destroy = self.function("plan_destroy", _POINTER, result=None)
        # At exit a daemon thread may still be in a call.
        weakref.finalize(self, destroy, tables).atexit = False

"""The C interface of a loadable library, as types.h lays it out.

Structs travel as packed bytes, which costs a fraction of what ctypes' own structures do.
"""

import ctypes
import struct
import weakref
from collections.abc import Callable
from enum import IntEnum
from functools import cache
from pathlib import Path
from typing import Any

from fusegen.emit import render
from fusegen.emit.library import LOADABLE_NAME, loadable_source
from fusegen.emit.plan import Plan
from fusegen.runtime.compiler import load_library

# planes, strides, width, height, format, has_box, box,
# third_plane, third_stride, pixel_strides, channel_stride, matrix, full_range, depth
IMAGE = struct.Struct("PPnniiii4dPn3nniii4x")
BOX, BOX_OFFSET = struct.Struct("4d"), struct.calcsize("PPnniiii")
# data, bytes, height, width
TENSOR = struct.Struct("PNii")
# workspace, workspace_bytes, threads, portable, parallel_for, pool, stream, plan
OPTIONS = struct.Struct("PNiiPPPP")

Shape = ctypes.c_int32 * 3
Maps = ctypes.c_double * 12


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


@cache
def _templates() -> render.Store:
    from fusegen.discover.cache import Cache  # A saved kernel runs without it.

    return Cache("templates", [Path(render.__file__)])


class Symbols:
    """The functions of a loadable library. Each releases the GIL."""

    def __init__(self, handle: ctypes.CDLL) -> None:
        self.handle = handle

    def function(
        self, name: str, *arguments: Any, result: Any = ctypes.c_int
    ) -> Callable[..., Any]:
        function = self.handle[f"{LOADABLE_NAME}_{name}"]
        function.argtypes, function.restype = arguments, result
        return function


class Library(Symbols):
    """A plan's functions on one device. Each takes `numbers` first."""

    def __init__(self, plan: Plan, handle: ctypes.CDLL, suffix: str = "") -> None:
        super().__init__(handle)
        self.numbers = struct.pack(f"{len(plan.numbers)}d", *plan.numbers)
        self.run = self.function(f"run{suffix}", _BYTES, _BYTES, _COUNT, _BYTES, _BYTES)
        self.workspace = self.function(
            f"workspace{suffix}", _BYTES, _BYTES, _COUNT, _BYTES, _BYTES, _POINTER
        )


class CpuLibrary(Library):
    """The CPU's library also answers the queries, for every device."""

    def __init__(self, plan: Plan, handle: ctypes.CDLL | None = None) -> None:
        super().__init__(plan, handle or load_library(loadable_source(plan, "cpu", _templates())))
        self.shape = self.function("shape", _BYTES, _BYTES, _COUNT, _POINTER)
        self.geometry = self.function("geometry", _BYTES, _BYTES, _POINTER)
        self.instruction_set: str = self.function("instruction_set", result=_BYTES)().decode()
        # The fusegen_plan, which keeps the tables of recent sizes.
        self.tables: int = self.function("plan_create", result=_POINTER)() or 0
        destroy = self.function("plan_destroy", _POINTER, result=None)
        # At exit a daemon thread may still be in a call.
        weakref.finalize(self, destroy, self.tables).atexit = False

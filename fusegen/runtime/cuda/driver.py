"""What is asked of NVIDIA's driver: a thread's context, and the GPUs to compile for."""

import ctypes
import os
import re
import subprocess
from collections.abc import Callable
from functools import cache
from typing import TypeVar

from fusegen.errors import ToolError
from fusegen.runtime.compiler import find_compiler

_MAJOR, _MINOR = 75, 76  # CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_*
_DEVICE_ORDINAL = 9  # CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL
_R = TypeVar("_R")


@cache
def library() -> ctypes.CDLL:
    try:
        return ctypes.CDLL("nvcuda.dll" if os.name == "nt" else "libcuda.so.1")
    except OSError:
        raise ToolError("this machine has no NVIDIA driver, so it cannot run CUDA") from None


def current_context() -> ctypes.c_void_p:
    """Null if the thread has none."""
    context = ctypes.c_void_p()
    library().cuCtxGetCurrent(ctypes.byref(context))
    return context


def set_context(context: ctypes.c_void_p) -> None:
    library().cuCtxSetCurrent(context)


def device_of(address: int) -> int:
    """-1 for memory that no GPU can read. The runtime's query would give device 0 a context."""
    device, pointer = ctypes.c_int(), ctypes.c_uint64(address)
    error = library().cuPointerGetAttribute(ctypes.byref(device), _DEVICE_ORDINAL, pointer)
    return -1 if error else device.value


def architectures() -> list[int]:
    """Return the compute capabilities of this machine's GPUs, such as [86]."""
    driver = library()
    count = ctypes.c_int()
    error = driver.cuInit(0) or driver.cuDeviceGetCount(ctypes.byref(count))
    if error or not count.value:
        raise ToolError(
            f"CUDA finds no GPU that it can use (driver error {error}); "
            "see what nvidia-smi and CUDA_VISIBLE_DEVICES say"
        )
    found = set()
    for index in range(count.value):
        device, major, minor = ctypes.c_int(), ctypes.c_int(), ctypes.c_int()
        driver.cuDeviceGet(ctypes.byref(device), index)
        driver.cuDeviceGetAttribute(ctypes.byref(major), _MAJOR, device)
        driver.cuDeviceGetAttribute(ctypes.byref(minor), _MINOR, device)
        found.add(major.value * 10 + minor.value)
    return sorted(found)


def compile_for(gpus: list[int], compile: Callable[[list[str]], _R]) -> _R:
    """Return `compile(flags)`. Machine code runs under a driver older than nvcc, unlike PTX."""
    try:
        return compile(_flags(gpus))
    except ToolError as error:
        if "Unsupported gpu architecture" not in error.cause:
            raise
    listed = subprocess.run([*find_compiler("cuda"), "--list-gpu-arch"], capture_output=True)
    known = sorted(map(int, re.findall(rb"compute_(\d+)", listed.stdout)))
    # A GPU takes the PTX of any earlier one.
    nearest = {max(n for n in known if n <= gpu) for gpu in gpus if known and gpu >= known[0]}
    if not nearest:
        raise ToolError(
            f"this nvcc no longer compiles for sm_{gpus[-1]}; set CUDACXX to an older toolkit's"
        )
    return compile(_flags(sorted(nearest)))


def _flags(gpus: list[int]) -> list[str]:
    return [f"-gencode=arch=compute_{n},code=[sm_{n},compute_{n}]" for n in gpus]

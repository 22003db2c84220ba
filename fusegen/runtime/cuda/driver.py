"""What is asked of NVIDIA's driver: which GPUs there are, and a thread's context."""

import ctypes
import os
from functools import cache

from fusegen.errors import ToolError

_MAJOR, _MINOR = 75, 76  # CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_*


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

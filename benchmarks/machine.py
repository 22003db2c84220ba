"""The conditions of a measurement."""

import ctypes
import os
import platform
import re
import subprocess
from collections.abc import Callable
from pathlib import Path

from fusegen.runtime.compiler import find_compiler

_TRIM_THRESHOLD, _MMAP_MAX = -1, -4


def keep_pages() -> None:
    """Stop glibc from returning memory between calls. Page faults would slow only the peers."""
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(_TRIM_THRESHOLD, (1 << 31) - 1)
        libc.mallopt(_MMAP_MAX, 0)


def peak_bytes(action: Callable[[], object]) -> int | None:
    """Return by how much a call raises the resident memory at most. None where Linux cannot say."""

    def resident(field: str) -> int:
        return int(re.findall(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[0]) << 10

    try:
        ctypes.CDLL(None).malloc_trim(0)
        Path("/proc/self/clear_refs").write_text("5")  # This resets the peak.
        before = resident("VmRSS")
        result = action()
        # The peak is updated lazily, so the result may be missing from it.
        peak = max(resident("VmHWM"), resident("VmRSS"))
        del result
        return peak - before
    except (AttributeError, IndexError, OSError):
        return None


def use_one_core() -> None:
    """Call this before a library starts its threads, or counts the cores."""
    os.environ |= {"OMP_NUM_THREADS": "1", "RAYON_NUM_THREADS": "1"}
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})


def describe() -> str:
    info = Path("/proc/cpuinfo")
    fields = dict(re.findall(r"^(.+?)\s*: (.*)", info.read_text(), re.M)) if info.exists() else {}
    name = fields.get("model name", platform.machine())
    # A virtual machine may give only the brand.
    if "cpu family" in fields:
        name += f" (family {fields['cpu family']}, model {fields['model']})"
    version = subprocess.check_output([*find_compiler("cpu"), "--version"], text=True)
    return f"{name}, {version.splitlines()[0]}"

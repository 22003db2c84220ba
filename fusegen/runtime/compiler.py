"""Compile generated sources to shared libraries, in a cache that processes share."""

import atexit
import ctypes
import hashlib
import os
import platform
import shlex
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from functools import cache
from pathlib import Path

from fusegen.emit.render import INCLUDE_DIR, SUFFIXES, headers_of
from fusegen.errors import ToolError
from fusegen.locations import cache_dir

_HOST_FLAGS = ("-fPIC", "-fvisibility=hidden")
_FLAGS = {
    "cpu": ("-std=c++17", "-O3", "-shared", "-pthread", *_HOST_FLAGS),
    "cuda": ("-std=c++17", "-O3", "-shared", "-Xcompiler", ",".join(_HOST_FLAGS)),
}
_VARIABLES = {"cpu": "CXX", "cuda": "CUDACXX"}
_PROGRAMS = {"cpu": ("c++", "g++", "clang++"), "cuda": ("nvcc", "/usr/local/cuda/bin/nvcc")}
_HINTS = {
    "cpu": "fusegen needs a C++17 compiler: install g++ or clang++ (apt install g++, "
    "dnf install gcc-c++, xcode-select --install), or set CXX to one",
    "cuda": "fusegen needs nvcc for CUDA: install the CUDA toolkit, or set CUDACXX to its nvcc",
}
_MAX_ERROR_LINES = 20


def find_compiler(device: str) -> list[str]:
    """Return the compiler's command line, with any flags from CXX or CUDACXX."""
    variable = _VARIABLES[device]
    try:
        command = shlex.split(os.environ.get(variable, ""), posix=os.name != "nt")
    except ValueError as error:
        raise ToolError(f"{variable} is not a command ({error}); fix its quotes") from None
    if command:
        if shutil.which(command[0]):
            return command
        raise ToolError(f"{variable} names {command[0]}, which is missing. {_HINTS[device]}")
    for program in _PROGRAMS[device]:
        if path := shutil.which(program):
            return [path]
    raise ToolError(_HINTS[device])


def run_compiler(command: Sequence[str | Path]) -> None:
    result = subprocess.run(command, capture_output=True, text=True, errors="replace")
    if result.returncode != 0:
        lines = (result.stderr or result.stdout).splitlines()[:_MAX_ERROR_LINES]
        raise ToolError("\n".join([f"{command[0]} could not compile the kernel:", *lines]))


def load_library(source: str, device: str = "cpu", flags: Sequence[str] = ()) -> ctypes.CDLL:
    """Return the library of a source that includes fusegen's headers.

    A cached library needs no compiler, so a container can be built with one and run without.
    """
    setting = os.environ.get(_VARIABLES[device], "")
    return _load(source, device, (*_FLAGS[device], *flags), setting, cache_dir() / "kernels")


@cache
def _load(
    source: str, device: str, flags: tuple[str, ...], setting: str, folder: Path
) -> ctypes.CDLL:
    # The platform is in the key, because machines may share a home folder.
    system = (sys.platform, platform.machine(), *platform.libc_ver())
    parts = (source, *headers_of(source).values(), *flags, setting, *system)
    name = hashlib.sha256("\0".join(parts).encode()).hexdigest()[:32]
    path = folder / f"{name}.so"
    if not _is_intact(path):
        path = _writable_folder(folder) / path.name
        _compile(source, device, flags, path)
    try:
        return ctypes.CDLL(str(path))
    except OSError as error:
        raise ToolError(
            f"the compiled kernel does not load ({error}); remove it, or set XDG_CACHE_HOME to a "
            "folder that is not mounted noexec",
            path,
        ) from None


def _digest(path: Path) -> bytes:
    return hashlib.sha256(path.read_bytes()).hexdigest().encode()


def _is_intact(path: Path) -> bool:
    """Loading a truncated library kills the process, so each has its digest beside it."""
    try:
        return _digest(path) == path.with_suffix(".sha256").read_bytes()
    except OSError:
        return False


@cache
def _writable_folder(folder: Path) -> Path:
    """Return the folder if it is writable, else a temporary one that is removed at exit."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError:
        folder = Path(tempfile.mkdtemp(prefix="fusegen-"))
        atexit.register(_remove, folder, os.getpid())
    return folder


def _remove(folder: Path, creator_pid: int) -> None:
    if os.getpid() == creator_pid:
        shutil.rmtree(folder, ignore_errors=True)


def _compile(source: str, device: str, flags: Sequence[str], path: Path) -> None:
    from filelock import FileLock

    compiler, *own_flags = find_compiler(device)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with (
            FileLock(path.with_suffix(".lock")),
            tempfile.TemporaryDirectory(dir=path.parent) as work,
        ):
            if _is_intact(path):
                return
            text, built = Path(work, "kernel" + SUFFIXES[device]), Path(work, path.name)
            text.write_text(source, encoding="utf-8")
            # A launcher such as ccache takes the compiler as its first argument.
            run_compiler([compiler, *own_flags, *flags, "-I", INCLUDE_DIR, text, "-o", built])
            path.with_suffix(".sha256").write_bytes(_digest(built))
            built.replace(path)
    except OSError as error:
        raise ToolError(f"cannot compile the kernel here: {error}", path.parent) from None

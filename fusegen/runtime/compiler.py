"""Compile a generated source to a shared library, once for all processes."""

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
_ADVICE = {
    "cpu": "fusegen needs a C++17 compiler: install g++ or clang++ (apt install g++, "
    "dnf install gcc-c++, xcode-select --install), or set CXX to one",
    "cuda": "fusegen needs nvcc for CUDA: install the CUDA toolkit, or set CUDACXX to its nvcc",
}
_LINES_SHOWN = 20


def find_compiler(device: str) -> list[str]:
    """Return the command, with any flags that its variable gives."""
    variable = _VARIABLES[device]
    try:
        command = shlex.split(os.environ.get(variable, ""), posix=os.name != "nt")
    except ValueError as error:
        raise ToolError(f"{variable} is not a command ({error}); mend its quotes") from None
    if command:
        if shutil.which(command[0]):
            return command
        raise ToolError(f"{variable} names {command[0]}, which is not there. {_ADVICE[device]}")
    for program in _PROGRAMS[device]:
        if path := shutil.which(program):
            return [path]
    raise ToolError(_ADVICE[device])


def run_compiler(command: Sequence[str | Path]) -> None:
    result = subprocess.run(command, capture_output=True, text=True, errors="replace")
    if result.returncode != 0:
        lines = (result.stderr or result.stdout).splitlines()[:_LINES_SHOWN]
        raise ToolError("\n".join([f"{command[0]} could not compile the kernel:", *lines]))


def load_library(source: str, device: str = "cpu", flags: Sequence[str] = ()) -> ctypes.CDLL:
    """Return the library of a source that includes fusegen's headers.

    A cached library needs no compiler, so an image can be built with one and run without.
    """
    chosen = os.environ.get(_VARIABLES[device], "")
    return _load(source, device, (*_FLAGS[device], *flags), chosen, cache_dir() / "kernels")


@cache
def _load(
    source: str, device: str, flags: tuple[str, ...], chosen: str, folder: Path
) -> ctypes.CDLL:
    # Machines may share a home folder.
    system = (sys.platform, platform.machine(), *platform.libc_ver())
    parts = (source, *headers_of(source).values(), *flags, chosen, *system)
    name = hashlib.sha256("\0".join(parts).encode()).hexdigest()[:32]
    path = folder / f"{name}.so"
    if not _is_whole(path):
        path = _writable(folder) / path.name
        _compile(source, device, flags, path)
    try:
        return ctypes.CDLL(str(path))
    except OSError as error:
        raise ToolError(
            f"the compiled kernel does not load ({error}); remove it, or set XDG_CACHE_HOME to a "
            "folder that may hold programs",
            path,
        ) from None


def _digest(path: Path) -> bytes:
    return hashlib.sha256(path.read_bytes()).hexdigest().encode()


def _is_whole(path: Path) -> bool:
    """Loading a truncated library kills the process, so each has its digest beside it."""
    try:
        return _digest(path) == path.with_suffix(".sha256").read_bytes()
    except OSError:
        return False


@cache
def _writable(folder: Path) -> Path:
    """Return the folder, or for a read-only home one that lasts as long as this process."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError:
        folder = Path(tempfile.mkdtemp(prefix="fusegen-"))
        atexit.register(_remove, folder, os.getpid())
    return folder


def _remove(folder: Path, owner: int) -> None:
    if os.getpid() == owner:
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
            if _is_whole(path):
                return
            text, built = Path(work, "kernel" + SUFFIXES[device]), Path(work, path.name)
            text.write_text(source, encoding="utf-8")
            # A launcher such as ccache takes the compiler as its first argument.
            run_compiler([compiler, *own_flags, *flags, "-I", INCLUDE_DIR, text, "-o", built])
            path.with_suffix(".sha256").write_bytes(_digest(built))
            built.replace(path)
    except OSError as error:
        raise ToolError(f"cannot compile the kernel here: {error}", path.parent) from None

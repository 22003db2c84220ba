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
from typing import NamedTuple

from fusegen.emit.render import INCLUDE_DIR, SUFFIXES, headers_of
from fusegen.errors import ToolError
from fusegen.locations import cache_dir
from fusegen.runtime import processor

NO_COMPILE = "FUSEGEN_NO_COMPILE"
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
    return _load(_job(source, device, flags))


def library_bytes(source: str, device: str = "cpu", flags: Sequence[str] = ()) -> bytes:
    """Return the content of the library that `load_library` would load."""
    return _find_or_compile(_job(source, device, flags)).read_bytes()


class _Job(NamedTuple):
    source: str
    device: str
    flags: tuple[str, ...]
    setting: str
    """The value of CXX or CUDACXX."""
    folder: Path

    @property
    def is_native(self) -> bool:
        return "=native" in self.setting

    def keys(self) -> tuple[str, str]:
        """Return the two halves of the file's name: what was compiled, and with which setting."""
        # The platform is in the key, because machines may share a home folder.
        system = (sys.platform, platform.machine(), *platform.libc_ver())
        # A sanitizer's library aborts a process that lacks its runtime, so it is never borrowed.
        sanitizer = self.setting if "-fsanitize" in self.setting else ""
        what = (self.source, *headers_of(self.source).values(), *self.flags, *system, sanitizer)
        how = (self.setting, processor.fingerprint() if self.is_native else "")
        return _digest("\0".join(what).encode())[:32], _digest("\0".join(how).encode())[:16]


def _job(source: str, device: str, flags: Sequence[str]) -> _Job:
    setting = os.environ.get(_VARIABLES[device], "")
    return _Job(source, device, (*_FLAGS[device], *flags), setting, cache_dir() / "kernels")


@cache
def _load(job: _Job) -> ctypes.CDLL:
    path = _find_or_compile(job)
    try:
        return ctypes.CDLL(str(path))
    except OSError as error:
        raise ToolError(
            f"the compiled kernel does not load ({error}); remove it, or set XDG_CACHE_HOME to a "
            "folder that is not mounted noexec",
            path,
        ) from None


def _find_or_compile(job: _Job) -> Path:
    what, how = job.keys()
    path = job.folder / f"{what}-{how}.so"
    if _is_usable(path):
        return path
    try:
        command = _allowed_compiler(job.device)
    except ToolError:
        # Every setting's library gives the same bits.
        for other in sorted(job.folder.glob(f"{what}-*.so")):
            if _is_usable(other) and _loads(other):
                return other
        raise
    path = _writable_folder(job.folder) / path.name
    _compile(job, command, path)
    if reason := processor.mismatch(path.read_bytes()):
        raise ToolError(f"the kernel cannot run here: {reason}; check {_VARIABLES[job.device]}")
    return path


def _allowed_compiler(device: str) -> list[str]:
    if os.environ.get(NO_COMPILE, "").lower() not in ("", "0", "false", "no", "off"):
        raise ToolError(
            f"the cache has no {device.upper()} library of this kernel that can run here, and "
            f"{NO_COMPILE} forbids compiling one; load a .fusegen file, or fill the cache first"
        )
    return find_compiler(device)


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _is_usable(path: Path) -> bool:
    """Loading a truncated library kills the process, so each has its digest beside it."""
    try:
        content, digest = path.read_bytes(), path.with_suffix(".sha256").read_bytes()
    except OSError:
        return False
    return _digest(content).encode() == digest and not processor.mismatch(content)


def _loads(path: Path) -> bool:
    """A cross compiler's library does not, nor one that needs another C++ runtime."""
    try:
        ctypes.CDLL(str(path))
    except OSError:
        return False
    return True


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


def _compile(job: _Job, command: Sequence[str], path: Path) -> None:
    from filelock import FileLock

    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with (
            FileLock(path.with_suffix(".lock")),
            tempfile.TemporaryDirectory(dir=path.parent) as work,
        ):
            if _is_usable(path):
                return
            text, built = Path(work, "kernel" + SUFFIXES[job.device]), Path(work, path.name)
            text.write_text(job.source + processor.marker_source(job.is_native), encoding="utf-8")
            # A launcher such as ccache takes the compiler as its first argument.
            run_compiler([*command, *job.flags, "-I", INCLUDE_DIR, text, "-o", built])
            path.with_suffix(".sha256").write_bytes(_digest(built.read_bytes()).encode())
            built.replace(path)
    except OSError as error:
        raise ToolError(f"cannot compile the kernel here: {error}", path.parent) from None

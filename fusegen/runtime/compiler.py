"""Compile generated sources to shared objects, in a cache that processes share.

Most of a CPU kernel is row sources that other pipelines have too. Those are compiled once, to
objects that each kernel links: see cpu/factories.h.
"""

import ctypes
import hashlib
import os
import platform
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

from fusegen.emit.render import INCLUDE_DIR, SUFFIXES, headers_of
from fusegen.errors import ToolError
from fusegen.locations import cache_dir
from fusegen.runtime import processor
from fusegen.runtime.file_cache import FileCache

NO_COMPILE = "FUSEGEN_NO_COMPILE"
_HOST_FLAGS = ("-fPIC", "-fvisibility=hidden")
_FLAGS = {
    "cpu": ("-std=c++17", "-O3", "-pthread", *_HOST_FLAGS),
    "cuda": ("-std=c++17", "-O3", "-Xcompiler", ",".join(_HOST_FLAGS)),
}
_VARIABLES = {"cpu": "CXX", "cuda": "CUDACXX"}
_PROGRAMS = {"cpu": ("c++", "g++", "clang++"), "cuda": ("nvcc", "/usr/local/cuda/bin/nvcc")}
_HINTS = {
    "cpu": "fusegen needs a C++17 compiler: install g++ or clang++ (apt install g++, "
    "dnf install gcc-c++, xcode-select --install), or set CXX to one",
    "cuda": "fusegen needs nvcc for CUDA: install the CUDA toolkit, or set CUDACXX to its nvcc",
}
_MAX_ERROR_LINES = 20
PREBUILT = "-DFUSEGEN_PREBUILT"
_LINKS = re.compile(r"^// Links (\w+<[\w:]+>)$", re.MULTILINE)
_FACTORY = """#include "fusegen/cpu/resamplers.h"
namespace fusegen::FUSEGEN_PRIVATE::cpu {{ template struct {}; }}
"""
# What most pipelines need, in halves that two cores compile at once. Smaller parts would cost more
# in all, since each takes a second to parse the intrinsics.
_USUAL_ROWS = (
    '#include "fusegen/cpu/input_rows.h"\n',
    '#include "fusegen/cpu/output_rows.h"\n'
    + "".join(_FACTORY.format(f"PillowResize<{each}>") for each in ("PillowSum", "TorchSum")),
)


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


def load_binary(source: str, device: str = "cpu", flags: Sequence[str] = ()) -> ctypes.CDLL:
    """Return the binary of a source that includes fusegen's headers.

    A cached binary needs no compiler, so a container can be built with one and run without.
    """
    return _load(_job(source, device, flags))


def binary_bytes(source: str, device: str = "cpu", flags: Sequence[str] = ()) -> bytes:
    """Return the content of the binary that `load_binary` would load."""
    return _find_or_compile(_job(source, device, flags))[1]


def link_with_rows(source: str, flags: Sequence[str], libraries: Sequence[Path] = ()) -> bytes:
    """Return the shared object of a CPU source. Only its row sources come from the cache."""
    from concurrent.futures import ThreadPoolExecutor

    parts = [*_USUAL_ROWS, *map(_FACTORY.format, sorted(set(_LINKS.findall(source))))]
    jobs = [_job(part, "cpu", (PREBUILT,), ".o") for part in parts]
    command = [*find_compiler("cpu"), *_FLAGS["cpu"]]
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        rows = pool.map(lambda job: _find_or_compile(job)[1], jobs)
        own = pool.submit(_output, [*command, PREBUILT, *flags, "-c"], {".cpp": source.encode()})
        objects = {f"{i}.o": content for i, content in enumerate([own.result(), *rows])}
    return _output([*command, "-shared"], objects, libraries)


@cache
def load_bytes(content: bytes) -> ctypes.CDLL:
    """The system loads only files, and keeps one mapped after its removal."""
    try:
        with tempfile.TemporaryDirectory(prefix="fusegen-", ignore_cleanup_errors=True) as folder:
            (path := Path(folder, "kernel.so")).write_bytes(content)
            return ctypes.CDLL(str(path))
    except OSError as error:
        raise ToolError(
            f"its binary does not load ({error}); TMPDIR must be writable and not mounted noexec, "
            "and the C and C++ libraries no older than where it was compiled"
        ) from None


class _Job(NamedTuple):
    source: str
    device: str
    flags: tuple[str, ...]
    setting: str
    """The value of CXX or CUDACXX."""
    folder: Path
    suffix: str

    @property
    def is_native(self) -> bool:
        return "=native" in self.setting

    def keys(self) -> tuple[str, str]:
        """Return the two halves of the file's name: what was compiled, and with which setting."""
        # The platform is in the key, because machines may share a home folder.
        system = (sys.platform, platform.machine(), *platform.libc_ver())
        # A sanitizer's binary aborts a process that lacks its runtime, so it is never borrowed.
        sanitizer = self.setting if "-fsanitize" in self.setting else ""
        what = (self.source, *headers_of(self.source).values(), *self.flags, *system, sanitizer)
        how = (self.setting, processor.fingerprint() if self.is_native else "")
        return _digest("\0".join(what).encode())[:32], _digest("\0".join(how).encode())[:16]


def _job(source: str, device: str, flags: Sequence[str], suffix: str = ".so") -> _Job:
    setting, folder = os.environ.get(_VARIABLES[device], ""), cache_dir() / "kernels"
    return _Job(source, device, (*_FLAGS[device], *flags), setting, folder, suffix)


@cache
def _load(job: _Job) -> ctypes.CDLL:
    path, content = _find_or_compile(job)
    try:
        return ctypes.CDLL(str(path))
    except OSError:  # The cache is gone, read-only or mounted noexec.
        return load_bytes(content)


def _find_or_compile(job: _Job) -> tuple[Path, bytes]:
    """Return the content, and where the cache has it if it could be kept."""
    files, (what, how) = FileCache(job.folder), job.keys()
    path = job.folder / f"{what}-{how}{job.suffix}"
    if content := _usable(files, path):
        return path, content
    try:
        command = _allowed_compiler(job.device)
    except ToolError:
        # Every setting's binary gives the same bits.
        for other in sorted(job.folder.glob(f"{what}-*.so")):
            if (content := _usable(files, other)) and _loads(other):
                return other, content
        raise
    with files.locked(path):
        if not (content := _usable(files, path)):
            files.put(path, content := _compile(job, command))
    if reason := processor.mismatch(content):
        raise ToolError(f"the kernel cannot run here: {reason}; check {_VARIABLES[job.device]}")
    return path, content


def _allowed_compiler(device: str) -> list[str]:
    if os.environ.get(NO_COMPILE, "").lower() not in ("", "0", "false", "no", "off"):
        raise ToolError(
            f"the cache has no {device.upper()} binary of this kernel that can run here, and "
            f"{NO_COMPILE} forbids compiling one; load a .fusegen file, or fill the cache first"
        )
    return find_compiler(device)


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _usable(files: FileCache, path: Path) -> bytes | None:
    content = files.get(path)
    return None if content is None or processor.mismatch(content) else content


def _loads(path: Path) -> bool:
    """A cross compiler's binary does not, nor one that needs another C++ runtime."""
    try:
        ctypes.CDLL(str(path))
    except OSError:
        return False
    return True


def _compile(job: _Job, command: Sequence[str]) -> bytes:
    if job.suffix == ".o":
        return _output([*command, *job.flags, "-c"], {".cpp": job.source.encode()})
    source = job.source + processor.marker_source(job.is_native)
    if "fusegen/cpu/factories.h" in headers_of(source):
        return link_with_rows(source, job.flags)
    return _output([*command, *job.flags, "-shared"], {SUFFIXES[job.device]: source.encode()})


def _output(
    command: Sequence[str], inputs: Mapping[str, bytes], last: Sequence[Path] = ()
) -> bytes:
    """Run a compiler on files with these endings. It works outside the cache, which may vanish."""
    try:
        with tempfile.TemporaryDirectory(prefix="fusegen-") as work:
            paths, output = (
                [Path(work, f"kernel{ending}") for ending in inputs],
                Path(work, "output"),
            )
            for path, content in zip(paths, inputs.values(), strict=True):
                path.write_bytes(content)
            # A launcher such as ccache takes the compiler as its first argument.
            run_compiler([*command, "-I", INCLUDE_DIR, *paths, *last, "-o", output])
            return output.read_bytes()
    except OSError as error:
        raise ToolError(f"cannot compile the kernel here: {error}") from None

"""The .fusegen file: a kernel's program and its compiled libraries. See docs/formats.md.

Reading one needs nothing but the standard library and NumPy.
"""

import ctypes
import hashlib
import io
import json
import os
import platform
import stat
import sys
import tempfile
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import cache
from os import PathLike
from pathlib import Path
from typing import Any, TypeGuard

from fusegen._version import __version__
from fusegen.emit.render import headers_of
from fusegen.errors import InputError, SourceError, ToolError, blaming
from fusegen.ir.serialization import to_json
from fusegen.runtime import processor
from fusegen.runtime.compiler import library_bytes
from fusegen.runtime.cuda import driver

SUFFIX = ".fusegen"
VERSION = 1
_MANIFEST = "fusegen.json"
_MAX_MEMBER_BYTES = 1 << 28
# What zipfile and json raise, between them, for a flipped bit or a missing end.
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, LookupError, RuntimeError, TypeError)
_AGAIN = "save it again from the model's config"
# What an install for saved kernels leaves out, by import name.
_LEFT_OUT = {"filelock", "jinja2", "mmengine", "packaging", "platformdirs", "rich", "yaml"}


@dataclass(frozen=True)
class Recipe:
    """What a saved kernel is made from."""

    program: object
    interface: str
    sources: Mapping[str, str]
    """The loadable source for each device."""

    def manifest(self) -> dict[str, Any]:
        digests = {
            device: digest_of(source, headers_of(source)) for device, source in self.sources.items()
        }
        return {
            "version": VERSION,
            "fusegen": __version__,
            "platform": _platform(),
            "interface": self.interface,
            "libraries": digests,
            "program": to_json(self.program),
        }

    def compile(self) -> "SavedKernel":
        libraries = {device: _compile(source, device) for device, source in self.sources.items()}
        return SavedKernel(self.manifest(), libraries)

    def is_saved_in(self, path: Path) -> bool:
        """Return whether the file is intact and holds this kernel. It needs no compiler."""
        try:
            return read(path).manifest == self.manifest()
        except SourceError:
            return False


@dataclass(frozen=True)
class SavedKernel:
    """The content of a file. It travels with its kernel in a pickle."""

    manifest: Mapping[str, Any]
    libraries: Mapping[str, bytes] = field(repr=False)
    path: str | None = None

    def require(self, device: str) -> bytes:
        if device not in self.libraries:
            raise ToolError(f"this file has no CUDA kernel; {_AGAIN}, with cuda=True", self.path)
        return self.libraries[device]

    def load(self, device: str, interface: str) -> ctypes.CDLL:
        """Return a library, if it is called as this fusegen would call it and can run here."""
        with blaming(self.path):
            _check(self.manifest)
            if interface != self.manifest["interface"]:
                raise SourceError(f"its library does not suit this release of fusegen; {_AGAIN}")
            if reason := processor.mismatch(self.require(device)):
                raise SourceError(f"{reason}; {_AGAIN}, without such flags in CXX")
            return _load(self.libraries[device])

    def write(self, path: Path) -> bool:
        """Replace the file in one step, and return whether that changed it."""
        with needing_dependencies():
            from fusegen.outputs.atomic import write_if_changed, writing

        members = {_MANIFEST: json.dumps(self.manifest).encode()}
        members |= {f"{device}.so": content for device, content in self.libraries.items()}
        buffer = io.BytesIO()
        with zipfile.ZipFile(buffer, "w") as file:
            for name, content in members.items():
                # A bare ZipInfo has no date, so equal kernels give equal files.
                file.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)
        with writing(path):
            path.parent.mkdir(parents=True, exist_ok=True)
        return write_if_changed(path, buffer.getvalue())


def is_saved(source: object) -> TypeGuard[str | PathLike[str]]:
    """Return whether a source or an output names a saved kernel."""
    if not isinstance(source, str | PathLike):
        return False
    return Path(source).suffix.lower() == SUFFIX and not os.path.isdir(source)  # noqa: PTH112


def refuse_as_source(source: object) -> None:
    if is_saved(source):
        raise SourceError(
            "only fusegen.load takes a saved kernel; name the model that it was built from", source
        )


@contextmanager
def needing_dependencies() -> Iterator[None]:
    """Explain a failed import where fusegen was installed with NumPy alone."""
    try:
        yield
    except ModuleNotFoundError as error:
        if error.name not in _LEFT_OUT:
            raise
        raise ToolError(
            f"{error.name} is not installed; without its dependencies fusegen only runs {SUFFIX} "
            "files, so install it again without --no-deps"
        ) from error


def checked_path(path: str | PathLike[str]) -> Path:
    if not is_saved(path):
        raise InputError(f"a saved kernel is a file whose name ends in {SUFFIX}, not {path!s}")
    return Path(os.path.expanduser(path))  # noqa: PTH111 - Path's raises for an unknown user


def digest_of(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]


def _compile(source: str, device: str) -> bytes:
    """CUDA's library has code for this machine's GPUs, if any, and PTX for later ones."""
    architectures: list[int] = []
    if device == "cuda":
        with suppress(ToolError):
            architectures = driver.architectures()
    flags = [f"-gencode=arch=compute_{n},code=[sm_{n},compute_{n}]" for n in architectures]
    try:
        return library_bytes(source, device, flags)
    except ToolError as error:
        if "Unsupported gpu architecture" not in error.cause:
            raise
    return library_bytes(source, device)


def read(path: Path) -> SavedKernel:
    """Return a file's content, checked. None of its code runs yet."""
    try:
        # Opening a pipe would wait for ever.
        if not stat.S_ISREG(path.stat().st_mode):
            raise SourceError("a saved kernel must be a regular file", path)
        file = path.open("rb")
    except OSError as error:
        raise SourceError(f"cannot read the saved kernel: {error.strerror}", path) from None
    try:
        with blaming(path), file, zipfile.ZipFile(file) as members:
            manifest = json.loads(_member(members, _MANIFEST))
            _check(manifest)
            if not {"interface", "program"} <= manifest.keys():
                raise zipfile.BadZipFile
            devices = dict.fromkeys(["cpu", *manifest["libraries"]])
            libraries = {device: _member(members, f"{device}.so") for device in devices}
    except (*_DAMAGE, OSError, ValueError):
        raise SourceError(
            f"this is damaged, or not a saved kernel; copy it again, or {_AGAIN}", path
        ) from None
    return SavedKernel(manifest, libraries, str(path))


def _member(file: zipfile.ZipFile, name: str) -> bytes:
    """Reading checks the member's CRC."""
    info = file.getinfo(name)
    is_ours = info.compress_type in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
    if not is_ours or info.file_size > _MAX_MEMBER_BYTES:
        raise zipfile.BadZipFile
    return file.read(name)


def _check(manifest: Any) -> None:
    if (version := manifest["version"]) > VERSION:
        raise SourceError(f"a saved kernel of format {version} needs a newer fusegen")
    if (theirs := manifest["platform"]) != _platform():
        raise SourceError(
            f"this holds native code for {theirs}, and this machine is {_platform()}; {_AGAIN}, "
            "on this platform"
        )


def _platform() -> str:
    return "-".join(filter(None, (sys.platform, platform.machine(), platform.libc_ver()[0])))


@cache
def _load(content: bytes) -> ctypes.CDLL:
    """The system loads only files, and keeps one mapped after its removal."""
    try:
        with tempfile.TemporaryDirectory(prefix="fusegen-", ignore_cleanup_errors=True) as folder:
            (path := Path(folder, "kernel.so")).write_bytes(content)
            return ctypes.CDLL(str(path))
    except OSError as error:
        raise ToolError(
            f"its library does not load ({error}); TMPDIR must be writable and not mounted noexec, "
            "and the C and C++ libraries no older than where it was saved"
        ) from None

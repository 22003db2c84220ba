"""The .fusegen file: a kernel's program and its compiled binaries. See docs/formats.md.

The program is the kernel, and the binaries only spare compiling it. Reading a file and running its
binary need nothing but the standard library and NumPy.
"""

import hashlib
import io
import json
import os
import platform
import stat
import struct
import sys
import zipfile
import zlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from os import PathLike
from pathlib import Path
from typing import Any, TypeGuard, TypeVar

from fusegen._version import __version__
from fusegen.emit.render import headers_of
from fusegen.errors import FusegenError, InputError, SourceError, ToolError, blaming
from fusegen.ir.serialization import from_json, to_json
from fusegen.runtime import processor
from fusegen.runtime.compiler import binary_bytes, load_bytes
from fusegen.runtime.cuda import driver
from fusegen.runtime.native import Prebuilt

SUFFIX = ".fusegen"
VERSION = 2
_MANIFEST = "fusegen.json"
_WINDOWS = "windows-"
_MAX_MEMBER_BYTES = 1 << 28
# What zipfile and json raise, between them, for a flipped bit or a missing end.
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, LookupError, RuntimeError, TypeError)
_AGAIN = "save it again from the model's config"
# What an install for saved kernels leaves out, by import name.
_LEFT_OUT = {"filelock", "jinja2", "platformdirs", "rich", "yaml"}
# What every binary of format 1 was called with, as formats of the struct module.
_FIRST_STRUCTS = {
    "Program": {"image": "PPnniiii4dPn3nniii4x", "tensor": "PNii", "options": "PNiiPPPP"},
    "VoxelProgram": {
        "cloud": "PNPNi0P",
        "sweep": "PN13d",
        "voxels": "PPPNP",
        "options": "PNiiPPPP",
    },
}
_T = TypeVar("_T")


@dataclass(frozen=True)
class Recipe:
    """What a saved kernel is made from."""

    program: object
    numbers: bytes
    structs: Mapping[str, struct.Struct]
    sources: Mapping[str, str]
    """The loadable source for each device."""
    format: str | None = None
    windows: "Recipe | None" = None
    """That of a segmentor's sliding windows, which have binaries of their own."""

    @property
    def _all_sources(self) -> Mapping[str, str]:
        second = self.windows.sources if self.windows else {}
        return {**self.sources, **{_WINDOWS + device: text for device, text in second.items()}}

    def manifest(self) -> dict[str, Any]:
        digests = {
            name: _digest(source, headers_of(source)) for name, source in self._all_sources.items()
        }
        return {
            "version": VERSION,
            "fusegen": __version__,
            "platform": _platform(),
            "structs": {name: kind.size for name, kind in self.structs.items()},
            "numbers": self.numbers.hex(),
            "libraries": digests,
            "program": to_json(self.program),
            **({"format": self.format} if self.format else {}),
            **({"window_numbers": self.windows.numbers.hex()} if self.windows else {}),
        }

    def compile(self) -> "SavedKernel":
        libraries = {
            name: _compile(source, name.removeprefix(_WINDOWS))
            for name, source in self._all_sources.items()
        }
        return SavedKernel(self.manifest(), libraries)

    def is_saved_in(self, path: Path) -> bool:
        """Return whether the file is intact and holds this kernel. It needs no compiler."""
        try:
            return read(path).manifest == self.manifest()
        except SourceError:
            return False


@dataclass(frozen=True)
class SavedKernel:
    """The content of a file, or of a pickle."""

    manifest: Mapping[str, Any]
    libraries: Mapping[str, bytes] = field(repr=False)
    """The binaries by device, under the manifest's name for them."""
    path: Path = Path("<saved kernel>")
    warnings = ()

    @classmethod
    def without_libraries(cls, program: object) -> "SavedKernel":
        return cls({"version": VERSION, "program": to_json(program)}, {})

    @property
    def inputs(self) -> tuple[Path, ...]:
        return (self.path,)

    @property
    def takes_points(self) -> bool:
        return bool(self.manifest["program"].get("type") == "VoxelProgram")

    @property
    def format(self) -> str | None:
        """The order of a colour array that comes with no format."""
        return self.manifest.get("format")

    def with_format(self, format: str | None) -> "SavedKernel":
        return replace(self, manifest={**self.manifest, "format": format}) if format else self

    def with_numbers(self, own: bytes, others: bytes, program: object) -> "SavedKernel | None":
        """Return these binaries for a program that differs only in its numbers, if they serve."""
        with suppress(SourceError):
            numbers, sizes = self._interface(own)
            if numbers == own and len(others) == len(own):
                changes = {"version": VERSION, "numbers": others.hex(), "structs": sizes}
                changes["program"] = to_json(program)
                return replace(self, manifest={**self.manifest, **changes})
        return None

    def for_windows(self) -> "SavedKernel | None":
        """Return the binaries of the sliding windows, if there are any."""
        if (numbers := self.manifest.get("window_numbers")) is None:
            return None
        names = (name for name in self.libraries if name.startswith(_WINDOWS))
        libraries = {name.removeprefix(_WINDOWS): self.libraries[name] for name in names}
        return replace(self, manifest={**self.manifest, "numbers": numbers}, libraries=libraries)

    def program(self, kind: type[_T]) -> _T:
        _check_version(self.manifest)
        return from_json(kind, self.manifest["program"])

    def load_or_compile(
        self,
        device: str,
        structs: Mapping[str, struct.Struct],
        numbers: bytes,
        load: Callable[[Prebuilt | None], _T],
    ) -> _T:
        """Return `load` of the file's binary or, if that cannot serve here, `load(None)`.

        `structs` and `numbers` are what this release would call its own binary with.
        """
        try:
            with blaming(self.path):
                return load(self._prebuilt(device, structs, numbers))
        except (SourceError, ToolError) as error:
            why = error
        with compiling_because(why):
            return load(None)

    def _prebuilt(self, device: str, structs: Mapping[str, struct.Struct], own: bytes) -> Prebuilt:
        if device not in self.libraries:
            raise ToolError("this file has no CUDA kernel, which cuda=True saves")
        if (theirs := self.manifest["platform"]) != _platform():
            raise SourceError(f"this holds code for {theirs}, and this machine is {_platform()}")
        if reason := processor.mismatch(self.libraries[device]):
            raise SourceError(reason)
        numbers, sizes = self._interface(own)
        changed = {kind: sizes[name] for name, kind in structs.items() if sizes[name] != kind.size}
        return Prebuilt(load_bytes(self.libraries[device]), numbers, changed)

    def _interface(self, own: bytes) -> tuple[bytes, Mapping[str, int]]:
        """Return the numbers that the binaries read, and the sizes of their structs."""
        if self.manifest["version"] > 1:
            return bytes.fromhex(self.manifest["numbers"]), self.manifest["structs"]
        # Format 1 has only a digest of both. Tags freeze the order of a program's numbers.
        formats = _FIRST_STRUCTS[self.manifest["program"]["type"]]
        numbers = [own] if self.takes_points else memoryview(own).cast("d")
        if self.manifest["interface"] != _digest(*formats.values(), *numbers):
            raise SourceError("its binary is not that of any release")
        return own, {name: struct.calcsize(text) for name, text in formats.items()}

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


@contextmanager
def compiling_because(why: FusegenError) -> Iterator[None]:
    """Compile a saved program. If that fails too, the error gives both causes."""
    try:
        with needing_dependencies():
            yield
    except ToolError as error:
        cause = f"{why.cause}; its program cannot be compiled either: {error.cause}"
        raise type(why)(cause, why.file) from error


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


def _digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]


def _compile(source: str, device: str) -> bytes:
    """CUDA's binary has code for this machine's GPUs, if any, and PTX for later ones."""
    architectures: list[int] = []
    if device == "cuda":
        with suppress(ToolError):
            architectures = driver.architectures()
    return driver.compile_for(architectures, lambda flags: binary_bytes(source, device, flags))


def read(name: str | PathLike[str]) -> SavedKernel:
    """Return a file's content, checked. None of its code runs yet."""
    path = checked_path(name)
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
            _check_version(manifest)
            _check_keys(manifest)
            devices = dict.fromkeys(["cpu", *manifest["libraries"]])
            libraries = {device: _member(members, f"{device}.so") for device in devices}
    except (*_DAMAGE, OSError, ValueError):
        raise SourceError(
            f"this is damaged, or not a saved kernel; copy it again, or {_AGAIN}", path
        ) from None
    return SavedKernel(manifest, libraries, path)


def _member(file: zipfile.ZipFile, name: str) -> bytes:
    """Reading checks the member's CRC."""
    info = file.getinfo(name)
    is_ours = info.compress_type in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
    if not is_ours or info.file_size > _MAX_MEMBER_BYTES:
        raise zipfile.BadZipFile
    return file.read(name)


def _check_version(manifest: Any) -> None:
    if (version := manifest["version"]) > VERSION:
        raise SourceError(f"a saved kernel of format {version} needs a newer fusegen")


def _check_keys(manifest: Any) -> None:
    """Raise one of _DAMAGE, or ValueError, unless each key has its type."""
    str(manifest["platform"])
    if manifest.get("format") not in (None, "RGB", "BGR"):
        raise ValueError
    names = _FIRST_STRUCTS[manifest["program"]["type"]]
    if manifest["version"] == 1:
        str(manifest["interface"])
    elif not all(manifest["structs"][name] in range(1, 1 << 16) for name in names):
        raise ValueError
    else:
        bytes.fromhex(manifest["numbers"] + manifest.get("window_numbers", ""))


def _platform() -> str:
    return "-".join(filter(None, (sys.platform, platform.machine(), platform.libc_ver()[0])))

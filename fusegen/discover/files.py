"""Read the text files that users hand over, however their editor saved them."""

import json
import os
import stat
from pathlib import Path

from fusegen.discover import limits
from fusegen.errors import SourceError


def absolute(path: str | os.PathLike[str]) -> Path:
    """Make a path absolute as mmengine does: `..` is folded and symlinks are kept."""
    return Path(os.path.abspath(os.path.expanduser(path)))  # noqa: PTH100, PTH111


def is_file(path: Path) -> bool:
    """Unlike `Path.is_file`, say no to a name that is too long or cannot be reached."""
    return os.path.isfile(path)  # noqa: PTH113


def is_folder(path: Path) -> bool:
    return os.path.isdir(path)  # noqa: PTH112


def children(folder: Path) -> list[Path]:
    """Return a folder's contents in order, or nothing if it cannot be listed."""
    try:
        return sorted(folder.iterdir())
    except (OSError, ValueError):
        return []


def find_file(folder: Path, name: str) -> Path | None:
    """Return the file with this name, in whatever letter case it was saved."""
    if is_file(folder / name):
        return folder / name
    matches = (path for path in children(folder) if path.name.lower() == name.lower())
    return next(filter(is_file, matches), None)


def read_bytes(path: Path) -> bytes:
    try:
        # Opening a named pipe would wait for ever.
        if not stat.S_ISREG(path.stat().st_mode):
            raise SourceError("this is not a regular file", path)
        with path.open("rb") as file:
            size = os.fstat(file.fileno()).st_size
            if size > limits.FILE_BYTES:
                raise SourceError(
                    f"the file is larger than the limit of {limits.FILE_BYTES >> 20} MiB", path
                )
            return file.read(size)
    except FileNotFoundError:
        raise SourceError("no such file; check the path", path) from None
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", None) or error
        raise SourceError(f"cannot read the file: {cause}", path) from None


def decode(data: bytes, path: Path) -> str:
    """Return the text without its byte order mark. Line ends are kept."""
    codec = json.detect_encoding(data)
    try:
        return data.decode(codec)
    except UnicodeDecodeError as error:
        line = error.object[: error.start].decode(codec, "replace").count("\n") + 1
        raise SourceError(
            f"line {line} is not valid {error.encoding.upper()}; save the file as UTF-8", path
        ) from None

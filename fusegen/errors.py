"""The errors that fusegen raises on purpose. The command line prints them without a traceback."""

from collections.abc import Iterator
from contextlib import contextmanager
from os import PathLike
from typing import NoReturn


class FusegenError(Exception):
    """A fault that the user can act on: its cause and, where there is one, the file at fault."""

    def __init__(self, cause: str, file: str | PathLike[str] | None = None) -> None:
        super().__init__(cause)
        self.cause = cause
        self.file = file

    def __str__(self) -> str:
        return self.cause if self.file is None else f"{self.file}: {self.cause}"


class SourceError(FusegenError):
    """A config, metafile or exported model is missing, unreadable or malformed."""


class UnsupportedError(FusegenError):
    """A pipeline is well formed, but no kernel can equal it."""


class InputError(FusegenError, ValueError):
    """An image, box or output buffer does not suit the kernel."""


class ToolError(FusegenError):
    """A compiler or another outside program is missing or failed."""


class OutputError(FusegenError):
    """A file cannot be written, or writing it would destroy something that is not fusegen's."""


@contextmanager
def blaming(file: str | PathLike[str] | None) -> Iterator[None]:
    """Name `file` in any error from the block that names none."""
    try:
        yield
    except FusegenError as error:
        if error.file is None:
            error.file = file
        raise


def assert_never(value: NoReturn) -> NoReturn:
    """End a dispatch, so that mypy rejects it if a case is missing. `typing` has this from 3.11."""
    raise AssertionError(f"no case handles {value!r}")

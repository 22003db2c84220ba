"""The errors that fusegen raises on purpose. The command line prints them without a traceback."""

from collections.abc import Iterator
from contextlib import contextmanager
from os import PathLike
from typing import TYPE_CHECKING, NoReturn

if TYPE_CHECKING:
    from pathlib import Path


class FusegenError(Exception):
    """An error that the user can act on: its `cause` and, where there is one, its `file`."""

    def __init__(
        self, cause: str, file: str | PathLike[str] | None = None, inputs: "tuple[Path, ...]" = ()
    ) -> None:
        super().__init__(cause)
        self.cause = cause
        self.file = file
        self.inputs = inputs
        """The files that were read. A build system watches them, since an edit may fix this."""

    def __str__(self) -> str:
        return self.cause if self.file is None else f"{self.file}: {self.cause}"


class SourceError(FusegenError):
    """A config, metafile or exported model is missing, unreadable or malformed."""


class UnsupportedError(FusegenError):
    """A pipeline is well formed, but no kernel can equal it."""


class InputError(FusegenError, ValueError):
    """An image, box or output buffer does not suit the kernel."""


class OptionError(InputError):
    """An option does not apply. The command line respells each `keyword` in the cause as a flag."""


class UsageError(OptionError):
    """Options contradict each other, whatever the model."""


class ToolError(FusegenError):
    """A compiler or another outside program is missing or failed."""


class WrongResultError(FusegenError):
    """A kernel differs from its reference, so its speed is of no interest."""


class OutputError(FusegenError):
    """A file cannot be written, or writing it would destroy something that is not fusegen's."""


class FusegenWarning(UserWarning):
    """fusegen assumed something that affects the tensor."""


@contextmanager
def blaming(file: str | PathLike[str] | None, inputs: "tuple[Path, ...]" = ()) -> Iterator[None]:
    """Name `file` in any error from the block that names none, and add to its `inputs`."""
    try:
        yield
    except FusegenError as error:
        if error.file is None:
            error.file = file
        error.inputs = tuple(dict.fromkeys((*inputs, *error.inputs)))
        raise


def assert_never(value: NoReturn) -> NoReturn:
    """End a dispatch, so that mypy rejects it if a case is missing. `typing` has this from 3.11."""
    raise AssertionError(f"no case handles {value!r}")


def counted(count: int, noun: str) -> str:
    """Return "1 file" or "2,000 files", for a message."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"

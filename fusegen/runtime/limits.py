"""Bounds on what one call may read and write. A small file can declare a huge image."""

from dataclasses import dataclass
from numbers import Integral

from fusegen.errors import InputError


@dataclass(frozen=True)
class Limits:
    """Input past one of these is refused before any memory is taken for it."""

    file_bytes: int = 1 << 30
    """Of one encoded file."""
    pixels: int = 1 << 28
    """Of one image that is still to be decoded. Arrays have no such limit."""
    result_bytes: int = 1 << 32
    """Of the result of one call."""

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if not isinstance(value, Integral) or isinstance(value, bool) or int(value) < 1:
                raise InputError(f"{name} must be a whole number, 1 or more, not {value!r}")

    def check(self, name: str, amount: int, subject: str) -> None:
        """Raise if `amount` is past the limit of this name."""
        if amount > getattr(self, name):
            raise self.error(name, subject)

    def error(self, name: str, subject: str) -> InputError:
        return InputError(
            f"{subject} is past the limit of {getattr(self, name):,} {name.split('_')[-1]}; "
            f"to allow it, load the kernel with limits=fusegen.Limits({name}=...)"
        )

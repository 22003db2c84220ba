"""Typed access to one transform's settings, with errors that name the transform and the key."""

import sys
from collections.abc import Collection, Mapping
from typing import Any, TypeGuard, TypeVar

from fusegen.errors import SourceError, UnsupportedError

T = TypeVar("T")
_UNKNOWN_KEY = "fusegen does not know this setting; if it cannot change the input, set it to None"


def is_number(value: object) -> bool:
    """Whether it is a number that a finite float can hold."""
    return (is_integer(value) or isinstance(value, float)) and abs(value) <= sys.float_info.max


def is_integer(value: object) -> TypeGuard[int]:
    return isinstance(value, int) and not isinstance(value, bool)


class Settings:
    """One transform's dict. A key set to None is absent. Without a default, it is required."""

    def __init__(self, values: object, name: str | None = None) -> None:
        if not isinstance(values, Mapping) or not isinstance(name or values.get("type"), str):
            raise SourceError(f"a transform must be a dict with a type, not {values!r}")
        self.name: str = name or values["type"]
        self._values: Mapping[str, Any] = values
        self._read = {"type"}

    def has(self, key: str) -> bool:
        return self.get(key) is not None

    def get(self, key: str, default: Any = None) -> Any:
        """Return a value unchecked."""
        self._read.add(key)
        value = self._values.get(key)
        return default if value is None else value

    def require(self, key: str, default: Any = None) -> Any:
        value = self.get(key, default)
        if value is None:
            raise SourceError(f"{self.name} has no {key}")
        return value

    def flag(self, key: str, default: bool) -> bool:
        value = self.get(key, default)
        if value not in (True, False):
            raise self.invalid(key, "true or false")
        return bool(value)

    def integer(self, key: str, default: int | None = None, *, least: int = 1) -> int:
        value = self.require(key, default)
        if not is_number(value) or value != int(value) or value < least:
            raise self.invalid(key, f"a whole number, {least} or more")
        if value > 2**63:  # Products of several must still fit a float.
            raise self.invalid(key, "at most 2^63")
        return int(value)

    def number(self, key: str, default: float | None = None) -> float:
        value = self.require(key, default)
        if not is_number(value):
            raise self.invalid(key, "a finite number")
        return float(value)

    def numbers(self, key: str, default: tuple[float, ...] | None = None) -> tuple[float, ...]:
        value = self.require(key, default)
        if not isinstance(value, list | tuple) or not value or not all(map(is_number, value)):
            raise self.invalid(key, "a list of finite numbers")
        return tuple(map(float, value))

    def pair(self, key: str, *, least: int = 1) -> tuple[int, int]:
        """Return two whole numbers, in the order written. One number stands for both."""
        value = self.require(key)
        items = value if isinstance(value, list | tuple) else (value, value)
        if len(items) != 2 or not all(is_number(n) and n == int(n) and n >= least for n in items):
            raise self.invalid(key, f"one or two whole numbers, {least} or more")
        return int(items[0]), int(items[1])

    def text(self, key: str, default: str) -> str:
        value = self.get(key, default)
        if not isinstance(value, str):
            raise self.invalid(key, "text")
        return value

    def choice(self, key: str, choices: Mapping[str, T], default: str) -> T:
        value = self.get(key, default)
        if not isinstance(value, str) or value not in choices:
            raise self.unsupported(key, f"fusegen knows {', '.join(choices)}")
        return choices[value]

    def invalid(self, key: str, expected: str) -> SourceError:
        return SourceError(f"{self.name}: {key} must be {expected}, not {self._values.get(key)!r}")

    def unsupported(self, key: str, why: str) -> UnsupportedError:
        return UnsupportedError(
            f"{self.name} with {key}={self._values.get(key)!r} is not supported: {why}"
        )

    def refuse_unread(self, harmless: Collection[str] = ()) -> None:
        """Refuse any key that was never read, since it might change the pixels."""
        for key, value in self._values.items():
            if key not in self._read and key not in harmless and value is not None:
                raise self.unsupported(key, _UNKNOWN_KEY)

"""Settings as a key, taken on every call, so that even a change inside a list is seen."""

import math
from collections.abc import Hashable, Mapping
from enum import Enum
from typing import Any

from fusegen.drop_in.classes import stock_class
from fusegen.errors import UnsupportedError

_ATOMS = frozenset((type(None), bool, int, float, str, bytes, type))
_MOST_NUMBERS = 1024


def key_of(values: Mapping[Any, Any]) -> Hashable:
    """Types count too: pixels times 1 stay bytes, and times 1.0 do not."""
    found = tuple(values.values())
    parts = [value if type(value) in _ATOMS else _key(value) for value in found]
    return tuple(values), tuple(map(type, found)), tuple(parts)


def _key(value: Any) -> Hashable:
    if isinstance(value, list | tuple):
        kinds = tuple(map(type, value))
        return kinds, tuple(value if _ATOMS.issuperset(kinds) else map(_key, value))
    if isinstance(value, dict):
        return key_of(value)
    if type(value) in _ATOMS or isinstance(value, Enum):
        return value  # type: ignore[no-any-return]
    if hasattr(value, "tolist"):
        if math.prod(value.shape) > _MOST_NUMBERS:
            raise UnsupportedError(f"it holds an array of {list(value.shape)}, which is no setting")
        return value.dtype, _key(value.tolist())
    if type(value).__module__ == "torch" and type(value).__name__ in ("dtype", "device"):
        return str(value)
    if stock_class(value) and hasattr(value, "__dict__"):
        # A torch module has a dozen empty tables of hooks.
        return key_of({name: each for name, each in vars(value).items() if name[0] != "_" or each})
    name = getattr(value, "__qualname__", type(value).__qualname__)
    raise UnsupportedError(f"it holds {name}, which is not the library's and which no kernel runs")

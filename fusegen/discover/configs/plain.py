"""Turn a config's values into what JSON can hold."""

import os
from typing import Any

import numpy as np
from mmengine.config.lazy import LazyAttr, LazyObject

from fusegen.discover import limits
from fusegen.errors import SourceError

SCALARS = frozenset({str, int, float, bool, type(None)})


def to_plain(values: Any) -> Any:
    """Sequences become lists and keys strings. A class, lazily imported or not, is its name."""
    remaining = limits.CONFIG_VALUES

    def convert(value: Any, depth: int) -> Any:
        nonlocal remaining
        if not isinstance(value, (dict, list, tuple, range)):
            simpler = _simplify(value)
            return simpler if type(simpler) in SCALARS else convert(simpler, depth + 1)
        remaining -= len(value)
        if remaining < 0:
            raise SourceError(f"it holds more than the limit of {limits.CONFIG_VALUES:,} values")
        if depth > limits.NESTING:
            raise SourceError(f"values are nested more than {limits.NESTING} deep")
        if isinstance(value, dict):
            # ConfigDict's own `items` would import whatever is lazy.
            return {
                str(key): item if type(item) in SCALARS else convert(item, depth + 1)
                for key, item in dict.items(value)
            }
        return [item if type(item) in SCALARS else convert(item, depth + 1) for item in value]

    return convert(values, 0)


def _simplify(value: Any) -> Any:
    if isinstance(value, (LazyAttr, LazyObject)):
        return str(value).rpartition(".")[2]
    if isinstance(value, (np.ndarray, np.generic)):
        return value.tolist()
    if isinstance(value, (set, frozenset)):
        return sorted(value, key=repr)
    if isinstance(value, os.PathLike):
        return os.fsdecode(value)
    for scalar in (str, int, float):
        if isinstance(value, scalar):
            return scalar(value)
    return str(getattr(value, "__name__", f"<{type(value).__name__}>"))

"""Turn a config's values into what JSON can hold."""

import builtins
import os
from typing import Any

from fusegen.discover import limits
from fusegen.discover.configs.imports import LazyName
from fusegen.discover.configs.values import SCALARS
from fusegen.errors import SourceError


def to_plain(values: Any) -> Any:
    """Sequences become lists and keys strings. A class, lazy or not, is its dotted path."""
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
            # The `items` of mmengine's ConfigDict would import whatever is lazy.
            return {
                str(key): item if type(item) in SCALARS else convert(item, depth + 1)
                for key, item in dict.items(value)
            }
        return [item if type(item) in SCALARS else convert(item, depth + 1) for item in value]

    return convert(values, 0)


def _simplify(value: Any) -> Any:
    if type(value) in SCALARS:
        return value
    if isinstance(value, LazyName):
        return value.__dotted__
    if type(value).__module__ == "mmengine.config.lazy":  # From a caller's Config.
        return f"{value.module}.{value}"
    if hasattr(type(value), "tolist"):  # An array or a scalar of NumPy.
        return value.tolist()
    if isinstance(value, (set, frozenset)):
        return sorted(value, key=repr)
    if isinstance(value, os.PathLike):
        return os.fsdecode(value)
    for scalar in (str, int, float):
        if isinstance(value, scalar):
            return scalar(value)
    name, module = getattr(value, "__name__", None), getattr(value, "__module__", None)
    if not isinstance(name, str):
        return f"<{type(value).__name__}>"
    if module in (None, "builtins"):  # A class that the config defines has no module either.
        return name if getattr(builtins, name, None) is value else f"config.{name}"
    return f"{module}.{name}"

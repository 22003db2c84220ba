"""The values of a config while it runs, and how they merge into those of its bases."""

import copy
from collections import OrderedDict
from typing import Any

from fusegen.errors import SourceError

SCALARS = frozenset({str, int, float, bool, type(None)})
DELETE = "_delete_"


class ConfigDict(dict[Any, Any]):
    """What a config inherits: a dict whose keys are attributes too.

    Configs edit what they inherit, so each method has the meaning that mmengine gives it.
    """

    __slots__ = ()

    def __init__(self, /, *args: Any, **kwargs: Any) -> None:
        for key, value in dict(*filter(None, args), **kwargs).items():
            self[key] = value

    def __getattr__(self, name: str) -> Any:
        if name not in self:
            raise AttributeError(f"there is no `{name}` among {', '.join(map(str, self))}")
        return self[name]

    def __setitem__(self, key: Any, value: Any) -> None:
        super().__setitem__(key, _adopted(value))

    def __setattr__(self, name: str, value: Any) -> None:
        self[name] = value

    def __delattr__(self, name: str) -> None:
        del self[name]

    def __or__(self, other: Any) -> Any:
        return copied(self, ConfigDict).__ior__(other)

    def __ror__(self, other: Any) -> Any:
        return copied(other, ConfigDict).__ior__(self)

    def __ior__(self, other: Any) -> Any:
        self.update(other)
        return self

    def __deepcopy__(self, _memo: object) -> Any:
        return self.deepcopy()

    def deepcopy(self) -> Any:
        return copied(self, ConfigDict)

    def copy(self) -> "ConfigDict":
        return ConfigDict(self)

    def to_dict(self) -> Any:
        return copied(self)

    def items(self) -> Any:
        """Return a list, so that a loop over it may add and remove keys."""
        return list(super().items())

    def values(self) -> Any:
        return list(super().values())

    def pop(self, key: Any, default: Any = None) -> Any:
        return super().pop(key, default)

    def setdefault(self, key: Any, default: Any = None) -> Any:
        if key in self:
            return self[key]
        self[key] = default
        return default

    def update(self, /, *args: Any, **kwargs: Any) -> None:
        """Unlike a dict, update nested dicts too. `_delete_` means nothing here."""
        for key, value in dict(*args, **kwargs).items():
            if isinstance(value, dict) and isinstance(self.get(key), dict):
                self[key].update(value)
            else:
                self[key] = value

    def merge(self, other: dict[Any, Any]) -> None:
        """The lazy style's inheritance: as `update`, but on copies, and obeying `_delete_`."""
        result = _overlaid(copied(self), copied(other))
        self.clear()
        self.update(result)


def _adopted(value: Any) -> Any:
    """A ConfigDict shares another ConfigDict, but takes its own copy of a plain dict or a list."""
    if type(value) in (dict, OrderedDict):
        return ConfigDict(value)
    if isinstance(value, (list, tuple)):
        return (list if isinstance(value, list) else tuple)(map(_adopted, value))
    return value


def _overlaid(old: Any, new: Any) -> Any:
    if not isinstance(new, dict):
        return new
    if new.pop(DELETE, False) or not isinstance(old, dict):
        # A section that replaces another loses the flags of its own sections too.
        return {k: _overlaid(None, v) for k, v in new.items()} if isinstance(old, dict) else new
    old.pop(DELETE, None)
    return old | {key: _overlaid(old.get(key), value) for key, value in new.items()}


def copied(value: Any, kind: type[dict[Any, Any]] = dict) -> Any:
    """Return a tree that shares nothing, not even within itself. Its dicts are of type `kind`."""
    if isinstance(value, dict):
        tree = kind.__new__(kind)
        items = {k: v if type(v) in SCALARS else copied(v, kind) for k, v in dict.items(value)}
        dict.update(tree, items)
        return tree
    if isinstance(value, (list, tuple)):
        elements = [item if type(item) in SCALARS else copied(item, kind) for item in value]
        return elements if isinstance(value, list) else tuple(elements)
    try:
        return copy.deepcopy(value)
    except TypeError:  # Such as a module, or the file left behind by `with open(...) as f`.
        return value


def merged(base: dict[Any, Any], own: dict[Any, Any], prefix: str = "") -> dict[Any, Any]:
    """Return `base` with a config's own values merged in. `own` loses the `_delete_`s obeyed."""
    result = dict(base)
    for key, value in own.items():
        if not isinstance(value, dict):
            result[key] = value
        elif key not in base or value.pop(DELETE, False):
            result[key] = dict(value)
        elif isinstance(base[key], dict):
            result[key] = merged(base[key], value, f"{prefix}{key}.")
        else:
            raise SourceError(
                f"`{prefix}{key}` is a dict, but not in its base; add {DELETE}=True to replace it"
            )
    return result


def scoped(value: Any, scope: str) -> Any:
    """Return another package's values, with `_scope_` in each outermost dict that has a type."""
    if isinstance(value, (list, tuple)):
        return type(value)(scoped(item, scope) for item in value)
    if not isinstance(value, dict):
        return value
    if "type" not in value:
        return {key: scoped(item, scope) for key, item in value.items()}
    return {**value, "_scope_": scope} if value.get("_scope_") is None else value

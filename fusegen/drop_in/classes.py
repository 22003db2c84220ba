"""Tell the libraries' classes from a user's. They are known by name, so nothing is imported."""

import copy
from collections.abc import Mapping
from typing import Any

from fusegen.errors import UnsupportedError

_PACKAGES = "transformers", "torchvision", "timm", "torch"
# A subclass may have its own of these, since no call runs them.
_HARMLESS = (
    *("__init__", "__dict__", "__weakref__", "__repr__", "__str__", "extra_repr"),
    *("post_process", "from_pretrained", "save_pretrained"),
)


class StandIn:
    """A base of every class that `fuse` makes. Such a class has its other base's name."""

    __slots__ = ()


def _is_stock(cls: type) -> bool:
    return str(cls.__module__).partition(".")[0] in _PACKAGES and not issubclass(cls, StandIn)


def stock_class(thing: object) -> type | None:
    """Return the library's class that the object's is, or descends from."""
    return next(filter(_is_stock, type(thing).__mro__), None)


def descends_from(thing: object, *names: str) -> bool:
    return any(cls.__name__ in names and _is_stock(cls) for cls in type(thing).__mro__)


def stock_twin(thing: Any, changes: Mapping[str, Any] | None = None) -> Any:
    """Return an object of the library's class that computes the same, but for these changes."""
    stock, defaults = stock_class(thing), dict[str, Any]()
    assert stock
    for cls in reversed(type(thing).__mro__):
        if cls in stock.__mro__ or cls is StandIn or StandIn in cls.__bases__:
            continue
        for name, value in vars(cls).items():
            if not (callable(value) or hasattr(value, "__get__")):
                defaults |= {} if name.startswith("_") else {name: value}
            elif not name.startswith(_HARMLESS) and (hasattr(stock, name) or name == "__getattr__"):
                raise UnsupportedError(
                    f"{cls.__name__} has its own `{name}`, whose code fusegen cannot read; fuse "
                    "an object of the library's class, and call that from your code"
                )
    twin: Any = object.__new__(stock)
    vars(twin).update(copy.deepcopy({**defaults, **vars(thing), **(changes or {})}))
    return twin

"""What a config's `import` statements give it. In a lazy config, that is only names."""

import builtins
import sys
from contextlib import nullcontext
from types import SimpleNamespace
from typing import Any, NoReturn

from fusegen.discover import dependencies
from fusegen.discover.configs.values import ConfigDict

# The parts of mmengine that belong to the language of configs.
_LANGUAGE = {"ConfigDict": ConfigDict, "read_base": nullcontext}


class LazyName:
    """A module or a member of one, such as `mmcv.transforms.Resize`, that was never imported."""

    def __init__(self, dotted: str) -> None:
        self.__dotted__ = dotted  # Any plainer attribute could be a member's name.

    def __getattr__(self, name: str) -> "LazyName":
        if name == "__all__":
            raise ImportError("`import *` is only for bases; put it under `with read_base():`")
        if name.startswith("__"):
            raise AttributeError(name)
        return LazyName(f"{self.__dotted__.removesuffix('.')}.{name}")

    def __call__(self, *_args: object, **_kwargs: object) -> NoReturn:
        raise TypeError(f"a lazy config cannot call {self.__dotted__}; write dict(type={self})")

    def __repr__(self) -> str:
        return self.__dotted__.rpartition(".")[2]


def builtins_for(found: dependencies.Dependencies, *, lazy: bool) -> dict[str, Any]:
    """Return the `__builtins__` to run a config with."""

    def import_(
        name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0
    ) -> Any:
        package = "" if level else name.partition(".")[0]
        if package == "mmengine" and fromlist and _LANGUAGE.keys() >= set(fromlist):
            return SimpleNamespace(**_LANGUAGE)
        if package and name.startswith("mmengine.config"):  # Never lazy, and it reads files.
            found.update(dependencies.VOLATILE)
        elif lazy and package not in sys.stdlib_module_names:
            return LazyName("." * level + name if fromlist else package)
        return builtins.__import__(name, globals, locals, fromlist, level)

    return vars(builtins) | {"__import__": import_}

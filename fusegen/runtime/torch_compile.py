"""Keep torch.compile out of native calls, without importing torch."""

import sys
from collections.abc import Callable
from functools import wraps
from typing import Any, ParamSpec, TypeVar

_P = ParamSpec("_P")
_R = TypeVar("_R")


def eager(function: Callable[_P, _R]) -> Callable[_P, _R]:
    """Make a graph break of each call. Dynamo would trace NumPy and ctypes, and crash."""
    disabled: Any = None

    @wraps(function)
    def call(*args: _P.args, **kwargs: _P.kwargs) -> _R:
        nonlocal disabled
        if "torch._dynamo" not in sys.modules:
            return function(*args, **kwargs)
        if disabled is None:
            # torch.compiler, which passes the call on to this module, came with torch 2.1.
            disabled = sys.modules["torch._dynamo"].disable(function)
        result: _R = disabled(*args, **kwargs)
        return result

    return call

"""Keep torch's compiler and tracers out of native calls, without importing torch."""

import sys
from collections.abc import Callable
from functools import wraps
from typing import Any, ParamSpec, TypeVar

from fusegen.errors import UnsupportedError

_P = ParamSpec("_P")
_R = TypeVar("_R")
_WOULD_FREEZE = (
    "torch cannot record this call of fusegen, so the graph would give the example's result for "
    "every input; call an image kernel as kernel.torch(tensor), and anything else outside the graph"
)


def eager(method: Callable[_P, _R]) -> Callable[_P, _R]:
    """Make a graph break of each call: Dynamo would trace NumPy and ctypes, and crash.

    A tracer that has no graph breaks gets an error.
    """
    disabled: Any = None

    def unrecorded(*args: _P.args, **kwargs: _P.kwargs) -> _R:
        if is_recording() and not _is_constant((*args[1:], *kwargs.values())):
            raise UnsupportedError(_WOULD_FREEZE)
        return method(*args, **kwargs)

    @wraps(method)
    def call(*args: _P.args, **kwargs: _P.kwargs) -> _R:
        nonlocal disabled
        if "torch" not in sys.modules:
            return method(*args, **kwargs)
        if "torch._dynamo" not in sys.modules:
            return (unrecorded if is_recording() else method)(*args, **kwargs)
        if is_compiling() and _is_exporting():
            raise RuntimeError(_WOULD_FREEZE)  # Dynamo shows the text of built-in errors only.
        if disabled is None:
            # torch.compiler, which passes the call on to this module, came with torch 2.1.
            disabled = sys.modules["torch._dynamo"].disable(unrecorded)
        result: _R = disabled(*args, **kwargs)
        return result

    return call


def is_compiling() -> bool:
    """Whether Dynamo is reading the caller's code, and not running it."""
    compiler: Any = getattr(sys.modules.get("torch"), "compiler", None)
    return hasattr(compiler, "is_dynamo_compiling") and bool(compiler.is_dynamo_compiling())


def is_recording() -> bool:
    """Whether jit.trace, torch.export or make_fx is recording this thread's calls of torch."""
    if (core := getattr(sys.modules.get("torch"), "_C", None)) is None:
        return False
    if core._is_tracing():
        return True
    if not (core._len_torch_dispatch_stack() or core._len_torch_function_stack()):
        return False
    proxies: Any = sys.modules.get("torch.fx.experimental.proxy_tensor")
    return hasattr(proxies, "get_proxy_mode") and proxies.get_proxy_mode() is not None


def _is_exporting() -> bool:
    compiler = sys.modules["torch"].compiler
    return hasattr(compiler, "is_exporting") and bool(compiler.is_exporting())


def _is_constant(value: object) -> bool:
    """As in `kernel.shape(640, 480)`. A traced size is a tensor or a symbol."""
    if isinstance(value, tuple | list):
        return all(map(_is_constant, value))
    return value is None or type(value) in (int, float)

"""What every kind of stand-in does: keep its kernels, hand calls on, and count them."""

import logging
import sys
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Any, TypeVar

from fusegen.api import load
from fusegen.errors import FusegenError, UnsupportedError
from fusegen.runtime.kernel import Kernel
from fusegen.runtime.torch_compile import is_recording

_T = TypeVar("_T")
_log = logging.getLogger("fusegen")
# A new setting costs as much as a hundred calls, so those that never recur must not all get one.
_MOST_REMEMBERED = 256
_MOST_REASONS = 64


@dataclass(frozen=True)
class FusionReport:
    """What `fusegen.fusion_report` returns."""

    fused: int
    """How many calls ran a kernel."""
    handed_on: dict[str, int]
    """How many ran the library's code, by the reason."""


class Fusion(ABC):
    """The state of one stand-in. A hook takes the stand-in, the library's method, and the call."""

    def __init__(self, threads: int) -> None:
        self.threads, self.fused_calls, self.handed_on = threads, 0, Counter[str]()
        self._remembered: dict[Hashable, Any] = {}

    @classmethod
    @abstractmethod
    def hooks(cls, original: type) -> dict[str, Callable[..., Any]]:
        """Return the hook for each method of the original's class that gets one."""

    @abstractmethod
    def prepare(self, fused: Any) -> None:
        """Make the kernel for a plain call, or raise why there is none."""

    def attempt(self, by_kernel: Callable[[], _T], by_library: Callable[[], _T]) -> _T:
        try:
            if is_recording():
                raise UnsupportedError("torch is recording a graph")
            result = by_kernel()
        except Exception as error:  # If the call is at fault, the library raises its own error.
            self._count(reason_of(error))
        else:
            self.fused_calls += 1
            return result
        return by_library()

    def remembered(self, key: Hashable, make: Callable[[], _T]) -> _T:
        """Return `make()`, which runs once for a key. So does a failure."""
        # The libraries' arithmetic follows torch's default type.
        torch = sys.modules.get("torch")
        key = key, torch and torch.get_default_dtype()
        if (found := self._remembered.get(key)) is None:
            if len(self._remembered) >= _MOST_REMEMBERED:
                raise UnsupportedError("this object has had too many different settings")
            try:
                self._remembered[key] = found = make()
            except Exception as error:
                self._remembered[key] = reason_of(error)
                raise
        if isinstance(found, str):
            raise UnsupportedError(found)
        result: _T = found
        return result

    def kernel(self, key: Hashable, twin: Callable[[], Any], **options: Any) -> Kernel:
        """Return the kernel of `twin()`, whose settings the key stands for."""
        kernel: Kernel = self.remembered(
            (key, *options.items()),
            lambda: load(twin(), format="RGB", threads=self.threads, **options),
        )
        return kernel

    def _count(self, reason: str) -> None:
        if reason not in self.handed_on:
            if len(self.handed_on) < _MOST_REASONS:
                _log.info("a call runs the library's own code: %s", reason)
            else:
                reason = "other reasons"
        self.handed_on[reason] += 1


def reason_of(error: Exception) -> str:
    return error.cause if isinstance(error, FusegenError) else f"{type(error).__name__}: {error}"

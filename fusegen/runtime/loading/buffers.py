"""Arrays over memory that is not NumPy's, and memory that one image leaves to the next.

The first write to a fresh page is a fault, and for a large image those cost more than the kernel.
"""

import math
import threading
from types import SimpleNamespace
from typing import Any

import numpy as np

from fusegen.runtime.arrays import address_of

_MOST_KEPT_BYTES = 1 << 28


class _Spare(threading.local):
    memory: Any = None


_spare = _Spare()


class _Loan:
    """An array's owner. It ends with the array's last view, so memory in use is never reused."""

    def __init__(self, size: int) -> None:
        self.spare = _spare  # The module's names may be gone when Python exits.
        self.memory, _spare.memory = _spare.memory, None
        if self.memory is None or self.memory.size < size:
            self.memory = np.empty(size, np.uint8)
        self.is_kept = self.memory.size <= _MOST_KEPT_BYTES

    def __del__(self) -> None:
        if getattr(self, "is_kept", False):
            self.spare.memory = self.memory


def reused(*shape: int) -> Any:
    """Return an array of bytes, with any content."""
    loan = _Loan(math.prod(shape))
    return view(loan, address_of(loan.memory), shape)


def view(
    owner: object, address: int, shape: tuple[int, ...], strides: tuple[int, ...] | None = None
) -> Any:
    """Return an array of the bytes at an address, which keeps their owner alive."""
    interface = {"version": 3, "typestr": "|u1", "data": (address, False)}
    interface |= {"shape": shape, "strides": strides}
    return np.asarray(SimpleNamespace(__array_interface__=interface, owner=owner))

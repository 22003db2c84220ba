"""What NumPy lacks of float32 arithmetic."""

from typing import Any

import numpy as np
from numpy.typing import NDArray


def fused_multiply_add(a: NDArray[Any], b: Any, c: Any) -> NDArray[Any]:
    """a b + c in float32, rounded once. The float64 sum is rounded to odd, which makes it so."""
    product = a.astype(np.float64) * b
    total = product + c
    part = total - product
    lost = (product - (total - part)) + (c - part)
    is_even = total.view(np.int64) & 1 == 0
    moved = np.nextafter(total, np.copysign(np.inf, lost))
    result: NDArray[Any] = np.where(is_even & (abs(lost) > 0), moved, total).astype(np.float32)
    return result

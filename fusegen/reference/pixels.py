"""What the reference's modules share. An image is [H, W, C], of uint8 or float32."""

from collections.abc import Iterable, Iterator
from functools import reduce
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

Pixels = NDArray[Any]

Y_AXIS, X_AXIS = 0, 1


class Taps(NamedTuple):
    """Output i is made of inputs `source[i, k]`, weighted by `weight[i, k]`.

    A tap that is not `used` only fills the arrays. Unlike a weight of 0, it passes on no NaN.
    """

    source: NDArray[np.intp]
    weight: NDArray[Any]
    used: NDArray[np.bool_] | None = None


def products(image: Pixels, taps: Taps, axis: int) -> Iterator[Pixels]:
    """Yield pixel times weight, tap by tap, in the weights' type. Taps clamp to the image."""
    # Whole lines are much quicker to gather than single pixels.
    lines = np.ascontiguousarray(image.swapaxes(0, axis))
    for k, (source, weight) in enumerate(zip(taps.source.T, taps.weight.T, strict=True)):
        gathered = lines.take(source, axis=0, mode="clip").astype(weight.dtype, copy=False)
        if taps.used is not None:
            gathered[~taps.used[:, k]] = 0
        gathered *= weight[:, None, None]
        yield gathered.swapaxes(0, axis)


def add_in_order(terms: Iterable[Pixels]) -> Pixels:
    """((t0 + t1) + t2) + ..., each sum rounded to the terms' type."""
    return reduce(np.add, terms)


def saturate(values: ArrayLike) -> Pixels:
    """Round half to even and clamp to 8 bits."""
    values = np.asarray(values)
    whole = np.rint(values) if values.dtype.kind == "f" else values
    clamped: Pixels = np.clip(whole, 0, 255).astype(np.uint8)
    return clamped


def from_fixed_point(sums: Pixels, bits: int) -> Pixels:
    """Round half up and clamp to 8 bits."""
    return saturate((sums + (1 << (bits - 1))) >> bits)

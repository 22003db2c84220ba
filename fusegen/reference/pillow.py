"""`PIL.Image.resize` of an 8-bit image, as Pillow 9.5 computes it. Weights are float64."""

import math
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from fusegen.ir.pipeline import Filter
from fusegen.reference.pixels import (
    X_AXIS,
    Y_AXIS,
    Pixels,
    Taps,
    add_in_order,
    from_fixed_point,
    products,
)

Doubles = NDArray[np.float64]

_WEIGHT_BITS = 22
# The C library's own functions: NumPy's vectorised ones may differ in the last bit.
_sin, _cos = np.vectorize(math.sin), np.vectorize(math.cos)


def resize(
    image: Pixels,
    width: int,
    height: int,
    filter: Filter,
    bits_for: Callable[[float], int] = lambda _: _WEIGHT_BITS,
) -> Pixels:
    """Horizontal, rounded to 8 bits, then vertical. A pass that keeps its size is skipped.

    `bits_for` gives the fraction bits of a pass's weights, from the largest of them.
    """
    for axis, target in (X_AXIS, width), (Y_AXIS, height):
        length = image.shape[axis]
        if length == target:
            continue
        if filter is Filter.PILLOW_NEAREST:
            image = image.take(_nearest(length, target), axis=axis)
        else:
            source, weight = _taps(length, target, *_KERNELS[filter])[:2]
            bits = bits_for(weight.max())
            half_away_from_zero = weight * (1 << bits) + np.where(weight < 0, -0.5, 0.5)
            taps = Taps(source, half_away_from_zero.astype(np.int32))
            image = from_fixed_point(add_in_order(products(image, taps, axis)), bits)
    return image


def _nearest(length: int, target: int) -> NDArray[np.intp]:
    """The position is a running sum, which is not always what (i + 0.5) * step rounds to."""
    step = length / target
    increments = np.full(target, step)
    increments[0] = step * 0.5
    return np.add.accumulate(increments).astype(np.intp)


def _taps(length: int, target: int, kernel: Callable[[Doubles], Doubles], radius: float) -> Taps:
    """Shrinking stretches the kernel. Taps outside the image are dropped, not clamped."""
    step = length / target
    stretch = max(step, 1.0)
    centre = (np.arange(target)[:, None] + 0.5) * step
    first = np.maximum((centre - radius * stretch + 0.5).astype(np.intp), 0)
    end = np.minimum((centre + radius * stretch + 0.5).astype(np.intp), length)
    source = first + np.arange((end - first).max())

    weight = np.where(source < end, kernel((source - centre + 0.5) * (1.0 / stretch)), 0.0)
    total = np.add.accumulate(weight, axis=1)[:, -1:]  # in rising order, unlike np.sum
    return Taps(source, weight / np.where(total == 0, 1.0, total))


def _box(x: Doubles) -> Doubles:
    return np.where((x > -0.5) & (x <= 0.5), 1.0, 0.0)


def _triangle(x: Doubles) -> Doubles:
    return np.where(abs(x) < 1, 1 - abs(x), 0.0)


def _hamming(x: Doubles) -> Doubles:
    x = abs(x)
    # The two constants are single-precision literals, so they do not add up to 1.
    window = float(np.float32(0.54)) + float(np.float32(0.46)) * _cos(x * math.pi)
    return np.where(x == 0, 1.0, np.where(x < 1, _sinc(x) * window, 0.0))


def _cubic(x: Doubles) -> Doubles:
    """Keys' kernel with a = -0.5."""
    x = abs(x)
    near = (1.5 * x - 2.5) * x * x + 1
    far = (((x - 5) * x + 8) * x - 4) * -0.5
    return np.where(x < 1, near, np.where(x < 2, far, 0.0))


def _lanczos(x: Doubles) -> Doubles:
    return np.where((x >= -3) & (x < 3), _sinc(x) * _sinc(x / 3), 0.0)


def _sinc(x: Doubles) -> Doubles:
    angle = np.where(x == 0, 1.0, x * math.pi)
    return np.where(x == 0, 1.0, _sin(angle) / angle)


_KERNELS = {
    Filter.PILLOW_BOX: (_box, 0.5),
    Filter.PILLOW_BILINEAR: (_triangle, 1.0),
    Filter.PILLOW_HAMMING: (_hamming, 1.0),
    Filter.PILLOW_BICUBIC: (_cubic, 2.0),
    Filter.PILLOW_LANCZOS: (_lanczos, 3.0),
}

"""Where `cv2.resize` samples one axis, and with what float32 weights.

Each function takes the axis's `length` in the input and its `target` in the output. Operations on
float32 arrays round to float32, and Python's numbers do not widen them.
"""

import math

import numpy as np
from numpy.typing import NDArray

from fusegen.reference.pixels import Taps, add_in_order

Floats = NDArray[np.float32]
Indices = NDArray[np.intp]

# The C library's own functions: NumPy's vectorised ones may differ in the last bit.
_sin, _cos = np.vectorize(math.sin), np.vectorize(math.cos)
_ROOT_HALF = math.sqrt(0.5)
# The sine of tap k's angle is sin(first) * _TURN_SIN[k] + cos(first) * _TURN_COS[k].
_TURN_SIN = np.array([1, -_ROOT_HALF, 0, _ROOT_HALF, -1, _ROOT_HALF, 0, -_ROOT_HALF])
_TURN_COS = np.array([0, -_ROOT_HALF, 1, -_ROOT_HALF, 0, _ROOT_HALF, -1, _ROOT_HALF])


def step(length: int, target: int) -> float:
    """Input pixels to an output pixel. This is not always `length / target`."""
    return 1 / (target / length)


def nearest(length: int, target: int) -> Indices:
    pixel: Indices = np.floor(np.arange(target) * step(length, target)).astype(np.intp)
    return pixel.clip(max=length - 1)


def centres(length: int, target: int) -> tuple[Indices, Floats]:
    """The pixel at or before each output's centre, and the fraction past it."""
    position = ((np.arange(target) + 0.5) * step(length, target) - 0.5).astype(np.float32)
    pixel = np.floor(position)
    return pixel.astype(np.intp), position - pixel


def edges(length: int, target: int) -> tuple[Indices, Floats]:
    """The pixel that each output starts in, and the share of the output that lies beyond it."""
    i = np.arange(target)
    pixel = np.floor(i * step(length, target)).astype(np.intp)
    beyond = ((i + 1) - (pixel + 1) * (target / length)).astype(np.float32)
    return pixel, np.where(beyond <= 0, np.float32(0), beyond - np.floor(beyond))


def linear(pixel: Indices, t: Floats) -> Taps:
    return Taps(pixel[:, None] + np.arange(2), np.stack([1 - t, t], axis=1))


def cubic(length: int, target: int) -> Taps:
    """Keys' kernel with A = -0.75."""
    pixel, t = centres(length, target)
    w0 = ((-0.75 * (t + 1) + 3.75) * (t + 1) - 6) * (t + 1) + 3
    w1 = (1.25 * t - 2.25) * t * t + 1
    w2 = (1.25 * (1 - t) - 2.25) * (1 - t) * (1 - t) + 1
    w3 = 1 - w0 - w1 - w2
    return Taps(pixel[:, None] + np.arange(-1, 3), np.stack([w0, w1, w2, w3], axis=1))


def lanczos(length: int, target: int) -> Taps:
    """Eight taps. The distances are float32, the angles float64."""
    pixel, t = centres(length, target)
    distance = ((t + 3)[:, None] - np.arange(8, dtype=np.float32)).astype(np.float64)
    angle = -distance * math.pi * 0.25
    sine = _TURN_SIN * _sin(angle[:, :1]) + _TURN_COS * _cos(angle[:, :1])
    on_a_pixel = abs(distance) < float(np.float32(1e-6))
    with np.errstate(divide="ignore", invalid="ignore"):
        weight = np.where(on_a_pixel, 1e30, sine / (angle * angle)).astype(np.float32)
    total = add_in_order(weight.T)
    return Taps(pixel[:, None] + np.arange(-3, 5), weight * (1 / total)[:, None])


def area(length: int, target: int) -> Taps:
    """Each pixel weighs its overlap with the output. An overlap of 0.001 or less is dropped."""
    span = step(length, target)
    start = np.arange(target)[:, None] * span
    stop = start + span
    extent = np.minimum(span, length - start)
    last = np.minimum(np.floor(stop), length - 1)  # the pixel that the output stops in
    first_whole = np.minimum(np.ceil(start), last)
    head, tail = first_whole - start, stop - last

    source = first_whole - 1 + np.arange(int((last - first_whole).max()) + 2)
    overlap = np.select(
        [source < first_whole, source < last, source == last],
        [
            np.where(head > 1e-3, head, 0.0),
            1.0,
            np.where(tail > 1e-3, np.minimum(np.minimum(tail, 1.0), extent), 0.0),
        ],
    )
    return Taps(source.astype(np.intp), (overlap / extent).astype(np.float32), overlap > 0)

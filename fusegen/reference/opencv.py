"""`cv2.resize`, as OpenCV 4.10 computes it on x86-64 with IPP off.

Every filter has a horizontal and then a vertical pass, with no rounding to 8 bits between. Taps
clamp to the image. No multiplication is fused with an addition. Where OpenCV's SSE code and its
scalar code add in different orders, the result depends on a value's place in the interleaved row:
see `_body_and_tail`. Results are equal as numbers; the sign of a zero is not modelled.
"""

import sys
from collections.abc import Callable

import numpy as np

from fusegen.ir.pipeline import Filter
from fusegen.reference import opencv_taps
from fusegen.reference.opencv_taps import Floats, Indices, step
from fusegen.reference.pixels import (
    X_AXIS,
    Y_AXIS,
    Pixels,
    Taps,
    add_in_order,
    from_fixed_point,
    products,
    saturate,
)

_WEIGHT_BITS = 11


def resize(image: Pixels, width: int, height: int, filter: Filter) -> Pixels:
    return _FILTERS[filter](image, width, height)


def _nearest(image: Pixels, width: int, height: int) -> Pixels:
    rows = opencv_taps.nearest(image.shape[Y_AXIS], height)
    columns = opencv_taps.nearest(image.shape[X_AXIS], width)
    return image.take(rows, axis=Y_AXIS).take(columns, axis=X_AXIS)


def _bilinear(image: Pixels, width: int, height: int) -> Pixels:
    # For 8-bit images the two branches agree. For floats they round differently.
    if _block(image, width, height) == (2, 2):
        return _block_means(image, 2, 2)
    return _two_taps(image, width, height, opencv_taps.centres)


def _area(image: Pixels, width: int, height: int) -> Pixels:
    if width > image.shape[X_AXIS] or height > image.shape[Y_AXIS]:
        return _two_taps(image, width, height, opencv_taps.edges)  # on both axes
    if block := _block(image, width, height):
        return _block_means(image, *block)
    rows = add_in_order(products(image, opencv_taps.area(image.shape[X_AXIS], width), X_AXIS))
    means = add_in_order(products(rows, opencv_taps.area(image.shape[Y_AXIS], height), Y_AXIS))
    return saturate(means) if image.dtype == np.uint8 else means


def _bicubic(image: Pixels, width: int, height: int) -> Pixels:
    x_taps = opencv_taps.cubic(image.shape[X_AXIS], width)
    y_taps = opencv_taps.cubic(image.shape[Y_AXIS], height)
    if image.dtype != np.uint8:
        return _float_passes(image, x_taps, y_taps)
    x_taps, y_taps = _fixed_point(x_taps), _fixed_point(y_taps)
    rows = add_in_order(products(image, x_taps, X_AXIS))
    # The vector code sums the rows in float32, from the last tap to the first.
    scaled = Taps(y_taps.source, y_taps.weight.astype(np.float32) * np.float32(2.0**-22))
    body = saturate(add_in_order(reversed(list(products(rows, scaled, Y_AXIS)))))
    tail = from_fixed_point(add_in_order(products(rows, y_taps, Y_AXIS)), 2 * _WEIGHT_BITS)
    return _body_and_tail(body, tail, lanes=8)


def _lanczos(image: Pixels, width: int, height: int) -> Pixels:
    x_taps = opencv_taps.lanczos(image.shape[X_AXIS], width)
    y_taps = opencv_taps.lanczos(image.shape[Y_AXIS], height)
    if image.dtype != np.uint8:
        return _float_passes(image, x_taps, y_taps)
    rows = add_in_order(products(image, _fixed_point(x_taps), X_AXIS))
    sums = add_in_order(products(rows, _fixed_point(y_taps), Y_AXIS))  # in 32 bits
    return from_fixed_point(sums, 2 * _WEIGHT_BITS)


def _two_taps(
    image: Pixels, width: int, height: int, positions: Callable[[int, int], tuple[Indices, Floats]]
) -> Pixels:
    pixel, t = positions(image.shape[X_AXIS], width)
    # Beyond the first or last column the fraction is dropped. Beyond the first or last row it is
    # kept, and that row is blended with itself.
    inside = (pixel >= 0) & (pixel < image.shape[X_AXIS] - 1)
    x_taps = opencv_taps.linear(np.maximum(pixel, 0), np.where(inside, t, np.float32(0)))
    y_taps = opencv_taps.linear(*positions(image.shape[Y_AXIS], height))
    if image.dtype != np.uint8:
        x_taps = x_taps._replace(used=x_taps.source < image.shape[X_AXIS])
        return add_in_order(products(add_in_order(products(image, x_taps, X_AXIS)), y_taps, Y_AXIS))
    rows = add_in_order(products(image, _fixed_point(x_taps), X_AXIS)) >> 4
    upper, lower = products(rows, _fixed_point(y_taps), Y_AXIS)
    return from_fixed_point((upper >> 16) + (lower >> 16), 2)


def _float_passes(image: Pixels, x_taps: Taps, y_taps: Taps) -> Pixels:
    """Taps are added from first to last, except in the vertical pass of the vector code."""
    rows = add_in_order(products(image, x_taps, X_AXIS))
    terms = list(products(rows, y_taps, Y_AXIS))
    return _body_and_tail(add_in_order(reversed(terms)), add_in_order(terms), lanes=4)


def _block(image: Pixels, width: int, height: int) -> tuple[int, int] | None:
    """The width and height of the block behind each output, if both steps are whole numbers.

    The test is on `step`, so 49 pixels to 1, whose step is 49.00000000000001, are no block.
    """
    x, y = step(image.shape[X_AXIS], width), step(image.shape[Y_AXIS], height)
    whole = max(abs(x - round(x)), abs(y - round(y))) < sys.float_info.epsilon
    return (round(x), round(y)) if whole else None


def _block_means(image: Pixels, block_width: int, block_height: int) -> Pixels:
    count, channels = block_width * block_height, image.shape[2]
    values = [  # in reading order
        image[y::block_height, x::block_width]
        for y in range(block_height)
        for x in range(block_width)
    ]
    reciprocal = np.float32(1) / np.float32(count)
    two_by_two = block_width == block_height == 2
    if image.dtype == np.uint8:
        sums = add_in_order(value.astype(np.int32) for value in values)
        if two_by_two:
            return from_fixed_point(sums, 2)
        return saturate(sums.astype(np.float32) * reciprocal)

    # Each run of four is summed on its own before it joins the total; the rest join one by one.
    in_runs = count // 4 * 4
    runs = [add_in_order(values[k : k + 4]) for k in range(0, in_runs, 4)]
    means: Pixels = add_in_order(runs + values[in_runs:]) * reciprocal
    if two_by_two and channels in (1, 4):
        body = ((values[0] + values[1]) + (values[2] + values[3])) * reciprocal
        return _body_and_tail(body, means, lanes=4)
    return means


def _fixed_point(taps: Taps) -> Taps:
    """Each weight is rounded on its own, so they need not add up to 2048."""
    return Taps(taps.source, np.rint(taps.weight * (1 << _WEIGHT_BITS)).astype(np.int32))


def _body_and_tail(body: Pixels, tail: Pixels, lanes: int) -> Pixels:
    """Take `body` for the values of each interleaved row that fill whole vectors, else `tail`."""
    _, width, channels = body.shape
    place_in_row = np.arange(width * channels).reshape(width, channels)
    return np.where(place_in_row < width * channels // lanes * lanes, body, tail)


_FILTERS = {
    Filter.NEAREST: _nearest,
    Filter.BILINEAR: _bilinear,
    Filter.BICUBIC: _bicubic,
    Filter.AREA: _area,
    Filter.LANCZOS: _lanczos,
}

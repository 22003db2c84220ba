"""`torch.nn.functional.interpolate` without antialiasing, as its x86-64 builds compute it.

Which products are fused with a sum is its compiler's doing.
"""

from collections.abc import Sequence

import numpy as np

from fusegen.ir.arithmetic import fused_multiply_add as _fma
from fusegen.ir.pipeline import Filter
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

# Up to this width plus height, the float bilinear resize is always the serial one.
_SMALL = 128


def resize(image: Pixels, width: int, height: int, filter: Filter) -> Pixels:
    """Horizontal, then vertical; but the serial filter weighs its four pixels in one sum."""
    radius = int(filter.radius)
    if not filter.takes_floats:
        return _byte_pass(_byte_pass(image, X_AXIS, width, radius), Y_AXIS, height, radius)
    floats = image.astype(np.float32)
    columns = _float_taps(image.shape[X_AXIS], width, radius)
    rows = [(y, w[:, None]) for y, w in _float_taps(image.shape[Y_AXIS], height, radius)]
    is_serial = filter is Filter.TORCH_SERIAL_ALIASED_BILINEAR and image.shape[2] == 3
    if radius == 1 and (is_serial or width + height <= _SMALL):
        result = _sum([(floats[np.ix_(y, x)], v * w) for y, v in rows for x, w in columns])
    else:
        across = _sum([(floats[:, x], weight) for x, weight in columns])
        result = _sum([(across[y], weight) for y, weight in rows])
    return saturate(result) if image.dtype == np.uint8 else result


def bits_for(largest_weight: float) -> int:
    """The most fraction bits, up to Pillow's, that leave every weight within 16 bits."""
    return max(bits for bits in range(23) if int(largest_weight * (1 << bits) + 0.5) < 1 << 15)


def _sum(terms: Sequence[tuple[Pixels, Pixels]]) -> Pixels:
    """Of pixels times weights. Only the second product is rounded."""
    first, (pixels, weight), *others = terms
    total: Pixels = pixels * weight[..., None]
    for pixels, weight in first, *others:
        total = _fma(pixels, weight[..., None], total)
    return total


def _split(position: Pixels, length: int, radius: int) -> tuple[Pixels, Pixels]:
    """Return the taps [output, tap], which may lie outside the image, and the fractions."""
    position = np.maximum(position, 0) if radius == 1 else position
    pixel = np.minimum(np.floor(position.astype(np.float32)), length - 1)
    taps = pixel.astype(np.intp)[:, None] + np.arange(1 - radius, 1 + radius)
    return taps, (position - pixel).clip(0, 1)


def _float_taps(length: int, target: int, radius: int) -> list[tuple[Pixels, Pixels]]:
    """For each tap, every output's pixel and weight."""
    centres = np.arange(target, dtype=np.float32) + np.float32(0.5)
    position = _fma(centres, np.float32(length) / np.float32(target), -0.5)
    source, t = _split(position, length, radius)
    weights = [1 - t, t]
    if radius == 2:
        near = [_fma(x, 1.25, -2.25) * x * x + 1 for x in (t, 1 - t)]
        far = [_fma(_fma(x, -0.75, 3.75), x, -6) * x + 3 for x in (t + 1, 1 - t + 1)]
        weights = [far[0], *near, far[1]]
    return list(zip(source.clip(0, length - 1).T, weights, strict=True))


def _byte_pass(image: Pixels, axis: int, target: int, radius: int) -> Pixels:
    if (length := image.shape[axis]) == target:
        return image
    # A fused multiply-add in float64: with the scale in two parts, only the last sum rounds.
    centres, coarse = np.arange(target) + 0.5, float(np.float32(length / target))
    position = (centres * coarse - 0.5) + centres * (length / target - coarse)
    source, t = _split(position, length, radius)
    x = abs(np.arange(1 - radius, 1 + radius) - t[:, None])
    near, far = (1.25 * x - 2.25) * x * x + 1, ((-0.75 * x + 3.75) * x - 6) * x + 3
    weight = 1 - x if radius == 1 else np.where(x < 1, near, far)

    # Taps beyond an edge join the edge's before rounding. The sums on the way count as weights too.
    source, largest = source.clip(0, length - 1), weight[:, 0].max()
    for k in range(1, 2 * radius):
        joins = source[:, k] == source[:, k - 1]
        weight[joins, k] += weight[joins, k - 1]
        weight[joins, k - 1] = 0
        largest = max(largest, weight[:, k].max())
    bits = bits_for(largest)
    half_away_from_zero = weight * (1 << bits) + np.where(weight < 0, -0.5, 0.5)
    taps = Taps(source, half_away_from_zero.astype(np.int32))
    return from_fixed_point(add_in_order(products(image, taps, axis)), bits)

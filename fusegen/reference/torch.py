"""`torch.nn.functional.interpolate`, as its x86-64 builds compute it."""

import math

import numpy as np

from fusegen.ir.arithmetic import fused_multiply_add as _fma
from fusegen.ir.pipeline import Filter
from fusegen.reference import pillow, torch_aliased
from fusegen.reference.pixels import X_AXIS, Y_AXIS, Pixels, saturate

_PILLOW_TWINS = {
    Filter.TORCH_BILINEAR: Filter.PILLOW_BILINEAR,
    Filter.TORCH_BICUBIC: Filter.PILLOW_BICUBIC,
    Filter.TORCH_LANCZOS: Filter.PILLOW_LANCZOS,
}
_HALF = np.float32(0.5)


def resize(image: Pixels, width: int, height: int, filter: Filter) -> Pixels:
    """Horizontal, then vertical. A float filter rounds an 8-bit image only at the end."""
    if not filter.stretches:
        return torch_aliased.resize(image, width, height, filter)
    if filter in _PILLOW_TWINS:
        return pillow.resize(image, width, height, _PILLOW_TWINS[filter], torch_aliased.bits_for)
    result = image
    for axis, target in (X_AXIS, width), (Y_AXIS, height):
        length = image.shape[axis]
        if length == target:
            continue
        scale = np.float32(length) / np.float32(target)
        centre = (np.arange(target, dtype=np.float32) + _HALF) * scale
        if filter is Filter.TORCH_NEAREST:
            result = result.take(centre.astype(np.intp), axis=axis, mode="clip")
        else:
            lines = result.swapaxes(0, axis).astype(np.float32, order="C")
            result = _filtered(lines, centre, max(scale, np.float32(1)), filter).swapaxes(0, axis)
    return saturate(result) if image.dtype == np.uint8 else result


def _filtered(lines: Pixels, centre: Pixels, stretch: np.float32, filter: Filter) -> Pixels:
    is_cubic = filter is Filter.TORCH_FLOAT_BICUBIC
    radius = stretch * np.float32(2 if is_cubic else 1)
    edges = ((centre + r).astype(np.float64) + 0.5 for r in (-radius, radius))
    first, end = (edge.astype(np.intp).clip(0, len(lines)) for edge in edges)
    count = np.minimum(end - first, 2 * math.ceil(radius) + 1)[:, None]
    tap = np.arange(count.max())
    source = first[:, None] + tap

    offset = (source.astype(np.float32) - centre[:, None]).astype(np.float64) + 0.5
    x = abs((offset * float(np.float32(1) / stretch)).astype(np.float32))
    weight = np.where(tap < count, _cubic(x) if is_cubic else np.maximum(1 - x, 0), np.float32(0))
    weight = weight / np.add.accumulate(weight, axis=1)[:, -1:]

    # The compiler unrolled this sum by four, and made fused multiply-adds of only the remainder.
    is_fused = tap >= count - (count - 1) % 4
    total: Pixels = lines[first] * weight[:, :1, None]
    for k in tap[1:]:
        plain, fused = (np.flatnonzero((k < count[:, 0]) & (is_fused[:, k] == f)) for f in (0, 1))
        total[plain] += lines[source[plain, k]] * weight[plain, k, None, None]
        total[fused] = _fma(lines[source[fused, k]], weight[fused, k, None, None], total[fused])
    return total


def _cubic(x: Pixels) -> Pixels:
    near = _fma(_fma(x, 1.5, -2.5) * x, x, 1)
    far = _fma(_fma(_fma(x, -0.5, 2.5), x, -4), x, 2)
    return np.where(x < 1, near, np.where(x < 2, far, np.float32(0)))

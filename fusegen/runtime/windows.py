"""Merge the logits of sliding windows as mmseg does, in NumPy or on a torch tensor's device."""

import sys
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fusegen.errors import InputError
from fusegen.ir.geometry import Size
from fusegen.runtime.geometry import has_proportions


def merged(logits: Any, boxes: NDArray[np.int64], image: Size, source: Size, aligns: bool) -> Any:
    """Return [classes, H, W] at the source's size. `image` is the tensor without its padding."""
    is_torch = hasattr(logits, "new_zeros")
    logits = logits if is_torch else np.asarray(logits)
    is_float = logits.is_floating_point() if is_torch else logits.dtype.kind == "f"
    if not is_float or logits.ndim != 4 or len(logits) != len(boxes) or 0 in logits.shape:
        raise InputError(
            f"a {source} image has {len(boxes)} windows, so their logits must be floats of "
            f"[{len(boxes)}, classes, H, W], not {logits.dtype} {list(logits.shape)}"
        )
    window, tensor = Size(*boxes[0, 2:].tolist()), boxes[-1, :1:-1].tolist()
    if not has_proportions(logits.shape[2:], window[::-1]):
        raise InputError(f"the logits {list(logits.shape)} do not end in a {window} window's shape")
    shapes = (logits.shape[1], *tensor), tensor
    total, visits = (logits.new_zeros(s) if is_torch else np.zeros(s, logits.dtype) for s in shapes)
    resize = _with_torch if is_torch else _with_numpy
    for each, (left, top, right, bottom) in zip(logits, boxes.tolist(), strict=True):
        total[:, top:bottom, left:right] += resize(each, window, aligns)
        visits[top:bottom, left:right] += 1
    if not visits.all():
        raise InputError("the stride leaves pixels between the windows, which mmseg refuses too")
    total /= visits
    return resize(total[:, : image.height, : image.width], source, aligns)


def _with_torch(planes: Any, size: Size, aligns: bool) -> Any:
    interpolate = sys.modules["torch"].nn.functional.interpolate
    return interpolate(planes[None], size[::-1], mode="bilinear", align_corners=aligns)[0]


def _with_numpy(planes: NDArray[Any], size: Size, aligns: bool) -> NDArray[Any]:
    """torch's bilinear resize, with its float32 positions. torch may fuse the sums' roundings."""
    for axis, after in (2, size.width), (1, size.height):
        if (before := planes.shape[axis]) == after:
            continue
        index, half = np.arange(after, dtype=np.float32), np.float32(0 if aligns else 0.5)
        scale = np.float32(before - aligns) / np.float32(max(after - aligns, 1))
        position = (scale * (index + half) - half).clip(0, before - 1)
        first = position.astype(np.intp)
        weight = (position - np.floor(position)).reshape(-1, *[1] * (2 - axis))
        second = planes.take(np.minimum(first + 1, before - 1), axis)
        planes = planes.take(first, axis) * (1 - weight) + second * weight
    return planes

"""Map a model's predictions from tensor coordinates back to the source image."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fusegen.errors import InputError
from fusegen.runtime.torch_compile import eager
from fusegen.runtime.trace import Trace


@dataclass(frozen=True, eq=False)
class Geometry:
    """The affine maps between an image and its tensor: 2x3 matrices that multiply (x, y, 1)."""

    to_source: NDArray[np.float64]
    from_source: NDArray[np.float64]
    _trace: Trace | None = field(default=None, repr=False)

    def points_to_source(self, points: ArrayLike) -> NDArray[np.float64]:
        """Return [..., 2] points of the tensor, such as keypoints, in source pixels."""
        return _with_last_axis(points, 2) @ self.to_source[:, :2].T + self.to_source[:, 2]

    def boxes_to_source(self, boxes: ArrayLike) -> NDArray[np.float64]:
        """Return [..., 4] boxes (x0, y0, x1, y1) of the tensor in source pixels, unclipped."""
        corners = _with_last_axis(boxes, 4)
        return self.points_to_source(corners.reshape(-1, 2)).reshape(corners.shape)

    @eager
    def rotated_boxes_to_source(self, boxes: ArrayLike) -> NDArray[np.float64]:
        """Return [..., 5] boxes (x, y, width, height, radians) of the tensor in source pixels.

        Unequal scales make a parallelogram of a box. The result has its centre, the lengths of
        its sides, and the direction of the longer one.
        """
        given = _with_last_axis(boxes, 5)
        angle = given[..., 4]
        cos, sin = np.cos(angle), np.sin(angle)
        # The images of the box's two unit axes, as complex numbers.
        x_axis, y_axis = self.to_source[0, :2] + 1j * self.to_source[1, :2]
        along, across = cos * x_axis + sin * y_axis, cos * y_axis - sin * x_axis
        width, height = given[..., 2] * abs(along), given[..., 3] * abs(across)
        # Adding the turn keeps the angle in the range of its convention, such as le90 or le135.
        turn = np.angle(np.where(width >= height, along, -1j * across) * (cos - 1j * sin))
        rest = np.stack([width, height, angle + turn], axis=-1)
        return np.concatenate([self.points_to_source(given[..., :2]), rest], axis=-1)

    @eager
    def mask_to_source(
        self, mask: ArrayLike, fill: Any = 0, *, batch_shape: Sequence[int] | None = None
    ) -> NDArray[Any]:
        """Return a mask [..., H, W] of the tensor at the source's size, by nearest neighbour.

        The mask may have another resolution than the tensor. If the tensor was padded in a batch,
        give that batch's (height, width). Source pixels that the model did not see get `fill`.
        """
        if (trace := self._trace) is None:
            raise InputError("mask_to_source needs the sizes that `kernel.geometry` records")
        array, covered = np.asarray(mask), trace.batch_size(batch_shape)
        if array.ndim < 2 or 0 in array.shape[-2:]:
            raise InputError(f"a mask must be [..., H, W], not {list(array.shape)}")
        if batch_shape is None and not has_proportions(array.shape[-2:], covered[::-1]):
            raise InputError(
                f"the mask {list(array.shape)} does not end in the tensor's {list(covered[::-1])}, "
                "at any scale; if the tensor was padded in a batch, give batch_shape"
            )
        indices, seen = [], []
        for axis, length in enumerate(array.shape[:-3:-1]):
            # No pipeline rotates, so each axis maps by itself.
            scale, shift = self.from_source[axis, [axis, 2]]
            pixels = np.arange(trace.frame[axis])
            # A warp's integers are the centres of pixels, and a resize's are their corners.
            centres = (
                pixels * scale + shift + 0.5 if trace.warps else (pixels + 0.5) * scale + shift
            )
            start, stop = trace.picture(axis)
            seen.append((centres >= start) & (centres < stop))
            indices.append((centres * length / covered[axis]).astype(np.intp).clip(0, length - 1))
        result: NDArray[Any] = array.take(indices[0], axis=-1).take(indices[1], axis=-2)
        try:
            result[..., ~seen[0]] = result[..., ~seen[1], :] = fill
        except (OverflowError, TypeError, ValueError):
            raise InputError(f"a mask of {array.dtype} cannot hold the fill {fill!r}") from None
        return result


def has_proportions(mask: Sequence[int], tensor: Sequence[int]) -> bool:
    """A network's stride may round each side of a smaller mask, by less than a pixel."""
    error = abs(mask[0] * tensor[1] - mask[1] * tensor[0])
    return error == 0 or (mask[0] < tensor[0] and mask[1] < tensor[1] and error < sum(tensor))


def _with_last_axis(values: ArrayLike, length: int) -> NDArray[np.float64]:
    array = np.asarray(values, np.float64)
    if array.shape == (0,):  # an empty list
        return array.reshape(0, length)
    if array.shape[-1:] != (length,):
        raise InputError(
            f"the last axis must have {length} numbers; the shape is {list(array.shape)}"
        )
    return array

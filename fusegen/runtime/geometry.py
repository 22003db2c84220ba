"""Map a model's predictions from tensor coordinates back to the source image."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fusegen.errors import InputError


@dataclass(frozen=True, eq=False)
class Geometry:
    """The affine maps between an image and its tensor: 2x3 matrices that multiply (x, y, 1)."""

    to_source: NDArray[np.float64]
    from_source: NDArray[np.float64]

    def points_to_source(self, points: ArrayLike) -> NDArray[np.float64]:
        """Return [..., 2] points of the tensor, such as keypoints, in source pixels."""
        return _with_last_axis(points, 2) @ self.to_source[:, :2].T + self.to_source[:, 2]

    def boxes_to_source(self, boxes: ArrayLike) -> NDArray[np.float64]:
        """Return [..., 4] boxes (x0, y0, x1, y1) of the tensor in source pixels, unclipped."""
        corners = _with_last_axis(boxes, 4)
        return self.points_to_source(corners.reshape(-1, 2)).reshape(corners.shape)


def _with_last_axis(values: ArrayLike, length: int) -> NDArray[np.float64]:
    array = np.asarray(values, np.float64)
    if array.shape[-1:] != (length,):
        raise InputError(
            f"the last axis must have {length} numbers; the shape is {list(array.shape)}"
        )
    return array

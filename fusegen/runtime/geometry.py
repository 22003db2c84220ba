"""Coordinates, from a kernel's result back to its source image."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fusegen.errors import InputError


@dataclass(frozen=True, eq=False)
class Geometry:
    """Two affine maps, each a 2x3 matrix that takes (x, y, 1)."""

    to_source: NDArray[np.float64]
    from_source: NDArray[np.float64]

    def points_to_source(self, points: ArrayLike) -> NDArray[np.float64]:
        """Map [..., 2] points of the result, such as keypoints."""
        return _with_last_axis(points, 2) @ self.to_source[:, :2].T + self.to_source[:, 2]

    def boxes_to_source(self, boxes: ArrayLike) -> NDArray[np.float64]:
        """Map [..., 4] boxes of the result, each (x0, y0, x1, y1). They are not clipped."""
        corners = _with_last_axis(boxes, 4)
        return self.points_to_source(corners.reshape(-1, 2)).reshape(corners.shape)


def _with_last_axis(values: ArrayLike, length: int) -> NDArray[np.float64]:
    array = np.asarray(values, np.float64)
    if array.shape[-1:] != (length,):
        raise InputError(
            f"the last axis must have {length} numbers; the shape is {list(array.shape)}"
        )
    return array

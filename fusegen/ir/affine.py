"""Affine maps, solved and inverted in OpenCV's order of float64 operations.

The order matters: a closed form now and then moves a sampling position by 1/32 of a pixel.
"""

import math
import sys
from typing import NamedTuple

Triangle = tuple[tuple[float, float], ...]

_SMALLEST_PIVOT = 100 * sys.float_info.epsilon


class Affine(NamedTuple):
    """x' = a x + b y + c, y' = d x + e y + f."""

    a: float
    b: float
    c: float
    d: float
    e: float
    f: float


IDENTITY = Affine(1, 0, 0, 0, 1, 0)


def through_triangles(source: Triangle, target: Triangle) -> Affine | None:
    """`cv2.getAffineTransform`: elimination with partial pivoting. None if `source` is flat."""
    rows = []
    for (x, y), (u, v) in zip(source, target, strict=True):
        rows += [[x, y, 1.0, 0.0, 0.0, 0.0, u], [0.0, 0.0, 0.0, x, y, 1.0, v]]

    for i in range(6):
        pivot = max(range(i, 6), key=lambda j: abs(rows[j][i]))  # the first of equals
        if not abs(rows[pivot][i]) >= _SMALLEST_PIVOT:
            return None
        rows[i], rows[pivot] = rows[pivot], rows[i]
        reciprocal = -1 / rows[i][i]
        for row in rows[i + 1 :]:
            factor = row[i] * reciprocal
            for k in range(i + 1, 7):
                row[k] += factor * rows[i][k]

    solution = [0.0] * 6
    for i in reversed(range(6)):
        rest = rows[i][6]
        for k in range(i + 1, 6):
            rest -= rows[i][k] * solution[k]
        solution[i] = rest / rows[i][i]
    return Affine(*solution)


def inverse(m: Affine) -> Affine | None:
    """The map from the output to the input that `cv2.warpAffine` samples by, if there is one."""
    determinant = m.a * m.e - m.b * m.d
    if determinant == 0 or not math.isfinite(determinant):
        return None
    scale = 1 / determinant
    a, b, d, e = m.e * scale, m.b * -scale, m.d * -scale, m.a * scale
    return Affine(a, b, -a * m.c - b * m.f, d, e, -d * m.c - e * m.f)

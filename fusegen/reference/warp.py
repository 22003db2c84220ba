"""`cv2.warpAffine` of an 8-bit image: bilinear, at positions rounded to 1/32 of a pixel."""

import numpy as np

from fusegen.ir.affine import inverse
from fusegen.ir.geometry import Placement
from fusegen.ir.pipeline import Border, Warp
from fusegen.reference.padding import pad
from fusegen.reference.pixels import Pixels, add_in_order, from_fixed_point


def warp(image: Pixels, placement: Placement, value: tuple[float, ...]) -> Pixels:
    if is_scipys(placement):
        return scipy_warp(image, placement)
    back = inverse(placement.matrix) if placement.matrix else None
    assert back is not None
    x, y = np.arange(placement.after.width), np.arange(placement.after.height)[:, None]
    x32 = _in_32nds(back.b * y + back.c, back.a * x)
    y32 = _in_32nds(back.e * y + back.f, back.d * x)

    # Each tap outside the image takes the border value, so a border of one pixel is enough.
    framed = pad(image, (1, 1, 1, 1), Border.CONSTANT, value)
    columns, rows = _taps(x32, framed.shape[1]), _taps(y32, framed.shape[0])
    terms = (
        framed[row, column] * (wy * wx)[..., None] for row, wy in rows for column, wx in columns
    )
    return from_fixed_point(add_in_order(terms), 10)


def _in_32nds(row_part: Pixels, column_part: Pixels) -> Pixels:
    """The two parts of a position are rounded to 1/1024 apart, and their sum to 1/32."""
    row_part, column_part = (np.rint(p * 1024).astype(np.int32) for p in (row_part, column_part))
    position: Pixels = (row_part + 16 + column_part) >> 5
    return position


def _taps(position: Pixels, framed_length: int) -> list[tuple[Pixels, Pixels]]:
    """The two pixels around each position, as indices into the framed image, with their weights."""
    first, fraction = (position >> 5) + 1, position & 31
    return [
        (np.clip(first, 0, framed_length - 1), 32 - fraction),
        (np.clip(first + 1, 0, framed_length - 1), fraction),
    ]


def is_scipys(placement: Placement) -> bool:
    return isinstance(placement.step, Warp) and placement.step.scipy


def scipy_warp(image: Pixels, placement: Placement) -> Pixels:
    """`scipy.ndimage.affine_transform` of order 1, for a scale and a shift. It sums in float64."""
    assert placement.matrix
    (a, _, c, _, e, f), before, after = placement.matrix, placement.before, placement.after
    columns = _scipy_taps(a, c, before.width, after.width)
    rows = _scipy_taps(e, f, before.height, after.height)
    terms = (
        image[row[:, None], column] * wy[:, None, None] * wx[:, None]
        for row, wy in rows
        for column, wx in columns
    )
    return (add_in_order(terms) + 0.5).astype(np.uint8)


def _scipy_taps(scale: float, shift: float, length: int, n: int) -> list[tuple[Pixels, Pixels]]:
    """A position outside the image gives 0, with no blending at the edge."""
    position = np.arange(n) * (1 / scale) - shift * (1 / scale)
    is_inside = (position >= 0) & (position <= length - 1)
    first = position.clip(0, length - 1).astype(np.intp)
    near = 1 - (position - first)
    second = np.minimum(first + 1, length - 1)
    return [(first, near * is_inside), (second, (1 - near) * is_inside)]

"""The crops and layouts of a clip, which mmaction2 and the SDK have in common."""

from collections.abc import Callable, Sequence
from typing import Any

from fusegen.ir import sizes
from fusegen.ir.formula import (
    HEIGHT,
    ITEM,
    WIDTH,
    formula,
    if_equal,
    if_less,
    minimum,
    quotient_and_remainder,
    round_down,
)
from fusegen.ir.geometry import Size
from fusegen.ir.pipeline import Crop, Flip, Point, Requirement, Step

Crops = tuple[tuple[Step, ...], dict[str, Any]]
"""The steps that follow the earlier ones, and the fields that the pipeline needs for them."""


def three_crops(earlier: Sequence[Step], size: Size) -> Crops:
    """The start, the end and the middle of the side that is longer than the crop's."""
    halves = if_less(ITEM, 1, 0, 3 - ITEM)
    x, y = round_down((WIDTH - size.width) / 2), round_down((HEIGHT - size.height) / 2)
    crop = Crop(sizes.fixed(*size), Point(x * halves, y * halves))
    width, height = sizes.after(earlier)
    spare = minimum(width - size.width, height - size.height)
    fits = Requirement(spare, formula(0), f"ThreeCrop needs a side as long as its {size} crop's")
    return (crop,), {"count": formula(3), "requirements": (fits,)}


def ten_crops(earlier: Sequence[Step], size: Size) -> Crops:
    """The four corners and the centre, each followed by its mirror image."""
    place, is_mirrored = quotient_and_remainder(ITEM, 2)
    row, column = quotient_and_remainder(place, 2)
    x, y = (
        round_down((side - kept) / 4) * if_equal(place, 4, 2, 4 * index)
        for side, kept, index in ((WIDTH, size.width, column), (HEIGHT, size.height, row))
    )
    return (Crop(sizes.fixed(*size), Point(x, y)), Flip(is_mirrored)), {"count": formula(10)}


CROPS: dict[str, Callable[[Sequence[Step], Size], Crops]] = {
    "ThreeCrop": three_crops,
    "TenCrop": ten_crops,
}
# The order of the axes for each `input_format`. A group is one of mmaction2's clips.
ORDERS = {"NCHW": "item group channel y x", "NCTHW": "item group channel frame y x"}

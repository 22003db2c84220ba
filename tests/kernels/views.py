"""Programs with several items and a view. Those of one kind differ only in their numbers."""

from typing import NamedTuple

from hypothesis import strategies as st

from fusegen.ir import sizes
from fusegen.ir.encoding import encode
from fusegen.ir.formula import (
    FRAMES,
    HEIGHT,
    ITEM,
    SOURCE_WIDTH,
    WIDTH,
    fold,
    formula,
    if_less,
    minimum,
    quotient_and_remainder,
    round_down,
    square_root,
)
from fusegen.ir.pipeline import Color, Crop, Filter, Flip, Pipeline, Point, Resize, SizeRule
from fusegen.ir.views import COORDINATES, Dim, view
from tests.kernels.programs import IMAGENET

LEADING, PIXELS = list(Dim)[:3], list(Dim)[3:]


class Case(NamedTuple):
    order: tuple = tuple(Dim)
    patch: tuple = (2, 2)
    block: tuple = (1, 1)
    cells: tuple = (1, 1)
    """The size of an item, in blocks."""
    group: int = 1
    count: int = 1
    spare: int = 0

    @property
    def size(self):
        return tuple(p * b * n for p, b, n in zip(self.patch, self.block, self.cells, strict=True))

    def view(self, row_shape, order=None, **options):
        lengths = {"x": self.patch[0], "y": self.patch[1], "frame": self.group}
        lengths |= {"patch_x": self.block[0], "patch_y": self.block[1]}
        order = " ".join(dim.value for dim in order or self.order)
        return view(order, row_shape, **lengths, **options)


@st.composite
def cases(draw):
    def pairs(most):
        return st.tuples(st.integers(1, most), st.integers(1, most))

    patch = draw(pairs(3) | st.tuples(st.sampled_from([8, 14, 16, 17, 33]), st.integers(1, 5)))
    numbers = st.integers(1, 3), st.integers(1, 5), st.integers(0, 40)
    order = tuple(draw(st.permutations(list(Dim))))
    return Case(order, patch, draw(pairs(2)), draw(pairs(3)), *map(draw, numbers))


def _count(case):
    """It depends on the image."""
    return case.count + quotient_and_remainder(SOURCE_WIDTH, 2)[1]


def _windows(width, height, filter):
    """They overlap, in a resized image that they share. Every other one is flipped."""
    resize = Resize(sizes.fixed(width + 12, height + 6), filter)
    crop = Crop(sizes.fixed(width, height), Point(ITEM * 2, ITEM))
    return resize, crop, Flip(quotient_and_remainder(ITEM, 2)[1])


def _clip(case):
    """Whole rows and columns, with the other axes in any order among them."""
    finer = [dim for dims in COORDINATES[2:4] for dim in dims[:2]]
    order = [dim for dim in case.order if dim not in finer]
    stored = case.view((3, HEIGHT, WIDTH), order, stacks=True, takes_clips=True)
    steps = *_windows(*case.size, Filter.BILINEAR), IMAGENET
    return encode(Pipeline(Color.RGB, steps, view=stored, count=minimum(case.count, FRAMES + 2)))


def _patches(case):
    """Each patch is one run, of planes or of pixels."""
    last = [Dim.Y, Dim.X, Dim.CHANNEL][: 2 + case.spare % 2]
    order = [*(dim for dim in case.order if dim not in last), *last]
    stored = case.view((1 + case.spare,), order, min_rows=case.spare % 3 * 50)
    steps = *_windows(*case.size, Filter.PILLOW_BICUBIC), IMAGENET
    return encode(Pipeline(Color.BGR, steps, view=stored, count=_count(case)))


def _scattered(case):
    """Bytes, with any order of axes that is not one of patches. The items share no resize."""
    order = [*(dim for dim in case.order if dim is not Dim.Y)]
    order.insert(case.spare % 7, Dim.Y)
    crop = Crop(SizeRule(WIDTH - ITEM, HEIGHT, "less"), Point(ITEM, formula(0)))
    steps = crop, Resize(sizes.fixed(*case.size), Filter.BILINEAR)
    stored = case.view((5, 1 + case.spare), order, stacks=True)
    return encode(Pipeline(Color.BGR, steps, view=stored, count=_count(case)))


def _roomy(case):
    """Items of several sizes. Each is as wide as the square root of the best of a list says."""
    width, height = case.size
    rows = [(i * 5 % 7, (i % 3 + 1) ** 2) for i in range(1 + case.spare)]

    def nearest(best, row):
        gap = (row[0] - ITEM) * (row[0] - ITEM)
        return [
            if_less(gap, best[0], new, old) for new, old in zip((gap, row[1]), best, strict=True)
        ]

    _, square = fold(rows, (1000, 1), nearest)
    size = SizeRule(round_down(square_root(square)) * width, formula(height), "its own")
    leading = [dim for dim in case.order if dim in LEADING]
    room = 9 * width * height + case.spare
    stored = case.view(
        (room,), [*leading, *PIXELS[::3], *PIXELS[1::3], *PIXELS[2::3]], room=room, takes_clips=True
    )
    pipeline = Pipeline(
        Color.RGB, (Resize(size, Filter.BILINEAR), IMAGENET), view=stored, count=formula(case.count)
    )
    return encode(pipeline, "int8", None, 0.02, case.spare - 20)


VIEWED = {"clip": _clip, "patches": _patches, "scattered": _scattered, "roomy": _roomy}

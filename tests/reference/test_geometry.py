import math

import pytest

from fusegen.errors import InputError
from fusegen.ir import sizes
from fusegen.ir.formula import BOX_X0, BOX_X1, BOX_Y0, WIDTH, formula, round_half_even
from fusegen.ir.geometry import output_size, place, source_size
from fusegen.ir.pipeline import (
    MAX_SIDE,
    Crop,
    Filter,
    Matrix,
    Pad,
    PixelFormat,
    Resize,
    SizeRule,
    ToFloat,
    Warp,
)
from tests.reference.helpers import pipeline_of


def resize(rule):
    return Resize(rule, Filter.BILINEAR)


ZOOM = 8 / (BOX_X1 - BOX_X0)
ONTO_BOX = Warp(
    sizes.fixed(8, 8),
    Matrix((ZOOM, formula(0), 0 - ZOOM * BOX_X0, formula(0), ZOOM, 0 - ZOOM * BOX_Y0)),
    (0, 0, 0),
)


def test_each_step_starts_from_the_one_before():
    crop = sizes.centre_crop(224, 224, round_half_even)
    pipeline = pipeline_of(resize(sizes.short_edge(256)), ToFloat(), crop)
    assert [(p.before, p.after, p.corner) for p in place(pipeline, (500, 375))] == [
        ((500, 375), (341, 256), (0, 0)),
        ((341, 256), (341, 256), (0, 0)),
        ((341, 256), (224, 224), (58, 16)),
    ]
    assert output_size(pipeline, (500, 375)) == (224, 224)
    assert output_size(pipeline_of(), (5, 3)) == (5, 3)


def test_the_default_box_is_the_whole_image_and_a_box_may_lie_outside():
    assert place(pipeline_of(ONTO_BOX), (16, 9))[0].matrix == (0.5, 0, 0, 0, 0.5, 0)
    assert place(pipeline_of(ONTO_BOX), (16, 9), (-8, 20, -4, 30))[0].matrix == (
        2,
        0,
        16,
        0,
        2,
        -40,
    )


@pytest.mark.parametrize(
    ("step", "source", "words"),
    [
        (
            resize(sizes.keep_ratio(sizes.fixed(100, 100))),
            (1, 1000),
            "0x100: a side rounds to zero",
        ),
        (resize(sizes.short_edge(800)), (1, 10**6), "800x800000000: no side may exceed"),
        (resize(SizeRule(1 / (WIDTH - 4), WIDTH, "odd")), (4, 4), "no finite size"),
        (Crop(sizes.fixed(5, 2), sizes.TOP_LEFT), (4, 4), "outside the 4x4 image"),
        (Pad(sizes.fixed(8, 3), sizes.TOP_LEFT, (0, 0, 0)), (4, 4), "cannot hold the 4x4 image"),
        (ToFloat(), (0, 4), "the image is 0x4"),
        (ToFloat(), (MAX_SIDE + 1, 4), "each side must be"),
    ],
)
def test_sizes_that_cannot_be(step, source, words):
    with pytest.raises(InputError, match=words):
        place(pipeline_of(step), source)


@pytest.mark.parametrize(
    ("box", "words"),
    [
        ((1, 1, 1, 5), "empty"),
        ((5, 1, 1, 5), "inverted"),
        ((1, math.nan, 4, 5), "not a finite number"),
        ((1, 1, math.inf, 5), "not a finite number"),
        ((1, 2, 3), "four numbers"),
        ((0, 0, 1e-300, 1), "too small or too large"),
        ((0, 0, 1e8, 1e8), "on or near the image"),
    ],
)
def test_boxes_that_cannot_be(box, words):
    with pytest.raises(InputError, match=words):
        place(pipeline_of(ONTO_BOX), (16, 16), box)


def test_the_size_of_an_array():
    assert source_size((6, 8), PixelFormat.NV12) == (8, 4)
    assert source_size((6, 8, 1), PixelFormat.GRAY) == (8, 6)
    assert source_size((6, 8, 4), PixelFormat.BGRA) == (8, 6)


@pytest.mark.parametrize(
    ("shape", "format"),
    [((6, 7), "NV12"), ((7, 8), "NV21"), ((6, 8), "BGR"), ((6, 8, 3), "GRAY"), ((6,), "GRAY")],
)
def test_arrays_that_do_not_suit_their_format(shape, format):
    with pytest.raises(InputError, match=format):
        source_size(shape, PixelFormat[format])

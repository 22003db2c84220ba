"""Each way in which two pipelines can differ is found, named and measured alone."""

from dataclasses import replace

import numpy as np
import pytest

from fusegen.ir import sizes
from fusegen.ir.formula import round_half_even, round_half_up
from fusegen.ir.geometry import Size
from fusegen.ir.pipeline import (
    Border,
    Color,
    Filter,
    Layout,
    Normalize,
    Pad,
    Pipeline,
    Resize,
    SwapChannels,
    ToFloat,
)
from fusegen.tools.explain.comparison import compare
from fusegen.tools.explain.samples import Sample

SAMPLE = Sample(Size(50, 37))
RESIZE = Resize(sizes.short_edge(24), Filter.BILINEAR)
NORMALIZE = Normalize((120, 110, 100), (60, 50, 40))
PAD = Pad(sizes.multiple_of(32), sizes.TOP_LEFT, (0, 0, 0))


def bgr(*steps):
    return Pipeline(Color.BGR, steps)


def crop(rounding):
    return sizes.centre_crop(16, 16, rounding)


@pytest.mark.parametrize(
    ("evaluated", "sdk", "words"),
    [
        (
            bgr(replace(RESIZE, filter=Filter.PILLOW_BICUBIC)),
            bgr(RESIZE),
            "Pillow's antialiased bicubic",
        ),
        (
            bgr(RESIZE),
            bgr(replace(RESIZE, size=sizes.fixed(24, 24))),
            "to 24x24, which gives 24x24",
        ),
        (
            bgr(crop(round_half_even)),
            bgr(crop(round_half_up)),
            "at (17, 11), where evaluation had 16x16 at (17, 10)",
        ),
        (bgr(RESIZE, PAD), bgr(RESIZE), "leaves out a pad to a multiple of 32"),
        (bgr(RESIZE), bgr(RESIZE, crop(round_half_up)), "adds a crop to the middle 16x16"),
        (bgr(RESIZE), bgr(crop(round_half_up)), "Evaluation did a resize to short edge 24"),
        (bgr(PAD, NORMALIZE), bgr(NORMALIZE, PAD), "amounts to (120, 110, 100); evaluation used 0"),
        (bgr(replace(PAD, border=Border.EDGE)), bgr(PAD), "evaluation used the edge pixel"),
        (
            bgr(SwapChannels(), NORMALIZE),
            bgr(NORMALIZE),
            "gives the model BGR; evaluation gave it RGB",
        ),
        (bgr(NORMALIZE), bgr(replace(NORMALIZE, mean=(0, 0, 0))), "normalises with mean 0"),
        (bgr(NORMALIZE), bgr(replace(NORMALIZE, reciprocal=True)), "multiplies by 1 / std"),
        (bgr(ToFloat(), RESIZE), bgr(RESIZE, ToFloat()), "resizes 8-bit values"),
        (bgr(RESIZE, ToFloat()), bgr(ToFloat(), RESIZE), "resizes floats"),
        (
            bgr(RESIZE, replace(RESIZE, size=sizes.multiple_of(32))),
            bgr(RESIZE),
            "leaves out a resize to a multiple",
        ),
        (
            bgr(replace(RESIZE, size=sizes.fixed(9, 9)), RESIZE),
            bgr(RESIZE),
            "leaves out a resize to 9x9",
        ),
    ],
)
def test_a_single_difference_accounts_for_the_whole(evaluated, sdk, words):
    comparison = compare(evaluated, sdk, SAMPLE)
    (difference,) = comparison.differences
    assert words in difference.words
    assert difference.effect == comparison.total and comparison.total.differs


def test_other_ways_to_say_the_same_are_no_difference():
    backwards = Normalize(NORMALIZE.mean[::-1], NORMALIZE.std[::-1])
    idle = replace(PAD, size=sizes.multiple_of(1))
    comparison = compare(
        bgr(RESIZE, SwapChannels(), NORMALIZE),
        bgr(RESIZE, idle, ToFloat(), backwards, SwapChannels()),
        SAMPLE,
    )
    assert comparison.differences == [] and not comparison.total.differs


def test_a_difference_that_the_sample_hides_is_measured_on_another_image():
    comparison = compare(bgr(crop(round_half_even)), bgr(crop(round_half_up)), Sample(Size(20, 20)))
    (difference,) = comparison.differences
    assert not comparison.total.differs
    assert difference.effect.differs and difference.effect.source != (20, 20)


def test_differences_are_in_levels_of_the_source():
    white = Sample(Size(32, 24), photo=np.full((24, 32, 3), 255, np.uint8))
    total = compare(bgr(PAD, NORMALIZE), bgr(replace(PAD, value=(8, 8, 8)), NORMALIZE), white).total
    assert (total.largest, total.mean, total.share) == pytest.approx((8, 2, 0.25), rel=1e-5)


@pytest.mark.parametrize(
    ("sdk", "words"),
    [
        (Pipeline(Color.GRAY, ()), "gives the model gray"),
        (Pipeline(Color.BGR, (), Layout.HWC), "stores HWC"),
        (bgr(ToFloat()), "stores float32"),
    ],
)
def test_differences_of_form_are_named_without_a_measure(sdk, words):
    (difference,) = compare(bgr(), sdk, SAMPLE).differences
    assert words in difference.words and difference.effect is None

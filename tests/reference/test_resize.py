"""Every resampler against the library that it is named after."""

import numpy as np
import pytest
from hypothesis import given, settings, strategies as st

from fusegen import reference
from fusegen.errors import UnsupportedError
from fusegen.ir.pipeline import Filter, Normalize, Resize, ToFloat
from fusegen.ir.sizes import fixed
from tests.reference.helpers import assert_equals_libraries, noise, pipeline_of

OPENCV = [filter for filter in Filter if filter.is_opencv]
every_resampler = pytest.mark.parametrize(
    ("filter", "floats"),
    [pytest.param(filter, False, id=filter.name) for filter in Filter if not filter.is_torch]
    + [pytest.param(filter, True, id=f"{filter.name}-float") for filter in OPENCV],
)
sides = st.integers(1, 12) | st.integers(1, 150)
factors = st.integers(1, 7)
channel_counts = st.sampled_from([1, 3])


def check(filter, floats, image, width, height):
    channels = image.shape[2]
    # Whole numbers add up exactly in any order, so they would hide a wrong one.
    fractions = [Normalize((103.53,) * channels, (57.375,) * channels)] if floats else []
    resize = Resize(fixed(width, height), filter)
    assert_equals_libraries(pipeline_of(*fractions, resize, channels=channels), image)


@every_resampler
@settings(max_examples=80)
@given(w=sides, h=sides, width=sides, height=sides, channels=channel_counts)
def test_any_size(filter, floats, w, h, width, height, channels):
    check(filter, floats, noise(w, h, channels), width, height)


@every_resampler
@settings(max_examples=30)
@given(w=st.integers(1, 30), h=st.integers(1, 9), kx=factors, ky=factors, channels=channel_counts)
def test_whole_ratios_both_ways(filter, floats, w, h, kx, ky, channels):
    check(filter, floats, noise(w * kx, h * ky, channels), w, h)
    check(filter, floats, noise(w, h, channels), w * kx, h * ky)


@every_resampler
@pytest.mark.parametrize("channels", [1, 3])
def test_halving_at_every_tail_length(filter, floats, channels):
    for width in range(1, 19):
        check(filter, floats, noise(2 * width, 40, channels), width, 20)


@every_resampler
@pytest.mark.parametrize(
    ("source", "target"),
    [
        ((1, 1), (9, 5)),
        ((1, 700), (40, 3)),
        ((700, 1), (1, 40)),
        ((98, 196), (2, 4)),  # a step of 49 is not whole in float64
        ((2003, 8), (2001, 7)),  # area drops overlaps below 0.001
        ((3, 2), (4001, 3)),
        ((640, 427), (383, 256)),
    ],
)
def test_awkward_sizes(filter, floats, source, target):
    check(filter, floats, noise(*source), *target)


def test_the_tail_of_an_8_bit_bicubic_row_is_integer_arithmetic():
    # The two forms differ in about one byte in 10,000, so this takes many rows of mostly tail.
    for width in 7, 15:
        check(Filter.BICUBIC, False, noise(20, 9000, 1), width, 24000)


@pytest.mark.parametrize("filter", Filter)
def test_overshoot_saturates(filter):
    check(filter, False, (noise(40, 30) > 127).astype(np.uint8) * 255, 93, 77)


def test_pillow_refuses_floats():
    pipeline = pipeline_of(ToFloat(), Resize(fixed(2, 2), Filter.PILLOW_BICUBIC))
    with pytest.raises(UnsupportedError, match="8-bit"):
        reference.run(pipeline, noise(4, 4))

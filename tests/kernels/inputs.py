"""Random sizes and images, and the oracle for them."""

import numpy as np
from hypothesis import strategies as st

from fusegen import reference
from fusegen.ir.formats import PixelFormat
from fusegen.reference import libraries
from tests.kernels.backends import ON_X86

YUV = (PixelFormat.NV12, PixelFormat.NV21)
CHANNELS = {PixelFormat.BGR: 3, PixelFormat.RGB: 3, PixelFormat.BGRA: 4}

# Small sides meet the edge cases; larger ones fill several vectors and leave every tail.
sides = st.integers(1, 9) | st.integers(10, 70) | st.integers(71, 300)
formats = st.sampled_from(PixelFormat)
seeds = st.integers(0, 2**32 - 1)

# Elsewhere OpenCV's own arithmetic differs, and the reference stands in for that of x86-64.
oracle = libraries.run if ON_X86 else reference.run


@st.composite
def resizes(draw):
    """A source size and a target, often at a whole ratio, where filters change their arithmetic."""
    if draw(st.integers(0, 2)):
        return draw(st.tuples(sides, sides)), draw(st.tuples(sides, sides))
    small = draw(st.tuples(st.integers(1, 70), st.integers(1, 20)))
    ratio = draw(st.integers(1, 6))
    large = small[0] * ratio, small[1] * draw(st.just(ratio) | st.integers(1, 6))
    return (large, small) if draw(st.integers(0, 3)) else (small, large)


def noise(size, format, seed):
    """An image with runs of black and white in it, which drive the filters into saturation."""
    width, height = size
    if format in YUV:
        shape = ((height + height % 2) * 3 // 2, width + width % 2)
    else:
        shape = (height, width, CHANNELS.get(format, 1))
    levels = np.random.default_rng(seed).integers(-64, 320, shape)
    return levels.clip(0, 255).astype(np.uint8)


def assert_same_bits(got, want):
    assert (got.shape, got.dtype) == (want.shape, want.dtype)
    differ = np.argwhere(got.view(f"u{got.itemsize}") != want.view(f"u{got.itemsize}"))
    if len(differ):
        at = tuple(differ[0])
        raise AssertionError(f"{len(differ)} of {got.size} differ; {at}: {got[at]} != {want[at]}")

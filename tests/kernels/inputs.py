"""Random sizes and images, and the oracle for them."""

import numpy as np
from hypothesis import strategies as st

from fusegen import reference
from fusegen.ir.formats import YuvCoding, YuvMatrix
from tests.kernels.backends import ON_X86
from tests.reference.helpers import run_in_libraries

CODINGS = [YuvCoding(matrix, full_range) for matrix in YuvMatrix for full_range in (False, True)]

# Small sides meet the edge cases; larger ones fill several vectors and leave every tail.
sides = st.integers(1, 9) | st.integers(10, 70) | st.integers(71, 300)
seeds = st.integers(0, 2**32 - 1)

# Elsewhere OpenCV's own arithmetic differs, and the reference stands in for that of x86-64.
oracle = run_in_libraries if ON_X86 else reference.run


@st.composite
def resizes(draw):
    """A source size and a target, often at a whole ratio, where filters change their arithmetic."""
    if draw(st.integers(0, 2)):
        return draw(st.tuples(sides, sides)), draw(st.tuples(sides, sides))
    small = draw(st.tuples(st.integers(1, 70), st.integers(1, 20)))
    ratio = draw(st.integers(1, 6))
    large = small[0] * ratio, small[1] * draw(st.just(ratio) | st.integers(1, 6))
    return (large, small) if draw(st.integers(0, 3)) else (small, large)


def noise(size, format, seed, depth="uint8"):
    """An image with runs of black and white in it, which drive the filters into saturation.

    Now and then a float image has NaNs and infinities, as rasters do where they have no data.
    """
    rng = np.random.default_rng(seed)
    width, height = (n + -n % step for n, step in zip(size, format.subsampling, strict=True))
    shape = (*format.array_shape(width, height), 1)[: 2 if format.subsampling == (2, 2) else 3]
    if depth == "float32":
        image = rng.normal(100, 900, shape).astype(depth)
        holes = rng.random(shape) < (0.03 if seed % 3 == 0 else 0)
        image[holes] = rng.choice([np.nan, np.inf, -np.inf], holes.sum())
        return image
    levels = np.iinfo(depth).max + 1
    return rng.integers(-levels // 4, levels * 5 // 4, shape).clip(0, levels - 1).astype(depth)


def assert_same_bits(got, want):
    assert (got.shape, got.dtype) == (want.shape, want.dtype)
    if got.dtype.kind == "f" and np.isnan(want).any():  # Their sign and payload do not count.
        got, want = (np.where(np.isnan(each), np.nan, each) for each in (got, want))
    differ = np.argwhere(got.view(f"u{got.itemsize}") != want.view(f"u{got.itemsize}"))
    if len(differ):
        at = tuple(differ[0])
        raise AssertionError(f"{len(differ)} of {got.size} differ; {at}: {got[at]} != {want[at]}")

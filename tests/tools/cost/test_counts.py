import numpy as np
import pytest
from hypothesis import given, strategies as st

from fusegen import reference
from fusegen.ir import sizes
from fusegen.ir.encoding import encode
from fusegen.ir.formats import PixelFormat
from fusegen.ir.formula import round_down
from fusegen.ir.pipeline import Border, Color, Filter, Normalize, Pad, Pipeline, Resize
from fusegen.resolve import resolve_image
from fusegen.tools.counts import Work, count
from tests.runtime.helpers import POSE

NORMALIZE = Normalize((1.0,) * 3, (2.0,) * 3)


def program_of(*steps, color=Color.BGR, **encoding):
    return encode(Pipeline(color, steps), **encoding)


def test_each_step_is_counted_fused_and_unfused():
    resize = Resize(sizes.fixed(20, 10), Filter.BILINEAR)
    counts = count(program_of(resize, sizes.centre_crop(10, 4, round_down), NORMALIZE), (80, 40))
    assert {step.name: (step.unfused, step.fused) for step in counts.steps} == {
        # Each output reads the middle 2 of 4 columns and rows: 38 columns span 10 outputs.
        "Load": (Work(), Work(8 * 38 * 3, 0, 0)),
        "Resize": (
            Work(20 * 78 * 3, 600, 4 * 20 * (20 + 10) * 3),
            Work(0, 0, 4 * 10 * (8 + 4) * 3),
        ),
        "Crop": (Work(), Work()),
        "Normalize": (Work(120, 480, 240), Work(0, 0, 240)),
        "Store": (Work(480, 480, 0), Work(0, 480, 0)),
    }
    assert counts.fused == Work(912, 480, 1680)
    assert counts.unfused.bytes == 4680 + 600 + 600 + 960


@pytest.mark.parametrize("filter", [Filter.BILINEAR, Filter.BICUBIC, Filter.LANCZOS])
@pytest.mark.parametrize("ratio", [3, 5])
def test_rows_with_no_weight_are_not_counted(filter, ratio):
    program = program_of(Resize(sizes.fixed(1, 12), filter), color=Color.GRAY)
    counts = count(program, (1, 12 * ratio), PixelFormat.GRAY)
    assert counts.fused.read == 12 < counts.unfused.read


def test_bytes_follow_the_format_and_the_element():
    half = count(program_of(NORMALIZE, dtype="float16"), (8, 4), PixelFormat.NV12)
    assert (half.fused.read, half.fused.written) == (48, 192)
    byte = count(program_of(NORMALIZE, dtype="int8", scale=1), (8, 4), PixelFormat.BGRA)
    assert byte.fused == Work(128, 96, 4 * 96)


def test_padding_is_written_but_not_read():
    for border in Border:
        pad = Pad(sizes.fixed(16, 16), sizes.TOP_LEFT, (0.0,) * 3, border)
        assert count(program_of(pad), (8, 4)).fused == Work(96, 768, 0)


def test_a_warp_reads_only_around_its_box():
    program = encode(resolve_image(POSE).pipeline)
    # With its margin of a quarter, this box is 96x128.
    inside = count(program, (1920, 1080), box=(500, 500, 576.8, 602.4)).fused
    assert 96 * 128 * 3 <= inside.read <= 98 * 130 * 3
    assert count(program, (100, 100), box=(500, 500, 600, 600)).fused.read == 0


@given(st.sampled_from(Filter), st.integers(1, 40), st.integers(1, 12))
def test_the_rows_counted_are_those_that_the_result_depends_on(filter, height, target):
    program = program_of(Resize(sizes.fixed(1, target), filter), color=Color.GRAY)
    impulses = np.eye(height, dtype=np.uint8)[..., None] * 255
    # A row matters if it lifts a black image or lowers a white one.
    matter = sum(
        reference.run(program.pipeline, row, PixelFormat.GRAY).max() > 0
        or reference.run(program.pipeline, 255 - row, PixelFormat.GRAY).min() < 255
        for row in impulses
    )
    read = count(program, (1, height), PixelFormat.GRAY).fused.read
    assert matter <= read <= height
    if "NEAREST" in filter.name:
        assert read == matter

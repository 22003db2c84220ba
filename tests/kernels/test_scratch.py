"""Scratch memory is a few rows, whatever the image's height or the batch's size."""

import ctypes

import pytest

from fusegen.emit.lowering import lower_program
from fusegen.ir.encoding import encode
from fusegen.resolve import resolve_image
from fusegen.runtime.arrays import Image, packed
from fusegen.runtime.layouts import ImageLayout
from fusegen.runtime.native import CpuBinary
from tests.cli.helpers import CASES
from tests.prerequisites import require


@pytest.mark.parametrize(
    "config", ["mmdetection/configs/atss-r50.py", "mmyolo/configs/yolov8-s.py"]
)
def test_an_8k_batch_needs_what_a_few_source_rows_hold(config):
    require("c++")
    library = CpuBinary(
        lower_program(encode(resolve_image(CASES / config).pipeline)), None, 1, False
    )
    image, size = (
        packed(Image((0, 0, 0), ImageLayout(0, 0, 7680, 4320, 0)), None),
        ctypes.c_size_t(),
    )
    assert library.workspace(library.numbers, image * 160, 160, None, None, ctypes.byref(size)) == 0
    assert 0 < size.value < 8 * 7680 * 3

"""The reference's torch resizes against torch, and its alpha against Pillow."""

import numpy as np
import pytest
from hypothesis import assume, given, settings
from PIL import Image

from fusegen import reference
from fusegen.ir.formats import PixelFormat
from fusegen.ir.pipeline import Color, Filter, Layout, Pipeline
from fusegen.reference.torch import resize
from tests.kernels.inputs import assert_same_bits, noise, resizes, seeds
from tests.prerequisites import missing, require_module


@pytest.mark.parametrize("filter", [each for each in Filter if each.is_torch], ids=str)
@settings(max_examples=40)
@given(sizes=resizes(), seed=seeds)
def test_equals_torch(filter, sizes, seed):
    torch = require_module("torch")
    if torch.backends.cpu.get_cpu_capability() not in ("AVX2", "AVX512"):
        missing("torch has other arithmetic on this processor")
    source, (width, height) = sizes
    assume(filter.takes_floats or width * height > 1)  # torch fails an assertion of its own there
    image = noise(source, PixelFormat.RGB, seed)
    if filter.takes_floats:
        image = image / np.float32(255)
        width = max(width, 1 + filter.stretches)  # docs/libraries.md says why
    mode = filter.value.split()[-1].replace("nearest", "nearest-exact")
    batch = torch.from_numpy(image).permute(2, 0, 1)[None].contiguous()
    options = {"mode": mode, "antialias": filter.stretches and filter.radius > 0}
    threads = torch.get_num_threads()
    torch.set_num_threads(1 if filter is Filter.TORCH_SERIAL_ALIASED_BILINEAR else 2)
    try:
        wanted = torch.nn.functional.interpolate(batch, (height, width), **options)
    finally:
        torch.set_num_threads(threads)
    assert_same_bits(resize(image, width, height, filter), wanted[0].permute(1, 2, 0).numpy())


def test_every_level_and_alpha_is_blended_as_pillow_blends_it():
    levels, alpha = np.meshgrid(*[np.arange(256, dtype=np.uint8)] * 2)
    image = np.dstack([levels, 255 - levels, levels // 2, alpha])
    white = Image.new("RGBA", (256, 256), "white")
    wanted = np.asarray(Image.alpha_composite(white, Image.fromarray(image)).convert("RGB"))
    pipeline = Pipeline(Color.RGB, (), Layout.HWC, alpha_over_white=True)
    assert_same_bits(reference.run(pipeline, image, PixelFormat.RGBA), wanted)

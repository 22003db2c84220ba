"""Lists of samples, each a list of images."""

import numpy as np
import pytest

from fusegen import InputError
from fusegen.resolve import resolve
from fusegen.runtime import samples
from fusegen.runtime.frames import Frame
from tests.frontends.libraries.batches import digests, model_of, noise
from tests.frontends.libraries.test_vision_language import IDEFICS, QWEN, compiled

WIDE, TALL = noise((30, 90)), noise((120, 70))


def test_most_models_flatten_them():
    kernel, _ = compiled(QWEN)
    flat = kernel.model_inputs([WIDE, TALL, WIDE])
    assert digests(kernel.model_inputs([[WIDE], (TALL, WIDE)])) == digests(flat)
    assert np.array_equal(kernel.batch([[WIDE, TALL], [WIDE]]), flat["pixel_values"])


def test_zeros_pad_the_shorter_ones():
    kernel, _ = compiled(IDEFICS)
    given = [[WIDE], [], [TALL, WIDE]]
    dirty = {key: np.ones_like(value) for key, value in kernel.model_inputs(given).items()}
    inputs = kernel.model_inputs(given, out=dirty)
    short, long = kernel.model_inputs([WIDE]), kernel.model_inputs([TALL, WIDE])
    for key, value in inputs.items():
        expected = np.zeros((3, *long[key].shape[1:]), value.dtype)
        expected[0, : short[key].shape[1]], expected[2] = short[key][0], long[key][0]
        assert np.array_equal(value, expected)
    assert np.array_equal(kernel.batch(given), inputs["pixel_values"])
    assert np.array_equal(kernel.batch([TALL, WIDE]), long["pixel_values"])


def test_onevision_takes_one_image_a_sample():
    pipeline = resolve(model_of({"image_processor_type": "LlavaOnevisionImageProcessor"})).pipeline
    assert len(samples.flattened(pipeline, Frame([[WIDE], [TALL]], "RGB"), None)[0].pixels) == 2
    with pytest.raises(InputError, match="a sample has several images"):
        samples.flattened(pipeline, Frame([[WIDE, TALL]], "RGB"), None)

"""Fitting a pipeline to a static engine's input shape."""

import numpy as np
import pytest
from hypothesis import given, settings, strategies as st

from fusegen import reference
from fusegen.errors import InputError
from fusegen.ir.geometry import output_size, place
from tests.frontends.evaluation.helpers import (
    LOAD,
    current,
    label,
    legacy,
    lowered,
    part,
    picture,
    rows,
    step_names,
    values_of,
)

sizes = st.tuples(st.integers(8, 1500), st.integers(8, 1500))
DETECTOR = part("DetDataPreprocessor", mean=[100], std=[50], pad_size_divisor=32, pad_value=-1)
CLASSIFIER = [LOAD, part("ResizeEdge", scale=256), part("CenterCrop", crop_size=224)]


def keep_ratio(*scale):
    return part("Resize", scale=scale, keep_ratio=True)


def sizes_through(pipeline, source):
    return [tuple(p.after) for p in place(pipeline, source) if p.after != p.before]


@pytest.mark.parametrize("row", rows("zoo.jsonl") + rows("settings.jsonl"), ids=label)
@settings(max_examples=6)
@given(shape=sizes, source=sizes)
def test_the_result_always_has_the_shape(row, shape, source):
    pipeline = lowered(values_of(row), shape)
    assert output_size(pipeline, source) == output_size(pipeline, source[::-1]) == shape


@pytest.mark.parametrize(
    ("values", "shape"),
    [
        (current("mmpretrain", CLASSIFIER), (224, 224)),
        (current("mmdet", [LOAD, keep_ratio(64, 64), part("Pad", size=(64, 64))]), (64, 64)),
        (current("mmdet", [LOAD, keep_ratio(64, 64), part("Pad", pad_to_square=True)]), (64, 64)),
    ],
)
def test_a_pipeline_that_has_the_shape_is_unchanged(values, shape):
    fitted = lowered(values, shape)
    assert (fitted, fitted.notes) == (lowered(values), ())


def test_a_resize_that_keeps_the_ratio_fits_inside_and_pads_with_the_models_value():
    pipeline = lowered(current("mmdet", [LOAD, keep_ratio(1333, 800)], DETECTOR), (64, 48))
    assert sizes_through(pipeline, (30, 60)) == [(24, 48), (64, 48)]
    tensor = reference.run(pipeline, np.full((60, 30, 3), 200, np.uint8))
    assert (tensor[:, :, :24] == 2).all() and (tensor[:, :, 24:] == -1).all()
    assert "static 64x48" in pipeline.notes[-1] and "1333x800" in pipeline.notes[-1]


def test_a_shape_that_is_the_padded_scale_keeps_the_evaluated_size_where_it_fits():
    pipeline = lowered(current("mmdet", [LOAD, keep_ratio(1333, 800)], DETECTOR), (1344, 800))
    assert sizes_through(pipeline, (1920, 1080)) == [(1333, 750), (1344, 800)]
    assert sizes_through(pipeline, (1080, 1920)) == [(450, 800), (1344, 800)]


def test_the_pipelines_own_pad_does_the_filling():
    transforms = [LOAD, keep_ratio(64, 64), part("Pad", size=(64, 64), pad_val=150)]
    pipeline = lowered(current("mmdet", transforms, DETECTOR), (40, 20))
    assert step_names(pipeline) == "Resize Pad Normalize"
    assert (reference.run(pipeline, picture(50, 50))[:, :, 20:] == 1).all()


def test_a_crop_keeps_its_share_of_the_picture():
    pipeline = lowered(current("mmpretrain", CLASSIFIER), (448, 448))
    assert sizes_through(pipeline, (500, 375)) == [(682, 512), (448, 448)]
    assert step_names(pipeline) == "Resize Crop ToFloat"


def test_an_image_that_is_not_resized_is_shrunk_only_if_it_must_be():
    values = current("mmagic", [part("LoadImageFromFile", key="img")], part("DataPreprocessor"))
    pipeline = lowered(values, (64, 64))
    assert sizes_through(pipeline, (40, 20)) == [(64, 64)]
    assert sizes_through(pipeline, (256, 128)) == [(64, 32), (64, 64)]


def letterbox(side, **settings):
    letter = part("LetterResize", scale=(side, side), pad_val={"img": 114}, **settings)
    return current("mmyolo", [LOAD, part("YOLOv5KeepRatioResize", scale=(side, side)), letter])


def top_down(*size):
    cut = [part("GetBBoxCenterScale"), part("TopdownAffine", input_size=size)]
    return current("mmpose", [part("LoadImage"), *cut])


def text_line(height, width):
    return legacy("mmocr", [LOAD, part("ResizeOCR", height=height, max_width=width)])


@pytest.mark.parametrize(
    ("original", "rewritten", "shape"),
    [
        (letterbox(64), letterbox(160), (160, 160)),
        (letterbox(64, allow_scale_up=False), letterbox(160, allow_scale_up=False), (160, 160)),
        (top_down(48, 64), top_down(40, 30), (40, 30)),
        (text_line(32, 100), text_line(48, 96), (96, 48)),
        (
            current("mmdet", [LOAD, part("Resize", scale=(30, 30))]),
            current("mmdet", [LOAD, part("Resize", scale=(50, 20))]),
            (50, 20),
        ),
    ],
)
@pytest.mark.parametrize("source", [(203, 77), (45, 98)])
def test_a_new_size_is_as_if_the_config_had_it(original, rewritten, shape, source):
    fitted, expected = (
        reference.run(pipeline, picture(*source))
        for pipeline in (lowered(original, shape), lowered(rewritten))
    )
    np.testing.assert_array_equal(fitted, expected, strict=True)


@pytest.mark.parametrize("shape", [(0, 5), (5,), (1 << 21, 5), (2.5, 5)])
def test_a_shape_that_cannot_be(shape):
    with pytest.raises(InputError, match="input shape"):
        lowered(current("mmpretrain", CLASSIFIER), shape)

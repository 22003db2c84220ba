"""What cannot be matched, and what is malformed, is refused by name."""

import copy
from contextlib import suppress

import pytest
from hypothesis import given, settings, strategies as st

from fusegen.errors import FusegenError, SourceError, UnsupportedError
from fusegen.ir.geometry import place
from tests.frontends.evaluation.helpers import (
    LOAD,
    PATH,
    current,
    legacy,
    lowered,
    part,
    rows,
    values_of,
)

FLOATS = LOAD | {"to_float32": True}
INPUT = LOAD | {"key": "img"}
ROWS = rows("zoo.jsonl") + rows("settings.jsonl")


def detector(*transforms, preprocessor=None):
    return current("mmdet", list(transforms), preprocessor)


@pytest.mark.parametrize(
    ("values", "words"),
    [
        (detector(LOAD, part("Sharpen")), "Sharpen is not a transform of mmdet"),
        (detector(LOAD, part("ResizeEdge", scale=8)), "ResizeEdge is not a transform of mmdet"),
        (detector(LOAD, part("mine.Resize", scale=8)), "mine.Resize is not a transform of mine"),
        (detector(LOAD, part("Resize", scale=8, antialias=True)), "Resize with antialias=True"),
        (detector(LOAD, part("Resize", scale=8, interpolation="box")), "interpolation='box'"),
        (detector(LOAD, preprocessor=part("Mine")), "Mine is not a data preprocessor"),
        (detector(LOAD, preprocessor=part("DetDataPreprocessor", gamma=2)), "gamma=2"),
        (detector(LOAD, part("RandomFlip", prob=0.5)), "random flip"),
        (detector(FLOATS, part("RandomCenterCropPad", crop_size=(8, 8))), "test_mode"),
        (
            detector(FLOATS, part("Resize", scale=8, backend="pillow")),
            "Pillow bilinear resize takes 8-bit",
        ),
        (detector(part("PackDetInputs")), "loads no image"),
        (detector(), "no test pipeline"),
        (legacy("mmdet", [LOAD, part("Resize", img_scale=[(8, 8), (9, 9)])]), "at random"),
        (current("mmocr", [LOAD, part("ShortScaleAspectJitter")]), "ratio_range"),
        (
            current("mmpose", [FLOATS, part("TopdownAffine", input_size=(8, 8))]),
            "a warp takes 8-bit",
        ),
        (current("mmdet3d", [part("LoadPointsFromFile")]), "point cloud"),
        (current("mmagic", [INPUT, LOAD | {"key": "trimap"}]), "trimap"),
        (current("mmagic", [INPUT | {"to_y_channel": True}, part("PackInputs")]), "to_y_channel"),
        (current("mmagic", [INPUT, part("PackInputs", keys=["imgL", "imgR"])]), "imgL"),
        (current("mmagic", [INPUT], model=part("StyleGAN2", generator={})), "generates images"),
        (detector(LOAD, part("Resize", scale=1 << 21)), "the limit is"),
    ],
)
def test_what_no_kernel_can_equal(values, words):
    with pytest.raises(UnsupportedError, match=words) as caught:
        lowered(values)
    assert caught.value.file == PATH


@pytest.mark.parametrize(
    ("values", "words"),
    [
        (
            legacy("mmdet", [LOAD, part("Normalize", mean=[0] * 3, std=[1, 0, 1])]),
            "std must not be zero",
        ),
        (
            detector(LOAD, preprocessor=part("DetDataPreprocessor", mean=[0], std=[1e-60])),
            "not be zero",
        ),
        (detector(LOAD, part("Normalize", mean=[1e60], std=[1])), "fit in float32"),
        (detector(LOAD, part("Normalize", mean=[0, 0], std=[1])), "mean has 2 values"),
        (detector(LOAD, preprocessor=part("DetDataPreprocessor", mean=[0])), "has no std"),
        (detector(LOAD, preprocessor={"mean": [0], "std": [1]}), "has no type"),
        (detector(LOAD, part("Resize")), "Resize has no scale"),
        (detector(LOAD, part("Resize", scale=(8, -8))), "scale must be"),
        (detector(LOAD, part("Pad")), "needs either size"),
        (detector(LOAD, "Resize"), "must be a dict with a type"),
        (current("mmdet", "Resize"), "must be a list of transforms"),
        (legacy("mmpose", [LOAD, part("TopDownAffine")]), "data_cfg has no image_size"),
    ],
)
def test_what_is_malformed(values, words):
    with pytest.raises(SourceError, match=words) as caught:
        lowered(values)
    assert caught.value.file == PATH


def places(tree):
    for key, value in tree.items() if isinstance(tree, dict) else enumerate(tree):
        yield tree, key
        if isinstance(value, dict | list):
            yield from places(value)


ODD_VALUES = [
    None,
    True,
    0,
    -1,
    0.5,
    1e-320,
    1e300,
    10**30,
    float("nan"),
    "",
    "x",
    [],
    [0],
    [[]],
    {},
    {"a": 1},
]


@settings(max_examples=500)
@given(data=st.data(), row=st.sampled_from(ROWS), odd=st.sampled_from(ODD_VALUES))
def test_any_wrong_value_gives_a_pipeline_or_a_clear_error(data, row, odd):
    values = copy.deepcopy(values_of(row))
    owner, key = data.draw(st.sampled_from(list(places(values))))
    owner[key] = odd
    with suppress(FusegenError):  # Any other exception fails the test.
        place(lowered(values), (50, 40))

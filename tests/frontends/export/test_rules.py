"""Each codebase's export, dynamic and static. The expected steps follow MMDeploy 1.3.1 and 0.14."""

import copy
import json

import pytest
from hypothesis import given, settings, strategies as st

from fusegen.errors import UnsupportedError
from fusegen.frontends.export import ExportOptions, export
from tests.frontends.export.configs import (
    EXAMPLES,
    LOAD,
    NORMALIZE,
    PREPROCESSOR,
    RESIZE,
    STATISTICS,
    TO_TENSOR,
    config,
    current,
    legacy,
    step,
)

SHAPE = [64, 32]
META = "filename flip flip_direction img_norm_cfg img_shape ori_filename ori_shape pad_shape"
SHORT_META = "img_norm_cfg img_shape ori_shape pad_shape scale_factor"


def collect(extra="", base=f"{META} scale_factor valid_ratio"):
    return step("Collect", keys=["img"], meta_keys=sorted(f"{base} {extra}".split()))


def resize(size, keep_ratio):
    return step("Resize", size=size, keep_ratio=keep_ratio)


def pose(size):
    box = step("TopDownGetBboxCenterScale", padding=1.25, image_size=size)
    meta = collect("bbox_score center scale", SHORT_META)
    return [box, step("TopDownAffine", image_size=size), NORMALIZE, TO_TENSOR, meta]


def legacy_pose(size):
    normalize = step("Normalize", mean=[127.5] * 3, std=[63.75] * 3, to_rgb=True)
    return [step("TopDownAffine", image_size=size), normalize, TO_TENSOR, collect()]


BUNDLE = step("DefaultFormatBundle")
PAD_32, PAD_1 = step("Pad", size_divisor=32), step("Pad", size_divisor=1)
TAIL = [NORMALIZE, PAD_32, BUNDLE]
DET_TAIL = [*TAIL, collect("pad_param")]
SEG_TAIL = [NORMALIZE, TO_TENSOR, collect(base=SHORT_META)]
FIT, STRETCH = resize([1333, 800], True), resize(SHAPE, False)
OLD_FIT, OLD_STRETCH = resize([800, 1333], True), resize([32, 64], False)
YOLO_TAIL = [step("mmdet.LoadAnnotations"), *DET_TAIL]
MAGIC_HEAD = [step("Normalize", **STATISTICS, to_rgb=False), TO_TENSOR]
MAGIC_RESIZE = step("Resize", scale=SHAPE, keys=["img"])
EDIT_TAIL = [NORMALIZE | {"std": [255] * 3, "keys": ["img"]}, collect()]

# The steps after the load: dynamic, then static where that differs.
EXPECTED = {
    "mmpretrain": (
        [
            resize([256, -1], True),
            step("CenterCrop", crop_size=224),
            NORMALIZE,
            TO_TENSOR,
            collect(),
        ],
    ),
    "mmdet": (
        [FIT, step("Pad", size=[9, 9]), *DET_TAIL],
        [STRETCH, step("Pad", size=SHAPE), *DET_TAIL],
    ),
    "centernet": ([step("Pad", logical_or_val=31, add_pix_val=1), *DET_TAIL],),
    "mmyolo": (
        [step("LetterResize", scale=[9, 9]), *YOLO_TAIL],
        [step("LetterResize", scale=SHAPE), *YOLO_TAIL],
    ),
    "mmrotate": ([FIT, *TAIL, collect()], [STRETCH, *TAIL, collect()]),
    "mmseg": ([FIT, *SEG_TAIL], [STRETCH, *SEG_TAIL]),
    "text-detection": (
        [step("ShortScaleAspectJitter", short_size=736), *TAIL, collect("img_path")],
        [STRETCH, *TAIL, collect("img_path")],
    ),
    "text-recognition": ([step("RescaleToHeight", height=48), *TAIL, collect()],),
    "mmpose": (pose([288, 384]), pose(SHAPE)),
    "mmagic": ([*MAGIC_HEAD, collect()], [*MAGIC_HEAD, MAGIC_RESIZE, collect()]),
    "mmcls-v1": ([step("Resize", size=[256, -1]), NORMALIZE, TO_TENSOR, collect()],),
    "mmdet-v1": ([OLD_FIT, *TAIL, collect()], [OLD_STRETCH, NORMALIZE, PAD_1, BUNDLE, collect()]),
    "mmrotate-v1": (
        [OLD_FIT, *TAIL, collect()],
        [resize([32, 64], True), NORMALIZE, PAD_1, BUNDLE, collect()],
    ),
    "mmseg-v1": (
        [OLD_FIT, NORMALIZE, PAD_32, TO_TENSOR, collect()],
        [OLD_STRETCH, NORMALIZE, PAD_32, TO_TENSOR, collect()],
    ),
    "text-detection-v1": ([OLD_FIT, *TAIL, collect()], [OLD_STRETCH, *TAIL, collect()]),
    "text-recognition-v1": (
        [step("ResizeOCR", height=48), collect()],
        [
            step("ResizeOCR", height=32, min_width=64, max_width=64, keep_aspect_ratio=False),
            collect(),
        ],
    ),
    "mmpose-v1": (legacy_pose([288, 384]), legacy_pose(SHAPE)),
    "mmedit-v1": (EDIT_TAIL, [MAGIC_RESIZE, *EDIT_TAIL]),
}


@pytest.mark.parametrize("static", [False, True], ids=["dynamic", "static"])
@pytest.mark.parametrize("name", EXAMPLES)
def test_export(name, static):
    before = copy.deepcopy(EXAMPLES[name])
    steps = export(EXAMPLES[name], ExportOptions(tuple(SHAPE) if static else None))
    load = LOAD | {"key": "img"} if name in ("mmagic", "mmedit-v1") else LOAD
    assert steps == [load, *EXPECTED[name][-1 if static else 0]]
    assert EXAMPLES[name] == before


def test_rknn_keeps_bytes_and_their_layout():
    normalize = step("Normalize", to_rgb=True, mean=[0, 0, 0], std=[1, 1, 1], to_float=False)
    steps = export(EXAMPLES["mmseg"], ExportOptions(rknn=True))
    assert steps == [LOAD, FIT, normalize, collect(base=SHORT_META)]


def test_mmrazor_s_architecture_is_what_is_exported():
    plain = EXAMPLES["mmdet"]
    model = {"type": "mmrazor.Distill", "architecture": plain.values["model"]}
    assert export(config(**(plain.values | {"model": model}))) == export(plain)


def test_a_wrapped_detector_in_mmocr():
    plain = EXAMPLES["text-detection"]
    model = {"type": "MMDetWrapper", "cfg": {"data_preprocessor": PREPROCESSOR}}
    assert export(config(**(plain.values | {"model": model}))) == export(plain)


@pytest.mark.parametrize(
    ("faulty", "message"),
    [
        (config(default_scope="mmdet"), "no `test_pipeline`"),
        (current("mmdet", LOAD, model={}), "no `model.data_preprocessor`"),
        (current("mmdet", LOAD, "Resize"), "step 2 of `test_pipeline` is not a dict"),
        (current("mmdet", LOAD, step("Resize", scale_factor=2)), "Resize has no `scale`"),
        (current("mmdet", RESIZE, LOAD), "begins with Resize"),
        (current("mmdet", LOAD, RESIZE | {"scale": float("inf")}), "an infinity"),
        (current("mmpretrain", LOAD), "no PackInputs"),
        (current("mmseg", LOAD, step("Pad")), "must be Resize, and it is Pad"),
        (current("mmdet3d", LOAD), "mmdet3d's monocular-3d models"),
        (current("mmdet3d", step("LoadPointsFromFile")), "point.cloud"),
        (legacy("encdec", LOAD), "mmagic's inpainting models"),
        (
            current(
                "mmyolo", LOAD, model={"_scope_": "mmrazor", "architecture": {"cfg_path": "x"}}
            ),
            "only refers to x",
        ),
    ],
)
def test_what_mmdeploy_cannot_export_is_refused_by_name(faulty, message):
    with pytest.raises(UnsupportedError, match=f"^net.py: .*{message}"):
        export(faulty)


def places(tree):
    """Yield each container in a tree with each of its keys."""
    for key in tree if isinstance(tree, dict) else range(len(tree)):
        yield tree, key
        if isinstance(tree[key], (dict, list)):
            yield from places(tree[key])


@pytest.mark.parametrize("name", EXAMPLES)
def test_any_one_wrong_value_is_exported_or_refused_but_never_a_crash(name):
    values = json.loads(json.dumps(EXAMPLES[name].values))
    refusals = 0
    for container, key in list(places(values)):
        original = container[key]
        for wrong in (None, 1, "Random", [], {}, [[]], [{}]):
            container[key] = wrong
            for options in (ExportOptions(), ExportOptions((8, 8), rknn=True)):
                try:
                    assert export(config(**values), options)[0]["type"] == "LoadImageFromFile"
                except UnsupportedError:
                    refusals += 1
        container[key] = original
    assert refusals


@settings(max_examples=300)
@given(st.sampled_from(sorted(EXAMPLES)), st.booleans(), st.data())
def test_missing_parts_are_exported_or_refused_but_never_a_crash(name, static, data):
    values = json.loads(json.dumps(EXAMPLES[name].values))
    for _ in range(2):
        choices = list(places(values))
        container, key = choices[data.draw(st.integers(0, len(choices) - 1))]
        del container[key]
    try:
        steps = export(config(**values), ExportOptions(static=static))
    except UnsupportedError as error:
        assert str(error).startswith("net.py: ")
    else:
        assert steps[0]["type"] == "LoadImageFromFile"

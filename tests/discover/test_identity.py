import pytest

from fusegen.discover.identity import identify
from fusegen.discover.sources import read_source
from fusegen.errors import UnsupportedError
from fusegen.resolve import resolve
from tests.discover.zoo import CASES


def named(values):
    identity = identify(values)
    return f"{identity.codebase} {identity.generation.value} {identity.task}"


def steps(*types):
    return [{"type": name} for name in types]


def legacy(*types, **model):
    return {"model": model, "data": {"test": {"pipeline": steps(*types)}}}


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("resnet50", "mmpretrain v2 classification"),
        ("atss-r50", "mmdet v2 detection"),
        ("yolov8-s", "mmyolo v2 detection"),
        ("pspnet-r50-ade20k", "mmseg v2 segmentation"),
        ("rtmpose-m", "mmpose v2 pose"),
        ("crnn", "mmocr v2 text-recognition"),
        ("dbnet-r18", "mmocr v2 text-detection"),
        ("deit-small-legacy", "mmpretrain v1 classification"),
        ("retinanet-caffe-legacy", "mmdet v1 detection"),
    ],
)
def test_cases_with_their_scope_and_without(name, expected):
    (path,) = CASES.glob(f"*/configs/{name}.py")
    values = read_source(path).values
    assert named(values) == expected
    values.pop("default_scope", None)
    assert named(values) == expected


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        (legacy("RResize", bbox_head={}), "mmrotate v1 rotated-detection"),
        (legacy(type="DBNet", bbox_head={}), "mmocr v1 text-detection"),
        (legacy(label_convertor={}, head={}), "mmocr v1 text-recognition"),
        (legacy(decode_head={}), "mmseg v1 segmentation"),
        (legacy(keypoint_head={}), "mmpose v1 pose"),
        (legacy(generator={}, discriminator={}, pixel_loss={}), "mmagic v1 super-resolution"),
        (legacy(encdec={}), "mmagic v1 inpainting"),
        (legacy("LoadPointsFromFile", bbox_head={}), "mmdet3d v1 point-cloud"),
        (legacy("LoadMultiViewImageFromFiles", "OurCollect"), "mmdet3d v1 monocular-3d"),
        (legacy("OurLoad", "MultiScaleFlipAug3D", bbox_head={}), "mmdet3d v1 monocular-3d"),
        ({"default_scope": "mmcls", "data": {}}, "mmpretrain v2 classification"),
        (
            {"default_scope": "mine", "test_pipeline": steps("PackSegInputs")},
            "mmseg v2 segmentation",
        ),
        (
            {"default_scope": "mmdet3d", "test_pipeline": steps("PackDetInputs")},
            "mmdet v2 detection",
        ),
        (
            {"test_pipeline": steps("PackInputs"), "model": {"generator": {}, "pixel_loss": {}}},
            "mmagic v2 super-resolution",
        ),
    ],
)
def test_marks(values, expected):
    assert named(values) == expected


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({}, "neither a `model` nor a test pipeline"),
        ({"backend_config": {}}, "--deploy-cfg"),
        ({"default_scope": "mmflow", "model": {}}, "mmflow, is none of"),
        (legacy("SampleFrames", "FormatShape"), "mmaction2 0.x"),
        (legacy("SampleFrames", roi_head={}), "--frontend mmdeploy"),
    ],
)
def test_unknown_configs(values, message):
    with pytest.raises(UnsupportedError, match=message):
        identify(values)


def test_the_legacy_mmdet3d_gets_the_current_ones_reason():
    for values in legacy(), {"default_scope": "mmdet3d"}:
        with pytest.raises(UnsupportedError, match="the model takes several cameras' views"):
            resolve(values | {"test_pipeline": steps("LoadMultiViewImageFromFiles")})

"""`enable --match eval` refuses another model's config, and results that would be misplaced."""

import json

import pytest

from fusegen.errors import UnsupportedError
from fusegen.ir import sizes
from fusegen.ir.formula import round_half_even
from fusegen.ir.pipeline import Color, Filter, Pad, Pipeline, Resize
from fusegen.resolve import resolve
from fusegen.sdk.postprocessing import check_postprocessing
from tests.cli.helpers import CASES, fusegen
from tests.sdk.models import STRETCH, detector_config, export, segmentor_config

POSE, SWIN = CASES / "mmpose/configs/rtmpose-m.py", CASES / "mmpretrain/configs/swin-tiny.py"
MODELS = {
    "mmpretrain/configs/resnet50.py": ("Classifier", "LinearClsHead"),
    "mmclassification/configs/deit-small-legacy.py": ("Classifier", "VisionTransformerClsHead"),
    "mmdetection/configs/rtmdet-s.py": ("Detector", "ResizeBBox"),
    "mmdetection-2.x/configs/retinanet-caffe-legacy.py": ("Detector", "ResizeBBox"),
    "mmyolo/configs/yolov8-s.py": ("Detector", "ResizeBBox"),
    "mmsegmentation/configs/pspnet-r50-ade20k.py": ("Segmentor", "ResizeMask"),
    "mmocr/configs/dbnet-r18.py": ("TextDetector", "DBHead"),
    "mmocr/configs/crnn.py": ("TextRecognizer", "CTCConvertor"),
    "mmpose/configs/rtmpose-m.py": ("PoseDetector", "SimCCLabelDecode"),
}


def exported_from(config):
    return fusegen("extract", config, "--dry-run", "--json").json["models"][0]["transforms"]


def refusal(model, config, *options):
    before = (model / "pipeline.json").read_bytes()
    error = fusegen("enable", model, "--config", config, *options, status=1).stderr
    assert (model / "pipeline.json").read_bytes() == before
    return " ".join(error.split())


@pytest.mark.parametrize("name", MODELS)
def test_a_model_takes_its_own_config_and_no_other_tasks(tmp_path, name):
    model = export(tmp_path / "model", exported_from(CASES / name), *MODELS[name])
    for other, (task, _) in MODELS.items():
        if task != MODELS[name][0]:
            assert "another model's: it is for" in refusal(model, CASES / other)
    fusegen("enable", model, "--config", CASES / name)


def test_the_post_processors_module_tells_the_task_too(tmp_path):
    file = export(tmp_path / "model", task=None) / "pipeline.json"
    file.write_text(file.read_text().replace('"component"', '"module": "mmdet", "component"'))
    assert "another model's" in refusal(file.parent, POSE)


@pytest.mark.parametrize(
    ("setting", "word"), [({"mean": [1, 2, 3]}, "mean"), ({"bgr_to_rgb": True}, "to_rgb")]
)
def test_other_statistics(tmp_path, setting, word):
    model, config = export(tmp_path / "model"), tmp_path / "detector.py"
    assert f"Normalize has {word}" in refusal(model, detector_config(config, **setting))
    # An edit to the model's own config is deliberate.
    assert fusegen("enable", model, "--config", detector_config(config)).stderr == ""
    assert word in fusegen("enable", model, "--config", detector_config(config, **setting)).stderr


@pytest.mark.parametrize(
    ("config", "kind", "old", "new"),
    [
        (SWIN, MODELS["mmpretrain/configs/resnet50.py"], "224", "384"),
        (POSE, MODELS["mmpose/configs/rtmpose-m.py"], "192", "288"),
    ],
)
def test_another_input_size(tmp_path, config, kind, old, new):
    steps = json.loads(json.dumps(exported_from(config)).replace(old, new))
    assert new in refusal(export(tmp_path / "model", steps, *kind), config)


def test_another_number_of_classes(tmp_path):
    config = detector_config(tmp_path / "detector.py", model={"bbox_head": {"num_classes": 80}})
    assert "80 classes" in refusal(export(tmp_path / "other", num_classes=3), config)
    fusegen("enable", export(tmp_path / "own", num_classes=80), "--config", config)


def test_another_network_is_a_warning(tmp_path):
    model = export(tmp_path / "model")
    file = model / "pipeline.json"
    net = '"tasks": [{"module": "Net", "name": "retinanet"},'
    file.write_text(file.read_text().replace('"tasks": [', net))
    for kind, is_doubted in ("RetinaNet", False), ("FCOS", True):
        config = detector_config(tmp_path / "detector.py", model={"type": kind})
        assert ("retinanet" in fusegen("enable", model, "--config", config).stderr) is is_doubted


def test_a_network_that_normalises_by_itself(tmp_path):
    raw = {"type": "Normalize", "mean": [0] * 3, "std": [1] * 3, "to_float": False}
    model = export(tmp_path / "model", [*STRETCH[:2], raw, STRETCH[-1]])
    assert "RKNN" in refusal(model, detector_config(tmp_path / "detector.py"))


def test_an_option_that_would_break_the_json(tmp_path):
    config = detector_config(tmp_path / "detector.py")
    assert "NaN" in refusal(export(tmp_path / "model"), config, "--cfg-options", "limit=inf")


def test_a_padded_detector_whose_boxes_are_fractions_of_the_tensor(tmp_path):
    model, config = export(tmp_path / "model"), detector_config(tmp_path / "detector.py")
    detail = model / "detail.json"
    detail.write_text('{"onnx_config": {"output_names": ["detection_output"]}}')
    assert "does not undo padding on the right" in refusal(model, config)
    detail.write_text('{"onnx_config": {"output_names": ["dets", "labels"]}}')
    fusegen("enable", model, "--config", config)


def test_a_padded_segmentor(tmp_path):
    model = export(tmp_path / "model", task="Segmentor", component="ResizeMask")
    padding = {"test_cfg": {"size_divisor": 32}}
    error = refusal(model, segmentor_config(tmp_path / "padded.py", **padding))
    assert "pad to" in error
    assert "--match sdk" in error
    unpadded = "--cfg-options", "model.data_preprocessor.test_cfg=None"
    fusegen("enable", model, "--config", tmp_path / "padded.py", *unpadded)
    plain = segmentor_config(tmp_path / "plain.py")
    assert "pad to" in refusal(model, plain, "--input-shape", "512x512")
    fusegen("enable", model, "--config", plain)
    # This pad never adds a pixel.
    fusegen("enable", model, "--config", segmentor_config(tmp_path / "fixed.py", False, **padding))


CANVAS = sizes.fixed(64, 64)
FIT = Resize(sizes.keep_ratio(CANVAS), Filter.BILINEAR)
PIPELINES = {
    "resize": Pipeline(Color.BGR, (FIT,)),
    "margin": Pipeline(Color.BGR, (FIT, Pad(CANVAS, sizes.TOP_LEFT, (0, 0, 0)))),
    "letterbox": Pipeline(Color.BGR, (FIT, Pad(CANVAS, sizes.centred_corner(CANVAS), (0, 0, 0)))),
    "crop": Pipeline(Color.BGR, (sizes.centre_crop(64, 64, round_half_even),)),
}


@pytest.mark.parametrize(
    ("component", "params", "taken"),
    [
        ("LinearClsHead", {}, "resize margin letterbox crop warp"),
        ("ResizeBBox", {}, "resize margin letterbox"),
        ("YOLOv5Head", {}, "resize margin letterbox"),
        ("ResizeInstanceMask", {"rcnn": {}}, "resize margin letterbox"),
        ("ResizeInstanceMask", {}, "resize margin"),
        ("RTMDetSepBNHead", {}, "resize margin"),
        ("ResizeRBBox", {}, "resize margin"),
        ("DBHead", {}, "resize margin"),
        ("CTCConvertor", {}, "resize margin"),
        ("ResizeMask", {}, "resize"),
        ("TensorToImg", {}, "resize"),
        ("TopdownHeatmapSimpleHeadDecode", {}, "warp"),
        ("SimCCLabelDecode", {"input_size": [192, 256]}, "warp"),
        ("SimCCLabelDecode", {"input_size": [288, 384]}, ""),
    ],
)
def test_what_each_post_processor_undoes(component, params, taken):
    def takes(pipeline):
        try:
            return check_postprocessing({"component": component, "params": params}, pipeline) == []
        except UnsupportedError:
            return False

    pipelines = PIPELINES | {"warp": resolve(POSE).pipeline}
    assert [name for name in pipelines if takes(pipelines[name])] == taken.split()


def test_an_unknown_post_processor_is_a_warning():
    (warning,) = check_postprocessing({"component": "Mine"}, PIPELINES["letterbox"])
    assert "Mine" in warning
    assert "pad to 64x64" in warning

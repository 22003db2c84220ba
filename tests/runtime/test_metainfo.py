"""`Kernel.metainfo`, compared with what scripts/record_metainfo.py got from the codebases."""

import json
from pathlib import Path

import numpy as np
import pytest

import fusegen
from fusegen.ir.geometry import Size
from fusegen.options import Options
from fusegen.resolve import resolve_image
from fusegen.runtime.metainfo import metainfo
from fusegen.runtime.trace import Trace
from tests.cli.helpers import CASES
from tests.frontends.evaluation.helpers import LOAD, current, label, lowered, values_of
from tests.frontends.evaluation.test_recorded import SIZES_AND_BOXES
from tests.runtime.helpers import DETECTOR, POSE

ROWS = list(map(json.loads, Path(__file__).with_name("metainfo.jsonl").read_text().splitlines()))


def of_case(name, size, box=None, batch_shape=None, **options):
    pipeline = resolve_image(CASES / name, Options(**options)).pipeline
    return metainfo(Trace(pipeline, Size(*size), box), batch_shape)


@pytest.mark.parametrize("row", ROWS, ids=label)
def test_every_key_has_the_codebases_value(row):
    pipeline = lowered(values_of(row))
    is_top_down = any("Affine" in transform["type"] for transform in row["transforms"])
    for (size, box), wanted in zip(SIZES_AND_BOXES[:2], row["metainfo"], strict=True):
        found = metainfo(Trace(pipeline, Size(*size), box if is_top_down else None), None)
        assert wanted and {key: np.asarray(found[key]).tolist() for key in wanted} == wanted


def test_a_kernel_gives_it():
    assert fusegen.load(DETECTOR).metainfo(1920, 1080) == {
        "ori_shape": (1080, 1920),
        "img_shape": (640, 640),
        "pad_shape": (640, 640),
        "batch_input_shape": (640, 640),
        "scale_factor": (1 / 3, 1 / 3),
    }


def test_a_batch_adds_to_the_padding():
    name = "mmsegmentation/configs/pspnet-r50-ade20k.py"
    found = of_case(name, (600, 512), batch_shape=(520, 640))
    assert (found["img_shape"], found["img_padding_size"]) == ((512, 600), (0, 40, 0, 8))
    assert found["pad_shape"] == found["batch_input_shape"] == (520, 640)
    assert of_case("mmocr/configs/crnn.py", (64, 32), batch_shape=(32, 256))["valid_ratio"] == 0.25


def test_sliding_windows_get_no_pad_shape_without_a_pad():
    values = current("mmseg", [LOAD], {"type": "SegDataPreProcessor"})
    values["model"]["test_cfg"] = {"mode": "slide", "crop_size": (8, 8), "stride": (4, 4)}
    trace = Trace(lowered(values), Size(30, 20), None)
    assert "pad_shape" not in metainfo(trace, None)
    assert metainfo(trace, (20, 32))["pad_shape"] == (20, 32)


def test_a_static_shape_counts_as_padding():
    found = of_case("mmsegmentation/configs/pspnet-r50-ade20k.py", (60, 30), input_shape=(64, 64))
    assert (found["img_shape"], found["img_padding_size"]) == ((32, 64), (0, 0, 0, 32))


def test_the_sdks_pipelines_get_the_current_keys():
    found = of_case("mmyolo/configs/yolov8-s.py", (1280, 720), match="sdk")
    assert (found["ori_shape"], found["scale_factor"]) == ((720, 1280), (0.5, 0.5))
    assert found["pad_param"].tolist() == [140, 140, 0, 0]
    found = of_case(POSE, (640, 480), (100, 100, 196, 228), match="sdk")
    np.testing.assert_allclose(found["input_center"], (148, 164), atol=0.5)
    np.testing.assert_allclose(found["input_scale"], (120, 160))


def test_what_cannot_be_known_is_refused(kernel, pose):
    with pytest.raises(fusegen.UnsupportedError, match="does not record its model's codebase"):
        kernel.metainfo(40, 30)
    for arguments in (0, 30), (40.5, 30), (40, 30, (5, 5, 1, 1)):
        with pytest.raises(fusegen.InputError):
            pose.metainfo(*arguments)

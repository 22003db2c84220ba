import re
import sys

import numpy as np
import pytest

from tests.cli.helpers import CASES, CLASSIFIER, export, fusegen
from tests.reference.helpers import noise, require_libraries

PILLOW_MODEL = CASES / "mmpretrain/configs/resnet50-pillow.py"
POSE_MODEL = CASES / "mmpose/configs/rtmpose-m.py"


@pytest.fixture
def cv2():
    require_libraries()
    import cv2

    return cv2


@pytest.fixture
def photo(cv2, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    path = tmp_path / "caf\u00e9 1.png"
    path.write_bytes(cv2.imencode(".png", noise(120, 90))[1].tobytes())
    return path


def config(folder, *transforms):
    pipeline = [{"type": "LoadImageFromFile"}, *transforms, {"type": "PackInputs"}]
    path = folder / "model.py"
    path.write_text(
        f"model = dict(type='ImageClassifier')\ntest_pipeline = {pipeline!r}\n"
        "data_preprocessor = dict(mean=[0, 0, 0], std=[1, 1, 1], to_rgb=False)\n"
    )
    return path


def test_the_plan_and_the_differences_in_words():
    text = " ".join(fusegen("explain", PILLOW_MODEL).stdout.split())
    assert "341x256 resize to short edge 256, with Pillow's antialiased bilinear" in text
    assert "The SDK resizes with OpenCV's bilinear" in text
    assert "224x224 at (59, 16), where evaluation had 224x224 at (58, 16)" in text
    assert "All together" in text


def test_json():
    report = fusegen("explain", POSE_MODEL, "--size=300x200", "--box=40,20,140,180", "--json").json
    assert (report["version"], report["match"], report["picture"]) == (1, "eval", None)
    assert report["sample"] == {"size": [300, 200], "box": [40, 20, 140, 180]}
    assert [(row["step"], row["size"]) for row in report["plan"][:2]] == [
        ("load", [300, 200]),
        ("warp", [192, 256]),
    ]
    warp, rounding = report["comparison"]["differences"]
    assert warp["effect"]["largest"] > 1 > 0.001 > rounding["effect"]["largest"] > 0
    assert "mirrored" in report["notes"][0]


def test_match_chooses_the_plan_and_not_the_comparison():
    ours, theirs = (
        fusegen("explain", POSE_MODEL, "--json", "--match", match).json for match in ("eval", "sdk")
    )
    assert "warp" not in [row["step"] for row in theirs["plan"]]
    assert ours["comparison"] == theirs["comparison"]


def test_an_input_shape_applies_to_both():
    detector = CASES / "mmdetection/configs/atss-r50.py"
    report = fusegen("explain", detector, "--input-shape=320x160", "--json").json
    total = report["comparison"]["total"]
    assert total["evaluated"] == total["result"] == [320, 160]
    assert "static 320x160" in report["notes"][-1]


def test_a_model_that_the_sdk_gets_right(tmp_path):
    model = config(tmp_path, {"type": "Resize", "scale": (8, 8)})
    assert "bit for bit" in fusegen("explain", model).stdout


def test_a_model_that_the_sdk_cannot_run(tmp_path):
    model = config(tmp_path, {"type": "EfficientNetCenterCrop", "crop_size": 8})
    assert "The SDK cannot run this: EfficientNetCenterCrop" in fusegen("explain", model).stdout
    assert "model.py" in fusegen("explain", model, "--match=sdk", status=1).stderr


def test_an_exported_model_has_only_the_sdks_plan(tmp_path):
    folder = export(tmp_path / "model", CLASSIFIER)
    report = fusegen("explain", folder, "--json").json
    assert (report["match"], report["comparison"]) == ("sdk", None)
    assert "name its config" in report["obstacle"]
    assert "name its config" in fusegen("explain", folder, "--match=eval", status=1).stderr


def test_the_picture_shows_the_image_in_its_own_colours(cv2, photo, tmp_path):
    photo.write_bytes(cv2.imencode(".png", np.full((90, 120, 3), (200, 90, 30), np.uint8))[1])
    report = fusegen("explain", PILLOW_MODEL, "--image", photo, "--json").json
    assert (report["sample"]["size"], report["picture"]) == ([120, 90], "caf\u00e9 1-explained.png")
    picture = cv2.imdecode(np.fromfile(tmp_path / report["picture"], np.uint8), cv2.IMREAD_COLOR)
    height, width, _ = picture.shape
    evaluated, sdk, difference = picture[height // 2, width // 6 :: width // 3].tolist()
    assert evaluated == sdk == [200, 90, 30] and max(difference) < 10


def test_the_image_is_never_overwritten(photo):
    before = photo.read_bytes()
    result = fusegen("explain", PILLOW_MODEL, "--image", photo, "-o", photo.name, status=1)
    assert "the image itself" in result.stderr and photo.read_bytes() == before


@pytest.mark.parametrize("content", [b"", b"not an image"])
def test_a_file_that_is_no_image(photo, content):
    photo.write_bytes(content)
    assert "cannot decode" in fusegen("explain", PILLOW_MODEL, "--image", photo, status=1).stderr


def test_only_pictures_need_opencv(monkeypatch, tmp_path):
    monkeypatch.setitem(sys.modules, "cv2", None)
    assert "All together" in fusegen("explain", PILLOW_MODEL).stdout
    result = fusegen("explain", PILLOW_MODEL, "-o", tmp_path / "a.png", status=1)
    assert "pip install opencv-python-headless" in result.stderr


@pytest.mark.parametrize(
    ("arguments", "status", "words"),
    [
        (["--box=1,2,3"], 2, "four numbers"),
        (["--box=5,5,1,9"], 2, "inverted"),
        (["--size=9x9", "--image=a.png"], 2, "leave out --size"),
        (["-o", "a.jpg"], 2, "a.png"),
        (["--size=1x100000"], 1, "no side may exceed"),
        (["--size=100000x100000"], 1, "too many to measure"),
    ],
)
def test_bad_options(arguments, status, words):
    assert words in fusegen("explain", PILLOW_MODEL, *arguments, status=status).stderr


def test_a_margin_that_the_sdk_changes_is_named():
    options = "--cfg-options", "test_dataloader.dataset.pipeline.1.padding=1.5"
    printed = fusegen("explain", CASES / "mmpose/configs/rtmpose-m.py", *options).stdout
    assert re.search(
        "crop to the box enlarged 1.25 times.*box enlarged 1.5 times", " ".join(printed.split())
    )

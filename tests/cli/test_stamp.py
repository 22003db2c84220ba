"""fusegen enable and fusegen disable."""

import codecs
import json

import pytest

from tests.cli.helpers import (
    CLASSIFIER,
    CLASSIFIER_TAG,
    DETECTOR,
    DETECTOR_TAG,
    LOAD,
    UNFUSABLE,
    export,
    fusegen,
)
from tests.outputs.trees import identities


def task_of(model):
    return json.loads((model / "pipeline.json").read_bytes())["pipeline"]["tasks"][0]


SAVED_AS = {
    "exported": str.encode,
    "compact": lambda text: json.dumps(json.loads(text), separators=(",", ":")).encode(),
    "tabs and CRLF": lambda text: text.replace("    ", "\t").replace("\n", "\r\n").encode(),
    "BOM": lambda text: codecs.BOM_UTF8 + text.encode() + b"\n\n",
    "UTF-16": lambda text: text.encode("utf-16"),
    "spellings": lambda text: (
        text.replace("5,", "0.50E+1,").replace("Task", "T\\u0061ské").encode()
    ),
}


@pytest.mark.parametrize("save", SAVED_AS.values(), ids=SAVED_AS)
@pytest.mark.parametrize("members", [{}, {"sha256": "theirs", "fuse_transform": False}], ids=len)
def test_enable_then_disable_gives_back_the_same_bytes(tmp_path, save, members):
    file = export(tmp_path, CLASSIFIER, **members) / "pipeline.json"
    original = save(file.read_text())
    file.write_bytes(original)
    assert CLASSIFIER_TAG in fusegen("enable", tmp_path).stdout
    task = task_of(tmp_path)
    assert (task["sha256"], task["fuse_transform"]) == (CLASSIFIER_TAG, True)
    assert file.read_bytes().count(b"\r") in (0, file.read_bytes().count(b"\n"))
    fusegen("disable", tmp_path)
    assert file.read_bytes() == original


@pytest.mark.parametrize("command", ["enable", "disable"])
def test_a_repeat_touches_nothing(tmp_path, command):
    fusegen("enable", export(tmp_path, CLASSIFIER))
    fusegen(command, tmp_path)
    before = identities(tmp_path)
    assert "already" in fusegen(command, tmp_path).stdout
    assert identities(tmp_path) == before


def test_an_edited_pipeline_gets_its_new_tag_and_keeps_the_edit(tmp_path):
    file = export(tmp_path, CLASSIFIER) / "pipeline.json"
    fusegen("enable", file)
    file.write_text(
        json.dumps({"pipeline": {"tasks": [task_of(tmp_path) | {"transforms": DETECTOR}]}})
    )
    fusegen("enable", file)
    assert task_of(tmp_path)["sha256"] == DETECTOR_TAG
    fusegen("disable", file)
    assert task_of(tmp_path) == {"type": "Task", "module": "Transform", "transforms": DETECTOR}


def test_the_tag_is_the_one_that_extract_generates(tmp_path):
    export(tmp_path, [{**LOAD, "channel_order": "rgb"}, *CLASSIFIER[1:]], sha256=CLASSIFIER_TAG)
    fusegen("enable", tmp_path)
    (model,) = fusegen("extract", tmp_path, "--dry-run", "--json").json["models"]
    assert task_of(tmp_path)["sha256"] == model["tag"] != CLASSIFIER_TAG


def test_disable_switches_off_what_was_switched_on_by_hand(tmp_path):
    fusegen("disable", export(tmp_path, UNFUSABLE, sha256="theirs", fuse_transform=True))
    task = task_of(tmp_path)
    assert (task["sha256"], task["fuse_transform"]) == ("theirs", False)


def test_links_and_permissions_stay(tmp_path):
    link = export(tmp_path / "model", CLASSIFIER) / "pipeline.json"
    real = link.rename(tmp_path / "real.json")
    real.chmod(0o440)
    link.symlink_to(real)
    fusegen("enable", link.parent)
    assert link.is_symlink()
    assert CLASSIFIER_TAG in real.read_text()
    assert real.stat().st_mode & 0o777 == 0o440
    assert sorted(path.name for path in tmp_path.iterdir()) == ["model", "real.json"]


def test_one_refusal_changes_no_model(tmp_path):
    models = export(tmp_path / "good", CLASSIFIER), export(tmp_path / "bad", UNFUSABLE)
    before = identities(tmp_path)
    error = fusegen("enable", *models, status=1).stderr
    assert str(models[1] / "pipeline.json") in error
    assert "Swirl" in error
    assert identities(tmp_path) == before


@pytest.mark.parametrize("command", ["enable", "disable"])
@pytest.mark.parametrize(
    ("text", "message"),
    [
        (None, "--dump-info"),
        ('{"pipeline": ', "not valid JSON"),
        ('{"pipeline": {"tasks": []}}', "no task has"),
        (json.dumps({"transforms": CLASSIFIER, "fusegen": {"version": 9}}), "newer fusegen"),
    ],
    ids=["absent", "cut short", "no task", "newer stamp"],
)
def test_a_bad_file_is_named_and_left_alone(tmp_path, command, text, message):
    if text:
        (tmp_path / "pipeline.json").write_text(text)
    before = identities(tmp_path)
    error = fusegen(command, tmp_path, status=1).stderr
    assert str(tmp_path) in error
    assert message in error
    assert identities(tmp_path) == before


@pytest.mark.parametrize("command", ["enable", "disable"])
@pytest.mark.parametrize(
    ("name", "advice"),
    [("rtmdet.py", "; name the"), ("end2end.onnx", "; name the"), ("model.ZIP", "; unpack it")],
)
def test_another_kind_of_file_is_not_called_damaged(tmp_path, command, name, advice):
    (tmp_path / name).write_text("model = 1")
    error = fusegen(command, tmp_path / name, status=1).stderr
    assert f"{name}: this is not a pipeline.json{advice}" in error

"""Edits to the `transforms` of an enabled model survive `disable` and a second `enable`."""

import pytest

from fusegen.resolve import resolve
from tests.cli.helpers import fusegen
from tests.sdk.models import STRETCH, detector_config, editing, export, task_of

*STEPS, COLLECT = STRETCH
OWN = {"type": "Watermark"}


@pytest.fixture(params=["sdk", "eval", "old stamp"])
def model(request, tmp_path):
    model, config = export(tmp_path / "model"), detector_config(tmp_path / "detector.py")
    fusegen("enable", model, *(["--config", config] if request.param == "eval" else ["--plugin"]))
    if request.param == "old stamp":
        with editing(model) as task:
            del task["fusegen"]["meta_keys"], task["fusegen"]["checksum"]
    return model


# An edit, and the transforms that `disable` must leave.
EDITS = {
    "a meta key": (
        lambda steps: steps[-1]["meta_keys"].append("mine"),
        [*STEPS, COLLECT | {"meta_keys": ["img_shape", "mine"]}],
    ),
    "a key": (
        lambda steps: steps[-1]["keys"].append("mask"),
        [*STEPS, COLLECT | {"keys": ["img", "mask"]}],
    ),
    "no Collect": (lambda steps: steps.pop(), STEPS),
    "a first step": (lambda steps: steps.insert(0, OWN), [OWN, *STRETCH]),
    "a step before Collect": (lambda steps: steps.insert(1, OWN), [*STEPS, OWN, COLLECT]),
    "a last step": (lambda steps: steps.append(OWN), [*STRETCH, OWN]),
}


@pytest.mark.parametrize("is_enabled_again", [False, True])
@pytest.mark.parametrize("name", EDITS)
def test_an_edit_survives(model, tmp_path, name, is_enabled_again):
    edit, restored = EDITS[name]
    with editing(model) as task:
        edit(task["transforms"])
    if is_enabled_again:
        fusegen("enable", model)
        own, edited = (
            [step | {"meta_keys": set(step.get("meta_keys", ()))} for step in each["transforms"]]
            for each in (task_of(model), task)
        )
        assert own == edited
    fusegen("disable", model)
    expected = export(tmp_path / "expected", restored)
    assert (model / "pipeline.json").read_text() == (expected / "pipeline.json").read_text()


def test_an_added_step_keeps_the_kernel_and_is_named(model):
    with editing(model) as task:
        task["transforms"].insert(1, OWN)
    fusegen("enable", model, "--no-plugin")
    assert "Watermark" in resolve(model).warnings[0]
    (kernel,) = fusegen("extract", model, "--dry-run", "--json").json["kernels"]
    assert kernel["tag"] == task["sha256"]


def test_stock_steps_written_in_place_of_ours_stay(model):
    steps = [STEPS[0], *STEPS[2:], COLLECT]
    with editing(model) as task:
        task["transforms"] = steps
    assert resolve(model).pipeline == resolve(steps).pipeline
    fusegen("disable", model)
    assert task_of(model)["transforms"] == steps


def test_the_export_comes_back_if_our_step_was_deleted(model):
    with editing(model) as task:
        del task["transforms"][0]
    fusegen("disable", model)
    assert task_of(model)["transforms"] == STRETCH


def test_a_meta_key_that_enable_could_have_added_stays(tmp_path):
    fusegen("enable", model := export(tmp_path / "model"), "--plugin")
    with editing(model) as task:
        task["transforms"][-1]["meta_keys"].append("center")
    fusegen("disable", model)
    assert task_of(model)["transforms"][-1]["meta_keys"] == ["img_shape", "center"]


@pytest.mark.parametrize("command", ["enable", "disable"])
def test_edited_numbers_are_not_dropped_unasked(tmp_path, command):
    fusegen("enable", model := export(tmp_path / "model"), "--plugin")
    with editing(model) as task:
        task["transforms"][0]["numbers"][0] = 32
    assert "delete `numbers`" in fusegen(command, model, status=1).stderr
    assert task_of(model) == task
    with editing(model) as task:
        del task["transforms"][0]["numbers"]
    fusegen(command, model)
    assert resolve(model).pipeline == resolve(STRETCH).pipeline

"""Every command gives the kernel that a stamped model runs, and notices when the stamp is stale."""

import json
import pickle
import shutil
import zipfile

import pytest

from fusegen import build, load, reference
from fusegen.emit.lowering import lower_program
from fusegen.errors import FusegenWarning, UnsupportedError
from fusegen.frontends.sdk.metadata import evaluated_kernel
from fusegen.frontends.sdk.stamped import step_for
from fusegen.options import Options
from fusegen.resolve import resolve
from tests.cli.helpers import CASES, fusegen, kernels
from tests.frontends.evaluation.helpers import picture
from tests.kernels.inputs import assert_same_bits
from tests.sdk.models import KEEP_RATIO, SQUARE, STRETCH, detector_config, editing, export, task_of
from tests.sdk.pipelines import PIPELINES

IMAGE = picture(80, 48)


@pytest.fixture
def config(tmp_path):
    return detector_config(tmp_path / "detector.py")


@pytest.fixture
def model(tmp_path, config):
    fusegen("enable", export(tmp_path / "model"), "--match", "eval", "--config", config)
    return tmp_path / "model"


@pytest.fixture
def old_model(model):
    """As the first release stamped it."""
    with editing(model) as task:
        task["fusegen"] = {
            k: task["fusegen"][k] for k in ("version", "config", "added", "replaced")
        }
    return model


def runs(job, model):
    """Whether the job's pipeline has the tag and the numbers that the SDK is given."""
    return step_for(evaluated_kernel(job.pipeline)) == task_of(model)["transforms"][0]


def check(model, status):
    output = model.parent / "output"
    fusegen("extract", model, "-o", output, "--device", "cpu")
    return fusegen("extract", model, "-o", output, "--device", "cpu", "--check", status=status)


def test_load_follows_the_stamp_unless_match_says_otherwise(model, config):
    assert_same_bits(load(model)(IMAGE), load(config)(IMAGE))
    assert resolve(model, Options("eval")).pipeline == resolve(config).pipeline
    assert resolve(model, Options("sdk")).pipeline == resolve(STRETCH).pipeline


@pytest.mark.parametrize("command", ["explain", "cost", "verify"])
def test_the_tools_follow_it(model, command):
    assert fusegen(command, model, "--json").json["match"] == "eval"


def test_explain_compares_the_stamp_with_the_export(model):
    assert fusegen("explain", model, "--json").json["comparison"]


def test_a_stamp_needs_no_config(model, config, tmp_path):
    wanted = resolve(config).program
    config.unlink()
    moved = shutil.move(model, tmp_path / "elsewhere")
    job = build(moved, tmp_path / "library").job
    assert (job.program, job.warnings) == (wanted, ())
    assert check(moved, 0).stderr == ""
    assert kernels(tmp_path / "output") == [f"{task_of(moved)['sha256']}.cpp"]
    assert "is gone" in fusegen("enable", moved, "--plugin").stderr
    assert runs(resolve(moved), moved)


@pytest.mark.parametrize(
    "edit",
    [
        lambda path: detector_config(path, mean=[90, 90, 90]),
        lambda path: detector_config(path, [KEEP_RATIO | {"interpolation": "area"}, SQUARE]),
    ],
    ids=["a number", "a filter"],
)
def test_an_edited_config_is_noticed(model, config, edit):
    edit(config)
    job = resolve(model)
    assert runs(job, model)
    assert f"{config} has changed" in job.warnings[0]
    assert config in job.inputs
    assert "enable again" in check(model, 4).stderr
    fusegen("enable", model)
    assert resolve(model).pipeline == resolve(config).pipeline
    check(model, 0)


def test_the_config_is_found_through_a_link_to_the_model(model, config, tmp_path):
    link = tmp_path / "deployed/current"
    link.parent.mkdir()
    link.symlink_to(model)
    detector_config(config, mean=[90, 90, 90])
    assert resolve(link).stamp.is_stale


def test_a_broken_config_is_noticed_and_watched(model, config):
    config.write_text("oops(")
    job = resolve(model)
    assert runs(job, model)
    assert config in job.inputs
    assert "no longer gives a kernel" in check(model, 4).stderr


def test_an_edit_that_leaves_the_tensor_alone_is_no_news(model, config):
    config.write_text(config.read_text() + "learning_rate = 0.1\n")
    assert check(model, 0).stderr == ""


def test_a_stamp_keeps_cfg_options_and_aliases(tmp_path):
    model, config = export(tmp_path / "model"), tmp_path / "own.py"
    detector_config(config, [KEEP_RATIO | {"type": "MyResize"}, SQUARE, {"type": "AddCaption"}])
    wanted = resolve(detector_config(tmp_path / "stock.py", std=[25, 25, 25])).pipeline
    options = ["--alias", "MyResize=Resize", "--alias", "AddCaption="]
    options += ["--cfg-options", "model.data_preprocessor.std=(25,25,25)"]
    assert "--config" in fusegen("enable", model, *options, status=1).stderr
    fusegen("enable", model, "--config", config, *options)
    assert task_of(model)["fusegen"]["version"] == 2
    assert "already" in fusegen("enable", model).stdout
    assert (resolve(model).pipeline, resolve(model).warnings) == (wanted, ())
    assert "MyResize" in fusegen("enable", model, "--config", config, status=1).stderr
    fusegen("enable", model, "--match", "sdk")
    assert task_of(model)["fusegen"].keys() == {"version", "added", "replaced"}


def test_a_checkpoint_serves_as_the_config(config, tmp_path):
    model, checkpoint = export(tmp_path / "model"), tmp_path / "epoch_1.pth"
    with zipfile.ZipFile(checkpoint, "w") as archive:
        archive.writestr("epoch_1/data.pkl", pickle.dumps({"meta": {"cfg": config.read_text()}}, 2))
    fusegen("enable", model, "--config", checkpoint)
    assert check(model, 0).stderr == ""
    checkpoint.unlink()
    assert resolve(model).pipeline == resolve(config).pipeline


def test_an_old_stamp_follows_its_config(old_model):
    job = resolve(old_model)
    assert runs(job, old_model)
    assert job.warnings == ()


def test_an_old_stamp_without_its_config(old_model, config, tmp_path):
    config.unlink()
    with pytest.warns(FusegenWarning, match="config is gone"):
        assert_same_bits(load(old_model)(IMAGE), load(STRETCH)(IMAGE))
    assert "config is gone" in fusegen("build", old_model, "-o", tmp_path / "library").stderr
    assert "unknown" in fusegen("verify", old_model, status=4).stderr
    fusegen("verify", old_model, "--match", "eval", status=1)
    fusegen("disable", old_model)


def test_an_old_stamp_keeps_its_numbers_when_the_config_changes(old_model, config):
    detector_config(config, [KEEP_RATIO | {"scale": (32, 32)}, SQUARE], mean=[90, 90, 90])
    assert runs(resolve(old_model), old_model)
    assert "changed since" in check(old_model, 4).stderr


def test_an_old_stamp_whose_config_has_other_steps_cannot_be_verified(old_model, config):
    detector_config(config, [KEEP_RATIO])
    assert "not the kernel" in fusegen("verify", old_model, status=4).stderr
    check(old_model, 4)


def test_an_old_stamp_is_checked_against_the_post_processor(old_model):
    file = old_model / "pipeline.json"
    file.write_text(file.read_text().replace("ResizeBBox", "ResizeMask"))
    assert "misplaced" in check(old_model, 4).stderr


@pytest.mark.parametrize("is_evaluated", [False, True])
def test_edited_numbers_are_what_the_model_runs(tmp_path, config, is_evaluated):
    model = export(tmp_path / "model")
    fusegen("enable", model, *(["--config", config] if is_evaluated else ["--plugin"]))
    before = reference.run(resolve(model).pipeline, IMAGE)
    with editing(model) as task:
        step = task["transforms"][0]
        step["numbers"] = [25 if number == 50 else number for number in step["numbers"]]
    job = resolve(model)
    assert "`numbers` changed" in job.warnings[0]
    assert_same_bits(reference.run(job.pipeline, IMAGE), 2 * before)


@pytest.mark.parametrize("name", PIPELINES)
def test_edited_numbers_reach_every_kind_of_step(tmp_path, name):
    fusegen("enable", model := export(tmp_path / "model", PIPELINES[name]), "--plugin")
    with editing(model) as task:
        step = task["transforms"][0]
        step["numbers"] = [2 * number for number in step["numbers"]]
    numbers = lower_program(resolve(model).program).numbers
    assert list(numbers) == step["numbers"][: len(numbers)]


def test_steps_edited_under_a_hook_tag_fail_the_check(tmp_path):
    fusegen("enable", model := export(tmp_path / "model"))
    with editing(model) as task:
        task["transforms"][1]["size"] = [32, 32]
    check(model, 0)
    with editing(model) as task:
        del task["transforms"][1]
    assert "no longer match its tag" in check(model, 4).stderr


def test_a_damaged_pipeline_is_named_and_can_be_replaced(model, config):
    with editing(model) as task:
        task["fusegen"]["pipeline"]["steps"][0]["filter"] = "sharp"
    assert "damaged" in fusegen("explain", model, status=1).stderr
    fusegen("enable", model, "--config", config)
    assert runs(resolve(model), model)


@pytest.mark.parametrize("name", ["mmpose/configs/rtmpose-m.py", "mmyolo/configs/yolov8-s.py"])
def test_a_stamp_survives_a_formatter(tmp_path, name):
    """jq sorts the keys, and writes 2.0 as 2."""
    model = export(tmp_path / "model", task=None, component="LinearClsHead")
    fusegen("enable", model, "--config", CASES / name)
    file = model / "pipeline.json"
    document = json.loads(file.read_text(), parse_float=lambda n: json.loads(n.removesuffix(".0")))
    file.write_text(json.dumps(document, sort_keys=True))
    assert resolve(model).warnings == ()
    fusegen("disable", model)
    assert task_of(model)["transforms"] == STRETCH


@pytest.mark.parametrize("scope", ["mmcv", "mmdet", "mmcls"])
def test_a_scoped_name_means_the_stock_transform(tmp_path, scope):
    steps = [step | {"type": f"{scope}.{step['type']}"} for step in STRETCH]
    model = export(tmp_path / "model", steps)
    exported = (model / "pipeline.json").read_bytes()
    assert resolve(model).pipeline == resolve(STRETCH).pipeline
    fusegen("enable", model)  # The SDK knows no scoped name, so none may be left.
    assert [step["type"][:7] for step in task_of(model)["transforms"]] == ["Fusegen", "Collect"]
    fusegen("disable", model)
    assert (model / "pipeline.json").read_bytes() == exported


def test_another_packages_name_does_not():
    with pytest.raises(UnsupportedError, match=r"mine\.Resize"):
        resolve([STRETCH[0], STRETCH[1] | {"type": "mine.Resize"}])

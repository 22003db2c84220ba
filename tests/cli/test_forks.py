"""A fork with a transform of its own: each refusal names the next step, and that step works."""

import pytest

from tests.cli.helpers import DETECTOR, DETECTOR_CONFIG, detector_config, export, fusegen

ALIAS = "--alias", "OurResize=Resize"


@pytest.fixture
def config(tmp_path):
    path = detector_config(tmp_path / "fork")
    path.write_text(DETECTOR_CONFIG.replace('"Resize"', '"OurResize"'))
    return path


@pytest.fixture
def model(tmp_path):
    steps = [step | {"type": step["type"].replace("Resize", "OurResize")} for step in DETECTOR]
    return export(tmp_path / "model", steps)


def test_a_config_leads_to_the_kernel_that_its_export_is_enabled_for(config, model):
    assert "--match eval" in fusegen("extract", config, "--dry-run").stdout
    ahead = "extract", config, "--dry-run", "--match", "eval"
    assert "--alias OurResize=" in fusegen(*ahead).stdout
    (kernel,) = fusegen(*ahead, *ALIAS, "--json").json["kernels"]

    assert "--config CONFIG" in fusegen("extract", model, "--dry-run").stdout
    assert "--config CONFIG" in fusegen("enable", model, status=1).stderr
    assert "--alias OurResize=" in fusegen("enable", model, "--config", config, status=1).stderr
    assert kernel["tag"] in fusegen("enable", model, "--config", config, *ALIAS).stdout


def test_an_alias_that_reaches_no_config_is_pointed_out(config, model):
    assert "change no exported model" in fusegen("extract", model, "--dry-run", *ALIAS).stderr
    assert not fusegen("extract", model, config, "--dry-run", *ALIAS).stderr


def test_extract_asks_to_enable_only_what_is_not_enabled(tmp_path):
    model = export(tmp_path / "model", DETECTOR)
    command = "extract", model, "-o", tmp_path / "kernels"
    assert "fusegen enable" in fusegen(*command).stdout
    fusegen("enable", model)
    assert "fusion is on already" in fusegen(*command).stdout
    file = model / "pipeline.json"
    file.write_text(
        file.read_text().replace('"size_divisor": 32', '"size_divisor": 32, "padding_mode": "edge"')
    )
    assert "fusegen enable" in fusegen(*command).stdout


@pytest.mark.parametrize("stock", ["Resize", "FixScaleResize"])  # The SDK has only the first.
def test_an_unknown_step_hides_no_difference_from_the_config(config, model, stock):
    (model / "deploy.json").write_text('{"version": "1.3.1", "task": "Detector"}')
    config.write_text(config.read_text().replace("mean=[1, 2, 3]", "mean=[7, 8, 9]"))
    command = "enable", model, "--config", config, "--alias", f"OurResize={stock}"
    assert "another model's: its Normalize has mean" in fusegen(*command, status=1).stderr
    config.write_text(config.read_text().replace("mean=[7, 8, 9]", "mean=[1, 2, 3]"))
    fusegen(*command)

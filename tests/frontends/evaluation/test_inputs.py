"""A build must run again when any config that decided a kernel changes."""

import pytest

from fusegen import extract
from fusegen.resolve import resolve_image
from tests.cli.helpers import export, fusegen
from tests.frontends.evaluation.helpers import LOAD, current


@pytest.fixture
def configs(tmp_path):
    """mmrazor's config, the one that its `cfg_path` names, and that one's base."""
    folder = tmp_path / "mmdetection" / "configs"
    folder.mkdir(parents=True)
    distilled, student, base = (folder / f"{name}.py" for name in ("distilled", "student", "base"))
    values = current("mmdet", [LOAD], model={"architecture": {"cfg_path": "mmdet::student.py"}})
    distilled.write_text("\n".join(f"{key} = {value!r}" for key, value in values.items()))
    student.write_text("_base_ = 'base.py'")
    base.write_text("model = dict(data_preprocessor=dict(type='DetDataPreprocessor'))")
    return distilled, student, base


def test_a_library_rests_on_the_config_that_mmrazor_names(configs):
    assert resolve_image(configs[0]).inputs == configs


@pytest.mark.parametrize("edited", [0, 2])
@pytest.mark.parametrize("fault", ["", "model = (", "model = dict(data_preprocessor=1)"])
def test_so_does_a_stamp_even_if_a_config_is_at_fault(configs, tmp_path, edited, fault):
    model = export(tmp_path / "model", [LOAD, {"type": "Collect", "keys": ["img"]}])
    fusegen("enable", model, "--match", "eval", "--config", configs[0])
    configs[edited].write_text(f"{configs[edited].read_text()}\n{fault}")
    extraction = extract(model, dry_run=True)
    assert bool(extraction.stale) == bool(fault)
    read = tuple(path for path in extraction.models[0].inputs if path.suffix == ".py")
    assert read == (configs[:1] if fault and edited == 0 else configs)


@pytest.mark.parametrize("fault", ["", "model = (", "model['data_preprocessor']['type'] = 'Odd'"])
def test_so_does_an_extraction_even_if_that_config_is_at_fault(configs, fault):
    configs[2].write_text(f"{configs[2].read_text()}\n{fault}")
    extraction = extract(configs[0], match="eval", dry_run=True)
    assert len(extraction.refused) == bool(fault)
    assert extraction.models[0].inputs == configs

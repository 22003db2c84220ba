"""Configs as objects, `cfg_options` and `aliases`."""

import argparse
import copy
import json
import re
import warnings

import pytest
from hypothesis import given, strategies as st

from fusegen import FusegenError, FusegenWarning, InputError, extract, load
from fusegen.cli.override_options import _value
from fusegen.discover.overrides import Overrides
from fusegen.discover.sources import read_source
from fusegen.options import Options
from fusegen.resolve import resolve
from tests.cli.helpers import CASES, CLASSIFIER as EXPORTED, export, fusegen
from tests.discover.oracle import config_class
from tests.discover.zoo import CLASSIFIER, codebase, write
from tests.prerequisites import require_module

RTMDET = CASES / "mmdetection/configs/rtmdet-s.py"
CUSTOM = CLASSIFIER.replace("CenterCrop", "OurCrop").replace(
    'dict(type="PackInputs")', 'dict(type="mine.Caption", text="a"), dict(type="PackInputs")'
)
ALIASES = {"OurCrop": "CenterCrop", "Caption": None}


def test_a_config_object_or_a_dict_is_a_source():
    config = config_class().fromfile(RTMDET)
    for source in config, config.to_dict(), config._cfg_dict:
        assert resolve(source).program == resolve(RTMDET).program
        assert (
            extract(source, dry_run=True).report()["kernels"]
            == extract(RTMDET, dry_run=True).report()["kernels"]
        )
    config.model.data_preprocessor.std = (1, 2, 4)
    assert resolve(config).pipeline.steps[-1].std == (1, 2, 4)


VALUES = {"a": {"b": {"c": 1, "d": 2}, "steps": [{"x": 1}, {"x": 2}]}, "e": 3}
KEYS = st.sampled_from(["e", "a.b", "a.b.c", "a.new.y", "a.steps.1.x", "a.steps.0.y", "f"])
NEW = st.sampled_from([7, None, [1, 2], {"c": 5}, {"_delete_": True, "z": 1}])


@given(KEYS, NEW)
def test_cfg_options_merge_as_in_mmengine(key, value):
    config, before = config_class()(copy.deepcopy(VALUES)), copy.deepcopy(VALUES)
    overrides = Overrides.of({key: value}, None)
    try:
        config.merge_from_dict({key: copy.deepcopy(value)})
    except TypeError:
        with pytest.raises(FusegenError, match="cfg_options cannot set"):
            overrides.apply(VALUES)
    else:
        # mmengine leaves the flag in a section that is new.
        expected = repr(config.to_dict()).replace("'_delete_': True, ", "")
        assert repr(overrides.apply(VALUES)[0]) == expected
    assert before == VALUES


WORDS = ["1", "-2.5", "1e3", "TRUE", "false", "None", "none", "a b", "'a'", '"7"', "f(x)", ""]
TEXTS = st.recursive(
    st.sampled_from(WORDS),
    lambda texts: st.builds(
        str.format, st.sampled_from(["[{}]", "({})", "({},)"]), st.lists(texts).map(", ".join)
    ),
    max_leaves=6,
)


@given(TEXTS, st.sampled_from(["{}", "'{}'", "1,{}"]))
def test_the_flags_values_are_read_as_by_mmengine(text, form):
    action, parsed = require_module("mmengine").DictAction([], "options"), argparse.Namespace()
    action(None, parsed, [f"key={form.format(text)}"])
    assert json.dumps(_value(form.format(text))) == json.dumps(parsed.options["key"])


def test_a_lazy_config_object_gives_names_and_imports_nothing(tmp_path):
    text = "from mmabsent import Net\nimport mmabsent.nn as nn\nmodel = dict(type=Net, act=nn.ReLU)"
    source = config_class().fromfile(write(tmp_path / "a.py", text))
    assert read_source(source).values["model"] == {
        "type": "mmabsent.Net",
        "act": "mmabsent.nn.ReLU",
    }


@pytest.mark.parametrize(
    "words",
    [
        ["--cfg-options", "MEAN=[7,8,9]", "STD=1,2,4", "SOURCE"],
        ["SOURCE", "--cfg-options=MEAN=(7, 8, 9)", "STD=[1,2,4]"],
        ["--cfg-options", "MEAN=[7,8,9]", "--cfg-options", "STD=[1,2,4]", "SOURCE"],
    ],
)
def test_the_flag_takes_several_values(words):
    prefix = "model.data_preprocessor."
    words = [w.replace("MEAN", f"{prefix}mean").replace("STD", f"{prefix}std") for w in words]
    printed = fusegen("explain", *(RTMDET if word == "SOURCE" else word for word in words)).stdout
    assert "(x - (7, 8, 9)) / (1, 2, 4)" in printed


@pytest.mark.parametrize(
    "words", [["--cfg-options", "x"], ["--cfg-options", "x=[[1]"], ["--alias", "X"]]
)
def test_a_malformed_flag_is_wrong_usage(words):
    assert words[0] in fusegen("explain", RTMDET, *words, status=2).stderr


@pytest.mark.parametrize(
    ("key", "message"),
    [("test_pipeline.1.scale", "not the copy of it"), ("model.data_preprocesor.std", "spelling")],
)
def test_an_override_that_misses_is_warned_of(key, message):
    with pytest.warns(FusegenWarning, match=message):
        load(RTMDET, cfg_options={key: (64, 64)})


def test_a_plain_load_warns_of_nothing():
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        load(RTMDET, cfg_options={"model.data_preprocessor.std": (1, 2, 4)})


@pytest.mark.parametrize("match", ["eval", "sdk"])
def test_aliases_give_the_stock_pipeline(tmp_path, match):
    stock, custom = write(tmp_path / "a.py", CLASSIFIER), write(tmp_path / "b.py", CUSTOM)
    with pytest.raises(FusegenError, match="OurCrop"):
        resolve(custom, Options(match))
    assert (
        resolve(custom, Options(match, aliases=ALIASES)).program
        == resolve(stock, Options(match)).program
    )


@pytest.mark.parametrize("match", ["eval", "sdk"])
def test_a_zoo_is_not_served_from_the_cache_of_other_overrides(tmp_path, match):
    root = codebase(tmp_path, a=CUSTOM)
    flags = "--alias", "OurCrop=CenterCrop", "--alias", "Caption="
    for given_flags in (), flags, ():
        report = fusegen(
            "extract", root, "--dry-run", "--json", "--match", match, *given_flags
        ).json
        assert bool(report["kernels"]) == bool(given_flags)


def test_overrides_are_applied_once(tmp_path):
    """explain resolves its model twice, and an alias has moved the steps by then."""
    path = write(tmp_path / "a.py", CLASSIFIER.replace("[\n", "[\n    dict(type='Caption'),\n"))
    flags = "--alias", "Caption=", "--cfg-options", "test_pipeline.2.crop_size=64"
    assert fusegen("explain", path, *flags, "--json").json["comparison"]["total"]["result"] == [
        64,
        64,
    ]


@pytest.mark.parametrize(
    "options", [{"cfg_options": ["a=1"]}, {"aliases": {"A": 1}}, {"aliases": {"": "A"}}]
)
def test_malformed_arguments_are_refused(options):
    with pytest.raises(InputError, match="must be"):
        load(RTMDET, **options)


def test_an_export_takes_neither(tmp_path):
    result = fusegen("explain", export(tmp_path, EXPORTED), "--alias", "A=", status=1)
    assert "only a config takes --cfg-options or --alias" in result.stderr


def test_an_alias_vouches_for_a_class_that_the_project_registers(tmp_path):
    write(tmp_path / "own.py", "@TRANSFORMS.register_module(force=True)\nclass CenterCrop: pass")
    path = write(tmp_path / "a.py", "custom_imports = dict(imports=['own'])" + CLASSIFIER)
    with pytest.raises(FusegenError, match="--alias") as refusal:
        resolve(path)
    name = re.search(r"--alias ([\w.]+)=", str(refusal.value))[1]
    assert fusegen("explain", path, "--alias", f"{name}=CenterCrop").stdout


def test_load_warns_of_what_it_assumes(tmp_path):
    path = write(tmp_path / "a.py", "custom_imports = dict(imports=['absent'])" + CLASSIFIER)
    (note,) = fusegen("explain", path, "--json").json["notes"]
    with pytest.warns(FusegenWarning, match=re.escape(f"{path}: {note}")) as caught:
        load(path)
    assert caught[0].filename == __file__

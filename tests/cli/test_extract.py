import hashlib
import json
import os
import shutil
import subprocess
import sys
from collections import Counter

import pytest

from tests.cli.helpers import (
    CASES,
    CLASSIFIER,
    CLASSIFIER_TAG,
    DETECTOR,
    DETECTOR_TAG,
    UNFUSABLE,
    checkout,
    detector_config,
    export,
    fusegen,
    kernels,
)
from tests.outputs.trees import MANIFEST, contents, identities

CLASSIFIER_KERNELS = [f"{CLASSIFIER_TAG}.cpp", f"{CLASSIFIER_TAG}.cu"]
DETECTOR_KERNELS = [f"{DETECTOR_TAG}.cpp", f"{DETECTOR_TAG}.cu"]


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def model(tmp_path):
    return export(tmp_path / "models/classifier", CLASSIFIER)


@pytest.fixture
def out(tmp_path):
    return tmp_path / "fusegen-out"


def test_the_report_accounts_for_every_case(tmp_path):
    report = fusegen("extract", CASES, "--dry-run", "--json").json
    expected = json.loads((CASES / "expected.json").read_text())["models"]
    assert {m["name"]: m["upstream_tag"] for m in report["models"]} == {
        m["name"]: m["upstream_tag"] for m in expected
    }
    for model in report["models"]:
        assert " ".join(model) == "codebase name config transforms upstream_tag tag reason warnings"
        assert (model["tag"] is None) != (model["reason"] is None)
    counts = Counter(model["tag"] for model in report["models"] if model["tag"])
    assert {kernel["tag"]: kernel["models"] for kernel in report["kernels"]} == counts
    assert list(tmp_path.iterdir()) == []


def test_a_dry_run_lists_tags_ops_and_counts(model, out):
    export(model.with_name("twin"), CLASSIFIER)
    text = fusegen("extract", model.parent, "--dry-run").stdout
    assert f"{CLASSIFIER_TAG}  2 models\n    load BGR, resize, crop, to float," in text
    assert "twin" in text and "Fused" not in text
    assert not out.exists()


def test_the_files_of_one_kernel(model, out):
    text = fusegen("extract", model).stdout
    assert kernels(out) == CLASSIFIER_KERNELS
    static = json.loads((out / f"json/{CLASSIFIER_TAG}_static.json").read_text())
    assert hashlib.sha256(json.dumps(static).encode()).hexdigest() == CLASSIFIER_TAG
    task = json.loads((out / f"json/{CLASSIFIER_TAG}_preprocess.json").read_text())
    assert task["transforms"] == CLASSIFIER
    assert f"fusegen enable {model}" in text


def test_output_depends_on_neither_place_nor_order_nor_hash_seed(tmp_path):
    copy = shutil.copytree(CASES / "exported", tmp_path / "a copy é")
    other = export(tmp_path / "other", CLASSIFIER)
    for name, paths in (("1", [CASES / "exported", other]), ("2", [other, copy])):
        command = [sys.executable, "-m", "fusegen", "extract", *paths, "-o", name]
        subprocess.run(command, check=True, env={**os.environ, "PYTHONHASHSEED": name})
    assert contents(tmp_path / "1") == contents(tmp_path / "2")
    assert (tmp_path / "1" / MANIFEST).read_bytes() == (tmp_path / "2" / MANIFEST).read_bytes()


def test_a_repeat_touches_nothing(model, out):
    fusegen("extract", model)
    before = identities(out)
    assert "written" not in fusegen("extract", model).stdout
    assert identities(out) == before


def test_earlier_kernels_are_removed_aloud_unless_kept(model, out, tmp_path):
    detector = export(tmp_path / "detector", DETECTOR)
    fusegen("extract", model)
    fusegen("extract", detector, "--keep")
    assert kernels(out) == DETECTOR_KERNELS + CLASSIFIER_KERNELS
    text = fusegen("extract", detector).stdout
    assert kernels(out) == DETECTOR_KERNELS
    assert f"cpu_kernel/{CLASSIFIER_TAG}.cpp" in text.partition("--keep")[2]


def test_one_device_alone_and_a_removal_under_json(model, out):
    fusegen("extract", model)
    result = fusegen("extract", model, "--device", "CPU", "--json")
    assert kernels(out) == [f"{CLASSIFIER_TAG}.cpp"]
    assert not (out / "cuda_kernel").exists()
    assert f"cuda_kernel/{CLASSIFIER_TAG}.cu" in result.stderr
    assert result.json["kernels"][0]["tag"] == CLASSIFIER_TAG


def test_edits_are_not_lost_in_silence(model, out):
    fusegen("extract", model)
    edited = out / f"cuda_kernel/{CLASSIFIER_TAG}.cu"
    edited.write_text("edited")
    assert "--force" in fusegen("extract", model, status=1).stderr
    fusegen("extract", model, "--force")
    assert CLASSIFIER_TAG in edited.read_text()
    edited.write_text("edited")
    assert f"{edited.name}: no longer" in fusegen("extract", model, "--device", "cpu").stderr
    assert edited.read_text() == "edited"


def test_check_follows_the_sources_and_writes_nothing(model, out):
    assert "missing" in fusegen("extract", model, "--check", status=4).stderr
    assert not out.exists()
    fusegen("extract", model)
    before = identities(out)
    assert "up to date" in fusegen("extract", model, "--check").stdout
    assert fusegen("extract", model, "--check", "--json").json["kernels"]
    export(model, DETECTOR)
    error = fusegen("extract", model, "--check", "--verbose", status=4).stderr
    assert f"{DETECTOR_TAG}.cpp (missing or outdated)" in error
    assert f"{CLASSIFIER_TAG}.cpp (stale)" in error
    assert identities(out) == before


def test_a_named_checkout(model, tmp_path):
    module = checkout(tmp_path / "my sdk")
    text = fusegen("extract", model, "--mmdeploy", "my sdk").stdout
    assert kernels(module) == CLASSIFIER_KERNELS
    assert "cmake -S 'my sdk' -B 'my sdk/build'" in text
    assert "not an MMDeploy" in fusegen("extract", model, "--mmdeploy", model, status=1).stderr


def test_a_checkout_under_the_root_is_the_default(model, out):
    module = checkout(model.with_name("renamed"))
    fusegen("extract", model.parent, "-o", out)
    assert kernels(module) == []
    fusegen("extract", model.parent)
    assert kernels(module) == CLASSIFIER_KERNELS
    checkout(model.with_name("second"))
    assert "--mmdeploy" in fusegen("extract", model.parent, status=1).stderr


def test_only_strict_fails_for_a_model_that_is_not_fused(model, out):
    fusegen("extract", model, "--strict", "--dry-run")
    bad = export(model.with_name("bad"), UNFUSABLE) / "pipeline.json"
    assert f"{bad}: " in fusegen("extract", model.parent, "--dry-run").stdout
    report = fusegen("extract", model.parent, "--strict", "--json", status=3).json
    assert "Swirl" in report["models"][0]["reason"]
    assert kernels(out) == CLASSIFIER_KERNELS


def test_many_reasons_are_grouped(tmp_path):
    for number in range(120):
        export(tmp_path / f"model{number:03}", [UNFUSABLE[0], {"type": f"Swirl{number // 4}"}])
    short = fusegen("extract", tmp_path, "--dry-run").stdout
    assert len(short.splitlines()) < 32
    assert "72  for 18 other reasons" in short
    full = fusegen("extract", tmp_path, "--dry-run", "--verbose").stdout
    assert full.count("pipeline.json: ") == 120


@pytest.mark.parametrize(
    ("options", "names"),
    [
        (["--codebase", "mmseg", "--codebase", "mmpose"], {"pspnet-r50-ade20k", "rtmpose-m"}),
        (["--task", "text-recognition"], {"crnn"}),
        (["--model", "ssd*"], {"ssd300"}),
    ],
)
def test_filters(options, names):
    report = fusegen("extract", CASES, "--dry-run", "--json", *options).json
    assert {model["name"] for model in report["models"]} == names


@pytest.mark.parametrize(
    ("options", "size"),
    [
        ([], [64, 32]),
        (["--static"], [1344, 800]),
        (["--input-shape", "320X240"], [320, 240]),
        (["--deploy-cfg", "deploy.py"], [100, 50]),
        (["--deploy-cfg", "deploy.py", "--input-shape", "320x240"], [320, 240]),
    ],
)
def test_export_options(tmp_path, options, size):
    (tmp_path / "deploy.py").write_text("onnx_config = dict(input_shape=[100, 50])")
    report = fusegen("extract", detector_config(tmp_path), "--dry-run", "--json", *options).json
    assert report["models"][0]["transforms"][1]["size"] == size


@pytest.mark.parametrize(
    "options",
    [
        ["-o", "a", "--mmdeploy", "b"],
        ["-o", ""],
        ["--check", "--dry-run"],
        ["--opfuse", "OpFuse"],
        ["--input-shape", "224"],
        ["--input-shape", "0x5"],
        ["--jobs", "0"],
    ],
    ids=" ".join,
)
def test_wrong_usage(model, options):
    assert options[0] in fusegen("extract", model, *options, status=2).stderr


@pytest.mark.parametrize("name", ["absent", "."])
def test_a_path_without_models_is_an_error(name, out):
    result = fusegen("extract", name, "--json", status=1)
    assert result.stdout == ""
    assert result.stderr.startswith(f"error: {name}: ")
    assert not out.exists()


def test_a_number_that_json_lacks_does_not_spoil_the_report(tmp_path):
    export(tmp_path, [{"type": "Swirl", "angle": float("nan")}])
    text = fusegen("extract", tmp_path, "--dry-run", "--json").stdout
    assert json.loads(text, parse_constant=pytest.fail)["models"][0]["tag"] is None


def test_names_reach_neither_code_nor_paths_nor_the_terminal(tmp_path, out):
    name = '../../x */ "); #error \\\n[bold]{{ 7 * 7 }}\x1b[2J\u202e'
    config = detector_config(tmp_path / 'zoo/configs/*/ "x\n#error')
    listed = str(config.relative_to(tmp_path / "zoo"))
    models = [{"Name": name, "Config": listed}, {"Name": name, "Config": name}]
    (tmp_path / "zoo/configs/metafile.yml").write_text(json.dumps({"Models": models}))

    text = fusegen("extract", "zoo", "--verbose").stdout
    assert "\\n[bold]{{ 7 * 7 }}\\x1b[2J\\u202e" in text
    assert text.replace("\n", "").isprintable()
    assert sorted(path.name for path in tmp_path.iterdir()) == [out.name, "zoo"]

    fusegen("extract", detector_config(tmp_path / "plain"), "-o", "plain-out")
    odd, plain = contents(out), contents(tmp_path / "plain-out")
    example = f"json/{DETECTOR_TAG}_preprocess.json"
    assert json.loads(odd.pop(example))["model_cfg"] == listed
    del plain[example]
    assert odd == plain


def test_a_file_of_another_kind_is_no_model(tmp_path):
    (tmp_path / "end2end.onnx").write_bytes(b"\x08\x07")
    error = fusegen("extract", tmp_path / "end2end.onnx", "--dry-run", status=1).stderr
    assert "end2end.onnx: there are no models here" in error

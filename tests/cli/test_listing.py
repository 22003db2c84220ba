"""What `extract` prints for a person."""

from pathlib import Path

import pytest

from fusegen.cli.commands import plugin
from fusegen.cli.summary import as_typed
from fusegen.frontends.sdk.metadata import evaluated_kernel
from fusegen.ir import sizes
from fusegen.ir.pipeline import Color, Filter, Normalize, Pipeline, Resize
from fusegen.sdk.wording import describe
from tests.cli.helpers import CASES, CLASSIFIER, DETECTOR, UNFUSABLE, export, fusegen
from tests.frontends.evaluation.helpers import LOAD, current, part, write_config


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("match", ["sdk", "eval"])
def test_each_tag_has_lines_of_its_own_with_its_codebase_and_a_model(match):
    command = "extract", CASES, "--dry-run", "--match", match
    lines, report = fusegen(*command).stdout.splitlines(), fusegen(*command, "--json").json
    block = lines[1 : 1 + 3 * len(report["kernels"])]
    assert len(set(block)) == len(block) > 15
    for kernel, steps, users in zip(report["kernels"], block[1::3], block[2::3], strict=True):
        models = [model for model in report["models"] if model["tag"] == kernel["tag"]]
        assert steps.startswith("    load ")
        assert any(model["name"] in users and model["codebase"] in users for model in models)


def test_the_two_routes_share_their_words_and_still_differ():
    steps = [CLASSIFIER[0], *CLASSIFIER[3:]]
    export(Path("a/model"), steps)
    fusegen("enable", export(Path("b/model"), steps), "--plugin")
    text = fusegen("extract", "a", "b", "--dry-run").stdout
    for route in "on the hook", "as a Transform":
        assert f"load BGR, to float, swap channels, normalize, CHW; {route}\n" in text
    assert len(set(text.splitlines())) == len(text.splitlines())


def test_kernels_that_differ_only_in_arithmetic_are_numbered():
    resize = Resize(sizes.fixed(8, 8), Filter.BILINEAR)
    steps = [(resize, Normalize((1, 2, 3), (4, 5, 6), reciprocal)) for reciprocal in (False, True)]
    lines = describe([evaluated_kernel(Pipeline(Color.BGR, each)) for each in steps])
    words = "load BGR, resize (WxH; bilinear), normalize, CHW"
    assert lines == [f"{words}; variant 1 of 2", f"{words}; variant 2 of 2"]


@pytest.mark.parametrize("verbose", [(), ("--verbose",)])
def test_an_equal_reason_is_printed_once_with_paths_as_typed(tmp_path, verbose):
    for name in "ab":
        export(Path("zoo", name), UNFUSABLE)
    text = fusegen("extract", "zoo", "--dry-run", *verbose).stdout
    assert text.count("Swirl") == 1 and str(tmp_path) not in text
    assert all(f" {Path('zoo', name, 'pipeline.json')}: " in text for name in "ab")


def test_an_equal_warning_is_printed_once():
    values = current("mmdet", [LOAD | {"imdecode_backend": "pillow"}], part("DetDataPreprocessor"))
    paths = [write_config(Path(f"{name}.py"), values) for name in "ab"]
    text = fusegen("extract", *paths, "--dry-run", "--match", "eval").stdout
    assert "Warnings, for 2 models" in text and text.count("decoded with Pillow") == 1


def test_only_whole_folders_are_respelled(tmp_path):
    respell, above = as_typed(["../zoo", "."]), tmp_path.parent
    assert respell(f"{tmp_path}/a.py: see {above}/zoo/b.py") == "a.py: see ../zoo/b.py"
    assert respell(f"{above}/zoo2/a.py") == f"{above}/zoo2/a.py"
    assert respell(f"/mnt{tmp_path}/a.py") == f"/mnt{tmp_path}/a.py"
    assert as_typed([str(tmp_path)])(f"{tmp_path}/a.py") == f"{tmp_path}/a.py"


def test_under_cmake_one_line_says_that_all_is_well():
    options = "-o", "out", "--cmake-list", "out/sources.cmake"
    for name, steps in ("a", CLASSIFIER), ("b", DETECTOR):
        result = fusegen("extract", export(Path(name), steps), *options)
        assert (result.stdout, result.stderr) == ("Fused 1 of 1 model with 1 kernel.\n", "")
    assert "Swirl" in fusegen("extract", "b", export(Path("c"), UNFUSABLE), *options).stdout


def test_plugin_speaks_before_it_compiles(monkeypatch):
    def fail_to_compile(*_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(plugin, "build_plugin", fail_to_compile)
    fusegen("enable", export(Path("a"), CLASSIFIER), "--plugin")
    options = "--mmdeploy", "sdk", "--library", "sdk.so", "-o", "fused.so"
    assert fusegen("plugin", "a", *options, status=1).stdout == "Compiling 1 kernel...\n"

"""The package's public names, and `build` and `extract` as Python calls."""

import ast
import pydoc
import subprocess
import sys
from pathlib import Path

import pytest

import fusegen
from tests.cli import helpers
from tests.cli.helpers import CASES, CLASSIFIER, CLASSIFIER_TAG, export
from tests.outputs.trees import contents
from tests.prerequisites import require, require_module
from tests.test_docs import PAGES, ROOT, tokens

RTMDET = CASES / "mmdetection/configs/rtmdet-s.py"
PUBLIC = set(fusegen.__all__) - {"__version__"}


def test_dir_and_help_show_the_public_names():
    assert {name for name in dir(fusegen) if not name.startswith("__")} == PUBLIC
    text = pydoc.render_doc(fusegen, renderer=pydoc.plaintext)
    assert all(f"{name}(" in text and getattr(fusegen, name).__doc__ for name in PUBLIC)


def test_loading_a_config_imports_no_other_front_end():
    require("c++")
    program = "import sys, fusegen; fusegen.load(sys.argv[1]); print(*sys.modules)"
    imported = subprocess.check_output([sys.executable, "-c", program, RTMDET], text=True).split()
    others = "lidar", "sdk", "tools", "frontends.sdk", "frontends.libraries", "frontends.export.mm"
    assert "fusegen.frontends.evaluation" in imported
    assert [name for name in imported if name.removeprefix("fusegen.").startswith(others)] == []


def test_type_checkers_see_the_same_names():
    (branch,) = (
        n for n in ast.parse(Path(fusegen.__file__).read_bytes()).body if isinstance(n, ast.If)
    )
    typed = {alias.asname: node.module for node in branch.body for alias in node.names}
    assert typed == {name: getattr(fusegen, name).__module__ for name in PUBLIC}


def test_mypy_accepts_the_docs_examples_and_rejects_typos(tmp_path):
    require_module("mypy")
    examples = [t.content for page in PAGES for t in tokens(page) if t.info == "python"]
    for number, example in enumerate(examples):
        (tmp_path / f"example_{number}.py").write_text("import fusegen\n" + example)
    typos = (
        "fusegen.laod('a.py')",
        "fusegen.build('a.py', 'b', dtpye='int8')",
        "fusegen.extract('a').kernel",
    )
    (tmp_path / "typos.py").write_text("\n".join(["import fusegen", *typos]))
    # Fragments use names that their text introduces, and packages that are not installed.
    lenient = (
        "--disable-error-code=name-defined",
        "--disable-error-code=has-type",
        "--ignore-missing-imports",
    )
    settings = "--allow-untyped-calls", "--allow-untyped-defs", "--allow-redefinition"
    command = [sys.executable, "-m", "mypy", *lenient, *settings, "--follow-imports=silent"]
    command += [f"--cache-dir={tmp_path / 'cache'}", *tmp_path.glob("*.py")]
    output = subprocess.run(command, cwd=ROOT, capture_output=True, text=True).stdout
    errors = [
        Path(line.partition(": error")[0]).name for line in output.splitlines() if ": error" in line
    ]
    assert len(examples) > 5
    assert errors == ["typos.py:2", "typos.py:3", "typos.py:4"], output


def test_extract_returns_what_the_command_prints(tmp_path, capfd):
    paths = CASES / "mmpretrain", CASES / "mmdetection3d"
    result = fusegen.extract(paths, output=tmp_path / "python", device="cpu")
    assert capfd.readouterr() == ("", "")
    printed = helpers.fusegen("extract", *paths, "-o", tmp_path / "cli", "--device=cpu", "--json")
    assert result.report() == printed.json
    assert contents(tmp_path / "python") == contents(tmp_path / "cli")
    assert result.refused and set(result.sources) < set(result.changes.written)


def test_a_dry_run_and_a_check_write_nothing(tmp_path):
    model, output = export(tmp_path / "model", CLASSIFIER), tmp_path / "out"
    result = fusegen.extract(str(model), output=output, dry_run=True)
    assert [shared.kernel.tag for shared in result.kernels] == [CLASSIFIER_TAG]
    assert not fusegen.extract(model, output, check=True).changes.up_to_date
    assert not fusegen.build(model, output, check=True).changes.up_to_date
    assert result.changes is None and not output.exists()


@pytest.mark.parametrize("source", [RTMDET, CASES / "mmdetection3d/configs/second.py"])
def test_build_returns_what_the_command_prints(tmp_path, source):
    result = fusegen.build(source, tmp_path / "python", name="k", dtype="float16")
    printed = helpers.fusegen(
        "build", source, "-o", tmp_path / "cli", "--name=k", "--dtype=float16"
    )
    assert printed.stdout.startswith(str(result.job))
    assert contents(tmp_path / "python") == contents(tmp_path / "cli")
    assert result.sources == ("k.cpp", "k_cuda.cu")


@pytest.mark.parametrize(
    ("function", "options", "message"),
    [
        (fusegen.extract, {"dry_run": True, "check": True}, "`dry_run` and `check`"),
        (fusegen.extract, {"match": "evaluated"}, "match must be 'eval' or 'sdk'"),
        (fusegen.extract, {"generator": "other"}, "generator must be"),
        (fusegen.build, {"device": "gpu"}, "device must be"),
        (fusegen.build, {"name": "2k"}, "try model_2k"),
        (fusegen.build, {"max_voxels": 5}, "takes images"),
    ],
)
def test_bad_arguments_are_named(tmp_path, function, options, message):
    with pytest.raises(fusegen.InputError, match=message):
        function(RTMDET, tmp_path / "out", **options)
    assert not (tmp_path / "out").exists()

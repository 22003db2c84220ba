"""A model that cannot be read keeps its kernel, and unlisted configs are counted or taken."""

import pytest

from fusegen import extract
from tests.cli.helpers import CLASSIFIER as EXPORTED, export, fusegen, kernels
from tests.discover.zoo import CLASSIFIER, codebase, counting, metafile_text, write
from tests.outputs.trees import contents, identities

RESIZED = CLASSIFIER.replace('"CenterCrop", crop_size=224', '"Resize", scale=(8, 8)')


@pytest.mark.parametrize("kind", ["config", "export"])
def test_a_named_model_that_does_not_load_changes_nothing(tmp_path, kind):
    good, output = write(tmp_path / "good.py", RESIZED), tmp_path / "out"
    path = write(tmp_path / "a.py", CLASSIFIER)
    if kind == "export":
        path = export(tmp_path / "model", EXPORTED) / "pipeline.json"
    fusegen("extract", path, "-o", output)
    before = identities(output)
    path.write_text("oops(")
    assert f"error: {path}" in fusegen("extract", good, path, "-o", output, status=1).stderr
    assert identities(output) == before


@pytest.mark.parametrize("match", ["sdk", "eval"])
@pytest.mark.parametrize("broken", ["configs/a.py", "configs/metafile.yml", None])
def test_a_model_of_a_zoo_keeps_its_kernel_until_it_is_gone(tmp_path, match, broken):
    root, output = codebase(tmp_path / "zoo", a=CLASSIFIER, b=RESIZED), tmp_path / "out"
    first = extract(root, output, match=match)
    before = contents(output)
    if broken:
        write(root / broken, "oops: [(")
    else:
        (root / "configs/a.py").unlink()
    for _ in range(2):
        result = extract(root, output, match=match)
        assert result.refused and contents(output) == before
        assert sorted(result.sources) == sorted(first.sources)
    assert extract(root, output, match=match, check=True).changes.up_to_date
    write(root / "configs/metafile.yml", metafile_text("b"))
    extract(root, output, match=match)
    assert len(kernels(output)) == 2


def test_a_broken_model_keeps_no_other_kernel(tmp_path):
    root, output = codebase(tmp_path / "zoo", a="oops(", b=RESIZED), tmp_path / "out"
    extract(root, output)
    before = kernels(output)
    write(root / "configs/b.py", CLASSIFIER)
    extract(root, output)
    assert len(kernels(output)) == 2 and kernels(output) != before


def test_a_model_that_joins_a_kernel_is_remembered(tmp_path):
    root, output = codebase(tmp_path / "zoo", a=CLASSIFIER), tmp_path / "out"
    extract(root, output)
    before = kernels(output)
    codebase(root, a=CLASSIFIER, b=CLASSIFIER)
    assert extract(root, output).changes.up_to_date
    codebase(root, b="oops(")
    extract(root, output)
    assert kernels(output) == before


@pytest.fixture
def fork(tmp_path):
    """It lies in a folder named configs, and has scripts that must never run."""
    root = codebase(tmp_path / "configs/fork", stock=CLASSIFIER)
    for name in "train.py", "tools/train.py", "configs/_base_/a/b.py", "configs/__init__.py":
        write(root / name, counting(tmp_path / "scripts"))
    for name in "configs/paper/a.py", "projects/p/configs/b.py":
        write(root / name, counting(tmp_path / "configs.log") + RESIZED)
    yield root
    assert not (tmp_path / "scripts").exists()


def names(*arguments):
    return sorted(
        m["name"] for m in fusegen("extract", *arguments, "--dry-run", "--json").json["models"]
    )


def test_unlisted_configs_are_counted_and_not_run(fork, tmp_path):
    assert (
        "Left out 2 configs that no metafile lists; --all-configs"
        in fusegen("extract", fork, "--dry-run").stdout
    )
    assert extract(fork, dry_run=True).report()["unlisted_configs"] == 2
    assert not (tmp_path / "configs.log").exists()
    assert extract([fork, fork / "configs/paper/a.py"], dry_run=True).unlisted == 1


def test_unlisted_configs_are_taken_on_request_or_without_a_metafile(fork):
    assert names(fork, "--all-configs") == ["a", "b", "stock"]
    assert names(fork / "configs/paper") == ["a"]
    (fork / "configs/metafile.yml").unlink()
    assert names(fork) == ["a", "b", "stock"]
    assert "no models here" in fusegen("extract", fork / "tools", status=1).stderr

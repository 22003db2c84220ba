"""Walking folders and reading metafiles. No config is loaded here."""

import os
import shutil
import tempfile
from pathlib import Path

import pytest
import yaml
from hypothesis import given, strategies as st

from fusegen.discover.entries import list_entries
from fusegen.errors import SourceError
from tests.discover.zoo import CASES, codebase, metafile_text, write


def listed(*paths):
    return [(e.codebase, e.name, e.config) for e in list_entries(paths).entries]


def read(root, text, name="metafile.yml"):
    """Return the entries of a codebase with this metafile and a configs/a.py."""
    write(root / "configs/a.py", "")
    write(root / "configs" / name, text)
    return list_entries([root]).entries


@pytest.mark.parametrize(
    "part", ["", "configs", "configs/metafile.yml", "model-index.yml", "configs/yolov8-s.py"]
)
def test_every_way_into_a_codebase_names_its_model_alike(part):
    assert listed(CASES / "mmyolo" / part) == [("mmyolo", "yolov8-s", "configs/yolov8-s.py")]


def test_overlapping_paths_list_a_model_once():
    assert listed(CASES, CASES / "mmocr", CASES / "exported/resnet18-onnx") == listed(CASES)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("metafile.yaml", "Models:\n- {Name: a, Config: configs/a.py, Results: {Task: T}}"),
        ("METAFILE.YML", "models:\n- {name: a, config: configs/a.py, Results: null}"),
        ("metafile.yml", "- {Name: a, Config: configs/a.py}"),
        ("metafile.yml", "Models: {Name: a, Config: configs/a.py}"),
        ("metafile.yml", "---\nModels:\n- Config: configs/a.py\n---\n"),
        ("metafile.yml", "x: &x {Config: configs/a.py, Name: b}\nModels:\n- {<<: *x, Name: a}"),
        ("a_coco.yml", "Models:\n- {Name: a, Config: configs\\a.py}"),
        ("a_coco.yml", "Models:\n- {Name: a, Config: ' ./a.PY '}"),
    ],
)
def test_forms_of_a_metafile(tmp_path, name, text):
    (entry,) = read(tmp_path, text, name)
    assert (entry.name, entry.path, entry.reason) == ("a", tmp_path / "configs/a.py", None)


@pytest.mark.parametrize("codec", ["utf-8-sig", "utf-16"])
def test_a_metafile_saved_on_windows(tmp_path, codec):
    root = tmp_path / "zoo d'été [1]"
    write(root / "configs/é.py", "")
    (root / "configs/net.YAML").write_bytes(metafile_text("é").replace("\n", "\r\n").encode(codec))
    (entry,) = list_entries([root]).entries
    assert (entry.codebase, entry.path) == (root.name, root / "configs/é.py")


@given(st.lists(st.text(min_size=1).map(str.strip).filter(bool), min_size=1), st.booleans())
def test_names_survive_yaml(names, flow):
    document = {"Models": [{"Name": name, "Config": "configs/a.py"} for name in names]}
    with tempfile.TemporaryDirectory() as folder:
        entries = read(Path(folder), yaml.safe_dump(document, default_flow_style=flow))
    assert [entry.name for entry in entries] == names


def test_a_name_that_looks_like_a_number_is_kept_as_written(tmp_path):
    assert read(tmp_path, "Models: [{Name: 1.10, Config: configs/a.py}]")[0].name == "1.10"


@pytest.mark.parametrize(
    ("entry", "fault"),
    [
        ("{Name: x}", "no `Config`"),
        ("just words", "no `Config`"),
        ("{Config: [configs/a.py]}", "no `Config`"),
        ("{Config: 'https://example.invalid/a.py'}", "is a URL"),
        ("{Config: configs/old/a.py}", "it may mean configs/a.py"),
        ("{Config: configs}", "not a file"),
        ('{Config: "configs/\\0/a"}', "not a file"),
        (f"{{Config: {'x' * 5000}}}", "not a file"),
    ],
    ids=lambda value: value[:25],
)
def test_a_bad_entry_costs_only_itself(tmp_path, entry, fault):
    bad, good = read(tmp_path, f"Models:\n- {entry}\n- Config: configs/a.py")
    assert bad.reason.startswith(f"{tmp_path / 'configs/metafile.yml'}: model 1: ")
    assert fault in bad.reason
    assert good.reason is None


@pytest.mark.parametrize(
    ("text", "fault"),
    [
        ("Models:\n- a\n b: c: d", "line 3: not valid YAML"),
        ("Models: \x01", "not valid YAML"),
        ("Models: " + "[" * 70 + "]" * 70, "nested more than 64 deep"),
        ("Models:\n" + "- " * 100_000, " nest"),
        ("a: &a 1\nModels: [" + "*a," * 10_001 + "]", "aliases pass the limit"),
        ("Models: &m [*m]", "no complete anchor"),
        ("Models: []\n---\nModels: []", "several YAML documents"),
        ("words", "must be a mapping"),
        ("#" * (9 << 20), "larger than the limit"),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_metafile_is_an_entry_with_a_fault(tmp_path, text, fault):
    write(tmp_path / "configs/other/metafile.yml", metafile_text("a"))
    bad, good = read(tmp_path, text)
    assert (bad.name, bad.path) == ("configs/metafile.yml", None)
    assert "metafile.yml: " in bad.reason
    assert fault in bad.reason
    assert good.reason is None


def test_aliases_are_never_expanded_and_tags_never_run(tmp_path):
    levels = "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 9}]\n" for n in range(30))
    run = f"!!python/object/apply:os.mkdir ['{tmp_path}/ran']"
    (entry,) = read(tmp_path, f"a0: &a0 x\n{levels}Models: [{{Name: *a30, Config: {run}}}]")
    assert "no `Config`" in entry.reason
    assert not (tmp_path / "ran").exists()


def test_a_pipe_is_not_waited_for(tmp_path):
    os.mkfifo(tmp_path / "metafile.yml")
    assert "not a regular file" in list_entries([tmp_path]).entries[0].reason


def test_an_index_brings_its_imports_and_warns_of_missing_ones(tmp_path):
    codebase(tmp_path, a="")
    index = write(
        tmp_path / "model-index.yml", "Import: [configs/*.yml, gone.yml, model-index.yml]"
    )
    catalogue = list_entries([index])
    assert [entry.name for entry in catalogue.entries] == ["a"]
    assert catalogue.warnings == [f"{index}: it imports gone.yml, which does not exist"]


def test_config_paths_from_the_top_of_a_project_without_a_configs_folder(tmp_path):
    config = write(tmp_path / "nets/small/a.py", "")
    write(tmp_path / "nets/small/metafile.yml", "Models: [{Config: nets/small/a.py}]")
    assert list_entries([tmp_path]).entries[0].path == config


def test_links_are_followed_once_and_loops_end(tmp_path):
    zoo = tmp_path / "zoo"
    real = codebase(zoo / "real", a="")
    codebase(tmp_path / "unrelated", c="")
    (zoo / "linked").symlink_to(codebase(tmp_path / "elsewhere", b=""))
    (zoo / "alias").symlink_to(real)
    (real / "configs/up").symlink_to("..")
    (real / "configs/far_up").symlink_to(tmp_path)
    (real / "configs/self").symlink_to("self")
    assert listed(zoo) == [("linked", "b", "configs/b.py"), ("real", "a", "configs/a.py")]


def test_what_a_walk_leaves_out(tmp_path):
    root = codebase(tmp_path / "mmdetection", a="")
    for copy in ("mmdet/.mim", "build/lib", "data/x", "work_dirs/x", ".git/x", "env/lib"):
        codebase(root / copy, a="")
    write(root / "env/pyvenv.cfg", "")
    write(root / "docs/settings.yml", "models: [")
    write(root / "tools/pipeline.json", "{}")
    shutil.copytree(CASES / "exported", tmp_path / "deploy/mmdeploy")
    (tmp_path / "deploy/csrc").mkdir()
    assert listed(tmp_path) == [("mmdetection", "a", "configs/a.py")]
    assert listed(root / "mmdet") == [("mmdet", "a", "configs/a.py")]


@pytest.mark.parametrize("name", ["", "metafile.yml"])
def test_a_path_with_no_models_is_an_error(tmp_path, name):
    write(tmp_path / "metafile.yml", "Models: []")
    write(tmp_path / "train.py", "")
    with pytest.raises(SourceError, match="no models here"):
        list_entries([CASES, tmp_path / name])


CONFIG = "model = dict(type='Net')"


def names(*paths):
    return [entry.name for entry in list_entries(paths, all_configs=True).entries]


def test_local_configs_count_as_configs_do(tmp_path):
    root = tmp_path / "paper"
    for name in "local_configs/ours/a.py", "local_configs/_base_/b.py", "tools/c.py":
        write(root / name, CONFIG)
    for part in "", "local_configs", "local_configs/ours", "local_configs/ours/a.py":
        assert listed(root / part) == [("paper", "a", "local_configs/ours/a.py")]
    codebase(root, stock="")
    assert list_entries([root]).unlisted == {str(root / "local_configs/ours/a.py")}


def test_a_named_folder_counts_as_configs(tmp_path):
    for name in "a.py", "deep/b.py", "_base_/c.py", "train.py", "__init__.py":
        write(tmp_path / name, CONFIG)
    assert names(tmp_path) == ["a", "b"]


@pytest.mark.parametrize("sign", ["setup.py", ".git/HEAD", "x/pyproject.toml", "x/y/configs/b.py"])
def test_a_project_or_a_folder_above_configs_does_not(tmp_path, sign):
    write(tmp_path / "a.py", CONFIG)
    write(tmp_path / sign, "")
    with pytest.raises(SourceError, match="no models here"):
        names(tmp_path)


@pytest.mark.parametrize(
    ("text", "folders"),
    [
        ("_base_ = 'b.py'", "configs named"),
        ("if True:\n    _base_: str = 'b.py'", "configs named"),
        ("with read_base():\n    from .b import *", "configs named"),
        ("try:\n    model = {'type': 'Net'}\nfinally: pass", "configs named"),
        ("test_pipeline = [dict(type='Resize')]", "configs named"),
        ("data = dict(test=dict(pipeline=steps))", "configs named"),
        ("test_dataloader = {'dataset': {'pipeline': steps}}", "configs named"),
        ("x = {{$SIDE:1}}", "configs named"),
        ("print 'does not parse'", "configs named"),
        ("model, test_pipeline = make()", "configs"),
        ("model = Net()\ntest_pipeline = [dict(type='Resize')]", "configs"),
        (f"{CONFIG}\nif __name__ == '__main__': print(model)", "configs"),
        ("import argparse\nmodel = Net()", ""),
        ("if __name__ == '__main__':\n    model = Net()", ""),
        ("def main():\n    model = dict()", ""),
        ("model = 'r50'\nfor model in 'ab': pass", ""),
        ("TEXT = '''\n_base_ = 'b.py'\nmodel = dict()\n'''", ""),
        ("data = dict(a='\\d')", ""),
    ],
)
def test_an_unlisted_file_is_a_model_only_if_it_reads_like_a_config(tmp_path, text, folders):
    for folder in "configs", "named":
        write(tmp_path / folder / "b.py", CONFIG)
        write(tmp_path / folder / "a.py", text)
        expected = ["a", "b"] if folder in folders else ["b"]
        assert names(tmp_path / folder) == names(tmp_path / folder) == expected


def test_a_script_that_becomes_a_config_is_noticed(tmp_path):
    codebase(tmp_path, listed="")
    path = write(tmp_path / "configs/train.py", "model = Net()")
    assert not list_entries([tmp_path]).unlisted
    write(path, "_base_ = 'listed.py'")
    assert list_entries([tmp_path]).unlisted == {str(path)}


def test_markdown_pages_are_not_models(tmp_path):
    write(tmp_path / "configs/a.py", CONFIG)
    write(tmp_path / "cls/docs/b.MD", "# Net\n\n**Net** is a network: a good one.")
    write(tmp_path / "cls/model-index.yml", "Import: [docs/*, gone/*.md]\nModels: [docs/b.MD]")
    catalogue = list_entries([tmp_path])
    assert ([entry.name for entry in catalogue.entries], catalogue.warnings) == (["a"], [])

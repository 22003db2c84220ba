"""Reading pipeline.json and deploy.json."""

import json

import pytest

from fusegen import load
from fusegen.discover import exported
from fusegen.discover.identity import Generation
from fusegen.discover.sources import read_source
from fusegen.errors import SourceError
from tests.discover.zoo import CASES, write

MODEL = CASES / "exported/resnet18-onnx"
STEPS = [{"type": "LoadImageFromFile"}, {"type": "Resize", "size": [320, 240]}]
TASK = {"type": "Task", "module": "Transform", "transforms": STEPS}


def model(folder, tasks=(TASK,), version="1.3.1"):
    write(folder / "pipeline.json", json.dumps({"pipeline": {"tasks": tasks}}))
    if version:
        write(folder / "deploy.json", json.dumps({"version": version}))
    return folder


@pytest.mark.parametrize("name", ["", "pipeline.json", "deploy.json"])
def test_a_folder_or_either_file_names_the_model(name):
    found = read_source(MODEL / name)
    assert found.inputs == (MODEL / "pipeline.json", MODEL / "deploy.json")
    assert found.path == MODEL / "pipeline.json"
    assert found.transforms[2] == {"type": "CenterCrop", "crop_size": 224}


@pytest.mark.parametrize(
    ("version", "generation"),
    [("0.14.0", "v1"), ("v0.9", "v1"), (0.14, "v1"), ("1.0.0rc1", "v2"), ("1.5.0", "v2")],
)
def test_the_exporter_s_version_gives_the_generation(tmp_path, version, generation):
    assert read_source(model(tmp_path, version=version)).generation is Generation(generation)


@pytest.mark.parametrize("version", [None, "unknown"])
def test_without_a_version_a_size_that_has_an_order_is_warned_of(tmp_path, version):
    with pytest.warns(UserWarning, match=r"\[width, height\]"):
        load(model(tmp_path, version=version))
    assert read_source(tmp_path).generation is Generation.V2
    square = {"transforms": [STEPS[0], {"type": "Resize", "size": [64, 64]}]}
    assert exported.read_exported(model(tmp_path, [square], version)).warnings == ()


@pytest.mark.parametrize("codec", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-32"])
def test_any_encoding_is_read_and_can_be_written_back(tmp_path, codec):
    data = (MODEL / "pipeline.json").read_text().replace("\n", "\r\n").encode(codec)
    (tmp_path / "Pipeline.JSON").write_bytes(data)
    assert read_source(tmp_path).transforms == read_source(MODEL).transforms
    file = exported.read_json(tmp_path / "Pipeline.JSON")
    assert file.encode(file.text) == data


def test_a_renamed_pipeline_is_told_from_a_config(tmp_path):
    path = (model(tmp_path) / "pipeline.json").rename(tmp_path / "copy.json")
    assert read_source(path).transforms == STEPS


def test_the_task_is_found_in_a_nested_pipeline(tmp_path):
    lifted = {"module": "TRANSFORM", "transforms": [{"type": "Lift", "transforms": STEPS}]}
    model(tmp_path, [{"module": "Net"}, {"type": "Pipeline", "tasks": [lifted]}])
    file = exported.read_json(tmp_path / "pipeline.json")
    assert exported.find_preprocess(file) == ("pipeline", "tasks", 1, "tasks", 0)


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("pipeline.json", "", "not valid JSON"),
        ("pipeline.json", "[" * 100_000, "not valid JSON"),
        ("pipeline.json", "[" * 99 + "]" * 99, "nested more than 64"),
        ("pipeline.json", "{}", "no task has"),
        ("pipeline.json", json.dumps([TASK, TASK]), "2 tasks have"),
        ("pipeline.json", '{"transforms": []}', "empty"),
        ("pipeline.json", '{"transforms": [{"type": 1}]}', "transform 1 is not"),
        ("deploy.json", "{", "not valid JSON"),
    ],
    ids=lambda value: value[:20],
)
def test_faults_name_the_file(tmp_path, name, text, message):
    write(model(tmp_path) / name, text)
    with pytest.raises(SourceError, match=f"{name}: .*{message}"):
        read_source(tmp_path)

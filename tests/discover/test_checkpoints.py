"""A checkpoint gives its config, and none of it runs."""

import pickle
import sys
import zipfile
from collections import OrderedDict

import pytest
from hypothesis import given, settings, strategies as st

from fusegen.discover import checkpoints, limits
from fusegen.discover.sources import read_source
from fusegen.errors import FusegenError, SourceError
from fusegen.resolve import resolve
from tests.cli.helpers import fusegen
from tests.discover.oracle import config_class
from tests.discover.zoo import CASES, write
from tests.prerequisites import require_module

CURRENT = CASES / "mmdetection/configs/rtmdet-s.py"
LEGACY = CASES / "mmdetection-2.x/configs/retinanet-caffe-legacy.py"


def archive(path, content, protocol=2):
    with zipfile.ZipFile(path, "w") as file:
        file.writestr("run/data.pkl", pickle.dumps(content, protocol))
    return path


@pytest.mark.parametrize(
    ("config", "key", "is_zip"), [(CURRENT, "cfg", True), (LEGACY, "config", False)]
)
def test_what_torch_saves_in_either_generation(tmp_path, config, key, is_zip):
    torch = require_module("torch")
    content = {
        "state_dict": torch.nn.BatchNorm2d(3).state_dict(),
        "meta": OrderedDict({"epoch": 1, key: config_class().fromfile(config).pretty_text}),
    }
    torch.save(content, tmp_path / "a.PTH", _use_new_zipfile_serialization=is_zip)
    assert read_source(tmp_path / "a.PTH").values == read_source(config).values


def test_one_saved_without_checksums(tmp_path):
    torch = require_module("torch")
    torch.serialization.set_crc32_options(False)
    try:
        torch.save({"meta": {"cfg": "x = 1"}}, tmp_path / "a.pth")
    finally:
        torch.serialization.set_crc32_options(True)
    assert read_source(tmp_path / "a.pth").values == {"x": 1}


def test_files_of_ultralytics_say_how_to_export(tmp_path):
    sources = (
        archive(tmp_path / "best.pt", {"model": OrderedDict(), "train_args": {"imgsz": 640}}),
        write(tmp_path / "net.yaml", "nc: 2\nbackbone: [[-1, 1, Conv, [8]]]\nhead: [[-1, 1, A]]"),
        write(tmp_path / "args.yaml", "task: detect\nmodel: net.pt\nimgsz: 640"),
    )
    for source in sources:
        with pytest.raises(FusegenError, match=r"yolo export model=\S+\.pt format=onnx"):
            resolve(source)


def test_every_command_takes_one(tmp_path):
    path = archive(
        tmp_path / "a.pth", {"meta": {"cfg": config_class().fromfile(CURRENT).pretty_text}}
    )
    for command in ["explain"], ["cost"], ["extract", "--dry-run", "--match", "eval"]:
        reports = [fusegen(*command, source, "--json").json for source in (path, CURRENT)]
        key = {"explain": "plan", "cost": "preprocessing", "extract": "kernels"}[command[0]]
        assert reports[0][key] and reports[0][key] == reports[1][key]


class Payload:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return open, (str(self.path), "w")


@pytest.mark.parametrize("protocol", range(pickle.HIGHEST_PROTOCOL + 1))
def test_its_pickle_never_runs(tmp_path, protocol):
    text = "x = dict(a=1)"
    content = {"hub": [Payload(tmp_path / "ran"), {1, 2}, text], "meta": {"cfg": text}}
    assert read_source(archive(tmp_path / "a.pth", content, protocol)).values == {"x": {"a": 1}}
    assert not (tmp_path / "ran").exists()


def test_an_archive_that_torch_could_not_read_is_refused(tmp_path):
    with zipfile.ZipFile(tmp_path / "a.pth", "w", zipfile.ZIP_BZIP2) as file:
        file.writestr("run/data.pkl", pickle.dumps({"meta": {"cfg": "x = 1"}}))
    with pytest.raises(SourceError, match="no PyTorch checkpoint"):
        read_source(tmp_path / "a.pth")


def test_a_number_too_long_to_print_is_refused():
    with pytest.raises(SourceError, match="cannot be parsed"):
        checkpoints.parse_config("x = 0x" + "f" * 5000)


def test_the_forms_of_a_dumped_config():
    text = "'doc'\nn = dict(a=-1.5)\nx = [dict(n, b=inf), dict({'c.d': (1,)}, **n), {2: None, **n}]"
    assert checkpoints.parse_config(text)["x"] == [
        {"a": -1.5, "b": float("inf")},
        {"c.d": [1], "a": -1.5},
        {"2": None, "a": -1.5},
    ]


BOMB = "a = [0]\n" + "a = [a, a]\n" * 40


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("x = 1\nopen('ran', 'w')", "line 2 of its config is code"),
        ("x = dict(a=open('ran', 'w'))", "is code"),
        ("import os", "is code"),
        ("x = y", "is code"),
        ("x = dict(**[1])", "is code"),
        ("x = (", "cannot be parsed"),
        ("x = " + "[" * 999, "cannot be parsed"),
        ("_base_ = 'other.py'", "`_base_` is not merged"),
        (BOMB, "limit of 1,000,000 values"),
        (BOMB + "b = {a: 1}", "is code"),
        ("", "weights but no config"),
    ],
    ids=lambda value: value[:16],
)
def test_its_config_never_runs(tmp_path, monkeypatch, text, message):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(SourceError, match=f"a.pth: .*{message}"):
        read_source(archive(tmp_path / "a.pth", {"meta": {"cfg": text}}))
    assert not (tmp_path / "ran").exists()


def test_it_cannot_name_a_file_to_run(tmp_path):
    (tmp_path / "mmdet/configs").mkdir(parents=True)
    (tmp_path / "evil.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    for name in "mmdet::../../evil.py", f"mmdet::{tmp_path}/evil.py":
        text = f"model = dict(architecture=dict(cfg_path={name!r}))"
        with pytest.raises(SourceError, match="leads out"):
            read_source(archive(tmp_path / "a.pth", {"meta": {"cfg": text}})).follow(name)
    assert not (tmp_path / "ran").exists()


def test_a_long_pickle_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "PICKLE_OPCODES", 100)
    with pytest.raises(SourceError, match="limit of 100 opcodes"):
        read_source(archive(tmp_path / "a.pth", list(range(200))))


SOUND = pickle.dumps({"meta": {"cfg": "x = 1"}, "b": [(1, 2.5)], "c": sys.maxsize}, 2)


@settings(max_examples=300)
@given(st.integers(0, len(SOUND)), st.binary(max_size=4), st.integers(0, 40), st.booleans())
def test_a_damaged_file_is_an_error_of_ours(tmp_path_factory, start, noise, dropped, is_zip):
    path = tmp_path_factory.getbasetemp() / "damaged.pth"
    data = archive(path, {"meta": {"cfg": "x = 1"}}).read_bytes() if is_zip else SOUND
    path.write_bytes(data[:start] + noise + data[start + dropped :])
    try:
        assert isinstance(read_source(path).values, dict)
    except SourceError as error:
        assert error.file == path

"""What releases wrote still opens. data/ is 0.1.0's own output, and data/0.2.0 is 0.2.0's."""

import hashlib
import json
import pickle
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.cli.helpers import CASES, DETECTOR, export, fusegen
from tests.frontends.evaluation.helpers import picture
from tests.prerequisites import require

DATA = Path(__file__).parent / "data"
RTMDET = CASES / "mmdetection/configs/rtmdet-s.py"
PILLARS = CASES / "mmdetection3d/configs/pointpillars.py"
STREET = CASES / "mmdetection3d/street.bin"
COMMANDS = {
    "explain-image": ["explain", RTMDET],
    "explain-cloud": ["explain", PILLARS],
    "cost-image": ["cost", RTMDET],
    "cost-cloud": ["cost", CASES / "mmdetection3d/configs/second.py", "--points", STREET],
    "verify-image": ["verify", RTMDET, "--count", 2],
    "verify-cloud": ["verify", PILLARS, "--points", STREET],
    "bench-image": ["bench", RTMDET, "--sizes", "64x48", "--batch-sizes", 1, "--samples", 1],
    "bench-cloud": ["bench", PILLARS, "--points", STREET, "--samples", 1],
}


def digest(*arrays):
    return hashlib.sha256(b"".join(array.tobytes() for array in arrays)).hexdigest()[:16]


def unpickled(name):
    require("c++")
    return pickle.loads((DATA / f"{name}.pickle").read_bytes())


@pytest.mark.parametrize(
    ("name", "box", "expected"),
    [("rtmdet-s", None, "c06deb7019819d1f"), ("rtmpose-m", (10, 20, 90, 70), "2de72b7079f92174")],
)
def test_a_pickled_kernel(name, box, expected):
    assert digest(unpickled(name)(picture(123, 77), box=box)) == expected


def test_a_pickled_voxelizer():
    result = unpickled("pointpillars")(STREET)
    assert digest(result.voxels, result.num_points, result.coors) == "ace4e7faa98688c9"


def test_a_manifest_still_says_which_files_are_ours(tmp_path):
    output = shutil.copytree(DATA / "output", tmp_path / "output")
    stale = list(output.glob("json/*"))
    fusegen("extract", export(tmp_path / "model", DETECTOR), "-o", output)
    assert len(stale) == 2
    assert not any(path.exists() for path in stale)


def test_kept_kernels_compile_with_the_new_headers(tmp_path):
    """data/kept has a hook's kernel and an evaluated one, without the headers."""
    output = shutil.copytree(DATA / "kept", tmp_path / "output")
    sources = sorted(output.glob("cpu_kernel/*.cpp"))
    fusegen("extract", export(tmp_path / "model", DETECTOR), "-o", output, "--keep")
    assert len(sources) == 2 and len(list(output.glob("json/*"))) == 6
    tests = Path(__file__).parents[1]
    stubs = "-I", tests / "native/sdk_stub", "-include", tests / "sdk/stand_in.h"
    subprocess.run([require("c++"), "-std=c++17", "-fsyntax-only", *stubs, *sources], check=True)


@pytest.mark.parametrize("name", ["stamp-hook", "stamp-plugin", "stamp-eval", "0.2.0/stamp"])
def test_a_stamp(tmp_path, name):
    shutil.copytree(CASES / "mmpretrain", tmp_path / "mmpretrain")
    model = shutil.copytree(CASES / "exported/resnet18-onnx", tmp_path / "model")
    file = model / "pipeline.json"
    exported = file.read_bytes()

    def settings():
        task = json.loads(file.read_bytes())["pipeline"]["tasks"][0]
        return {key: value for key, value in task.items() if key != "fusegen"}

    shutil.copyfile(DATA / f"{name}.json", file)
    stamped = settings()
    report = fusegen("extract", model, "--dry-run", "--json").json
    assert [kernel["tag"] for kernel in report["kernels"]] == [stamped["sha256"]]
    fusegen("enable", model)
    assert settings() == stamped

    shutil.copyfile(DATA / f"{name}.json", file)
    fusegen("disable", model)
    assert file.read_bytes() == exported


def schema(value, path=""):
    """Return each key's path with the type of its value. A null may stand for any type."""
    if isinstance(value, dict):
        return {entry for key in value for entry in schema(value[key], f"{path}.{key}")}
    if isinstance(value, list):
        return {path + "[]"}.union(*(schema(item, path + "[]") for item in value))
    kind = "number" if type(value) in (int, float) else type(value).__name__
    return {path} if value is None else {path, f"{path}: {kind}"}


@pytest.mark.parametrize("name", COMMANDS)
def test_a_report_keeps_its_keys(name):
    require("c++")
    report = fusegen(*COMMANDS[name], "--json").json
    assert report["version"] == 1
    assert schema(json.loads((DATA / f"{name}.json").read_text())) - schema(report) == set()


def test_the_report_of_extract_keeps_its_values():
    released = json.loads((DATA / "extract.json").read_text())
    report = fusegen("extract", CASES / "mmpretrain", CASES / "mmyolo", "--dry-run", "--json").json
    assert report["version"] == released["version"]
    for key in "models", "kernels":
        for row, old in zip(report[key], released[key], strict=True):
            assert {name: row[name] for name in old} == old

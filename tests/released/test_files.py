"""What releases wrote still opens. data/ is 0.1.0's own output, and data/0.2.0 is 0.2.0's."""

import hashlib
import json
import pickle
import shutil
import subprocess
import tarfile
from pathlib import Path

import pytest

from tests.cli.helpers import CASES, DETECTOR, export, fusegen
from tests.frontends.evaluation.helpers import picture
from tests.outputs.trees import contents
from tests.prerequisites import require

DATA = Path(__file__).parent / "data"
RTMDET = CASES / "mmdetection/configs/rtmdet-s.py"
PILLARS = CASES / "mmdetection3d/configs/pointpillars.py"
STREET = CASES / "mmdetection3d/street.bin"
LIST_KERNELS = """
#include "elena_registry.h"
int main() {
  for (const auto& hook : mmdeploy::elena::FuseKernel::Get().functions) puts(hook.first.c_str());
  for (const auto& transform : mmdeploy::transforms) puts(transform.first.c_str());
}
"""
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


@pytest.fixture(params=["output", "0.2.0/output"])
def output(request, tmp_path):
    """A hook's kernel and an evaluated one, for both devices."""
    with tarfile.open(DATA / f"{request.param}.tar.xz") as archive:
        for member in filter(tarfile.TarInfo.isfile, archive):
            (tmp_path / member.name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / member.name).write_bytes(archive.extractfile(member).read())
    return tmp_path / "output"


def test_a_manifest_still_says_which_files_are_ours(tmp_path, output):
    model = export(tmp_path / "model", DETECTOR)
    for folder in output, tmp_path / "fresh":
        fusegen("extract", model, "-o", folder)
    assert contents(output) == contents(tmp_path / "fresh")


def test_kept_kernels_link_beside_a_new_one(tmp_path, output):
    before, model = contents(output), export(tmp_path / "model", [DETECTOR[0], *DETECTOR[-2:]])
    command = "extract", model, "-o", output, "--keep"
    fusegen(*command)
    fusegen(*command, "--check")
    assert before.items() < contents(output).items()

    tests = Path(__file__).parents[1]
    stubs = "-I", tests / "native/sdk_stub", "-include", tests / "sdk/stand_in.h"
    compiler = require("c++"), "-std=c++17", "-DFUSEGEN_SIMD=0", *stubs
    sources = sorted(output.glob("cpu_kernel/*.cpp"))
    (tmp_path / "main.cpp").write_text(LIST_KERNELS)
    subprocess.run([*compiler, "-c", "main.cpp", *sources], cwd=tmp_path, check=True)
    subprocess.run([require("c++"), "-pthread", *tmp_path.glob("*.o")], cwd=tmp_path, check=True)
    registered = subprocess.check_output([tmp_path / "a.out"], text=True)
    assert len(sources) == 3 and all(source.stem in registered for source in sources)

    symbols = {True: set(), False: set()}
    for source in sources:
        listing = [require("nm"), "--extern-only", "--defined-only", tmp_path / f"{source.stem}.o"]
        words = subprocess.check_output(listing, text=True).split()
        symbols[f"cpu_kernel/{source.name}" in before] |= {w for w in words if "fusegen" in w}
    assert all(symbols.values()) and symbols[True].isdisjoint(symbols[False])


def test_a_kept_cuda_half_follows_its_transform(tmp_path, output):
    config = CASES / "mmpretrain/configs/resnet50.py"
    command = "extract", config, "--match", "eval", "-o", output, "--keep", "--device", "cpu"
    (kernel,) = fusegen(*command, "--json").json["kernels"]
    halves = list(output.glob(f"*_kernel/{kernel['tag']}.*"))
    assert len(halves) == 2 and not any('"fusegen/' in half.read_text() for half in halves)


def test_an_edited_kernel_keeps_its_headers(tmp_path, output):
    source = min(output.glob("cpu_kernel/*.cpp"))
    source.write_text(source.read_text() + "// mine")
    headers = contents(output / "cpu_kernel/fusegen")
    for _ in range(2):
        fusegen("extract", export(tmp_path / "model", DETECTOR), "-o", output)
        assert contents(output / "cpu_kernel/fusegen") == headers
    assert not (output / "cuda_kernel/fusegen").exists()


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

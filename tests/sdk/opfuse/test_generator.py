"""The OpFuse route, through a stand-in for the program."""

import os
import select
import subprocess
import tempfile
from pathlib import Path

import pytest

from fusegen.sdk.opfuse import program
from tests.cli.helpers import (
    CLASSIFIER,
    CLASSIFIER_TAG,
    CROP,
    DETECTOR,
    DETECTOR_TAG,
    LOAD,
    NORMALIZE,
    PAD,
    RESIZE,
    TO_TENSOR,
    checkout,
    export,
    fusegen,
    kernels,
)
from tests.outputs.trees import identities
from tests.sdk.opfuse.helpers import compile_with, install_stand_in


@pytest.fixture(autouse=True)
def model(tmp_path, monkeypatch):
    (tmp_path / "cwd").mkdir()
    (tmp_path / "scratch").mkdir()
    monkeypatch.chdir(tmp_path / "cwd")
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "scratch"))
    return export(tmp_path / "models/detector", DETECTOR)


def extract(source, *options, status=0):
    return fusegen("extract", source, "--generator", "opfuse", *options, status=status)


def test_kernels_link_together_and_get_their_arguments(model, stand_in, tmp_path):
    export(model.with_name("plain"), [LOAD, NORMALIZE, TO_TENSOR])
    result = extract(model.parent, "--opfuse", stand_in, "-o", tmp_path / "out", "--json")
    assert "not exact" in result.stderr
    assert [*(tmp_path / "cwd").iterdir(), *(tmp_path / "scratch").iterdir()] == []

    sources = tmp_path.glob("out/cpu_kernel/*.cpp")
    compile_with("c++", Path(__file__).with_name("caller.cpp"), *sources, "-o", "caller")
    resizing, plain = (f"{model['tag']}_cpu" for model in result.json["models"])
    calls = subprocess.check_output(["./caller", resizing, "bilinear", plain, ""], text=True)
    rest = " ".join(map(str, range(5, 22)))
    assert calls.splitlines() == [f"GRAY bilinear 1 2 3 4 {rest}", f"GRAY nearest 1 2 1 2 {rest}"]


def test_the_cuda_glue_compiles(model, stand_in):
    extract(model, "--opfuse", stand_in, "--device", "cuda")
    compile_with("nvcc", "-c", f"fusegen-out/cuda_kernel/{DETECTOR_TAG}.cu")
    assert f"{DETECTOR_TAG}_cuda".encode() in Path(f"{DETECTOR_TAG}.o").read_bytes()


def test_changing_the_generator_leaves_nothing_of_the_other(model, stand_in):
    extract(model, "--opfuse", stand_in)
    fusegen("extract", model)
    assert not Path("fusegen-out/cpu_kernel/elena_int.h").exists()
    assert "OpFuse" not in Path(f"fusegen-out/cpu_kernel/{DETECTOR_TAG}.cpp").read_text()


def test_where_the_program_is_looked_for(model, stand_in, tmp_path, monkeypatch):
    module = checkout(model.with_name("mmdeploy"))
    built = model.with_name("mmdeploy") / "third_party/CVFusion/build/examples/MMDeploy/OpFuse"
    install_stand_in(built).rename(built.with_name("absent"))
    monkeypatch.setenv("PATH", str(tmp_path / "cwd"))
    assert f"not on PATH or at {built}" in extract(model.parent, status=1).stderr
    assert DETECTOR_TAG in extract(model.parent, "--dry-run").stdout

    built.with_name("absent").rename(built)
    extract(model.parent)
    assert len(kernels(module)) == 2

    built.write_text("#!/bin/sh\nexit 1\n")
    monkeypatch.setenv("PATH", str(stand_in.parent))
    extract(model.parent)
    assert "status 1" in extract(model.parent, "--opfuse", built, status=1).stderr
    assert "not an executable" in extract(model, "--opfuse", "absent", status=1).stderr


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("abort", 'saying "[Fatal] no such op"'),
        ("status", "status 7"),
        ("no source", "status 0 but wrote no source.c"),
        ("no header", "status 0 but wrote no elena_int.h"),
        ("other source", "has no FuseKernel"),
    ],
)
def test_a_failure_is_named_and_changes_nothing(model, stand_in, monkeypatch, fault, message):
    fusegen("extract", model)
    before = identities(Path())
    monkeypatch.setenv("STAND_IN_FAULT", fault)
    error = extract(model, "--opfuse", stand_in, status=1).stderr
    assert message in error
    assert f"error: {stand_in}: " in error
    assert "for cvtColorBGR, Resize" in error
    assert identities(Path()) == before


def test_the_time_limit_ends_the_program_and_its_children(model, stand_in, monkeypatch, tmp_path):
    # Every process of the stand-in holds the pipe open, so it ends when the last of them has.
    os.mkfifo(tmp_path / "pipe")
    pipe = os.open(tmp_path / "pipe", os.O_RDONLY | os.O_NONBLOCK)
    stand_in.write_text(f"#!/bin/sh\nexec 3>'{tmp_path}/pipe'\nsleep 60 &\nwait\n")
    monkeypatch.setattr(program, "TIME_LIMIT_SECONDS", 1)
    assert "did not finish in 1 s" in extract(model, "--opfuse", stand_in, status=1).stderr
    assert select.select([pipe], [], [], 20)[0]
    os.close(pipe)


@pytest.mark.parametrize(
    ("transforms", "message"),
    [
        ([{**LOAD, "color_type": "grayscale"}, NORMALIZE, TO_TENSOR], "gives gray"),
        ([{**LOAD, "channel_order": "rgb"}, NORMALIZE, TO_TENSOR], "no LoadRGB"),
        ([LOAD, NORMALIZE, {**PAD, "padding_mode": "edge"}, TO_TENSOR], "no PadEdge"),
        ([LOAD, PAD, NORMALIZE, TO_TENSOR], "no Pad for 8-bit"),
        ([LOAD, CROP, RESIZE, NORMALIZE, TO_TENSOR], "Resize wrongly after CenterCrop"),
        ([LOAD, NORMALIZE, PAD, RESIZE, TO_TENSOR], "Resize wrongly after Pad"),
        ([LOAD, {**RESIZE, "interpolation": "bicubic"}, NORMALIZE, TO_TENSOR], "no bicubic"),
        ([LOAD, {**NORMALIZE, "mean": [1], "std": [2]}, TO_TENSOR], "three values"),
        ([LOAD, RESIZE, NORMALIZE, {"type": "Pad", "logical_or_val": 31}, TO_TENSOR], "centred"),
        ([LOAD, NORMALIZE], "as the last step"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_opfuse_gets_wrong_is_refused_by_name(model, transforms, message):
    export(model, transforms)
    (refused,) = extract(model, "--dry-run", "--json").json["models"]
    assert refused["tag"] is None
    assert message in refused["reason"]
    fusegen("extract", model, "--dry-run", "--strict")  # the reason says that the built-in one can


def test_a_crop_after_a_resize_gets_no_cuda_kernel(model, stand_in):
    export(model, CLASSIFIER)
    assert f"{CLASSIFIER_TAG} no CUDA kernel" in extract(model, "--opfuse", stand_in).stderr
    assert kernels(Path("fusegen-out")) == [f"{CLASSIFIER_TAG}.cpp"]
    assert "top-left" in extract(model, "--device=cuda", "--dry-run", "--strict", status=3).stdout

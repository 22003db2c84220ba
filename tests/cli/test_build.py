import shutil
import subprocess

import pytest
from hypothesis import given, strategies as st

from fusegen.outputs.c_api import default_name
from tests.cli.helpers import CASES, detector_config, fusegen
from tests.effort import NO_VECTORS
from tests.prerequisites import require
from tests.runtime.helpers import DETECTOR, POSE

BOTH_FROM_C = """
#include "detect.h"
#include "rtmpose_m.h"
int main(void) {
  fusegen_image image = {0};
  fusegen_shape a, b;
  image.width = 100, image.height = 50;
  if (detect_shape(&image, 1, &a) || rtmpose_m_shape(&image, 1, &b)) return 1;
  return !(a.width == 320 && a.height == 192 && b.width == 192 && sizeof(detect_element) == 2);
}
"""


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_two_kernels_share_a_folder_and_a_c_program(tmp_path):
    fusegen("build", POSE, "-o", tmp_path)
    options = (
        "--name",
        "detect",
        "--device",
        "cpu",
        "--input-shape",
        "320x192",
        "--dtype",
        "float16",
    )
    fusegen("build", DETECTOR, "-o", tmp_path, *options)
    fusegen("build", POSE, "-o", tmp_path, "--check")
    (tmp_path / "main.c").write_text(BOTH_FROM_C)
    for command in (
        [require("cc"), "-std=c99", "-Wall", "-Wextra", "-Werror", "-c", "main.c"],
        [
            require("c++"),
            "-std=c++17",
            *NO_VECTORS,
            "-pthread",
            "main.o",
            "detect.cpp",
            "rtmpose_m.cpp",
        ],
        ["./a.out"],
    ):
        subprocess.run(command, cwd=tmp_path, check=True)


def test_it_prints_the_notes_and_the_next_step(tmp_path):
    stdout = fusegen("build", POSE, "-o", tmp_path).stdout
    assert "mirrored image" in stdout and "call rtmpose_m_run" in stdout


def test_dropping_a_device_leaves_the_other_kernel_whole(tmp_path):
    for name in "a", "b":
        fusegen("build", POSE, "-o", tmp_path, "--name", name)
    fusegen("build", POSE, "-o", tmp_path, "--name", "a", "--device", "cpu")
    assert [path.name for path in tmp_path.glob("*.cu")] == ["b_cuda.cu"]
    fusegen("build", POSE, "-o", tmp_path, "--name", "b", "--check")


def test_check_writes_nothing_and_follows_the_options(tmp_path):
    fusegen("build", POSE, "-o", tmp_path / "new", "--check", status=4)
    assert not (tmp_path / "new").exists()
    fusegen("build", POSE, "-o", tmp_path)
    before = contents(tmp_path)
    result = fusegen("build", POSE, "-o", tmp_path, "--layout", "NHWC", "--check", status=4)
    assert "rtmpose_m.cpp" in result.stderr and contents(tmp_path) == before


@pytest.mark.parametrize("name", ["rtmpose_m.h", "fusegen/types.h"])
def test_an_edit_stops_everything_until_forced(tmp_path, name):
    fusegen("build", POSE, "-o", tmp_path)
    (tmp_path / name).write_text("// mine")
    before, command = contents(tmp_path), ("build", POSE, "-o", tmp_path, "--dtype", "float16")
    assert "--force" in fusegen(*command, status=1).stderr
    assert contents(tmp_path) == before
    fusegen(*command, "--force")
    fusegen(*command, "--check")


def test_the_cmake_list_has_the_sources_and_every_input(tmp_path):
    config, listing = detector_config(tmp_path / "configs"), tmp_path / "sources.cmake"
    deploy = tmp_path / "deploy.py"
    deploy.write_text("onnx_config = dict(input_shape=(64, 32))")
    options = "--deploy-cfg", deploy, "--cmake-list", listing
    assert len(fusegen("build", config, "-o", tmp_path, *options).stdout.splitlines()) <= 2
    for name in "detector.cpp", "detector_cuda.cu", "configs/base.py", "deploy.py":
        assert f'{name}"' in listing.read_text()


def test_an_export_is_named_after_its_folder(tmp_path):
    folder = shutil.copytree(CASES / "exported/resnet18-onnx", tmp_path / "3 dogs.v2")
    fusegen("build", folder / "pipeline.json", "-o", tmp_path)
    assert (tmp_path / "model_3_dogs_v2.h").exists()


@given(st.text() | st.sampled_from(["fusegen", "fusegen-shape", "_", "x" * 999]))
def test_the_default_name_is_always_usable(title):
    name = default_name(title)
    assert name.isidentifier() and name.isascii() and len(name) < 200
    assert name.partition("_")[0] not in ("", "fusegen")


@pytest.mark.parametrize(
    ("options", "status", "words"),
    [
        (["--name", "my-kernel"], 2, "try my_kernel"),
        (["--name", "../up"], 2, "C identifier"),
        (["--name", "fusegen"], 2, "C identifier"),
        (["--name", ""], 2, "C identifier"),
        (["--dtype", "int8"], 1, "needs the scale"),
        (["--dtype", "int8", "--scale", "nan"], 1, "positive number"),
        (["--scale", "0.1"], 1, "only with int8"),
    ],
)
def test_bad_options_write_nothing(tmp_path, options, status, words):
    assert words in fusegen("build", POSE, "-o", tmp_path, *options, status=status).stderr
    assert not contents(tmp_path)

import os
import subprocess
import sysconfig
from dataclasses import replace

import pytest

from fusegen import load
from fusegen.lidar import reference
from tests.cli.helpers import CASES, fusegen
from tests.lidar.helpers import CONFIGS, STREET
from tests.prerequisites import require
from tests.runtime.helpers import CUDA_STUB, run_cuda_on_the_host

SECOND = CONFIGS / "second.py"
PROGRAM = r"""
#include <stdio.h>
#include "front.h"
int main(void) {
  static float points[4096 * FRONT_POINT_FLOATS];
  static front_element means[4096 * FRONT_ROW_ELEMENTS];
  static int32_t num_points[4096], coors[4096 * 4];
  fusegen_voxel_counts counts;
  fusegen_cloud cloud = {points, fread(points, 16, 4096, stdin), NULL, 0, 0};
  fusegen_voxels voxels = {means, num_points, coors, 4096, &counts};
  if (front_run(&cloud, &voxels, NULL)) return 1;
  fwrite(means, sizeof *means * FRONT_ROW_ELEMENTS, counts.rows, stdout);
  return 0;
}
"""


def test_extract_lists_the_models_and_points_to_build():
    models = fusegen("extract", CASES, "--dry-run", "--json").json["models"]
    ours = [model for model in models if model["codebase"] == "mmdetection3d"]
    assert len(ours) == len(list(CONFIGS.glob("*.py")))
    assert all(model["tag"] is None and "`fusegen build`" in model["reason"] for model in ours)


def test_a_header_has_the_parts_that_the_model_uses(tmp_path):
    found = {}
    for name in "pointpillars", "second", "part-a2":
        fusegen("build", CONFIGS / f"{name}.py", "-o", tmp_path, "--name", "k")
        header = (tmp_path / "k.h").read_text()
        found[name] = [f"k_{call}_cuda(" in header for call in ("run", "convolve", "pool")]
    assert found == {"pointpillars": [1, 0, 0], "second": [1, 1, 0], "part-a2": [1, 1, 1]}


def test_clouds_and_images_share_a_folder(tmp_path):
    sources = SECOND, CASES / "mmocr/configs/crnn.py", CONFIGS / "pointpillars.py"
    for options in (), ("--check",):
        for source in sources:
            fusegen("build", source, "-o", tmp_path, *options)


def test_a_c_program_through_cmake(tmp_path):
    (tmp_path / "main.c").write_text(PROGRAM)
    (tmp_path / "CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.18)\nproject(front C CXX)\n"
        "find_package(fusegen REQUIRED)\n"
        f'fusegen_add_library(front SOURCE "{SECOND}" DEVICES cpu OPTIONS --voxel-output mean)\n'
        "add_executable(main main.c)\ntarget_link_libraries(main front)\n"
    )
    package = f"-Dfusegen_DIR={fusegen('cmake-dir').stdout.strip()}"
    path = os.pathsep.join([sysconfig.get_path("scripts"), os.environ["PATH"]])
    for arguments in (package, "-B", "out"), ("--build", "out"):
        command = [require("cmake"), *arguments]
        subprocess.run(command, cwd=tmp_path, env=os.environ | {"PATH": path}, check=True)
    means = subprocess.check_output([tmp_path / "out/main"], input=STREET.read_bytes())
    assert means == load(SECOND, output="mean")(STREET).voxels.tobytes()


@pytest.mark.parametrize(
    "arguments",
    [
        "part-a2.py --voxel-output mean",
        "pointpillars.py --voxel-output pillars --dtype float16",
        "dynamic-second.py",
    ],
)
def test_nvcc_compiles_without_a_warning(tmp_path, arguments):
    config, *options = arguments.split()
    fusegen("build", CONFIGS / config, "-o", tmp_path, "--name", "k", *options)
    strict = "-Werror", "all-warnings", "-Xcompiler", "-Wall,-Wextra,-Werror"
    command = [require("nvcc"), "-std=c++17", *strict, "-c", "k_cuda.cu"]
    subprocess.run(command, cwd=tmp_path, check=True)


def test_explain():
    report = fusegen("explain", CONFIGS / "centerpoint.py", "--voxel-output", "mean", "--json").json
    steps = [row["step"] for row in report["plan"]]
    assert steps == ["load", "sweeps", "filter", "grid", "voxelize", "mean", "store"]
    text = fusegen("explain", CONFIGS / "pointpillars.py", "--voxel-output", "pillars").stdout
    assert "432 x 496 x 1 cells" in text
    assert "float32 [M, 32, 10]" in text


def test_verify_and_bench_report_what_they_ran():
    options = SECOND, "--points", STREET, "--max-voxels", 100
    report = fusegen("verify", *options, "--json").json
    assert (report["clouds"], report["values"]) == (1, 100 * 5 * 4)
    assert "Exact" in fusegen("verify", SECOND, "--count", 7).stdout
    (result,) = fusegen("bench", *options, "--samples", 1, "--json").json["results"]
    assert (result["points"], result["rows"]) == (4096, 100)
    assert "synthetic street" in fusegen("bench", SECOND, "--samples", 1).stdout


@pytest.mark.parametrize("command", ["verify", "bench"])
def test_a_wrong_result_fails(monkeypatch, command):
    voxelize = reference.voxelize

    def shifted(*arguments):
        result = voxelize(*arguments)
        return replace(result, coors=result.coors + 1)

    monkeypatch.setattr(reference, "voxelize", shifted)
    assert "coors[0, 0] is 0, not 1" in fusegen(command, SECOND, status=4).stderr


def test_clouds_are_verified_and_timed_on_cuda(monkeypatch):
    run_cuda_on_the_host(monkeypatch)
    options = CONFIGS / "centerpoint.py", "--device", "cuda", "--json"
    report = fusegen("verify", *options, "--count", 6).json
    assert report["passed"] and report["back_ends"] == ["CUDA on stand-in on the host"]
    options = SECOND, "--device", "cuda", "--json", "--points", STREET, "--samples", 1
    (result,) = fusegen("bench", *options).json["results"]
    assert {result[name]["calls_per_sample"] for name in ("fused", "with_upload", "copy")} == {20}


@pytest.mark.parametrize(
    "arguments",
    [
        ("verify", CONFIGS / "centerpoint.py", "--count", 6, "--dtype", "float16"),
        ("bench", CONFIGS / "dynamic-second.py", "--points", STREET),
    ],
)
def test_a_harness_runs_on_both_devices_and_can_fail(tmp_path, arguments):
    fusegen(*arguments, "--harness", tmp_path)
    flags = "-std=c++17", "-pthread", "-DHARNESS_CUDA", "-Wall", "-Wextra", "-Werror"
    sources = "harness.cpp", "kernel.cpp", "-x", "c++", "kernel_cuda.cu"
    subprocess.run([require("c++"), *flags, "-I", CUDA_STUB, *sources], cwd=tmp_path, check=True)

    def run():
        return subprocess.run("./a.out", cwd=tmp_path, capture_output=True, text=True)

    result = run()
    assert result.returncode == 0 and "Exact" in result.stdout, result.stdout
    assert ("with upload" in result.stdout) == (arguments[0] == "bench")
    points = tmp_path / "points.bin"
    points.write_bytes(bytes(400) + points.read_bytes()[400:])
    result = run()
    assert result.returncode == 4 and "CUDA, on synthetic cloud 0: the values" in result.stdout
    points.write_bytes(b"")
    assert "truncated" in run().stderr


def test_an_empty_scan_verifies_nothing(tmp_path):
    (tmp_path / "empty.bin").touch()
    result = fusegen("verify", SECOND, "--points", tmp_path / "empty.bin", status=4)
    assert "nothing was compared" in result.stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["verify", SECOND, "--sizes", "9x9"], "a point cloud, for which there is no --sizes"),
        (["bench", SECOND, "--threads", 2], "no --threads"),
        (["cost", CASES / "mmocr/configs/crnn.py", "--points", STREET], "no --points"),
        (["explain", SECOND, "--match", "sdk"], "no --match sdk"),
        (["verify", CASES / "mmocr/configs/crnn.py", "--max-voxels", 3], "takes images"),
    ],
)
def test_the_other_kinds_options_are_refused(arguments, message):
    assert message in fusegen(*arguments, status=1).stderr

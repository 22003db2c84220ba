"""The harness is built by the line that fusegen prints."""

import math
import re
import subprocess

import pytest

from fusegen.ir.geometry import Size
from fusegen.outputs import OutputFolder
from fusegen.tools.subject import BUILD_LINES
from tests.cli.helpers import fusegen
from tests.effort import NO_VECTORS
from tests.prerequisites import require
from tests.runtime.helpers import CUDA_STUB, POSE, small, subject

WARNINGS = "-Wall", "-Wextra", "-Werror"


def run(folder, *command):
    return subprocess.run(command, cwd=folder, capture_output=True, text=True)


def build(folder, *command):
    result = run(folder, require(command[0]), *command[1:])
    assert result.returncode == 0, result.stderr


def test_the_cpu_harness_passes_and_can_fail(tmp_path):
    line = fusegen("verify", POSE, "--harness", tmp_path, "--count", 16, "--json").json["build"]
    build(tmp_path, *line["cpu"].split(), "-O0", *WARNINGS)
    result = run(tmp_path, "./harness")
    assert result.returncode == 0 and "on 15 inputs, and refuse the 1 " in result.stdout

    kernel = tmp_path / "kernel.cpp"
    kernel.write_text(kernel.read_text().replace("123.675", "123.676"))
    build(tmp_path, *line["cpu"].split(), "-O0", *NO_VECTORS)
    result = run(tmp_path, "./harness")
    assert result.returncode == 4 and "portable, on 1x1 BGR: the values differ" in result.stdout


@pytest.fixture
def folder(tmp_path):
    inputs = {"sizes": [Size(40, 30)], "format": "nv12", "threads": 2}
    kernel = subject(small(dtype="float16"), **inputs)
    cases = [case for case in kernel.synthetic_cases(20) if math.prod(case.size) < 9999]
    trials = list(kernel.trials(cases, kernel.reference()))[:-1]
    files = kernel.harness(kernel.reference(), trials, kernel.workloads([1, 2]))
    OutputFolder(tmp_path).update(files)
    return tmp_path


def test_the_cuda_harness_runs_on_the_host_and_can_fail(folder):
    on_the_host = "c++", "-std=c++17", "-pthread", "-DHARNESS_CUDA", "-I", CUDA_STUB, *WARNINGS
    link = *on_the_host, "harness.o", "kernel.o", "-x", "c++", "kernel_cuda.cu", "-o", "harness"
    build(folder, *on_the_host, "-c", "harness.cpp", "kernel.cpp")
    build(folder, *link)
    result = run(folder, "./harness")
    assert result.returncode == 0 and "the CUDA kernel equals the CPU kernel" in result.stdout
    rows = re.findall(r"^40x30 NV12 +2  ([a-zA-Z ]+?) +\d", result.stdout, re.M)
    assert rows == ["CPU copy", "CPU", "CUDA copy", "CUDA", "with upload"]

    kernel = folder / "kernel_cuda.cu"
    kernel.write_text(kernel.read_text().replace("1.5,", "2.0,"))
    build(folder, *link)
    result = run(folder, "./harness")
    assert result.returncode == 4 and "the values are not the CPU's" in result.stdout
    assert "median" not in result.stdout


def test_nvcc_builds_the_harness(folder):
    warnings = "-Werror", "all-warnings", "-Xcompiler", ",".join(WARNINGS)
    build(folder, *BUILD_LINES["cuda"].replace("-O3", "-O0").split(), *warnings)
    result = run(folder, "./harness")
    assert result.returncode == 0 or result.stderr.startswith("CUDA failed: ")


def test_bench_writes_its_workloads_into_a_harness(tmp_path):
    result = fusegen("bench", POSE, "--harness", tmp_path, "--sizes", "66x44", "--device", "cuda")
    assert BUILD_LINES["cuda"] in result.stdout
    source = (tmp_path / "harness.cpp").read_text()
    assert re.findall(r'\{\{"66x44 .*\n.*\}, (\d+),', source) == ["1", "8", "32"]


def test_an_edited_harness_stays_unless_forced(tmp_path):
    command = "verify", POSE, "--harness", tmp_path, "--count", 1
    fusegen(*command)
    (tmp_path / "harness.cpp").write_text("// mine")
    assert "--force" in fusegen(*command, status=1).stderr
    fusegen(*command, "--force")
    assert "int main" in (tmp_path / "harness.cpp").read_text()

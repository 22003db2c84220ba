"""The worked examples, run from the docs' own text."""

import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np

from tests.cli.helpers import CASES
from tests.effort import NO_VECTORS
from tests.kernels.test_compilers import STRICT
from tests.prerequisites import require, require_module

DOCS = Path(__file__).parents[2] / "docs"


def block(page, language, index=0):
    return re.findall(rf"^```{language}\n(.*?)^```", (DOCS / page).read_text(), re.M | re.S)[index]


def output_of(command, folder):
    (folder / "cases").symlink_to(CASES)
    (folder / "benchmarks").symlink_to(CASES.with_name("benchmarks"))
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    environment = os.environ | {"PATH": path}
    result = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return result.stdout


def test_the_cpp_example_prints_what_the_page_says(tmp_path):
    require("c++")
    (tmp_path / "main.cpp").write_text(block("c-api.md", "cpp"))
    output = output_of([require("sh"), "-ec", block("c-api.md", "sh")], tmp_path)
    assert output.endswith(block("c-api.md", "text"))


def test_the_example_of_tiles_builds_without_a_warning(tmp_path):
    require("c++")
    (tmp_path / "tiles_main.cpp").write_text(block("c-api.md", "cpp", 1))
    script = block("c-api.md", "sh", 1).replace("-O3", " ".join(["-O1", *STRICT, *NO_VECTORS]))
    assert output_of([require("sh"), "-ec", script], tmp_path).endswith(
        block("c-api.md", "text", 1)
    )
    assert "fold<" in (tmp_path / "kernels/tiles.cpp").read_text()
    flags = "-std=c++17", *STRICT, "-fsyntax-only"
    subprocess.run([require("clang++"), *flags, tmp_path / "kernels/tiles.cpp"], check=True)


def test_the_python_example_feeds_onnx_runtime(tmp_path):
    require_module("onnxruntime")
    onnx = require_module("onnx")
    # This detector finds the page's box only if the tensor's greatest value is the right one.
    greatest = (np.float32(200) - np.float32(103.53)) / np.float32(57.375)
    model = onnx.parser.parse_model(f"""
        <ir_version: 8, opset_import: ["" : 13]>
        detector (float[1, 3, 640, 640] input) => (float[1, 1, 5] dets) {{
            box = Constant <value = float[1, 1, 5] {{10, 20, 110, 220, 0.9}}> ()
            wanted = Constant <value = float {{{float(greatest)!r}}}> ()
            found = ReduceMax <keepdims = 0> (input)
            is_right = Equal(found, wanted)
            factor = Cast <to = 1> (is_right)
            dets = Mul(box, factor)
        }}""")
    onnx.save(model, tmp_path / "end2end.onnx")
    output = output_of([sys.executable, "-c", block("python.md", "python")], tmp_path)
    assert output == block("python.md", "text")

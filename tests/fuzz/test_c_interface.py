"""The C interface under libFuzzer. FUSEGEN_FUZZ_RUNS sets how long."""

import json
import os
import subprocess

from fusegen.emit.c_api import c_api_files
from fusegen.emit.lowering import lower_program
from fusegen.ir.encoding import encode
from fusegen.options import Options
from fusegen.resolve import resolve_image
from tests.cli.helpers import CASES
from tests.effort import THOROUGH, examples
from tests.kernels.backends import NATIVE, RUNNABLE
from tests.prerequisites import missing, require
from tests.runtime.test_items import CLIPS

# Config, match, static shape and encoding. Small outputs make for more runs.
LIBRARIES = {
    "first": ("mmyolo/configs/yolov8-s.py", "eval", (96, 64), {}),
    "warp": ("mmpose/configs/rtmpose-m.py", "eval", (24, 32), {"dtype": "float16"}),
    "crop": ("mmpose/configs/rtmpose-m.py", "sdk", (24, 32), {"dtype": "int8", "scale": 0.02}),
    "pillow": ("mmpretrain/configs/swin-tiny.py", "eval", (40, 40), {"layout": "NHWC"}),
    "gray": ("mmocr/configs/crnn.py", "eval", None, {"dtype": "uint8"}),
}
LEVEL = "-O1" if THOROUGH else "-O0"  # optimising takes longer than a short run
FLAGS = [LEVEL, "-fsanitize=fuzzer,address,undefined", "-fno-sanitize-recover=all", *RUNNABLE]
if not THOROUGH:
    FLAGS += ["-fno-sanitize-coverage=trace-cmp"]  # A short run learns little from comparisons.


def tiles(folder):
    """InternVL's, which have a fold, a shared resize and measures."""
    settings = {"image_processor_type": "GotOcr2ImageProcessor", "crop_to_patches": True}
    path = folder / "preprocessor_config.json"
    path.write_text(json.dumps(settings | {"size": {"height": 8, "width": 8}}))
    return resolve_image(path).pipeline


def test_no_call_crashes_or_leaves_its_arrays(tmp_path):
    compiler = require("clang++")
    probe = b'extern "C" int LLVMFuzzerTestOneInput(const char*, long) { return 0; }'
    command = [compiler, *FLAGS, "-o", tmp_path / "fuzzer"]
    if subprocess.run([*command, "-x", "c++", "-"], input=probe, capture_output=True).returncode:
        missing("Clang's libFuzzer and sanitizer runtimes are not installed")

    programs = {"tiles": encode(tiles(tmp_path), "bfloat16"), "clips": encode(CLIPS)}
    for name, (config, match, shape, encoding) in LIBRARIES.items():
        pipeline = resolve_image(CASES / config, Options(match, input_shape=shape)).pipeline
        programs[name] = encode(pipeline, **encoding)
    lines, entries = [f'#include "{name}.h"' for name in programs], []
    for name, program in programs.items():
        for path, text in c_api_files(lower_program(program), name, ["cpu"]).items():
            (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / path).write_text(text)
        pipeline = program.pipeline
        measures = f"{name}_measures" if pipeline.measures else "nullptr"
        flags = int(pipeline.view is not None), int(pipeline.takes_clips)
        entries.append(f"X({name}, {measures}, {len(pipeline.measures)}, {flags[0]}, {flags[1]})")
    lines.append("#define LIBRARIES(X) " + " ".join(entries))
    (tmp_path / "libraries.h").write_text("\n".join(lines) + "\n")
    # In one source, the row functions that they share are compiled once.
    together = ['#include "fusegen/cpu/c_api.h"']
    for name in programs:
        together += [
            f"#define Pipeline {name}_pipeline",
            f'#include "{name}.cpp"',
            "#undef Pipeline",
        ]
    (tmp_path / "together.cpp").write_text("\n".join(together) + "\n")
    sources = [NATIVE / "fuzz_interface.cpp", tmp_path / "together.cpp"]
    subprocess.run([*command, "-std=c++17", f"-I{tmp_path}", *sources], check=True)

    runs = os.environ.get("FUSEGEN_FUZZ_RUNS", str(examples(1500)))
    options = [f"-runs={runs}", "-seed=1", "-max_len=160", "-len_control=0", "-timeout=60"]
    result = subprocess.run(["./fuzzer", *options], cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr[-4000:]
    assert f"Done {runs} runs" in result.stderr

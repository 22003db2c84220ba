"""Generated libraries under the compilers and flags that users bring."""

import re
import subprocess
from dataclasses import replace

import numpy as np
import pytest

from benchmarks.workloads import GPU_WORKLOADS, PATCH_WORKLOADS
from fusegen import reference
from fusegen.emit.c_api import c_api_files, loadable_source
from fusegen.emit.lowering import lower_program
from fusegen.emit.render import INCLUDE_DIR
from fusegen.ir.encoding import encode
from fusegen.ir.formats import PixelFormat
from fusegen.outputs import OutputFolder
from fusegen.resolve import resolve_image
from fusegen.sdk.emit import hook_source
from fusegen.sdk.hook import HookKernel
from tests.cli.helpers import CASES
from tests.effort import thorough_only
from tests.kernels.backends import NATIVE, ON_X86, RUNNABLE, WARNINGS
from tests.kernels.inputs import noise
from tests.kernels.library import kernel_name, struct_of
from tests.kernels.programs import PROGRAMS
from tests.prerequisites import require

# Between them: float sums, true division, double-precision taps and a solved matrix.
MODELS = {
    "first": "mmyolo/configs/yolov8-s.py",
    "second": "mmpose/configs/rtmpose-m.py",
    "third": "mmpretrain/configs/swin-tiny.py",
}
IMAGE, BOX = noise((701, 433), PixelFormat.BGR, 0), (40.3, 21.7, 300.1, 399.9)
TUNED = "-march=native" if ON_X86 else "-mcpu=native"
MAX_REGISTERS = 64  # a thread: half of an SM's threads can then be resident
ARCHITECTURES = (75, *thorough_only(80, 86, 89), 90)
STRICT = (*WARNINGS, "-Wpedantic", "-Wshadow")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("libraries")
    for name, config in MODELS.items():
        program = encode(resolve_image(CASES / config).pipeline)
        for path, text in c_api_files(lower_program(program), name, ["cpu", "cuda"]).items():
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            (folder / path).write_text(text)
    return folder


def run(*command, **options):
    return subprocess.run([require(command[0]), *command[1:]], capture_output=True, **options)


def build(folder, program, compiler, flags):
    sources = [folder / f"{name}.cpp" for name in ("first", "second")]
    language = ["-x", "c++", NATIVE / "two_libraries.c"]
    return run(compiler, *flags, f"-I{folder}", *sources, *language, "-pthread", "-o", program)


def assert_exact(program):
    pipelines = [resolve_image(CASES / MODELS[name]).pipeline for name in ("first", "second")]
    want = b"".join(reference.run(each, IMAGE, box=BOX).tobytes() for each in pipelines)
    arguments = map(str, (*IMAGE.shape[1::-1], *BOX))
    got = subprocess.check_output([program, *arguments], input=IMAGE.tobytes())
    assert np.array_equal(np.frombuffer(got, np.uint32), np.frombuffer(want * 2, np.uint32))


@pytest.mark.parametrize(
    ("compiler", "flags"),
    [
        ("g++", f"-std=gnu++17 -O2 -flto {TUNED} -fno-exceptions -fno-rtti"),
        *thorough_only(("g++", "-std=c++20 -O0"), ("clang++", "-std=c++17 -O1")),
        # The next test has Clang's optimised build too.
        *thorough_only(("clang++", f"-std=c++20 -O3 -ffp-contract=fast {TUNED}")),
    ],
)
def test_two_libraries_in_one_program_are_exact(folder, tmp_path, compiler, flags):
    result = build(folder, tmp_path / "program", compiler, [*STRICT, *flags.split()])
    assert result.returncode == 0, result.stderr.decode()
    assert_exact(tmp_path / "program")


@pytest.mark.parametrize("compiler", ["g++", "clang++"])
@pytest.mark.parametrize("flags", ["-ffast-math", "-Ofast", "-funsafe-math-optimizations"])
def test_fast_math_is_exact_or_refused(folder, tmp_path, compiler, flags):
    flags = [*STRICT, "-std=c++20", "-O2", "-Wfatal-errors", TUNED, flags]
    result = build(folder, tmp_path / "program", compiler, flags)
    if result.returncode:
        assert b"cannot be exact under fast math" in result.stderr
    else:
        assert_exact(tmp_path / "program")


def test_a_call_with_a_workspace_allocates_nothing_and_a_plan_stays_bounded(folder, tmp_path):
    program = tmp_path / "program"
    sources = [folder / "first.cpp", NATIVE / "count_allocations.cpp"]
    run(
        "g++",
        "-std=c++17",
        *RUNNABLE,
        f"-I{folder}",
        *sources,
        "-pthread",
        "-o",
        program,
        check=True,
    )
    for threads in "1", "3":
        counts = map(int, subprocess.check_output([program, threads]).split())
        without, given, new_sizes, known_sizes, held, leaked = counts
        assert without > 0 and given == 0
        assert new_sizes > 0 and known_sizes == 0
        assert 0 < held < 64 and leaked == 0


# What 8d836f8 generated, in brief.
OLD_HEADER = """
#ifndef FUSEGEN_TYPES_H_
#define FUSEGEN_TYPES_H_
typedef struct fusegen_image { const unsigned char* planes[2]; } fusegen_image;
#endif
int first_run(const fusegen_image* images);
"""


@pytest.mark.parametrize("headers", [("old", "second"), ("second", "old")])
def test_headers_of_two_interface_versions_do_not_compile_together(folder, tmp_path, headers):
    (tmp_path / "old.h").write_text(OLD_HEADER)
    source = "".join(f'#include "{name}.h"\n' for name in headers).encode()
    result = run("gcc", "-fsyntax-only", f"-I{folder}", f"-I{tmp_path}", "-xc", "-", input=source)
    assert result.returncode and b"fusegen_image" in result.stderr


def test_a_program_does_not_link_with_a_library_of_another_interface_version(folder, tmp_path):
    (tmp_path / "old.c").write_text(
        OLD_HEADER + "int first_run(const fusegen_image* i) { return !i; }"
    )
    source = b'#include "first.h"\nint main(void) { return first_run(0, 0, 0, 0); }'
    command = "gcc", f"-I{folder}", tmp_path / "old.c", "-xc", "-", "-o", tmp_path / "program"
    assert b"undefined reference to `first_run_v2" in run(*command, input=source).stderr


def test_mingw_builds_them(folder, tmp_path):
    flags = [*STRICT, "-std=c++17", "-O2"]
    result = build(folder, tmp_path / "program.exe", "x86_64-w64-mingw32-g++", flags)
    assert result.returncode == 0, result.stderr.decode()


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_the_headers_are_c(folder, compiler):
    source = NATIVE / "two_libraries.c"
    result = run(compiler, "-std=c99", *STRICT, "-fsyntax-only", f"-I{folder}", source)
    assert result.returncode == 0, result.stderr.decode()


def nvcc_report(source, folder, architectures=ARCHITECTURES):
    """Check that nothing spills. Return each kernel's name and registers on sm_90, and the PTX."""
    targets = [f"-gencode=arch=compute_75,code=sm_{sm}" for sm in architectures]
    flags = ["-std=c++14", "-Werror", "all-warnings", "-Xcompiler", "-Wall,-Wextra,-Werror"]
    flags += [f"-I{INCLUDE_DIR}", f"-I{NATIVE}/sdk_stub", "-o", folder / "kernel.o"]
    flags += ["-Xptxas", "-v", "--keep", "--keep-dir", folder]
    result = run("nvcc", *targets, *flags, "-c", source, text=True)
    assert result.returncode == 0, result.stderr
    memory = re.findall(r"(\d+) bytes (?:stack frame|spill)", result.stderr)
    assert len(memory) >= 3 * len(targets)
    assert set(memory) == {"0"}
    used = re.findall(r"function '(\w+)' for 'sm_90'.*?Used (\d+) registers", result.stderr, re.S)
    [ptx] = (path.read_text() for path in folder.glob("*.ptx"))
    return [(kernel_name(name), int(count)) for name, count in used], ptx


@pytest.mark.parametrize(
    ("name", "benchmarked"),
    [
        ("first", {"Bilinear words", "Bilinear pairs", "BlockMean words", "Area words"}),
        ("second", {"AffineWarp words"}),
        ("third", {"Pillow words", "Table"}),
        ("every-float-filter", set()),
    ],
)
def test_cuda_kernels_are_lean_and_store_vectors(folder, tmp_path, name, benchmarked):
    source = folder / f"{name}_cuda.cu"
    if name not in MODELS:
        source = tmp_path / "hook.cu"
        hook = HookKernel(("cvtColorBGR", "CastFloat", "Resize", "Normalize", "Pad", "HWC2CHW"))
        source.write_text(hook_source(hook, "cuda"))
    kernels, ptx = nvcc_report(source, tmp_path)
    assert {kernel for kernel, registers in kernels if registers <= MAX_REGISTERS} >= benchmarked
    assert "st.global.v4" in ptx
    assert ("st.global.v2.f32" in ptx and "dp2a" in ptx) or "Bilinear words" not in benchmarked


def test_cuda_kernels_of_tiles_spill_nothing(tmp_path):
    """InternVL's have a fold, a shared resize and a view."""
    [load] = (each for each in PATCH_WORKLOADS if each.name == "InternVL")
    program = encode(resolve_image(load.path).pipeline, "bfloat16")
    OutputFolder(tmp_path).update(c_api_files(lower_program(program), "tiles", ["cuda"]))
    kernels, _ = nvcc_report(tmp_path / "tiles_cuda.cu", tmp_path, [90])
    assert "Table" in {kernel for kernel, _ in kernels}


def test_nvcc_takes_the_other_libraries_arithmetic(tmp_path):
    """One pipeline has all of it but torch's 8-bit resize, which runs in Pillow's kernels."""
    warped, scaled = (PROGRAMS[name]((9, 5), 1).pipeline for name in ("scipy_warp", "scaled_first"))
    aliased = PROGRAMS["aliased"]((9, 5), 1).pipeline.steps[-1]
    program = encode(replace(scaled, steps=(*warped.steps, *scaled.steps[1:2], aliased)))
    (tmp_path / "kernel.cu").write_text(loadable_source(lower_program(program), "cuda"))
    flags = "-std=c++14", "-arch=sm_90", "-Werror", "all-warnings", f"-I{INCLUDE_DIR}"
    result = run("nvcc", *flags, "-ptx", "kernel.cu", cwd=tmp_path, text=True)
    assert result.returncode == 0, result.stderr


def test_the_other_benchmarked_cuda_kernels_are_lean(tmp_path):
    """Only their bilinear kernels are compiled, since the sampler's take far longer."""
    configs = {load.config for load in GPU_WORKLOADS} - set(MODELS.values())
    lines = ['#include "fusegen/cuda/c_api.h"', "using namespace fusegen;"]
    for index, config in enumerate(sorted(configs)):
        struct = struct_of(encode(resolve_image(CASES / config).pipeline), "cuda")
        lines.append(f"namespace model{index} {{ {struct}")
        for reading in "kWords", "kYuvPairs":
            reader, epilogue = (
                f"cuda::ReaderFor<cuda::Reading::{reading}, 3>",
                "cuda::EpilogueOf<StageOf<Pipeline>>",
            )
            job = f"cuda::BlockJob<cuda::Bilinear, {reader}, Pipeline::kLayout, float, {epilogue}>"
            lines.append(f"void* {reading} = reinterpret_cast<void*>(cuda::compute<{job}>);")
        lines.append("}")
    (tmp_path / "kernels.cu").write_text("\n".join(lines))
    kernels, _ = nvcc_report(tmp_path / "kernels.cu", tmp_path)
    assert len(configs) == 4 and len(kernels) >= 4
    assert max(registers for _, registers in kernels) <= MAX_REGISTERS

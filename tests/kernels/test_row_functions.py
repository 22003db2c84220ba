"""Each SIMD row function alone against its portable twin, so that a failure names it."""

import re
import subprocess
from dataclasses import replace
from pathlib import Path

import pytest

from fusegen.emit.render import INCLUDE_DIR
from tests.kernels.backends import AVX512_EMULATED, BACKENDS, NATIVE, ON_X86
from tests.prerequisites import missing

BY_NAME = {backend.name: backend for backend in BACKENDS}
BUILDS = {
    "AVX2": BY_NAME["avx2"],
    "AVX-512": BY_NAME.get("avx512", AVX512_EMULATED),
    "NEON": replace(BY_NAME["neon"], flags=("-O0", "-static")),
}


def row_functions():
    """Read from the kernels' headers, so that a new function fails here until it has a test."""
    text = "".join(path.read_text() for path in (INCLUDE_DIR / "fusegen/cpu").rglob("*.h"))
    called = set(re.findall(r"FUSEGEN_CALL\([\w>.-]+,\s+([a-z]\w+)[<(]", text))
    sums = set(re.findall(r"struct Sums<(\w+)> [:{]", text))
    assert len(called) > 15 and len(sums) > 5
    passes = [f"Horizontal<{name}>" for name in sorted(sums)]
    return [*sorted(called), "Horizontal::blend", "TransposedPass", *passes]


@pytest.fixture(
    scope="module",
    params=[pytest.param(isa, marks=pytest.mark.xdist_group(f"rows-{isa}")) for isa in BUILDS],
)
def command(request, tmp_path_factory):
    isa, backend = request.param, BUILDS[request.param]
    if isa != "NEON" and not ON_X86:
        pytest.skip("this is not an x86-64 processor")
    if backend is AVX512_EMULATED and not Path("/usr/include/simde").is_dir():
        missing("SIMDe is not installed")
    source = f'#include "{NATIVE / "row_functions.cpp"}"'
    return [*backend.build(tmp_path_factory.mktemp("rows"), source).command, isa]


@pytest.mark.parametrize("function", row_functions())
def test_equals_its_portable_twin(command, function):
    result = subprocess.run([*command, function], capture_output=True, text=True)
    if result.returncode == 77:
        pytest.skip(f"this processor has no {command[-1]}")
    assert result.returncode == 0, result.stdout + result.stderr[:4000]

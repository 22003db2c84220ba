"""The ways in which the tests build generated code, and a handle on a driver built so."""

import ctypes
import platform
import struct
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

import pytest

from fusegen.emit.render import INCLUDE_DIR
from tests.effort import THOROUGH, thorough_only
from tests.prerequisites import missing, require

NATIVE = Path(__file__).parents[1] / "native"
ON_X86 = platform.machine() in ("x86_64", "AMD64")
_CPU_INFO = Path("/proc/cpuinfo")
_FEATURES = _CPU_INFO.read_text().split() if _CPU_INFO.exists() else []
HAS_AVX512 = "avx512vbmi" in _FEATURES and "avx512_vnni" in _FEATURES
# AVX-512 is a third of the time to compile, and is left out where it would never run.
RUNNABLE = () if HAS_AVX512 else ("-DFUSEGEN_AVX512=0",)
WARNINGS = ("-Wall", "-Wextra", "-Werror")
REPORTING = ("-O0", "-fsanitize=address,undefined", "-fno-sanitize-recover=all")
# These halve the time to compile. Undefined behaviour then dies by a signal, with no report.
_TRAPPING = ("-fsanitize-undefined-trap-on-error", "-fno-sanitize=vptr")
_TRAPPING += ("--param=asan-instrumentation-with-call-threshold=0",)
SANITIZED = REPORTING if THOROUGH else REPORTING + _TRAPPING
FUSING = ("-O3", "-ffp-contract=fast")


@dataclass(frozen=True)
class Backend:
    name: str
    compiler: str
    flags: tuple[str, ...]
    device: str = "cpu"
    runner: tuple[str, ...] = ()

    def build(self, folder, source, *others):
        """Compile a source, given as text, and other files into a driver."""
        path = folder / "source.cpp"
        path.write_text(source)
        runner = [require(program) for program in self.runner]
        compiler = require(self.compiler)
        probe = [compiler, *self.flags, "-x", "c++", "-", "-o", folder / "probe"]
        if subprocess.run(probe, input=b"int main() {}", capture_output=True).returncode:
            missing(f"{self.compiler} cannot build with {' '.join(self.flags)}")
        includes = (INCLUDE_DIR, NATIVE, NATIVE / "sdk_stub", NATIVE / "cuda_stub")
        program = folder / "driver"
        command = [compiler, "-std=c++17", "-pthread", *WARNINGS, *self.flags, path, *others]
        command += [*(f"-I{include}" for include in includes), "-o", program]
        result = subprocess.run(command, capture_output=True, text=True)
        assert result.returncode == 0, result.stderr[:4000]
        return Driver([*runner, program])


_TUNED = "-march=native" if ON_X86 else "-mcpu=native"
CUDA_ON_HOST = Backend("cuda-on-host", "g++", SANITIZED, "cuda")
BACKENDS = (
    # Elsewhere this would repeat the next one.
    *[Backend("avx512", "g++", SANITIZED)] * HAS_AVX512,
    Backend("avx2", "g++", (*SANITIZED, "-DFUSEGEN_AVX512=0")),
    *thorough_only(Backend("portable", "g++", (*SANITIZED, "-DFUSEGEN_SIMD=0"))),
    Backend("native", "g++", (*FUSING, _TUNED, *RUNNABLE)),
    *thorough_only(Backend("native-portable", "clang++", (*FUSING, _TUNED, "-DFUSEGEN_SIMD=0"))),
    CUDA_ON_HOST,
    Backend("neon", "aarch64-linux-gnu-g++", ("-O2", "-static"), runner=("qemu-aarch64",)),
)
AVX512_EMULATED = Backend(
    "avx512-emulated",
    "g++",
    ("-O0", "-fsanitize=address", "-Wno-psabi", "-isystem", str(NATIVE / "avx512_emulation")),
)
THREAD_SANITIZED = Backend("tsan", "g++", ("-O1", "-fsanitize=thread", *RUNNABLE))


class Counters(ctypes.Structure):
    """Those of the stand-in for CUDA."""

    _fields_ = tuple(
        (name, ctypes.c_int64)
        for name in ("launches", "allocations", "waits", "bytes_uploaded", "contexts")
    )


def each_backend(group, backends=BACKENDS):
    """Fixture parameters that keep a back end's tests on one worker, so that it is built once."""
    return [
        pytest.param(each, id=each.name, marks=pytest.mark.xdist_group(f"{group}-{each.name}"))
        for each in backends
    ]


class Driver:
    """Speaks the protocol of pipe.h. A crash fails the test with the sanitizer's report."""

    def __init__(self, command):
        self.command = command
        self._process = None

    def ask(self, parts, answers):
        if self._process is None:
            self._errors = tempfile.TemporaryFile()  # noqa: SIM115 - closed with the process
            self._process = subprocess.Popen(
                self.command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=self._errors
            )
        try:
            self._process.stdin.write(b"".join(struct.pack("Q", len(p)) + p for p in parts))
            self._process.stdin.flush()
            read = self._process.stdout.read
            return [read(struct.unpack("Q", read(8))[0]) for _ in range(answers)]
        except (BrokenPipeError, struct.error):
            raise AssertionError("the driver died with {}:\n{}".format(*self.close())) from None

    def close(self):
        """Return the exit status and what was written to standard error."""
        if self._process is None:
            return 0, ""
        process, self._process = self._process, None
        process.communicate()
        with self._errors as errors:
            errors.seek(0)
            return process.returncode, errors.read().decode(errors="replace")[:4000]

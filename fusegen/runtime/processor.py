"""Decide whether this processor can run a binary, without loading it.

CXX may hold -march or -m flags, or name a wrapper that adds them. So each binary carries a marker
string, in which the preprocessor lists the extensions that the compiler was allowed to use.
"""

import hashlib
import importlib
import platform
import re
from functools import cache
from itertools import takewhile
from pathlib import Path

import numpy as np

# The extensions that a compiler may use unasked: its macro, and the name in /proc/cpuinfo.
_EXTENSIONS = {
    **{
        f"__{name.upper()}__": name
        for name in (
            *("ssse3", "sse4_1", "sse4_2", "sse4a", "popcnt", "movbe", "bmi2", "tbm", "f16c"),
            *("avx", "avx2", "fma", "fma4", "xop", "gfni", "avx512f", "avx512cd", "avx512vl"),
            *("avx512bw", "avx512dq", "avx512er", "avx512ifma", "avx512vbmi"),
        )
    },
    **{
        f"__AVX512{name.upper()}__": f"avx512_{name}"
        for name in ("vbmi2", "vnni", "bitalg", "vpopcntdq", "bf16", "fp16")
    },
    "__BMI__": "bmi1",
    "__LZCNT__": "abm",
    "__AVXVNNI__": "avx_vnni",
    "__APX_F__": "apx",
    "__ARM_FEATURE_ATOMICS": "atomics",
    "__ARM_FEATURE_DOTPROD": "asimddp",
    "__ARM_FEATURE_FP16_VECTOR_ARITHMETIC": "asimdhp",
    "__ARM_FEATURE_QRDMX": "asimdrdm",
    "__ARM_FEATURE_MATMUL_INT8": "i8mm",
    "__ARM_FEATURE_RCPC": "lrcpc",
    "__ARM_FEATURE_SHA3": "sha3",
    "__ARM_FEATURE_SVE": "sve",
    "__ARM_FEATURE_SVE2": "sve2",
}
_MARKER = "fusegen-needs:"
_NATIVE = "native="


def marker_source(is_native: bool) -> str:
    """Return C++ that defines the marker. A native binary also names this processor."""
    words = "".join(
        f'#ifdef {macro}\n" {name}"\n#endif\n' for macro, name in _EXTENSIONS.items()
    ) + (f'" {_NATIVE}{fingerprint()}"' if is_native else "")
    return (
        '\nextern "C" __attribute__((visibility("default"))) const char fusegen_needs[] =\n'
        f'"{_MARKER}"\n{words};\n'
    )


def mismatch(binary: bytes) -> str | None:
    """Return why this processor cannot run the binary, or None if it can."""
    marker = re.search(_MARKER.encode() + rb"([ =\w]*)\0", binary)
    needs = marker[1].decode().split() if marker else []
    if needs and needs[-1].startswith(_NATIVE) and needs.pop() != _NATIVE + fingerprint():
        return "it was compiled with -march=native or the like, on another processor"
    lacking = [name for name in needs if not _has(name)]
    return f"it needs {', '.join(lacking)}, which this processor lacks" if lacking else None


def fingerprint() -> str:
    """Return a digest of this processor's model and features."""
    info = _cpuinfo()
    keys = "vendor_id", "model name", "CPU implementer", "CPU part", "flags", "Features"
    facts = platform.machine(), [info.get(key) for key in keys], sorted(_numpy_features().items())
    return hashlib.sha256(repr(facts).encode()).hexdigest()[:16]


def _has(extension: str) -> bool:
    """NumPy asks the processor itself, which is right under an emulator too, but knows fewer."""
    name = "FMA3" if extension == "fma" else extension.upper().replace("_", "")
    if name in _numpy_features():
        return _numpy_features()[name]
    flags = _cpuinfo().get("flags") or _cpuinfo().get("Features")
    return flags is None or extension in flags.split()


@cache
def _numpy_features() -> dict[str, bool]:
    core = "core" if np.__version__.startswith("1.") else "_core"
    return dict(importlib.import_module(f"numpy.{core}._multiarray_umath").__cpu_features__)


@cache
def _cpuinfo() -> dict[str, str]:
    """Return the first processor's entry. It is empty on systems other than Linux."""
    try:
        with Path("/proc/cpuinfo").open(encoding="utf-8") as file:
            pairs = [line.partition(":") for line in takewhile(str.strip, file)]
    except OSError:
        return {}
    return {key.strip(): value.strip() for key, _, value in pairs}

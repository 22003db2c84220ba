"""CVFusion's OpFuse, through the 28 arguments of the SDK's hook."""

import ctypes
import tempfile
from pathlib import Path

from benchmarks.peers import Variants
from benchmarks.workloads import Job
from fusegen.errors import UnsupportedError
from fusegen.options import Options
from fusegen.resolve import resolve_image
from fusegen.runtime.compiler import find_compiler, run_compiler
from fusegen.sdk.opfuse import OpFuseGenerator

_HERE = Path(__file__).parent
_REGISTRY = _HERE.parents[1] / "tests/native/sdk_stub"


def opfuse(job: Job, program: Path) -> Variants:
    generator = OpFuseGenerator(["cpu"], program)
    try:
        kernel = generator.kernel(resolve_image(job.workload.path, Options("sdk")), False)
    except UnsupportedError:
        return
    if job.filter.is_pillow:
        return
    with tempfile.TemporaryDirectory() as scratch:
        for name, text in generator.files(kernel).items():
            Path(scratch, Path(name).name).write_text(text)
        library, source = Path(scratch, "kernel.so"), Path(scratch, f"{kernel.tag}.cpp")
        flags = ["-std=c++17", "-O3", "-march=native", "-shared", "-fPIC", f"-I{_REGISTRY}"]
        run_compiler([*find_compiler("cpu"), *flags, source, _HERE / "lookup.cpp", "-o", library])
        lookup = ctypes.CDLL(str(library)).lookup
    lookup.restype = ctypes.CFUNCTYPE(None)
    hook = ctypes.cast(lookup(f"{kernel.tag}_cpu".encode()), type(lookup))

    output, (top, bottom, left, right) = job.new_output(), job.margins
    arguments = (
        *(None, ctypes.c_void_p(job.image.ctypes.data), *job.workload.source[::-1], b"BGR"),
        *(*job.resized[::-1], b"bilinear", *job.crop[::-1], *job.content[::-1]),
        *map(ctypes.c_float, (*job.mean, *job.std)),
        *(top, left, bottom, right, *job.size[::-1], ctypes.c_float(0)),
        *(ctypes.c_void_p(output.ctypes.data), *job.size[::-1]),
    )
    yield lambda: (hook(*arguments), output)[-1]

"""Behaves as OpFuse does from outside: OpFuse LIST.json cpu|cuda OUT_DIR.

STAND_IN_FAULT makes it fail in one of the ways that the real one can.
"""

import json
import os
import signal
import sys
from pathlib import Path

op_list, device, folder = sys.argv[1:]
ops = [op["type"] for op in json.loads(Path(op_list).read_text())]
fault = os.environ.get("STAND_IN_FAULT")

if fault == "abort" or "cvtColorGray" in ops:
    print(": \033[1;91m[Fatal]\033[m no such op", file=sys.stderr, flush=True)
    os.kill(os.getpid(), signal.SIGKILL)  # as abort(), but with no core file
if fault == "status":
    sys.exit(7)

source = Path(__file__).with_name("source.h").read_text()
if device == "cuda":
    source = source.replace("FuseKernel(", "FuseKernelCU(cudaStream_t, ")
    source = source.replace("/* output size */", "uint64_t, uint64_t,")
    source = "#include <cuda_runtime.h>\n" + source
if fault != "no source":
    name = "source.c" if device == "cpu" else "source.cu"
    Path(folder, name).write_text("int other;" if fault == "other source" else source)
if fault != "no header":
    # Like the real one's, these macros break any standard header that comes after them.
    Path("elena_int.h").write_text("#define min(a, b) ((a) < (b) ? (a) : (b))\n#define map 1\n")

"""A C++ and CUDA program that checks and times a kernel where there is no fusegen."""

import zlib
from collections.abc import Sequence
from typing import Any

from fusegen.emit.library import library_files
from fusegen.emit.plan import Plan
from fusegen.emit.render import SUFFIXES, headers_of, render
from fusegen.errors import InputError
from fusegen.reference.encoding import store
from fusegen.reference.pixels import Pixels
from fusegen.tools.bench.workloads import Workload
from fusegen.tools.verify.cases import Case, require_room
from fusegen.tools.verify.references import Reference

BUILD_LINES = {
    "cpu": "c++ -std=c++17 -O3 -pthread harness.cpp kernel.cpp -o harness",
    "cuda": "nvcc -std=c++17 -O3 -DHARNESS_CUDA harness.cpp kernel.cpp kernel_cuda.cu -o harness",
}


def harness_files(
    plan: Plan,
    cases: Sequence[Case],
    reference: Reference,
    workloads: Sequence[Workload],
    threads: int = 1,
) -> dict[str, str]:
    """The program makes each image from its seed, and knows the reference's tensor by a digest."""
    checks = []
    for case in cases:
        require_room(plan.program.pipeline, case)
        try:
            tensor = store(plan.program, reference.run(case.image(), case.format, case.box))
        except InputError:
            tensor = None
        checks.append(_row(case, tensor))
    loads = [_row(load.case, load.tensor) | {"workload": load} for load in workloads]
    main = render(
        "harness/harness.jinja",
        checks=checks,
        loads=loads,
        threads=threads,
        is_float=plan.program.dtype.startswith("float"),
        reference=reference.words,
        build_lines=BUILD_LINES.values(),
    )
    return {"harness.cpp": main} | headers_of(main) | library_files(plan, "kernel", SUFFIXES)


def _row(case: Case, tensor: Pixels | None) -> dict[str, Any]:
    # Adding zero takes the sign from a zero.
    digest = 0 if tensor is None else zlib.crc32((tensor + 0).tobytes())
    return {"case": case, "bytes": 0 if tensor is None else tensor.nbytes, "digest": digest}

"""Sources for a kernel with a C interface."""

from collections.abc import Collection

from fusegen.emit.lowering import LoweredProgram, lower_program
from fusegen.emit.render import SUFFIXES, Store, headers_of, render
from fusegen.ir.windows import windows_of

# What the functions of a loadable binary start with.
LOADABLE_NAME = "fusegen_kernel"


def c_api_files(lowered: LoweredProgram, name: str, devices: Collection[str]) -> dict[str, str]:
    """Return NAME.h, NAME.cpp, NAME_cuda.cu if asked for, and their headers, by relative path."""
    kernels = {name: lowered}
    if windows := windows_of(lowered.program):
        kernels[f"{name}_windows"] = lower_program(windows)
    files = {f"{name}.h": render("c_api/header.jinja", kernels=kernels, name=name, devices=devices)}
    # The queries are in the C++ source, so it is there for CUDA too.
    for device in sorted({"cpu", *devices}):
        stem = name if device == "cpu" else f"{name}_{device}"
        files[stem + SUFFIXES[device]] = render(
            "c_api/source.jinja", kernels=kernels, name=name, device=device, slots=False
        )
    return files | headers_of(*files.values())


def loadable_source(lowered: LoweredProgram, device: str, store: Store | None = None) -> str:
    """Return a source whose functions take the program's numbers as their first argument."""
    kernels = {LOADABLE_NAME: lowered}
    return render("c_api/source.jinja", store, kernels=kernels, device=device, slots=True)

"""Sources for a kernel with a C interface."""

from collections.abc import Collection

from fusegen.emit.lowering import LoweredProgram
from fusegen.emit.render import SUFFIXES, Store, headers_of, render

# What the functions of a loadable library start with.
LOADABLE_NAME = "fusegen_kernel"


def c_api_files(lowered: LoweredProgram, name: str, devices: Collection[str]) -> dict[str, str]:
    """Return NAME.h, NAME.cpp, NAME_cuda.cu if asked for, and their headers, by relative path."""
    files = {f"{name}.h": render("c_api/header.jinja", lowered=lowered, name=name, devices=devices)}
    # The queries are in the C++ source, so it is there for CUDA too.
    for device in sorted({"cpu", *devices}):
        stem = name if device == "cpu" else f"{name}_{device}"
        files[stem + SUFFIXES[device]] = render(
            "c_api/source.jinja", lowered=lowered, name=name, device=device, slots=False
        )
    return files | headers_of(*files.values())


def loadable_source(lowered: LoweredProgram, device: str, store: Store | None = None) -> str:
    """Return a source whose functions take the program's numbers as their first argument."""
    return render(
        "c_api/source.jinja", store, lowered=lowered, name=LOADABLE_NAME, device=device, slots=True
    )

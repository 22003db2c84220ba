"""Sources for a kernel with a C interface."""

from collections.abc import Collection

from fusegen.emit.plan import Plan
from fusegen.emit.render import SUFFIXES, Store, headers_of, render

# What the functions of a loadable library start with.
LOADABLE_NAME = "fusegen_kernel"


def library_files(plan: Plan, name: str, devices: Collection[str]) -> dict[str, str]:
    """Return NAME.h, NAME.cpp, NAME_cuda.cu if asked for, and their headers, by relative path."""
    files = {f"{name}.h": render("library/header.jinja", plan=plan, name=name, devices=devices)}
    # The queries are in the C++ source, so it is there for CUDA too.
    for device in sorted({"cpu", *devices}):
        stem = name if device == "cpu" else f"{name}_{device}"
        files[stem + SUFFIXES[device]] = render(
            "library/source.jinja", plan=plan, name=name, device=device, slots=False
        )
    return files | headers_of(*files.values())


def loadable_source(plan: Plan, device: str, store: Store | None = None) -> str:
    """Return a source whose functions take the plan's numbers as their first argument."""
    return render(
        "library/source.jinja", store, plan=plan, name=LOADABLE_NAME, device=device, slots=True
    )

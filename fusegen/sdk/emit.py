"""The sources of a kernel, for each route into the SDK."""

from collections.abc import Collection, Mapping
from functools import cache

from fusegen.discover.stamps import TYPE_PREFIX
from fusegen.emit.render import INCLUDE_DIR, SUFFIXES, headers_of, render
from fusegen.emit.transform import TransformKernel
from fusegen.outputs.header_sets import ALL_NAMES, HeaderSet
from fusegen.sdk.hook import HookKernel


def hook_source(kernel: HookKernel, device: str) -> str:
    steps = [op for op in kernel.ops if op != "HWC2CHW"]
    return render(
        "sdk/hook_kernel.jinja", tag=kernel.tag, ops=kernel.ops, steps=steps, device=device
    )


def transform_source(kernel: TransformKernel, device: str) -> str:
    template = f"sdk/{'clip' if kernel.takes_clips else 'transform'}_kernel.jinja"
    return render(template, kernel=kernel, device=device, name=TYPE_PREFIX + kernel.tag)


def hook_files(kernel: HookKernel, devices: Collection[str]) -> dict[str, str]:
    """Return the kernel's sources and their headers, by their paths in the output folder."""
    return _with_headers(kernel.tag, {device: hook_source(kernel, device) for device in devices})


def transform_files(kernel: TransformKernel, devices: Collection[str]) -> dict[str, str]:
    """The Transform itself is in the C++ source, so that is there for CUDA too."""
    sources = {device: transform_source(kernel, device) for device in sorted({"cpu", *devices})}
    return _with_headers(kernel.tag, sources)


def path_for(device: str, name: str) -> str:
    """Return where the SDK's build looks for a device's file."""
    return f"{device}_kernel/{name}"


def _with_headers(tag: str, sources: Mapping[str, str]) -> dict[str, str]:
    """Return each device's source and its headers, by their paths in the output folder."""
    headers = _header_set()
    files: dict[str, str] = {}
    for device, source in sources.items():
        own = {tag + SUFFIXES[device]: headers.adopt(source), **headers.files(headers_of(source))}
        files |= {path_for(device, name): text for name, text in own.items()}
    return files


@cache
def _header_set() -> HeaderSet:
    """One set serves every kernel and device: a Transform finds its CUDA half by a shared name."""
    paths = (path.relative_to(INCLUDE_DIR) for path in INCLUDE_DIR.glob("fusegen/sdk/*.h"))
    return HeaderSet(headers_of(*(f'#include "{path.as_posix()}"' for path in paths)), ALL_NAMES)

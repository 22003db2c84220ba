"""The sources of a kernel, for each route into the SDK."""

from collections.abc import Collection

from fusegen.emit.render import render
from fusegen.sdk.hook import HookKernel
from fusegen.sdk.layout import laid_out
from fusegen.sdk.transform import TransformKernel


def hook_source(kernel: HookKernel, device: str) -> str:
    steps = [op for op in kernel.ops if op != "HWC2CHW"]
    return render(
        "sdk/hook_kernel.jinja", tag=kernel.tag, ops=kernel.ops, steps=steps, device=device
    )


def transform_source(kernel: TransformKernel, device: str) -> str:
    return render("sdk/transform_kernel.jinja", kernel=kernel, device=device)


def hook_files(kernel: HookKernel, devices: Collection[str]) -> dict[str, str]:
    """Return the kernel's sources and their headers, by their paths in the output folder."""
    return laid_out(kernel.tag, {device: hook_source(kernel, device) for device in devices})


def transform_files(kernel: TransformKernel, devices: Collection[str]) -> dict[str, str]:
    """The Transform itself is in the C++ source, so that is there for CUDA too."""
    sources = {device: transform_source(kernel, device) for device in sorted({"cpu", *devices})}
    return laid_out(kernel.tag, sources)

"""Sources for the MMDeploy SDK's build."""

from collections.abc import Collection

from fusegen.emit.render import SUFFIXES, headers_of, render
from fusegen.sdk.hook import HookKernel

__all__ = ["SUFFIXES", "hook_files", "hook_source"]


def hook_source(kernel: HookKernel, device: str) -> str:
    steps = [op for op in kernel.ops if op != "HWC2CHW"]
    return render(
        "sdk/hook_kernel.jinja", tag=kernel.tag, ops=kernel.ops, steps=steps, device=device
    )


def hook_files(kernel: HookKernel, devices: Collection[str]) -> dict[str, str]:
    """Return the kernel's sources and their headers, by their paths in the output folder."""
    files = {}
    for device in devices:
        source = hook_source(kernel, device)
        for name, text in {kernel.tag + SUFFIXES[device]: source, **headers_of(source)}.items():
            files[f"{device}_kernel/{name}"] = text
    return files

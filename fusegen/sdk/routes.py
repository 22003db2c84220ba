"""The kernel that serves a model in the SDK, and what its route into the SDK takes."""

from collections.abc import Collection
from typing import Any, TypeAlias

from fusegen.emit.sdk import hook_files
from fusegen.frontends.identity import Generation
from fusegen.sdk.hook import HookKernel, hook_kernel

Kernel: TypeAlias = HookKernel
"""One type for each route. Each has a `tag` and `ops`; equal tags mean equal sources."""


def choose_kernel(transforms: list[dict[str, Any]], generation: Generation) -> Kernel:
    """Raise UnsupportedError or SourceError with the reason if no route can carry the pipeline."""
    return hook_kernel(transforms, generation)


def kernel_files(kernel: Kernel, devices: Collection[str]) -> dict[str, str]:
    """Return the sources and headers that the SDK's build needs, by relative POSIX path."""
    return hook_files(kernel, devices)


def task_settings(kernel: Kernel) -> dict[str, object]:
    """Return the members of pipeline.json's preprocessing task that make the SDK run the kernel."""
    return {"sha256": kernel.tag, "fuse_transform": True}

"""The kernel that serves a model in the SDK, and what its route into the SDK takes."""

from collections.abc import Collection
from typing import Any, TypeAlias

from fusegen.discover.identity import Generation
from fusegen.frontends import sdk
from fusegen.resolve import ImageJob
from fusegen.sdk import metadata
from fusegen.sdk.emit import hook_files, transform_files
from fusegen.sdk.hook import HookKernel, hook_kernel, hook_obstacle
from fusegen.sdk.transform import TransformKernel, transform_kernel

Kernel: TypeAlias = HookKernel | TransformKernel
"""One type for each route. Each has a `tag` and `ops`; equal tags mean equal sources."""


def choose_kernel(
    transforms: list[dict[str, Any]], generation: Generation, *, plugin: bool = False
) -> Kernel:
    """Return the kernel that equals the unfused SDK. A plug-in cannot reach the hook."""
    annotated = sdk.annotate(transforms, generation)
    if plugin or hook_obstacle(transforms, annotated.pipeline):
        return transform_kernel(annotated)
    return hook_kernel(transforms, generation)


def kernel_for(job: ImageJob, *, plugin: bool = False) -> Kernel:
    """Return the kernel that computes a job inside the SDK."""
    if job.export:
        return choose_kernel(job.export.transforms, job.export.generation, plugin=plugin)
    return transform_kernel(metadata.annotate(job.pipeline))


def kernel_files(kernel: Kernel, devices: Collection[str]) -> dict[str, str]:
    """Return the sources and headers that the SDK's build needs, by relative POSIX path."""
    if isinstance(kernel, HookKernel):
        return hook_files(kernel, devices)
    return transform_files(kernel, devices)


def task_settings(kernel: Kernel, transforms: list[dict[str, Any]]) -> dict[str, object]:
    """Return the members of pipeline.json's preprocessing task that make the SDK run the kernel."""
    if isinstance(kernel, HookKernel):
        return {"sha256": kernel.tag, "fuse_transform": True}
    steps = kernel.in_place_of(transforms)
    return {"transforms": steps, "sha256": kernel.tag, "fuse_transform": False}

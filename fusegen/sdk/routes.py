"""The kernel that serves a model in the SDK, and what its route into the SDK takes."""

from collections.abc import Callable, Collection
from dataclasses import replace
from typing import TypeAlias

from fusegen.discover.exported import ExportedModel, read_deployment
from fusegen.discover.stamps import Stamp
from fusegen.emit.transform import TransformKernel, transform_kernel
from fusegen.errors import SourceError, UnsupportedError, blaming
from fusegen.frontends import sdk
from fusegen.frontends.sdk import metadata
from fusegen.resolve import ImageJob, resolve_image
from fusegen.sdk.emit import hook_files, transform_files
from fusegen.sdk.hook import HookKernel, hook_obstacle
from fusegen.sdk.postprocessing import check_postprocessing

Kernel: TypeAlias = HookKernel | TransformKernel
"""One type for each route. Each has a `tag` and `ops`; equal tags mean equal sources."""


def kernel_for(job: ImageJob, plugin: bool = False) -> Kernel:
    """Return the kernel that computes a job inside the SDK. A plug-in cannot reach the hook."""
    if job.export is None:
        return metadata.evaluated_kernel(job.pipeline)
    if plugin or hook_obstacle(job.export.transforms, job.pipeline):
        return transform_kernel(sdk.annotate(job.export.transforms, job.export.generation))
    return HookKernel.of(job.pipeline)


def stamped_kernel(
    model: ExportedModel, choose: Callable[[ImageJob, bool], Kernel] = kernel_for
) -> tuple[Kernel, ImageJob]:
    """Return the kernel that an enabled model needs, and the job with any warnings."""
    stamp, job = model.stamp or Stamp(), resolve_image(model)
    with blaming(model.path, job.inputs):
        if stamp.options.config and stamp.own_step and job.export:
            raise SourceError(
                f"its stamp needs {stamp.options.config}, which is gone or broken; restore that "
                "config, or run fusegen enable with --config"
            )
        kernel, check = choose(job, stamp.own_step is not None), job.stamp
    if stamp.own_step is None and stamp.task.get("sha256") != kernel.tag:
        check = check.stale("its `transforms` no longer match its tag; run fusegen enable again")
    if job.export is None:  # The first release stamped without this check.
        try:
            deployment = read_deployment(model)
            check_postprocessing(deployment.postprocessing, job.pipeline, deployment.outputs)
        except UnsupportedError as error:
            check = check.stale(error.cause)
    return kernel, replace(job, stamp=check)


def kernel_files(kernel: Kernel, devices: Collection[str]) -> dict[str, str]:
    """Return the sources and headers that the SDK's build needs, by relative POSIX path."""
    if isinstance(kernel, HookKernel):
        return hook_files(kernel, devices)
    return transform_files(kernel, devices)

"""The kernel that serves a model in the SDK, and what its route into the SDK takes."""

from collections.abc import Collection
from typing import Any, TypeAlias

from fusegen.discover.identity import Generation
from fusegen.discover.sources import ExportedModel, ModelConfig, read_source
from fusegen.discover.stamps import Choices
from fusegen.errors import SourceError
from fusegen.frontends import sdk
from fusegen.frontends.export import ExportOptions
from fusegen.resolve import lower_source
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


def evaluated_kernel(config: ModelConfig, options: ExportOptions) -> TransformKernel:
    """Return the kernel that equals what the model was evaluated with."""
    return transform_kernel(metadata.annotate(lower_source(config, "eval", options).pipeline))


def chosen_config(model: ExportedModel, name: str) -> ModelConfig:
    """Return the config that a stamp names: a package's, or one by its path from the model."""
    config = read_source(name if "::" in name else model.path.parent / name)
    if not isinstance(config, ModelConfig):
        raise SourceError("this is an exported model, not the config of one", config.path)
    return config


def chosen_kernel(model: ExportedModel, choices: Choices) -> Kernel:
    """Return the kernel that a stamp with these choices names."""
    if choices.config is None:
        return choose_kernel(model.transforms, model.generation, plugin=choices.plugin)
    config = chosen_config(model, choices.config)
    options = ExportOptions(input_shape=choices.input_shape)
    return evaluated_kernel(config, options)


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

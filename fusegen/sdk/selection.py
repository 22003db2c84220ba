"""Select each surveyed model's kernel for the SDK, or give the reason why it has none."""

import json
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from fusegen.discover.exported import ExportedModel
from fusegen.discover.libraries.model import LibraryModel
from fusegen.discover.stamps import StampCheck
from fusegen.emit.transform import transform_kernel
from fusegen.errors import FusegenError, SourceError, UnsupportedError, blaming
from fusegen.ir.metadata import Annotated
from fusegen.options import Options
from fusegen.resolve import ImageJob, resolve_image
from fusegen.sdk.routes import Kernel, kernel_files, kernel_for, stamped_kernel
from fusegen.survey import Model


class Generator(Protocol):
    def kernel(self, job: ImageJob, plugin: bool) -> Kernel:
        """Raise UnsupportedError with the reason if there is none."""

    def files(self, kernel: Kernel) -> dict[str, str]:
        """Return the kernel's sources and headers, by relative POSIX path."""

    def warnings(self, kernels: Sequence[Kernel]) -> list[str]:
        """Return what the user must know before trusting these kernels."""


@dataclass(frozen=True)
class BuiltinGenerator:
    devices: Collection[str]

    def kernel(self, job: ImageJob, plugin: bool) -> Kernel:
        return kernel_for(job, plugin=plugin)

    def files(self, kernel: Kernel) -> dict[str, str]:
        return kernel_files(kernel, self.devices)

    def warnings(self, kernels: Sequence[Kernel]) -> list[str]:
        return []


@dataclass(frozen=True)
class Selection:
    """A model with its `kernel`, or else the `reason` why it has none."""

    model: Model
    kernel: Kernel | None
    reason: str | None = None
    inputs: tuple[Path, ...] = ()
    """The files that were read besides the survey's, for CMake to watch."""
    stamp: StampCheck = field(default_factory=StampCheck)
    is_unreadable: bool = False
    """It keeps whatever kernel it had."""
    warnings: tuple[str, ...] = ()
    """What `load` would warn of, without the model's path."""


def select_kernels(
    models: Iterable[Model], generator: Generator, options: Options, *, dry_run: bool = False
) -> Iterator[Selection]:
    # A zoo has far fewer exported pipelines than models.
    by_pipeline: dict[str, Kernel | str] = {}
    bare = options.changed(cfg_options=None, aliases=None)  # The survey applies these.

    def select(model: Model) -> Selection:
        if isinstance(model.loaded, LibraryModel):
            job = resolve_image(model.loaded)
            if not dry_run:
                raise UnsupportedError("the SDK runs no model of this library; use fusegen build")
            kernel: Kernel = transform_kernel(Annotated(job.pipeline, {}), is_evaluated=True)
            return _selection(model, kernel, job)
        if model.exported and model.exported.stamp:
            return _selection(model, *stamped_kernel(model.exported, generator.kernel))
        if model.path and options.match == "eval":
            return of_job(model, resolve_image(model.read(), bare))
        if not (model.path and model.transforms and model.generation):
            return Selection(model, None, model.reason, is_unreadable=model.is_unreadable)
        key = json.dumps([model.transforms, model.generation.value])
        if key not in by_pipeline:
            export = ExportedModel(model.path, model.transforms, model.generation, ())
            try:
                by_pipeline[key] = generator.kernel(resolve_image(export), False)
            except (SourceError, UnsupportedError) as error:
                by_pipeline[key] = error.cause
        if isinstance(found := by_pipeline[key], str):
            return Selection(model, None, f"{model.path}: {found}")
        # Only an override makes a config warn, so any other stays in the cache.
        warnings = model.read().warnings if model.loaded or model.overrides.cfg_options else ()
        return Selection(model, found, warnings=_without_path(model, warnings))

    def of_job(model: Model, job: ImageJob) -> Selection:
        with blaming(model.path, job.inputs):
            return _selection(model, generator.kernel(job, False), job)

    for model in models:
        try:
            yield select(model)
        except (SourceError, UnsupportedError) as error:
            reason = str(FusegenError(error.cause, error.file or model.path))
            yield Selection(
                model, None, reason, error.inputs, is_unreadable=isinstance(error, SourceError)
            )


def _selection(model: Model, kernel: Kernel, job: ImageJob) -> Selection:
    warnings = _without_path(model, (*job.warnings, *job.assumptions))
    return Selection(model, kernel, None, job.inputs, job.stamp, warnings=warnings)


def _without_path(model: Model, warnings: Iterable[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(text.removeprefix(f"{model.path}: ") for text in warnings))

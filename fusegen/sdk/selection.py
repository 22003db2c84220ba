"""Select each surveyed model's kernel for the SDK, or give the reason why it has none."""

import json
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from fusegen.discover.exported import ExportedModel
from fusegen.discover.stamps import Choices
from fusegen.errors import FusegenError, SourceError, UnsupportedError, blaming
from fusegen.resolve import ImageJob, Options, resolve_image, resolve_stamp
from fusegen.sdk.routes import Kernel, kernel_files, kernel_for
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


def select_kernels(
    models: Iterable[Model], generator: Generator, options: Options
) -> Iterator[Selection]:
    # A zoo has far fewer exported pipelines than models.
    by_pipeline: dict[str, Kernel] = {}

    def select(model: Model) -> Selection:
        export = model.exported
        if export and export.choices and export.choices != Choices():
            return of_job(model, resolve_stamp(export, export.choices), export.choices.plugin)
        if model.path and options.match == "eval":
            return of_job(model, resolve_image(model.read(), options))
        if not (model.path and model.transforms and model.generation):
            return Selection(model, None, model.reason)
        key = json.dumps([model.transforms, model.generation.value])
        if key not in by_pipeline:
            job = resolve_image(ExportedModel(model.path, model.transforms, model.generation, ()))
            by_pipeline[key] = generator.kernel(job, False)
        return Selection(model, by_pipeline[key])

    def of_job(model: Model, job: ImageJob, plugin: bool = False) -> Selection:
        with blaming(model.path, job.inputs):
            return Selection(model, generator.kernel(job, plugin), inputs=job.inputs)

    for model in models:
        try:
            yield select(model)
        except (SourceError, UnsupportedError) as error:
            reason = str(FusegenError(error.cause, error.file or model.path))
            yield Selection(model, None, reason, error.inputs)

"""From surveyed models to kernels for the SDK: which kernel serves each model, and its files."""

import json
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

from fusegen.discover.configs import read_config
from fusegen.discover.exported import read_exported
from fusegen.discover.stamps import Choices
from fusegen.errors import FusegenError, SourceError, UnsupportedError
from fusegen.frontends import evaluation
from fusegen.frontends.export import ExportOptions
from fusegen.frontends.identity import Generation
from fusegen.sdk.routes import Kernel, choose_kernel, chosen_kernel, evaluated_kernel, kernel_files
from fusegen.sdk.tags import static_description, upstream_tag
from fusegen.survey import Model

REPORT_VERSION = 1


class Generator(Protocol):
    def kernel(self, transforms: list[dict[str, Any]], generation: Generation) -> Kernel:
        """Raise UnsupportedError or SourceError with the reason if there is none."""

    def files(self, kernel: Kernel) -> dict[str, str]:
        """Return the kernel's sources and headers, by relative POSIX path."""

    def warnings(self, kernels: Sequence[Kernel]) -> list[str]:
        """Return what the user must know before trusting these kernels."""


@dataclass(frozen=True)
class BuiltinGenerator:
    devices: Collection[str]

    def kernel(self, transforms: list[dict[str, Any]], generation: Generation) -> Kernel:
        return choose_kernel(transforms, generation)

    def files(self, kernel: Kernel) -> dict[str, str]:
        return kernel_files(kernel, self.devices)

    def warnings(self, kernels: Sequence[Kernel]) -> list[str]:
        return []


@dataclass(frozen=True)
class Verdict:
    """A model with the kernel that serves it, or else the reason why none does."""

    model: Model
    kernel: Kernel | None
    reason: str | None


@dataclass(frozen=True)
class SharedKernel:
    kernel: Kernel
    models: tuple[Model, ...]


@dataclass(frozen=True)
class Extraction:
    generator: Generator
    verdicts: tuple[Verdict, ...]
    kernels: tuple[SharedKernel, ...]
    """One for each tag, the most used first."""
    inputs: tuple[Path, ...]
    """The files that were read besides the survey's."""

    @property
    def refused(self) -> list[Verdict]:
        return [verdict for verdict in self.verdicts if verdict.kernel is None]

    def warnings(self) -> list[str]:
        return self.generator.warnings([shared.kernel for shared in self.kernels])

    def files(self) -> dict[str, str]:
        """Generate everything that the output folder is to hold."""
        files: dict[str, str] = {}
        for shared in self.kernels:
            files |= self.generator.files(shared.kernel) | _descriptions(shared)
        return files

    def report(self) -> dict[str, Any]:
        """Return the document that --json prints. See docs/formats.md."""
        return {
            "version": REPORT_VERSION,
            "models": [_model_report(verdict) for verdict in self.verdicts],
            "kernels": [
                {"tag": each.kernel.tag, "ops": list(each.kernel.ops), "models": len(each.models)}
                for each in self.kernels
            ],
        }


def extract(
    models: Sequence[Model], generator: Generator, evaluated: ExportOptions | None = None
) -> Extraction:
    """Judge every model; no code is generated yet. With `evaluated`, configs match eval."""
    judge = _Judge(generator, evaluated)
    verdicts = list(map(judge, models))
    kernels: dict[str, Kernel] = {}
    users: dict[str, list[Model]] = {}
    for verdict in verdicts:
        if kernel := verdict.kernel:
            kernels.setdefault(kernel.tag, kernel)
            users.setdefault(kernel.tag, []).append(verdict.model)

    tags = sorted(kernels, key=lambda tag: (-len(users[tag]), tag))
    shared = tuple(SharedKernel(kernels[tag], tuple(users[tag])) for tag in tags)
    return Extraction(generator, tuple(verdicts), shared, tuple(judge.inputs))


class _Judge:
    def __init__(self, generator: Generator, evaluated: ExportOptions | None) -> None:
        self._generator, self._evaluated = generator, evaluated
        # A zoo has far fewer pipelines than models.
        self._known: dict[tuple[str, Generation], Kernel] = {}
        self.inputs: list[Path] = []

    def __call__(self, model: Model) -> Verdict:
        try:
            kernel = self._kernel(model)
        except (SourceError, UnsupportedError) as error:
            return Verdict(model, None, str(FusegenError(error.cause, error.file or model.path)))
        return Verdict(model, kernel, None if kernel else model.reason)

    def _kernel(self, model: Model) -> Kernel | None:
        source = None
        if model.is_exported and model.path and model.transforms:
            source = read_exported(model.path)
        if source and source.choices not in (None, Choices()):
            if not isinstance(self._generator, BuiltinGenerator):
                raise UnsupportedError("it is enabled for a kernel that only fusegen generates")
            kernel, inputs = chosen_kernel(source, source.choices or Choices())
            self.inputs += inputs
            return kernel
        if self._evaluated and source:
            raise UnsupportedError(
                "an export does not say how the model was evaluated; name its config, or first "
                "run fusegen enable with --match eval --config CONFIG"
            )
        if self._evaluated and model.path and not model.is_exported:
            config = read_config(model.path)
            self.inputs += evaluation.inputs(config)
            return evaluated_kernel(config, self._evaluated)
        if self._evaluated or model.transforms is None or model.generation is None:
            return None
        key = (json.dumps(model.transforms), model.generation)
        if key not in self._known:
            self._known[key] = self._generator.kernel(model.transforms, model.generation)
        return self._known[key]


def _descriptions(shared: SharedKernel) -> dict[str, str]:
    """The two files that MMDeploy's own script leaves for a tag: its ops, and one model's task."""
    # Neither the order of the paths nor where they are mounted may change the output.
    example = min(shared.models, key=lambda model: (model.config, json.dumps(model.transforms)))
    task = {
        "type": "Task",
        "module": "Transform",
        "name": "Preprocess",
        "input": ["img"],
        "output": ["prep_output"],
        "transforms": example.transforms,
        "model_cfg": example.config,
    }
    documents = {"static": static_description(shared.kernel.ops), "preprocess": task}
    return {
        f"json/{shared.kernel.tag}_{kind}.json": json.dumps(document, indent=4) + "\n"
        for kind, document in documents.items()
    }


def _model_report(verdict: Verdict) -> dict[str, Any]:
    model = verdict.model
    return {
        "codebase": model.codebase,
        "name": model.name,
        "config": model.config,
        "transforms": model.transforms,
        "upstream_tag": None if model.transforms is None else upstream_tag(model.transforms),
        "tag": None if verdict.kernel is None else verdict.kernel.tag,
        "reason": verdict.reason,
    }

"""Which kernel serves a surveyed model in the SDK, or why none does."""

import json
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

from fusegen.discover.configs.reader import ConfigError, read_config
from fusegen.discover.exported import read_exported
from fusegen.discover.identity import Generation
from fusegen.discover.stamps import Choices
from fusegen.errors import FusegenError, SourceError, UnsupportedError
from fusegen.frontends import evaluation
from fusegen.frontends.export import ExportOptions
from fusegen.sdk.routes import (
    Kernel,
    choose_kernel,
    chosen_config,
    chosen_kernel,
    evaluated_kernel,
    kernel_files,
)
from fusegen.survey import Model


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


class Judge:
    """Gives verdicts, and keeps the `inputs` that they needed besides the survey's."""

    def __init__(self, generator: Generator, evaluated: ExportOptions | None) -> None:
        self._generator, self._evaluated = generator, evaluated
        # A zoo has far fewer pipelines than models.
        self._known: dict[tuple[str, Generation], Kernel] = {}
        self.inputs: list[Path] = []

    def __call__(self, model: Model) -> Verdict:
        try:
            kernel = self._kernel(model)
        except (SourceError, UnsupportedError) as error:
            self.inputs += error.inputs if isinstance(error, ConfigError) else ()
            return Verdict(model, None, str(FusegenError(error.cause, error.file or model.path)))
        return Verdict(model, kernel, None if kernel else model.reason)

    def _kernel(self, model: Model) -> Kernel | None:
        source = None
        if model.is_exported and model.path and model.transforms:
            source = read_exported(model.path)
        if source and source.choices not in (None, Choices()):
            if not isinstance(self._generator, BuiltinGenerator):
                raise UnsupportedError("it is enabled for a kernel that only fusegen generates")
            choices = source.choices or Choices()
            if choices.config is not None:  # First, because an edit to it may lift a refusal.
                self.inputs += evaluation.inputs(chosen_config(source, choices.config))
            return chosen_kernel(source, choices)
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

"""The kernels that some surveyed models share, with their files and their report."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from fusegen.frontends.export import ExportOptions
from fusegen.sdk.routes import Kernel
from fusegen.sdk.selection import Generator, Judge, Verdict
from fusegen.sdk.tags import static_description, upstream_tag
from fusegen.survey import Model

REPORT_VERSION = 1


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
    judge = Judge(generator, evaluated)
    verdicts = list(map(judge, models))
    kernels: dict[str, Kernel] = {}
    users: dict[str, list[Model]] = {}
    for verdict in verdicts:
        if kernel := verdict.kernel:
            kernels.setdefault(kernel.tag, kernel)
            users.setdefault(kernel.tag, []).append(verdict.model)

    tags = sorted(kernels, key=lambda tag: (-len(users[tag]), tag))
    shared = tuple(SharedKernel(kernels[tag], tuple(users[tag])) for tag in tags)
    return Extraction(generator, tuple(verdicts), shared, tuple(dict.fromkeys(judge.inputs)))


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

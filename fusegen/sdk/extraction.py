"""The kernels that some surveyed models share, with their files and their report."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from fusegen.outputs import Changes
from fusegen.sdk.checkout import Checkout
from fusegen.sdk.routes import Kernel
from fusegen.sdk.selection import Generator, Selection
from fusegen.sdk.tags import static_description, upstream_tag
from fusegen.survey import Model

REPORT_VERSION = 1


@dataclass(frozen=True)
class SharedKernel:
    kernel: Kernel
    models: tuple[Model, ...]


@dataclass(frozen=True)
class Extraction:
    """What `fusegen.extract` found and wrote."""

    models: tuple[Selection, ...]
    kernels: tuple[SharedKernel, ...]
    """One for each tag, the most used first."""
    warnings: tuple[str, ...]
    inputs: tuple[Path, ...]
    """Every file that was read, and the folders where new models would appear."""
    output: Path
    checkout: Checkout | None
    """The MMDeploy checkout that `output` lies in."""
    sources: tuple[str, ...]
    """The files to compile, relative to `output`."""
    changes: Changes | None
    """What happened to the files, or with `check` what would. None after a dry run."""
    unlisted: int
    """How many configs were left out because no metafile lists them."""

    @property
    def refused(self) -> list[Selection]:
        return [selection for selection in self.models if selection.kernel is None]

    @property
    def stale(self) -> list[Selection]:
        """The enabled models that `enable` would now stamp differently. They fail `--check`."""
        return [selection for selection in self.models if selection.stamp.is_stale]

    def report(self) -> dict[str, Any]:
        """Return the document that --json prints. See docs/formats.md."""
        return {
            "version": REPORT_VERSION,
            "models": [_model_report(selection) for selection in self.models],
            "unlisted_configs": self.unlisted,
            "kernels": [
                {"tag": each.kernel.tag, "ops": list(each.kernel.ops), "models": len(each.models)}
                for each in self.kernels
            ],
        }


def group_by_tag(selections: Iterable[Selection]) -> tuple[SharedKernel, ...]:
    kernels: dict[str, Kernel] = {}
    users: dict[str, list[Model]] = {}
    for selection in selections:
        if kernel := selection.kernel:
            kernels.setdefault(kernel.tag, kernel)
            users.setdefault(kernel.tag, []).append(selection.model)
    tags = sorted(kernels, key=lambda tag: (-len(users[tag]), tag))
    return tuple(SharedKernel(kernels[tag], tuple(users[tag])) for tag in tags)


def generate(kernels: Iterable[SharedKernel], generator: Generator) -> dict[str, str]:
    """Return everything that the output folder is to hold, by relative path."""
    files: dict[str, str] = {}
    for shared in kernels:
        files |= generator.files(shared.kernel) | _descriptions(shared)
    return files


def watched_folders(roots: Sequence[Path], inputs: Iterable[Path]) -> list[Path]:
    """Return the folders that change when a model is added beside the known ones."""
    folders = {
        up for folder in {path.parent for path in inputs} for up in (folder, *folder.parents)
    }
    return [folder for folder in folders if any(map(folder.is_relative_to, roots))]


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


def _model_report(selection: Selection) -> dict[str, Any]:
    model = selection.model
    return {
        "codebase": model.codebase,
        "name": model.name,
        "config": model.config,
        "transforms": model.transforms,
        "upstream_tag": None if model.transforms is None else upstream_tag(model.transforms),
        "tag": None if selection.kernel is None else selection.kernel.tag,
        "reason": selection.reason,
        "warnings": list(selection.warnings),
    }

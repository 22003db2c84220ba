"""Switch fusion on and off in an exported model's pipeline.json."""

import os
from dataclasses import dataclass, field, replace
from pathlib import Path

from fusegen.discover import files
from fusegen.discover.exported import (
    ExportedModel,
    JsonFile,
    find_preprocess,
    locate_pipeline,
    read_exported,
    read_json,
    static_shape,
)
from fusegen.discover.stamps import Choices
from fusegen.errors import SourceError, blaming
from fusegen.outputs import write_if_changed
from fusegen.sdk import jsontext
from fusegen.sdk.record import stamped, unstamped
from fusegen.sdk.routes import Kernel, chosen_kernel, task_settings


@dataclass(frozen=True)
class Edit:
    """A new text for a pipeline.json, not yet written."""

    file: JsonFile
    text: str
    kernel: Kernel | None = None
    warnings: tuple[str, ...] = ()
    choices: Choices = field(default_factory=Choices)

    def apply(self) -> bool:
        """Replace the file atomically, and return whether that changed it."""
        return write_if_changed(self.file.path, self.file.encode(self.text))


@dataclass(frozen=True)
class Wishes:
    """What is None stays as the model's last stamp had it."""

    match: str | None = None
    config: str | None = None
    input_shape: tuple[int, int] | None = None
    plugin: bool | None = None


def enabling(model_dir: Path, wishes: Wishes | None = None) -> Edit:
    """Stamp the model afresh, so that a pipeline edited since the last stamp gets its new tag."""
    model = read_exported(model_dir)
    file = read_json(model.path)
    task = find_preprocess(file)
    with blaming(file.path):
        choices = _choices(model, wishes or Wishes())
        kernel = chosen_kernel(model, choices)
        settings = task_settings(kernel, model.transforms)
        text = stamped(unstamped(file.text, task), task, settings, choices)
    return Edit(file, text, kernel, model.warnings if choices.config is None else (), choices)


def _choices(model: ExportedModel, wishes: Wishes) -> Choices:
    last = model.choices or Choices()
    plugin = last.plugin if wishes.plugin is None else wishes.plugin
    if wishes.match == "sdk":
        return Choices(plugin=plugin)
    if wishes.config is not None:
        shape = wishes.input_shape or static_shape(model)
        return Choices(_as_seen_from(model.path.parent, wishes.config), shape, plugin)
    if wishes.match == "eval" and last.config is None:
        raise SourceError("an export does not say how the model was evaluated; add --config CONFIG")
    return replace(last, plugin=plugin)


def _as_seen_from(folder: Path, config: str) -> str:
    """A relative path survives a move of the tree that holds both."""
    if "::" in config:
        return config
    path = files.absolute(config).resolve()
    try:
        return Path(os.path.relpath(path, folder.resolve())).as_posix()
    except ValueError:  # on another drive
        return str(path)


def disabling(model_dir: Path) -> Edit:
    """Undo the stamp. Fusion that someone had switched on by hand is switched off too."""
    file = read_json(locate_pipeline(files.absolute(model_dir)))
    task = find_preprocess(file)
    with blaming(file.path):
        text = unstamped(file.text, task)
    if jsontext.raw_value(text, task, "fuse_transform") not in (None, "false", "0", "null"):
        text = jsontext.put(text, task, "fuse_transform", "false")
    return Edit(file, text)

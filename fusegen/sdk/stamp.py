"""Switch fusion on and off in an exported model's pipeline.json."""

import json
import os
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from fusegen.discover import files
from fusegen.discover.exported import (
    ExportedModel,
    JsonFile,
    KeyPath,
    find_preprocess,
    locate_pipeline,
    read_exported,
    read_json,
    static_shape,
)
from fusegen.discover.stamps import KEY, Choices, Record, read_record
from fusegen.errors import SourceError, blaming
from fusegen.outputs import write_if_changed
from fusegen.resolve import resolve_stamp
from fusegen.sdk import jsontext
from fusegen.sdk.routes import Kernel, kernel_for, task_settings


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
class EnableOptions:
    """What is None stays as the model's last stamp had it."""

    match: str | None = None
    config: str | None = None
    input_shape: tuple[int, int] | None = None
    plugin: bool | None = None


def enabling(model_dir: Path, options: EnableOptions | None = None) -> Edit:
    """Stamp the model afresh, so that a pipeline edited since the last stamp gets its new tag."""
    model = read_exported(model_dir)
    file = read_json(model.path)
    task = find_preprocess(file)
    with blaming(file.path):
        choices = _choices(model, options or EnableOptions())
        kernel = kernel_for(resolve_stamp(model, choices), plugin=choices.plugin)
        settings = task_settings(kernel, model.transforms)
        text = stamped(unstamped(file.text, task), task, settings, choices)
    return Edit(file, text, kernel, model.warnings if choices.config is None else (), choices)


def _choices(model: ExportedModel, options: EnableOptions) -> Choices:
    last = model.choices or Choices()
    plugin = last.plugin if options.plugin is None else options.plugin
    if options.match == "sdk":
        return Choices(plugin=plugin)
    if options.config is not None:
        shape = options.input_shape or static_shape(model)
        return Choices(_as_seen_from(model.path.parent, options.config), shape, plugin)
    if options.match == "eval" and last.config is None:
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


def stamped(
    text: str, task: KeyPath, settings: Mapping[str, object], choices: Choices | None = None
) -> str:
    """Return an unstamped pipeline.json with these members set in one task, and a record of it."""
    record = Record([], {}, choices or Choices())
    for key, value in settings.items():
        if (old := jsontext.raw_value(text, task, key)) is None:
            record.added.append(key)
        else:
            record.replaced[key] = old
        text = jsontext.put(text, task, key, json.dumps(value))
    return jsontext.put(text, task, KEY, record.to_json())


def unstamped(text: str, task: KeyPath) -> str:
    """Return the text that `stamped` was given. One with no record comes back as it is."""
    spelling = jsontext.raw_value(text, task, KEY)
    if spelling is None:
        return text
    record = read_record(json.loads(spelling))
    for key in (KEY, *record.added):
        text = jsontext.drop(text, task, key)
    for key, old in record.replaced.items():
        text = jsontext.put(text, task, key, old)
    return text

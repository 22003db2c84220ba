"""Switch fusion on and off in an exported model's pipeline.json."""

from dataclasses import dataclass
from pathlib import Path

from fusegen.discover import files
from fusegen.discover.exported import (
    JsonFile,
    find_preprocess,
    locate_pipeline,
    read_exported,
    read_json,
)
from fusegen.errors import blaming
from fusegen.outputs import write_if_changed
from fusegen.sdk import jsontext
from fusegen.sdk.record import stamped, unstamped
from fusegen.sdk.routes import Kernel, choose_kernel, task_settings


@dataclass(frozen=True)
class Edit:
    """A new text for a pipeline.json, not yet written."""

    file: JsonFile
    text: str
    kernel: Kernel | None = None
    warnings: tuple[str, ...] = ()

    def apply(self) -> bool:
        """Replace the file atomically, and return whether that changed it."""
        return write_if_changed(self.file.path, self.file.encode(self.text))


def enabling(model_dir: Path) -> Edit:
    """Stamp the model afresh, so that a pipeline edited since the last stamp gets its new tag."""
    model = read_exported(model_dir)
    file = read_json(model.path)
    task = find_preprocess(file)
    with blaming(file.path):
        kernel = choose_kernel(model.transforms, model.generation)
        text = stamped(unstamped(file.text, task), task, task_settings(kernel))
    return Edit(file, text, kernel, model.warnings)


def disabling(model_dir: Path) -> Edit:
    """Undo the stamp. Fusion that someone had switched on by hand is switched off too."""
    file = read_json(locate_pipeline(files.absolute(model_dir)))
    task = find_preprocess(file)
    with blaming(file.path):
        text = unstamped(file.text, task)
    if jsontext.spelling(text, task, "fuse_transform") not in (None, "false", "0", "null"):
        text = jsontext.put(text, task, "fuse_transform", "false")
    return Edit(file, text)

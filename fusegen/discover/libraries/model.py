"""A model of a library outside OpenMMLab, as plain values."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import Enum
from pathlib import Path
from typing import Any


class Library(Enum):
    TRANSFORMERS = "transformers"
    TIMM = "timm"
    TORCHVISION = "torchvision"
    ULTRALYTICS = "Ultralytics"


@dataclass(frozen=True)
class LibraryModel:
    path: Path
    library: Library
    values: Mapping[str, Any]
    inputs: tuple[Path, ...] = ()
    warnings: tuple[str, ...] = ()
    backend: str | None = None
    """That of a live image processor."""
    original: Any = field(default=None, compare=False)
    """The live object, if it was one."""
    config: Mapping[str, Any] = field(default_factory=dict)
    """The config.json beside an image processor's file."""
    is_video: bool = False
    """`values` are a video processor's."""
    processor: Mapping[str, Any] = field(default_factory=dict)
    """The settings of the whole processor, which calls that of images or videos."""


def name_of(path: Path) -> str:
    """Return the name of the model that a file describes: OWNER/NAME in the hub's cache."""
    for folder in path.parents[:4]:
        if folder.name.startswith("models--"):
            return folder.name.removeprefix("models--").replace("--", "/")
    is_generic = path.stem.lower().endswith(("config", "metadata"))
    return path.parent.name if is_generic and path.parent.name else path.stem.strip("<>")

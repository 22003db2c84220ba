"""The kinds of source that a path can hold."""

from enum import Enum, auto
from pathlib import Path

from fusegen.discover import checkpoints, exported, metafiles
from fusegen.discover.libraries import reader as libraries


class SourceKind(Enum):
    EXPORT = auto()
    """A pipeline.json that MMDeploy wrote."""
    METAFILE = auto()
    CONFIG = auto()
    CHECKPOINT = auto()
    LIBRARY = auto()
    """A file of transformers, timm or Ultralytics."""


def kind_of(file: Path) -> SourceKind:
    if checkpoints.is_checkpoint(file):
        return SourceKind.CHECKPOINT
    if metafiles.is_metafile(file):
        return SourceKind.METAFILE
    if libraries.is_library_file(file):
        return SourceKind.LIBRARY
    return SourceKind.EXPORT if exported.is_pipeline_file(file) else SourceKind.CONFIG

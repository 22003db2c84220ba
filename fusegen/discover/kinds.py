"""The kinds of source that a path can hold."""

from enum import Enum, auto
from pathlib import Path

from fusegen.discover import checkpoints, exported, metafiles


class SourceKind(Enum):
    EXPORT = auto()
    """A pipeline.json that MMDeploy wrote."""
    METAFILE = auto()
    CONFIG = auto()
    CHECKPOINT = auto()


def kind_of(file: Path) -> SourceKind:
    if checkpoints.is_checkpoint(file):
        return SourceKind.CHECKPOINT
    if exported.is_pipeline_file(file):
        return SourceKind.EXPORT
    return SourceKind.METAFILE if metafiles.is_metafile(file) else SourceKind.CONFIG

"""Read one SOURCE: a model config, an exported model, or `package::path`."""

import warnings
from os import PathLike

from fusegen.discover import entries, exported, files, metafiles
from fusegen.discover.configs.reader import ModelConfig, read_config
from fusegen.discover.exported import ExportedModel
from fusegen.errors import SourceError

__all__ = ["ExportedModel", "ModelConfig", "read_source"]


def read_source(source: str | PathLike[str]) -> ModelConfig | ExportedModel:
    """Return what the source holds now. A config runs in another process, unless it is cached."""
    path = entries.locate(source)
    if files.is_folder(path) and not files.find_file(path, exported.PIPELINE_FILE):
        raise SourceError(
            f"there is no {exported.PIPELINE_FILE} here; name one model's config, or a folder "
            "that MMDeploy exported with --dump-info",
            path,
        )
    if files.is_folder(path) or exported.is_pipeline_file(path):
        model = exported.read_exported(path)
        for warning in model.warnings:
            warnings.warn(warning, stacklevel=2)
        return model
    if metafiles.is_metafile(path):
        raise SourceError("this is a metafile, which lists many models; name one's config", path)
    return read_config(path)

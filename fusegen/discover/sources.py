"""Read one model from whatever names it."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any, TypeAlias

from fusegen.discover import codebases, entries, exported, files
from fusegen.discover.configs.model import ModelConfig
from fusegen.discover.configs.reader import read_config
from fusegen.discover.exported import ExportedModel
from fusegen.discover.identity import Generation
from fusegen.discover.kinds import SourceKind, kind_of
from fusegen.discover.registrations import with_registrations
from fusegen.errors import SourceError, assert_never

LoadedModel: TypeAlias = ModelConfig | ExportedModel
Source: TypeAlias = str | PathLike[str] | Sequence[Mapping[str, Any]] | LoadedModel


def read_source(source: Source) -> LoadedModel:
    """Return what the source holds now. A config runs in another process, unless it is cached."""
    if isinstance(source, LoadedModel):
        return source
    if isinstance(source, str | PathLike):
        return _read_path(entries.locate(source))
    if isinstance(source, list | tuple):
        return ExportedModel(Path("<transforms>"), list(source), Generation.V2, ())
    raise SourceError(
        f"a source is a path or a list of MMDeploy transforms, not {type(source).__name__}"
    )


def _read_path(path: Path) -> LoadedModel:
    if files.is_folder(path):
        return exported.read_exported(path)
    match kind := kind_of(path):
        case SourceKind.EXPORT:
            return exported.read_exported(path)
        case SourceKind.CONFIG:
            return with_registrations(_with_references(read_config(path), (path,)))
        case SourceKind.METAFILE:
            raise SourceError(
                "this is a metafile, which lists many models; name one's config", path
            )
        case _:
            assert_never(kind)


def _with_references(config: ModelConfig, include_stack: tuple[Path, ...]) -> ModelConfig:
    """Load the configs that the model names by `cfg_path`, as mmrazor's wrappers do."""
    referenced: dict[str, ModelConfig | SourceError] = {}
    for name in _cfg_paths(config.values.get("model")):
        try:
            path = codebases.find_config(name, config.path.parent)
            if path in include_stack:
                raise SourceError(f"`cfg_path` leads back to {path}; name the model's own config")
            referenced[name] = _with_references(read_config(path), (*include_stack, path))
        except SourceError as error:
            referenced[name] = error
    inputs = [path for each in (config, *referenced.values()) for path in each.inputs]
    return replace(config, inputs=tuple(dict.fromkeys(inputs)), referenced=referenced)


def _cfg_paths(part: object) -> Iterator[str]:
    for key, value in part.items() if isinstance(part, dict) else ():
        yield from [value] if key == "cfg_path" and isinstance(value, str) else _cfg_paths(value)

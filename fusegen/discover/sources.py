"""Read one model from whatever names it."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from enum import Enum
from os import PathLike
from pathlib import Path
from typing import Any, Protocol, TypeAlias

from fusegen.discover import checkpoints, codebases, entries, exported, files
from fusegen.discover.configs.model import ModelConfig
from fusegen.discover.configs.reader import read_config
from fusegen.discover.exported import ExportedModel
from fusegen.discover.identity import Generation
from fusegen.discover.kinds import SourceKind, kind_of
from fusegen.discover.libraries import objects, reader as libraries
from fusegen.discover.libraries.model import LibraryModel
from fusegen.discover.overrides import Overrides
from fusegen.discover.registrations import with_registrations
from fusegen.errors import OptionError, SourceError, assert_never, blaming

LoadedModel: TypeAlias = ModelConfig | ExportedModel | LibraryModel


class ConfigObject(Protocol):
    """An mmengine `Config`, or mmcv 1.x's."""

    _cfg_dict: Any
    filename: Any


Source: TypeAlias = (
    str
    | PathLike[str]
    | ConfigObject
    | Mapping[str, Any]
    | Sequence[Mapping[str, Any]]
    | Callable[..., Any]  # an image processor, or a transform
    | Enum  # torchvision's weights
    | LoadedModel
)


def read_source(
    source: Source, overrides: Overrides | None = None, modality: str | None = None
) -> LoadedModel:
    """Return what the source holds now. A config runs in another process, unless it is cached."""
    overrides = overrides or Overrides()
    match model := _read(source, modality):
        case ModelConfig():
            if model is source and (not overrides or overrides == model.overrides):
                return model
            config = with_registrations(_completed(model.overridden(overrides), (model.path,)))
            # An alias is the user's word that a class of theirs is the stock one.
            aliased = {name.rpartition(".")[2] for name in overrides.aliases}
            own = {name: each for name, each in config.registered.items() if name not in aliased}
            return replace(config, registered=own)
        case ExportedModel():
            if overrides:
                cause = "this pipeline is exported already; only a config takes `cfg_options`"
                raise OptionError(f"{cause} or `aliases`", model.path)
            return model
        case LibraryModel():
            with blaming(model.path):
                model = libraries.of_modality(model, modality) if modality else model
                return libraries.overridden(model, overrides) if overrides else model
        case _:
            assert_never(model)


def is_in_memory(source: object) -> bool:
    is_object = hasattr(source, "_cfg_dict") or objects.is_library_object(source)
    return is_object or isinstance(source, Mapping | LoadedModel)


def _read(source: Any, modality: str | None) -> LoadedModel:
    if isinstance(source, LoadedModel):
        return source
    if isinstance(source, str | PathLike):
        return _read_path(entries.locate(source))
    if objects.is_library_object(source):
        return objects.read_object(source, modality)
    if isinstance(source, list | tuple):
        return ExportedModel(Path("<transforms>"), list(source), Generation.V2, ())
    if isinstance(source, Mapping):
        return _config_of(Path("<dict>"), dict(source))
    if is_in_memory(source):
        path = files.absolute(source.filename) if source.filename else Path("<Config>")
        return _config_of(path, source._cfg_dict)
    raise SourceError(
        "a source is a path, an mmengine Config, a dict, a list of MMDeploy transforms, an image "
        "processor or a transform of torchvision or timm, "
        f"not {type(source).__name__}"
    )


def _read_path(path: Path) -> LoadedModel:
    if files.is_folder(path):
        file = None if files.find_file(path, exported.PIPELINE_FILE) else libraries.file_in(path)
        is_library = file and libraries.is_library_file(file)
        return libraries.read_model(file) if file and is_library else exported.read_exported(path)
    match kind := kind_of(path):
        case SourceKind.EXPORT:
            return exported.read_exported(path)
        case SourceKind.LIBRARY:
            return libraries.read_model(path)
        case SourceKind.CONFIG:
            return read_config(path)
        case SourceKind.CHECKPOINT:
            with blaming(path, (path,)):
                return _config_of(path, checkpoints.read_values(path), (path,))
        case SourceKind.METAFILE:
            raise SourceError("this is a metafile of many models; name one's config", path)
        case _:
            assert_never(kind)


def _config_of(path: Path, values: Mapping[str, Any], inputs: tuple[Path, ...] = ()) -> ModelConfig:
    from fusegen.discover.configs.plain import to_plain  # which imports mmengine

    if "_base_" in values:
        raise SourceError("its `_base_` is not merged in; name the config's file", path)
    with blaming(path):
        return ModelConfig(path, to_plain(values), inputs)


def _completed(config: ModelConfig, include_stack: tuple[Path, ...]) -> ModelConfig:
    """Load the configs that the model names by `cfg_path`, as mmrazor's wrappers do."""
    referenced: dict[str, ModelConfig | SourceError] = {}
    for name in _cfg_paths(config.values.get("model")):
        try:
            # A checkpoint may name one too, and must not get any other file run.
            if ".." in name or re.search(r"::([/\\]|\w:)", name):
                raise SourceError(f"the `cfg_path` {name} leads out of its package's configs")
            path = codebases.find_config(name, files.absolute(config.path).parent)
            if path in include_stack:
                raise SourceError(f"`cfg_path` leads back to {path}; name the model's own config")
            named = read_config(path).overridden(Overrides({}, config.overrides.aliases))
            referenced[name] = _completed(named, (*include_stack, path))
        except SourceError as error:
            referenced[name] = error
    inputs = [path for each in (config, *referenced.values()) for path in each.inputs]
    return replace(config, inputs=tuple(dict.fromkeys(inputs)), referenced=referenced)


def _cfg_paths(part: object) -> Iterator[str]:
    for key, value in part.items() if isinstance(part, dict) else ():
        yield from [value] if key == "cfg_path" and isinstance(value, str) else _cfg_paths(value)

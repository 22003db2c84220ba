"""From a SOURCE to the pipeline that matches one of the two references."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

from fusegen.discover.identity import Generation
from fusegen.discover.sources import ExportedModel, ModelConfig, read_source
from fusegen.errors import InputError, SourceError, UnsupportedError, blaming
from fusegen.frontends import evaluation, sdk
from fusegen.frontends.export import ExportOptions, export_as, identify_for
from fusegen.ir.pipeline import Pipeline

MATCHES = ("eval", "sdk")
Transforms = Sequence[Mapping[str, Any]]
Source = str | PathLike[str] | Transforms


@dataclass(frozen=True)
class Lowered:
    pipeline: Pipeline
    match: str
    path: Path | None
    inputs: tuple[Path, ...]
    """Every file that was read."""


def lower_source(
    source: Source | ModelConfig | ExportedModel,
    match: str | None = None,
    options: ExportOptions | None = None,
) -> Lowered:
    """Without `match`, a config is matched as it was evaluated, and an SDK pipeline as the SDK."""
    if match not in (None, *MATCHES):
        raise InputError(f'match must be "eval" or "sdk", not {match!r}')
    options = options or ExportOptions()
    if isinstance(source, str | PathLike):
        source = read_source(source)
    if isinstance(source, ModelConfig):
        with blaming(source.path):
            pipeline = _from_config(source, match, options)
        inputs = source.inputs if match == "sdk" else evaluation.inputs(source)
        return Lowered(pipeline, match or "eval", source.path, inputs)
    if isinstance(source, ExportedModel):
        with blaming(source.path):
            pipeline = _from_export(source.transforms, source.generation, match, options)
        return Lowered(pipeline, "sdk", source.path, source.inputs)
    if not isinstance(source, list | tuple):
        raise SourceError(
            f"a source is a path or a list of MMDeploy transforms, not {type(source).__name__}"
        )
    return Lowered(_from_export(source, Generation.V2, match, options), "sdk", None, ())


def _from_config(config: ModelConfig, match: str | None, options: ExportOptions) -> Pipeline:
    identity = identify_for(config, options)
    if match == "sdk":
        generation = identity.generation if identity else Generation.V2
        return sdk.lower(export_as(identity, config, options), generation)
    if options.frontend != "builtin":
        raise UnsupportedError("MMDeploy's front end gives the SDK's pipeline; add --match sdk")
    return evaluation.lower(
        config, options.shape_for(identity) if identity else options.input_shape
    )


def _from_export(
    transforms: Transforms, generation: Generation, match: str | None, options: ExportOptions
) -> Pipeline:
    if match == "eval":
        raise UnsupportedError(
            "an export no longer says how the model was evaluated; give its config, or match sdk"
        )
    if options != ExportOptions():
        raise UnsupportedError("this pipeline is exported already; only a config can take a shape")
    return sdk.lower(transforms, generation)

"""Derive the SDK transforms that MMDeploy would write to a model's pipeline.json."""

import json
from typing import Any

from fusegen.discover.configs.model import ModelConfig
from fusegen.discover.identity import STOCK_PACKAGES, Identity, identify, split_type
from fusegen.errors import UnsupportedError, blaming
from fusegen.frontends.export import installed, steps as passes
from fusegen.frontends.export.options import ExportOptions
from fusegen.frontends.export.steps import Step

__all__ = ["ExportOptions", "export", "identify_for"]

_DETECTORS = ("mmdet", "mmrotate", "mmyolo")


def identify_for(config: ModelConfig, options: ExportOptions) -> Identity | None:
    """Identify the config. Only an installed MMDeploy can do without, so only it gets None."""
    try:
        with blaming(config.path):
            return identify(config.values)
    except UnsupportedError:
        if options.frontend == "mmdeploy":
            return None
        raise


def export(
    config: ModelConfig,
    options: ExportOptions | None = None,
    exporter: installed.Exporter | None = None,
    identity: Identity | None = None,
) -> list[Step]:
    """Return the transforms. Raise UnsupportedError where MMDeploy's exporter would fail.

    `exporter` runs the installed MMDeploy, for the options that ask for it.
    """
    from fusegen.frontends.export import builtin  # Only an export needs each codebase's rules.

    options = options or ExportOptions()
    identity = identity or identify_for(config, options)
    values = _with_short_types(config.values, identity)
    with blaming(config.path):
        if options.frontend == "builtin" and identity:
            return _tidy(builtin.export(values, identity, options))
        assert exporter
        return _tidy(installed.export(values, identity, options, exporter))


def _with_short_types(part: Any, identity: Identity | None) -> Any:
    """MMDeploy's rules compare names, so a stock class goes by its name alone."""
    if isinstance(part, list):
        return [_with_short_types(item, identity) for item in part]
    if not isinstance(part, dict):
        return part
    copy = {key: _with_short_types(value, identity) for key, value in part.items()}
    if isinstance(type := part.get("type"), str):
        package, name = split_type(type)
        # The detectors' rules treat `mmdet.Resize` apart, and mmrazor's models are told by scope.
        keeps_scope = package == "mmdet" and identity and identity.codebase in _DETECTORS
        if package == "mmrazor":
            copy["type"] = f"mmrazor.{name}"
        elif package in STOCK_PACKAGES and not (keeps_scope and type.count(".") == 1):
            copy["type"] = name
    return copy


def _tidy(steps: list[Step]) -> list[Step]:
    """Return a copy that JSON can hold, and that is the same on every run."""
    try:
        copied: list[Step] = json.loads(json.dumps(steps, allow_nan=False))
    except ValueError:
        raise passes.unexportable("a transform's setting is an infinity or a NaN") from None
    for step in copied:
        if isinstance(step.get("meta_keys"), list):
            step["meta_keys"].sort(key=str)
    return copied

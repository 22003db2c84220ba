"""Derive the SDK transforms that MMDeploy would write to a model's pipeline.json."""

import json

from fusegen.discover.configs.reader import ModelConfig
from fusegen.discover.identity import Identity, identify
from fusegen.errors import UnsupportedError, blaming
from fusegen.frontends.export import builtin, installed
from fusegen.frontends.export import steps as passes
from fusegen.frontends.export.options import ExportOptions
from fusegen.frontends.export.steps import Step

__all__ = ["ExportOptions", "export", "export_as", "identify_for"]


def export(config: ModelConfig, options: ExportOptions | None = None) -> list[Step]:
    """Raise UnsupportedError where MMDeploy's exporter would fail."""
    options = options or ExportOptions()
    return export_as(identify_for(config, options), config, options)


def identify_for(config: ModelConfig, options: ExportOptions) -> Identity | None:
    """Identify the config. Only an installed MMDeploy can do without, so only it gets None."""
    try:
        with blaming(config.path):
            return identify(config.values)
    except UnsupportedError:
        if options.frontend == "mmdeploy":
            return None
        raise


def export_as(identity: Identity | None, config: ModelConfig, options: ExportOptions) -> list[Step]:
    """Export a config that has been identified already."""
    with blaming(config.path):
        if options.frontend == "builtin" and identity:
            steps = builtin.export(config.values, identity, options)
        else:
            steps = installed.export(config.values, identity, options)
        return _tidy(steps)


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

"""Derive the SDK transforms that MMDeploy would write to a model's pipeline.json."""

import json

from fusegen.discover.configs.model import ModelConfig
from fusegen.discover.identity import Identity, identify
from fusegen.errors import UnsupportedError, blaming
from fusegen.frontends.export import builtin, installed, steps as passes
from fusegen.frontends.export.options import ExportOptions
from fusegen.frontends.export.steps import Step

__all__ = ["ExportOptions", "export", "identify_for"]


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
    options = options or ExportOptions()
    identity = identity or identify_for(config, options)
    with blaming(config.path):
        if options.frontend == "builtin" and identity:
            return _tidy(builtin.export(config.values, identity, options))
        assert exporter
        return _tidy(installed.export(config.values, identity, options, exporter))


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

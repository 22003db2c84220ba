"""A loaded config. This is all that the front ends know of the disk."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from fusegen.discover.overrides import Overrides
from fusegen.errors import SourceError, blaming


@dataclass(frozen=True)
class Registration:
    """A class that the project registers itself: see discover/registrations.py."""

    module: str
    file: Path
    is_forced: bool
    is_imported: bool
    """The config imports it. Otherwise it only lies in the config's repository."""


@dataclass(frozen=True)
class ModelConfig:
    path: Path
    values: dict[str, Any]
    """The config with its bases merged in, as JSON would hold it: tuples are lists."""
    inputs: tuple[Path, ...]
    """Every file that was read."""
    dependencies: dict[str, str | None] = field(default_factory=dict, compare=False, repr=False)
    """Everything that `values` depend on: see discover/dependencies.py."""
    referenced: "Mapping[str, ModelConfig | SourceError]" = field(default_factory=dict, repr=False)
    """The config that each `cfg_path` in the model names, or why it cannot be loaded."""
    registered: Mapping[str, Registration] = field(default_factory=dict, repr=False)
    imports_read: tuple[str, ...] = ()
    """The modules of `custom_imports` that were found, parsed and searched for `registered`."""
    overrides: Overrides = field(default_factory=Overrides, repr=False)
    """Those that `values` have had applied."""
    warnings: tuple[str, ...] = ()

    def overridden(self, overrides: Overrides) -> "ModelConfig":
        if not overrides or overrides == self.overrides:
            return self
        with blaming(self.path, self.inputs):
            values, warnings = overrides.apply(self.values)
        named = tuple(f"{self.path}: {warning}" for warning in warnings)
        return replace(self, values=values, overrides=overrides, warnings=named)

    def follow(self, cfg_path: object) -> "ModelConfig":
        """Return the config that a `cfg_path` names. One that nothing follows may be broken."""
        found = self.referenced.get(str(cfg_path)) or SourceError(f"{cfg_path!r} is no `cfg_path`")
        if isinstance(found, SourceError):
            raise found
        return found

"""The result of exporting each config, cached for the next survey."""

import json
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from fusegen.discover import dependencies
from fusegen.discover.cache import Cache
from fusegen.discover.configs.mmdeploy import run_exporter
from fusegen.discover.configs.model import ModelConfig
from fusegen.discover.exported import ExportedModel
from fusegen.discover.identity import Generation, Identity
from fusegen.discover.libraries.model import LibraryModel
from fusegen.discover.overrides import Overrides
from fusegen.discover.sources import LoadedModel, Source, read_source
from fusegen.errors import SourceError, UnsupportedError
from fusegen.frontends.export import builtin, export, identify_for
from fusegen.frontends.export.options import ExportOptions
from fusegen.frontends.export.steps import Step

_RULES = Path(builtin.__file__).parent


@dataclass(frozen=True)
class Outcome:
    inputs: tuple[Path, ...] = ()
    identity: Identity | None = None
    generation: Generation | None = None
    transforms: list[Step] | None = None
    reason: str | None = None
    loaded: LoadedModel | None = None
    """Unless it is a config file, which stays in the cache."""
    error: SourceError | None = None
    """Why the file did not load."""


class Exporter:
    """Exports configs with one set of options, and remembers the outcomes by folder.

    An outcome is far smaller than its config, so a repeat of a large survey has little to parse.
    """

    def __init__(
        self, options: ExportOptions, overrides: Overrides, snapshot: dependencies.Snapshot
    ) -> None:
        self._options, self._overrides = options, overrides
        self._snapshot = snapshot
        self._settings = repr((replace(options, deploy_config=None), overrides))
        self._cache = Cache("exports", [*_RULES.glob("*.py"), Path(__file__)])
        self._folders: dict[str, dict[str, Any]] = {}
        self._changed: set[str] = set()

    def recall(self, path: Path) -> Outcome | None:
        record = self._records(self._key(path)).get(path.name)
        if record is None or not self._snapshot.confirms(record["dependencies"]):
            return None
        codebase, generation, task = record["identity"]
        identity = Identity(codebase, Generation(generation), task)
        inputs = dependencies.files_read(record["dependencies"])
        return Outcome(inputs, identity, identity.generation, *record["result"])

    def export(self, config: ModelConfig) -> Outcome:
        identity = transforms = reason = None
        try:
            config = config.overridden(self._overrides)
            identity = identify_for(config, self._options)
            transforms = export(config, self._options, run_exporter, identity)
        except (SourceError, UnsupportedError) as error:
            reason = str(error)
        # What an installed MMDeploy makes of a config depends on more than the config's files.
        if identity and config.dependencies and self._options.frontend == "builtin":
            key = self._key(config.path)
            self._records(key)[config.path.name] = {
                "dependencies": config.dependencies,
                "identity": [identity.codebase, identity.generation.value, identity.task],
                "result": [transforms, reason],
            }
            self._changed.add(key)
        generation = identity.generation if identity else Generation.V2 if transforms else None
        return Outcome(config.inputs, identity, generation, transforms, reason)

    def outcome_of(self, source: Source) -> Outcome:
        """For a source that no cache holds. An exported model is taken as it is."""
        model = read_source(source)
        if isinstance(model, ExportedModel):
            return Outcome(model.inputs, None, model.generation, model.transforms, loaded=model)
        if isinstance(model, LibraryModel):
            return Outcome(model.inputs, loaded=model)
        config = read_source(model, self._overrides)
        assert isinstance(config, ModelConfig)
        return replace(self.export(config), loaded=config)

    def save(self) -> None:
        for key in self._changed:
            self._cache.put(key, json.dumps(self._folders[key], separators=(",", ":")).encode())

    def _key(self, path: Path) -> str:
        return f"{self._settings} {path.parent}"

    def _records(self, key: str) -> dict[str, Any]:
        if key not in self._folders:
            self._folders.setdefault(key, json.loads(self._cache.get(key) or "{}"))
        return self._folders[key]

"""Load model configs: from the cache while it holds, else in a worker process."""

import json
import uuid
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from fusegen.discover import limits
from fusegen.discover.cache import Cache
from fusegen.discover.configs import isolation
from fusegen.discover.facts import Facts, Snapshot, files_read
from fusegen.errors import SourceError

_HANDLER = "fusegen.discover.configs.handler"


@dataclass(frozen=True)
class ModelConfig:
    path: Path
    values: dict[str, Any]
    """The config with its bases merged in, as JSON would hold it: tuples are lists."""
    inputs: tuple[Path, ...]
    """Every file that was read."""
    facts: Facts = field(default_factory=dict, compare=False, repr=False)
    """All that `values` depend on."""


class ConfigError(SourceError):
    """A config cannot be loaded. An edit to one of `inputs` may mend it."""

    def __init__(self, cause: str, file: Path, inputs: tuple[Path, ...] = ()) -> None:
        super().__init__(cause, file)
        self.inputs = inputs

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.cause, self.file, self.inputs)


class ConfigReader:
    """Reads many configs as of one moment: a file that they share is looked at once."""

    def __init__(self, pool: isolation.Pool, snapshot: Snapshot) -> None:
        self._pool = pool
        self._cache = Cache("configs")
        self._snapshot = snapshot
        self._session = uuid.uuid4().hex
        self._seconds = limits.config_seconds()

    def cached(self, path: Path) -> ModelConfig | None:
        payload = self._cache.get(str(path))
        reply = json.loads(payload) if payload else None
        if reply is None or not self._snapshot.confirms(reply["facts"]):
            return None
        return self._unpack(path, reply)

    def run(self, path: Path) -> ModelConfig:
        try:
            payload = self._pool.call({"path": str(path), "session": self._session}, self._seconds)
        except SourceError as error:
            raise ConfigError(error.cause, path, (path,)) from None
        reply = json.loads(payload)
        if reply["lasting"]:
            self._cache.put(str(path), payload)
        return self._unpack(path, reply)

    def _unpack(self, path: Path, reply: dict[str, Any]) -> ModelConfig:
        inputs = files_read(reply["facts"])
        if "fault" in reply:
            raise ConfigError(reply["fault"], path, inputs)
        return ModelConfig(path, reply["values"], inputs, reply["facts"])


def config_pool(size: int) -> isolation.Pool:
    return isolation.Pool(_HANDLER, size)


_SHARED_POOL = config_pool(isolation.default_jobs())


def read_config(path: Path) -> ModelConfig:
    """Load one config, given by its absolute path. The worker stays a while for the next."""
    reader = ConfigReader(_SHARED_POOL, Snapshot())
    return reader.cached(path) or reader.run(path)

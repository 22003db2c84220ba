"""Load model configs: from the cache while it holds, else in a worker process."""

import json
import os
from pathlib import Path
from typing import Any

from fusegen.discover import limits
from fusegen.discover.cache import Cache
from fusegen.discover.configs import isolation
from fusegen.discover.configs.model import ModelConfig
from fusegen.discover.dependencies import VOLATILE, Snapshot, files_read
from fusegen.errors import SourceError

_HANDLER = "fusegen.discover.configs.handler"


class ConfigReader:
    """Reads many configs against one snapshot, so that a shared base is checked once."""

    def __init__(self, pool: isolation.Pool, snapshot: Snapshot) -> None:
        self._pool = pool
        self._cache = Cache("configs")
        self._snapshot = snapshot
        self._session = os.urandom(16).hex()
        self._seconds = limits.config_seconds()

    def cached(self, path: Path) -> ModelConfig | None:
        payload = self._cache.get(str(path))
        reply = json.loads(payload) if payload else None
        if reply is None or not self._snapshot.confirms(reply["dependencies"]):
            return None
        return self._unpack(path, reply)

    def run(self, path: Path) -> ModelConfig:
        try:
            payload = self._pool.call({"path": str(path), "session": self._session}, self._seconds)
        except SourceError as error:
            raise SourceError(error.cause, path, (path,)) from None
        reply = json.loads(payload)
        if reply["is_cacheable"] and not VOLATILE.items() <= reply["dependencies"].items():
            self._cache.put(str(path), payload)
        return self._unpack(path, reply)

    def _unpack(self, path: Path, reply: dict[str, Any]) -> ModelConfig:
        inputs = files_read(reply["dependencies"])
        if "error" in reply:
            raise SourceError(reply["error"], path, inputs)
        return ModelConfig(path, reply["values"], inputs, reply["dependencies"])


def config_pool(size: int) -> isolation.Pool:
    return isolation.Pool(_HANDLER, size)


_SHARED_POOL = config_pool(isolation.default_jobs())


def read_config(path: Path) -> ModelConfig:
    """Load one config, given by its absolute path. The worker stays a while for the next."""
    reader = ConfigReader(_SHARED_POOL, Snapshot())
    return reader.cached(path) or reader.run(path)

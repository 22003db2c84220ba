"""What a worker process does with a request to load a config."""

from functools import lru_cache
from pathlib import Path
from typing import Any

from fusegen.discover import dependencies
from fusegen.discover.configs.inheritance import Loader
from fusegen.discover.configs.plain import to_plain
from fusegen.discover.configs.worker import limit_memory
from fusegen.errors import SourceError

limit_memory()


def handle(request: dict[str, Any]) -> dict[str, Any]:
    """Return the config's values or its error, and what either depends on."""
    path = Path(request["path"])
    found: dependencies.Dependencies = {}
    try:
        values = to_plain(_loader(request["session"]).load(path, found))
    except SourceError as error:
        in_base = error.file is not None and Path(error.file) != path
        cause = f"its base {error}" if in_base else error.cause
        # These may go away with no change to any dependency, so they are not for the cache.
        is_cacheable = not isinstance(error.__cause__, (ImportError, MemoryError, OSError))
        return {"dependencies": found, "error": cause, "is_cacheable": is_cacheable}
    return {"dependencies": found, "values": values, "is_cacheable": True}


@lru_cache(maxsize=1)
def _loader(_session: str) -> Loader:
    return Loader()

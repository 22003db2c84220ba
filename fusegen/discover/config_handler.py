"""What a worker process does with a request to load a config."""

from functools import lru_cache
from pathlib import Path
from typing import Any

from fusegen.discover import facts
from fusegen.discover.inheritance import Loader
from fusegen.discover.plain import to_plain
from fusegen.discover.worker import limit_memory
from fusegen.errors import SourceError

limit_memory()


def handle(request: dict[str, Any]) -> dict[str, Any]:
    """Return the config's values or its fault, and the facts that either rests on."""
    path = Path(request["path"])
    found: facts.Facts = {}
    try:
        values = to_plain(_loader(request["session"]).load(path, found))
    except SourceError as error:
        in_base = error.file is not None and Path(error.file) != path
        fault = f"its base {error}" if in_base else error.cause
        lasting = _lasts(error.__cause__, found)
        return {"facts": found, "fault": fault, "lasting": lasting}
    return {"facts": found, "values": values, "lasting": True}


@lru_cache(maxsize=1)
def _loader(_session: str) -> Loader:
    return Loader()


def _lasts(cause: BaseException | None, found: facts.Facts) -> bool:
    """Say whether the same facts are sure to give the same fault, so that it may be cached."""
    if isinstance(cause, ModuleNotFoundError) and str(cause.name).startswith("mm"):
        # Only a codebase's absence is a fact that we can check. Any other module may be local.
        question = f"installed:{str(cause.name).partition('.')[0]}"
        found[question] = facts.answer(question)
        return found[question] == str(None)
    return not isinstance(cause, (ImportError, MemoryError, OSError))

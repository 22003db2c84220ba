"""The Jinja environment, and the headers that generated sources include."""

import posixpath
import re
from collections.abc import Hashable
from functools import cache
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any, Protocol

from fusegen.locations import TEMPLATES

if TYPE_CHECKING:
    import jinja2

INCLUDE_DIR = TEMPLATES / "include"
SUFFIXES = {"cpu": ".cpp", "cuda": ".cu"}
_INCLUDE = re.compile(r'^#include "([^"]+)"', re.MULTILINE)


class Store(Hashable, Protocol):
    """Keeps compiled templates between processes, which saves a quarter of a cached `load`."""

    def get(self, key: str) -> bytes | None: ...
    def put(self, key: str, payload: bytes) -> None: ...


@cache
def _environment(store: Store | None) -> "jinja2.Environment":
    import jinja2

    client: Any = store and SimpleNamespace(get=store.get, set=store.put)
    return jinja2.Environment(
        bytecode_cache=client and jinja2.MemcachedBytecodeCache(client, jinja2.__version__),
        loader=jinja2.FileSystemLoader(TEMPLATES),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
        auto_reload=False,
    )


def render(template: str, store: Store | None = None, /, **context: Any) -> str:
    return _environment(store).get_template(template).render(context)


@cache
def _header(name: str) -> str | None:
    path = INCLUDE_DIR / name
    return path.read_text(encoding="utf-8") if path.is_file() else None


def headers_of(*sources: str) -> dict[str, str]:
    """Return each of fusegen's headers that the sources include, at any depth, by its name."""
    headers: dict[str, str] = {}
    pending = [("", source) for source in sources]
    while pending:
        folder, text = pending.pop()
        for included in _INCLUDE.findall(text):
            name = posixpath.normpath(posixpath.join(folder, included))
            if name not in headers and (header := _header(name)) is not None:
                headers[name] = header
                pending.append((posixpath.dirname(name), header))
    return dict(sorted(headers.items()))

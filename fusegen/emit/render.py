"""The Jinja environment, and the headers that generated sources include."""

import posixpath
import re
from functools import cache
from typing import TYPE_CHECKING, Any

from fusegen.locations import TEMPLATES

if TYPE_CHECKING:
    import jinja2

INCLUDE_DIR = TEMPLATES / "include"
SUFFIXES = {"cpu": ".cpp", "cuda": ".cu"}
_INCLUDE = re.compile(r'^#include "([^"]+)"', re.MULTILINE)


@cache
def _environment() -> "jinja2.Environment":
    import jinja2

    return jinja2.Environment(
        loader=jinja2.FileSystemLoader(TEMPLATES),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
        auto_reload=False,
    )


def render(template: str, /, **context: Any) -> str:
    return _environment().get_template(template).render(context)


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

"""The `{{...}}` templates in a config's text."""

import os
import re
from pathlib import Path
from typing import Any

from fusegen.discover import dependencies
from fusegen.errors import SourceError

_FILE = re.compile(r"\{\{\s*file(Dirname|Basename|BasenameNoExtension|Extname)\s*\}\}")
_VARIABLE = re.compile(r"""\{\{['"]?\s*\$(\w+)\s*:\s*(\S*?)\s*['"]?\}\}""")
_INHERITED = re.compile(r"\{\{\s*_base_\.([\w.]+)\s*\}\}")


def expand(text: str, path: Path, found: dependencies.Dependencies) -> str:
    """Fill in the file's name and environment variables. `{{_base_.x}}` only becomes a string."""
    if "{{" not in text:
        return text
    parts = {
        "Dirname": path.parent.as_posix(),
        "Basename": path.name,
        "BasenameNoExtension": path.stem,
        "Extname": path.suffix,
    }

    def variable(match: re.Match[str]) -> str:
        name, default = match.groups()
        dependencies.record(found, f"env:{name}")
        if value := os.environ.get(name, default):
            return value
        raise SourceError(f"it needs a value for the environment variable {name}; set one", path)

    text = _FILE.sub(lambda match: parts[match[1]], text)
    return _INHERITED.sub(r'"{{_base_.\1}}"', _VARIABLE.sub(variable, text))


def fill_inherited(value: Any, base: dict[str, Any]) -> Any:
    """Replace the strings that `expand` left. The config has run, and may have changed `base`."""
    if isinstance(value, dict):
        return {key: fill_inherited(item, base) for key, item in value.items()}
    if isinstance(value, (list, tuple)):
        return type(value)(fill_inherited(item, base) for item in value)
    if not (isinstance(value, str) and (match := _INHERITED.fullmatch(value))):
        return value
    inherited: Any = base
    for key in match[1].split("."):
        if not isinstance(inherited, dict) or key not in inherited:
            raise SourceError(f"it uses {value}, but its bases have no `{key}` there")
        inherited = inherited[key]
    return inherited

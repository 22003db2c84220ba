"""Each set of headers has a folder named by its digest, so a kernel that stays keeps its own.

Kernels of several releases may be linked into one program. A linker merges inline functions and
templates that have the same name, so the digest is also added to the names that a set declares.
"""

import hashlib
import json
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from fusegen.emit.render import SUFFIXES, render

NAMESPACES = re.compile(r"\bnamespace (fusegen\w*)")
ALL_NAMES = re.compile(r"\b(fusegen\w*)")
"""Also the C types, which a template such as std::vector has in its own name."""

_ROOT = "fusegen/"
_NAMES_HEADER = "unique_names.h"
_DIGITS = 12
_DEFINED_ELSEWHERE = re.compile(r"\bextern __shared__[^;]*\b(fusegen\w*)")
_INCLUDE = re.compile(r'^#include "([^"/]+)', re.MULTILINE)


@dataclass(frozen=True)
class HeaderSet:
    headers: Mapping[str, str]
    """By their names in templates/include."""
    renamed: re.Pattern[str]
    """Finds the names that get the digest."""

    @cached_property
    def digest(self) -> str:
        content = json.dumps([self.headers, self.renamed.pattern], sort_keys=True)
        return hashlib.sha256(content.encode()).hexdigest()[:_DIGITS]

    @property
    def folder(self) -> str:
        return f"fusegen-{self.digest}"

    def files(self, names: Iterable[str]) -> dict[str, str]:
        """Return these headers, and the one that renames, by their paths beside a source."""
        texts = {name.removeprefix(_ROOT): self.headers[name] for name in names}
        texts[_NAMES_HEADER] = self._names_header
        return {f"{self.folder}/{name}": text for name, text in texts.items()}

    def adopt(self, source: str) -> str:
        """Return a generated source that includes this set, in place of `fusegen/`."""
        old, new = f'\n#include "{_ROOT}', f'\n#include "{self.folder}/'
        return source.replace(old, f'{new}{_NAMES_HEADER}"{old}', 1).replace(old, new)

    @cached_property
    def _names_header(self) -> str:
        text = "".join(self.headers.values())
        names = set(self.renamed.findall(text)) - set(_DEFINED_ELSEWHERE.findall(text))
        return render("sdk/unique_names.jinja", names=sorted(names), digest=self.digest)


def sources_in(folder: Path) -> list[Path]:
    return sorted(path for suffix in SUFFIXES.values() for path in folder.glob(f"*{suffix}"))


def included_by(sources: Iterable[Path], root: Path, names: Iterable[str]) -> set[str]:
    """Return those `names` under `root` that lie in a folder, or are a file, that is included."""
    included = {
        f"{(source.parent / first).relative_to(root).as_posix()}/"
        for source in sources
        for first in _INCLUDE.findall(read_source(source).decode("utf-8", "replace"))
    }
    return {name for name in names if f"{name}/".startswith(tuple(included))}


def read_source(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError:  # It is gone, or the folder's update will report it.
        return b""

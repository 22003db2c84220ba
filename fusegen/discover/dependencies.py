"""What a config's value depends on. A cached value is valid while its dependencies hold."""

import hashlib
import json
import os
import stat
from collections.abc import Callable
from functools import lru_cache, partial
from pathlib import Path

from fusegen.discover import codebases, limits
from fusegen.errors import SourceError

Dependencies = dict[str, str | None]
"""Answers by question. A question is `kind:subject`, such as `file:/zoo/a.py` or `env:HOME`."""
VOLATILE: Dependencies = {"volatile:": "always"}
"""A dependency that never holds, for a config whose dependencies are unknown."""


def digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:32]


def file_question(path: Path) -> str:
    return f"file:{path}"


def lookup_question(kind: str, name: str, near: Path) -> str:
    return f"{kind}:{json.dumps([name, str(near)])}"


def files_read(dependencies: Dependencies) -> tuple[Path, ...]:
    return tuple(
        _file_of(question)
        for question, known in dependencies.items()
        if question.startswith("file:") and known is not None
    )


@lru_cache(maxsize=1024)  # Most of a zoo's inputs are the same few bases.
def _file_of(question: str) -> Path:
    return Path(question.removeprefix("file:"))


def answer(question: str) -> str | None:
    """Return the current answer, or None for anything missing or unreadable."""
    kind, _, subject = question.partition(":")
    try:
        return _ANSWERS[kind](subject)
    except (OSError, ValueError):
        return None


def record(found: Dependencies, question: str) -> None:
    found[question] = answer(question)


class Snapshot:
    """Checks dependencies, asking each question once however many configs share it."""

    def __init__(self) -> None:
        self._answers: Dependencies = {}

    def confirms(self, dependencies: Dependencies) -> bool:
        for question in dependencies:
            if question not in self._answers:
                self._answers[question] = answer(question)
        return dependencies.items() <= self._answers.items()


def _content(name: str) -> str | None:
    # Times cannot tell two edits within one clock tick apart, so content decides.
    status = os.stat(name)  # noqa: PTH116
    if not stat.S_ISREG(status.st_mode):
        return None
    if status.st_size > limits.FILE_BYTES:
        return f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"
    with open(name, "rb", buffering=0) as file:  # noqa: PTH123
        return digest(file.readall())


def _variable(name: str) -> str | None:
    value = os.environ.get(name)
    return None if value is None else digest(os.fsencode(value))


def _lookup(find: Callable[[str, Path], Path | None], subject: str) -> str:
    name, near = json.loads(subject)
    try:
        return str(find(name, Path(near)))
    except SourceError as error:
        return str(error)


_ANSWERS: dict[str, Callable[[str], str | None]] = {
    "file": _content,
    "env": _variable,
    "config": partial(_lookup, codebases.find_config),
    "package": partial(_lookup, codebases.find_package),
    "volatile": lambda _: None,
}

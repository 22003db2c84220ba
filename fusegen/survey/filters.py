"""Narrow the models of a zoo by codebase, task and name."""

import fnmatch
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from fusegen.discover import codebases
from fusegen.discover.entries import Entry
from fusegen.discover.identity import FORMER_NAMES, Identity


@dataclass(frozen=True)
class Filters:
    """A model must match one value of each field that has any. Letter case does not matter."""

    codebases: tuple[str, ...] = ()
    """Such as mmdet, mmdetection, or the name of the folder."""
    tasks: tuple[str, ...] = ()
    """Such as detection, or a metafile's Instance Segmentation."""
    names: tuple[str, ...] = ()
    """A part of the model's name, or a shell pattern for all of it."""

    def by_name(self, entries: Iterable[Entry]) -> list[Entry]:
        patterns = [pattern.lower() for pattern in self.names] or ["*"]
        return [e for e in entries if any(_name_matches(e.name.lower(), p) for p in patterns)]

    def by_kind(
        self, entries: Sequence[Entry], identity_of: Callable[[Entry], Identity | None]
    ) -> list[Entry]:
        """An unreadable model stays if others of its codebase and task do, so its error shows."""
        matches = [self._kind_matches(entry, identity_of(entry)) for entry in entries]
        kept = [entry for entry, matched in zip(entries, matches, strict=True) if matched]
        kept_kinds = {(entry.codebase, tasks) for entry in kept for tasks in (entry.tasks, ())}
        return [
            entry
            for entry, matched in zip(entries, matches, strict=True)
            if matched
            or (identity_of(entry) is None and (entry.codebase, entry.tasks) in kept_kinds)
        ]

    def _kind_matches(self, entry: Entry, identity: Identity | None) -> bool:
        names = [entry.codebase, identity.codebase] if identity else [entry.codebase]
        tasks = [*entry.tasks, identity.task] if identity else entry.tasks
        in_codebase = _overlap(self.codebases, names, codebase_key)
        return in_codebase and _overlap(self.tasks, tasks, _task_key)


def codebase_key(name: str) -> str:
    """Return the name that `Identity` has for a package or repository of either generation."""
    package = codebases.package_name(name)
    return FORMER_NAMES.get(package, package)


def _task_key(name: str) -> str:
    return re.sub(r"[\W_]+", "", name.lower())


def _name_matches(name: str, pattern: str) -> bool:
    return pattern in name or fnmatch.fnmatchcase(name, pattern)


def _overlap(wanted: tuple[str, ...], own: Iterable[str], key: Callable[[str], str]) -> bool:
    return not wanted or not set(map(key, wanted)).isdisjoint(map(key, own))

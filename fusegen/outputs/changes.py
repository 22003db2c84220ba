"""The changes that bring a folder up to date. Nothing here writes."""

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from fusegen.errors import OutputError
from fusegen.outputs.manifest import Manifest, digest


@dataclass
class Changes:
    """Relative paths, sorted, by what happens to each."""

    written: list[str] = field(default_factory=list)
    unchanged: list[str] = field(default_factory=list)
    removed: list[str] = field(default_factory=list)
    kept: list[str] = field(default_factory=list)
    """Files of earlier runs that stay by request."""
    released: list[str] = field(default_factory=list)
    """Stale files that someone edited. They stay, and are the user's from now on."""
    edited: list[str] = field(default_factory=list)
    """Files that someone edited, and that are in the way."""
    foreign: list[str] = field(default_factory=list)
    """Files that fusegen did not write, and that are in the way."""
    manifest_differs: bool = False

    @property
    def blocked(self) -> bool:
        return bool(self.edited or self.foreign)

    @property
    def up_to_date(self) -> bool:
        return not (self.written or self.removed or self.blocked or self.manifest_differs)


@dataclass(frozen=True)
class FolderUpdate:
    changes: Changes
    during: Manifest
    """True at every moment of the update."""
    after: Manifest


def plan_update(
    root: Path,
    wanted: Mapping[str, str],
    before: Manifest,
    *,
    keep: Callable[[str], bool],
    force: bool,
) -> FolderUpdate:
    """Compare the files under `root` with the `wanted` digests."""
    changes = Changes()
    known = before.names()
    ours: dict[str, str] = {}
    for name in sorted(known | set(wanted)):
        path = _inside(root, name)
        exists = os.path.lexists(path)
        found = _digest_of(path)
        listed = found is not None and name in known and not path.is_symlink()
        if found and listed and (before.recorded(name, found) or (force and name in wanted)):
            ours[name] = found

        if name not in wanted:
            if name in ours:
                (changes.kept if keep(name) else changes.removed).append(name)
            elif exists:
                changes.released.append(name)
        elif found == wanted[name]:
            changes.unchanged.append(name)
        elif name in ours or not exists:
            changes.written.append(name)
        elif listed:
            changes.edited.append(name)
        else:
            changes.foreign.append(name)

    after = Manifest({**{name: ours[name] for name in changes.kept}, **wanted})
    changes.manifest_differs = after != before
    pending = {name: wanted[name] for name in changes.written}
    return FolderUpdate(changes, Manifest(ours, pending, before.release, before.users), after)


def _digest_of(path: Path) -> str | None:
    try:
        return digest(path.read_bytes()) if path.is_file() else None
    except FileNotFoundError:  # another run has just removed it
        return None


def _inside(root: Path, name: str) -> Path:
    path = root / name
    if not Path(os.path.realpath(path.parent)).is_relative_to(os.path.realpath(root)):
        raise OutputError(
            "is a link that leads out of the output folder; remove it or choose another folder",
            path.parent,
        )
    return path

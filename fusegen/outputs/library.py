"""The files of one C library, in a folder that other libraries and their headers share."""

import re
from collections.abc import Mapping
from pathlib import Path

from fusegen.errors import UsageError
from fusegen.outputs.changes import Changes
from fusegen.outputs.folder import OutputFolder

_NAME = re.compile(r"(?!fusegen(_|$))[a-z][a-z0-9_]*", re.ASCII | re.IGNORECASE)
_LONGEST_NAME = 200  # with a suffix, still a file name


def default_name(title: str) -> str:
    name = re.sub(r"[^a-z0-9]+", "_", title.lower())[: _LONGEST_NAME // 2].strip("_")
    return name if _NAME.fullmatch(name) else f"model_{name}".rstrip("_")


def check_name(name: str) -> None:
    if not (_NAME.fullmatch(name) and len(name) <= _LONGEST_NAME):
        raise UsageError(
            f"`name` must be a C identifier that starts with a letter, and not with fusegen; "
            f"for {name!r}, try {default_name(name)}"
        )


def write_sets(
    root: Path, sets: Mapping[str, Mapping[str, str]], *, check: bool, force: bool
) -> Changes:
    """Update several sets of files, given by the name of each one's manifest, or just `check`."""
    folders = {OutputFolder(root, manifest, force=force): sets[manifest] for manifest in sets}
    changes = {folder: folder.compare(files) for folder, files in folders.items()}
    if not check:
        # A set that must refuse goes first, so that nothing is written.
        order = sorted(folders, key=lambda folder: not changes[folder].blocked)
        changes = {folder: folder.update(folders[folder]) for folder in order}
    merged = Changes(manifest_differs=any(each.manifest_differs for each in changes.values()))
    for each in changes.values():
        for kind, names in vars(each).items():
            if isinstance(names, list):
                getattr(merged, kind).extend(names)
    return merged

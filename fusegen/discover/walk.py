"""Find the metafiles and exported models under a folder."""

import os
from collections import deque
from collections.abc import Callable, Iterator
from pathlib import Path

from fusegen.discover import codebases, exported, metafiles

# In a checkout these hold data sets of a million files, or second copies of the configs.
_SKIPPED_IN_CODEBASE = frozenset({"data", "work_dirs", "build"})
_ALWAYS_SKIPPED = frozenset({"__pycache__", "node_modules"})


def walk(top: Path, warn: Callable[[str], None]) -> list[Path]:
    """Return every metafile and pipeline.json in order. A folder is entered once, by any name."""
    found = []
    for entry in _files(top, warn):
        name = entry.name.lower()
        if name == exported.PIPELINE_FILE:
            path = Path(entry.path)
            if path.parent == top or exported.is_model_folder(path.parent):
                found.append(path)
        elif name.endswith(metafiles.SUFFIXES) and metafiles.is_metafile(Path(entry.path)):
            found.append(Path(entry.path))
    return sorted(found)


def configs_by_name(root: Path) -> dict[str, Path]:
    """Index a codebase's configs by file name, to say where one that has moved may be."""
    entries = _files(root / "configs", lambda _: None)
    return {entry.name: Path(entry.path) for entry in entries if entry.name.endswith(".py")}


def _files(top: Path, warn: Callable[[str], None]) -> Iterator[os.DirEntry[str]]:
    # A link to a folder above `top` would lead out of it as well as round in a loop.
    seen = set(map(str, top.resolve().parents))
    pending = deque([(str(top), False)])
    while pending:
        folder, in_codebase = pending.popleft()
        real = os.path.realpath(folder)
        if real in seen:
            continue
        seen.add(real)
        try:
            with os.scandir(folder) as listing:
                entries = sorted(listing, key=lambda entry: entry.name)
        except OSError as error:
            warn(f"{folder}: cannot list the folder: {error.strerror}")
            continue
        names = {entry.name for entry in entries}
        if folder != str(top) and _is_foreign(names):
            continue
        is_root = codebases.INDEX_FILE in names or "configs" in names
        subfolders = []
        for entry in entries:
            if not _is_folder(entry):
                if not entry.name.startswith("."):
                    yield entry
            elif _is_entered(entry.name, is_root, in_codebase):
                subfolders.append(entry)
        inside = in_codebase or is_root
        # Links wait until the end, so that a folder goes by its real name if it has one here.
        pending.extendleft((e.path, inside) for e in reversed(subfolders) if not e.is_symlink())
        pending.extend((e.path, inside) for e in subfolders if e.is_symlink())


def _is_folder(entry: os.DirEntry[str]) -> bool:
    try:
        return entry.is_dir()
    except OSError:  # A link to itself.
        return False


def _is_entered(name: str, in_root: bool, in_codebase: bool) -> bool:
    if name == ".mim":
        return not in_codebase
    hidden = name.startswith(".")
    return not (hidden or name in _ALWAYS_SKIPPED or (in_root and name in _SKIPPED_IN_CODEBASE))


def _is_foreign(names: set[str]) -> bool:
    """Recognise a Python environment, or MMDeploy's checkout with its test models."""
    return "pyvenv.cfg" in names or "conda-meta" in names or {"csrc", "mmdeploy"} <= names

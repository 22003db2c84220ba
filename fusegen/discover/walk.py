"""Find the metafiles, exported models and configs under a folder."""

import os
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from fusegen.discover import codebases, exported, files, metafiles
from fusegen.discover.codebases import CONFIG_FOLDERS
from fusegen.discover.libraries import reader as libraries

# In a checkout these hold data sets of a million files, or second copies of the configs.
_SKIPPED_IN_CODEBASE = frozenset({"data", "work_dirs", "build"})
_ALWAYS_SKIPPED = frozenset({"__pycache__", "node_modules"})
_CODEBASE_FILES = (*CONFIG_FOLDERS, codebases.INDEX_FILE)
_PROJECT_FILES = (*_CODEBASE_FILES, "setup.py", "pyproject.toml", ".git")


@dataclass(frozen=True)
class Contents:
    models: list[Path]
    """Every metafile, export and library's model, in order."""
    python: list[str]
    """The Python files that may be configs, in order."""
    is_loose: bool
    """Those lie in no folder that is named for configs, so scripts may be among them."""


@dataclass(frozen=True)
class _Folder:
    files: list[os.DirEntry[str]]
    is_project: bool
    in_configs: bool
    """It is a `configs` folder, or under one and outside `_base_`."""


def walk(top: Path, warn: Callable[[str], None]) -> Contents:
    """A folder is entered once, by any name. `top` counts as `configs` if nothing else does."""
    found, configs, loose, library_folders = [], [], [], set()
    is_loose = True
    for folder in _folders(top, warn):
        is_loose = is_loose and not (folder.is_project or folder.in_configs)
        for entry in folder.files:
            name = entry.name.lower()
            if name.endswith(".py") and name != "__init__.py":
                if folder.in_configs:
                    configs.append(entry.path)
                elif is_loose and "_base_" not in Path(entry.path).relative_to(top).parts:
                    loose.append(entry.path)
            elif name == exported.PIPELINE_FILE:
                path = Path(entry.path)
                if path.parent == top or exported.is_model_folder(path.parent):
                    found.append(path)
            elif name.endswith(metafiles.SUFFIXES) and metafiles.is_metafile(Path(entry.path)):
                found.append(Path(entry.path))
            elif name in libraries.FILE_NAMES or name.endswith(".onnx"):
                library_folders.add(Path(entry.path).parent)
    found += [file for folder in library_folders for file in libraries.model_files(folder)]
    return Contents(sorted(found), sorted(loose if is_loose else configs), is_loose)


def configs_by_name(root: Path, walked: list[str]) -> dict[str, str]:
    """Index a codebase's configs by file name, to say where one that has moved may be."""
    folder = root / "configs"
    paths = [path for path in walked if path.startswith(f"{folder}{os.sep}")]
    return {
        path.rpartition(os.sep)[2]: path for path in paths or walk(folder, lambda _: None).python
    }


def _folders(top: Path, warn: Callable[[str], None]) -> Iterator[_Folder]:
    # A link to a folder above `top` would lead out of it as well as round in a loop.
    seen = set(map(str, top.resolve().parents))
    pending = deque([(str(top), False, _starts_in_configs(top))])
    while pending:
        folder, in_codebase, in_configs = pending.popleft()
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
        is_root = not names.isdisjoint(_CODEBASE_FILES)
        in_configs = _holds_configs(os.path.basename(folder), names, in_configs)  # noqa: PTH119
        visible, subfolders = [], []
        for entry in entries:
            if not _is_folder(entry):
                if not entry.name.startswith("."):
                    visible.append(entry)
            elif _is_entered(entry.name, is_root, in_codebase):
                subfolders.append(entry)
        yield _Folder(visible, not names.isdisjoint(_PROJECT_FILES), in_configs)
        state = in_codebase or is_root, in_configs
        # Links wait until the end, so that a folder goes by its real name if it has one here.
        pending.extendleft((e.path, *state) for e in reversed(subfolders) if not e.is_symlink())
        pending.extend((e.path, *state) for e in subfolders if e.is_symlink())


def _holds_configs(name: str, names: set[str], parent_does: bool) -> bool:
    """A repository that is itself kept in a folder named `configs` has scripts at its top."""
    is_project = not names.isdisjoint(_PROJECT_FILES)
    return name in CONFIG_FOLDERS or (parent_does and name != "_base_" and not is_project)


def _starts_in_configs(top: Path) -> bool:
    inside = False
    for folder in reversed(top.parents):
        if inside or folder.name in CONFIG_FOLDERS:
            inside = _holds_configs(folder.name, {p.name for p in files.children(folder)}, inside)
    return inside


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

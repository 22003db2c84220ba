"""Find the metafiles, exported models and configs under a folder."""

import os
from collections import deque
from collections.abc import Callable, Iterator
from pathlib import Path

from fusegen.discover import codebases, exported, files, metafiles
from fusegen.discover.libraries import reader as libraries

# In a checkout these hold data sets of a million files, or second copies of the configs.
_SKIPPED_IN_CODEBASE = frozenset({"data", "work_dirs", "build"})
_ALWAYS_SKIPPED = frozenset({"__pycache__", "node_modules"})
_PROJECT_FILES = ("configs", "setup.py", "pyproject.toml", ".git", codebases.INDEX_FILE)


def walk(top: Path, warn: Callable[[str], None]) -> tuple[list[Path], list[str]]:
    """Return every metafile, export and library's model, and every Python config, each in order.

    A folder is entered once, by any name.
    """
    found, configs, folders = [], [], set()
    for entry, in_configs in _files(top, warn):
        name = entry.name.lower()
        if in_configs and name.endswith(".py") and name != "__init__.py":
            configs.append(entry.path)
        elif name == exported.PIPELINE_FILE:
            path = Path(entry.path)
            if path.parent == top or exported.is_model_folder(path.parent):
                found.append(path)
        elif name.endswith(metafiles.SUFFIXES) and metafiles.is_metafile(Path(entry.path)):
            found.append(Path(entry.path))
        elif name in libraries.FILE_NAMES or name.endswith(".onnx"):
            folders.add(Path(entry.path).parent)
    found += [file for folder in folders for file in libraries.model_files(folder)]
    return sorted(found), sorted(configs)


def configs_by_name(root: Path, walked: list[str]) -> dict[str, str]:
    """Index a codebase's configs by file name, to say where one that has moved may be."""
    folder = f"{root / 'configs'}{os.sep}"
    paths = [path for path in walked if path.startswith(folder)] or walk(
        Path(folder), lambda _: None
    )[1]
    return {path.rpartition(os.sep)[2]: path for path in paths}


def _files(top: Path, warn: Callable[[str], None]) -> Iterator[tuple[os.DirEntry[str], bool]]:
    """Yield each file, and whether it is under a `configs` folder and outside `_base_`."""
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
        is_root = codebases.INDEX_FILE in names or "configs" in names
        in_configs = _holds_configs(os.path.basename(folder), names, in_configs)  # noqa: PTH119
        subfolders = []
        for entry in entries:
            if not _is_folder(entry):
                if not entry.name.startswith("."):
                    yield entry, in_configs
            elif _is_entered(entry.name, is_root, in_codebase):
                subfolders.append(entry)
        state = in_codebase or is_root, in_configs
        # Links wait until the end, so that a folder goes by its real name if it has one here.
        pending.extendleft((e.path, *state) for e in reversed(subfolders) if not e.is_symlink())
        pending.extend((e.path, *state) for e in subfolders if e.is_symlink())


def _holds_configs(name: str, names: set[str], parent_does: bool) -> bool:
    """A repository that is itself kept in a folder named `configs` has scripts at its top."""
    is_project = not names.isdisjoint(_PROJECT_FILES)
    return name == "configs" or (parent_does and name != "_base_" and not is_project)


def _starts_in_configs(top: Path) -> bool:
    inside = False
    for folder in reversed(top.parents):
        if inside or folder.name == "configs":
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

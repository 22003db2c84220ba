"""Find a codebase on disk, from a file in it or from its package's name, without importing it."""

import re
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path

from fusegen.discover import files
from fusegen.errors import SourceError

INDEX_FILE = "model-index.yml"
CONFIG_FOLDERS = ("configs", "local_configs")
CONFIG_SUFFIXES = (".py", ".json", ".yml", ".yaml")

_REPOSITORIES = {
    "mmaction": "mmaction2",
    "mmcls": "mmclassification",
    "mmdet": "mmdetection",
    "mmdet3d": "mmdetection3d",
    "mmedit": "mmediting",
    "mmseg": "mmsegmentation",
}
# mmpretrain has most of mmcls 1.x's configs, under the same names.
_SUCCESSORS = {"mmcls": "mmpretrain"}
_REFERENCE = re.compile(r"([A-Za-z_]\w*)::(.+)", re.ASCII)
_SCOPE = re.compile(rb"^default_scope\s*=\s*['\"](\w+)['\"]", re.MULTILINE)


def is_reference(source: str) -> bool:
    """Say whether this has the form `package::path`."""
    return _REFERENCE.fullmatch(source) is not None


def package_name(name: str) -> str:
    """Return `mmdet` for `mmdet` and for `MMDetection`."""
    name = name.lower()
    return next((package for package, known in _REPOSITORIES.items() if known == name), name)


def root_of(folder: Path) -> Path:
    """Return the top of the codebase that holds this folder, or failing that the folder."""
    ancestors = (folder, *folder.parents)
    for ancestor in ancestors:
        if files.is_file(ancestor / INDEX_FILE):
            return ancestor
        # A checkout's projects/NAME/configs belong to the checkout.
        if ancestor.name in CONFIG_FOLDERS and "projects" not in ancestor.parts[-3:-2]:
            return ancestor.parent
        if ancestor.name == "projects" and files.is_folder(ancestor.with_name("configs")):
            return ancestor.parent
    return folder


def display_name(root: Path) -> str:
    """Return the folder's name. An installed package keeps its zoo in `.mim`."""
    return root.parent.name if root.name == ".mim" else root.name


def installed_folder(package: str) -> Path | None:
    try:
        spec = find_spec(package)
    except (ImportError, ValueError):
        return None
    folders = spec.submodule_search_locations if spec else None
    return files.absolute(next(iter(folders))) if folders else None


def find_config(reference: str, near: Path, *, installed_first: bool = False) -> Path:
    """Resolve `package::path` in the checkouts around the folder `near`, or in the package."""
    match = _REFERENCE.fullmatch(reference)
    if match is None:
        raise SourceError("write this as package::folder/config.py", reference)
    package, relative = package_name(match[1]), match[2].replace("\\", "/")
    if not relative.lower().endswith(CONFIG_SUFFIXES):
        relative += ".py"
    roots = _roots(package, near, installed_first, reference)
    for root in roots:
        if files.is_file(path := files.absolute(root / "configs" / relative)):
            return path
    if roots:
        raise SourceError(
            f"there is no {relative} in {roots[0] / 'configs'}; check the name", reference
        )
    raise SourceError(
        f"{package} is neither installed nor checked out beside {root_of(near)}; "
        f"install it (--no-deps will do) or clone {_REPOSITORIES.get(package, package)} there",
        reference,
    )


def find_package(package: str, near: Path) -> Path | None:
    """Return the folder of a package's Python source, where lazy-import configs keep bases."""
    enclosing = (up for up in (near, *near.parents) if up.name == package)
    sources = *enclosing, *(root / package for root in _named_checkouts(package, near))
    found = next((folder for folder in sources if files.is_file(folder / "__init__.py")), None)
    if found := found or installed_folder(package):
        return found
    forks = (root / package for root in _renamed_checkout(package, near, package))
    return next(filter(files.is_folder, forks), None)


def _roots(package: str, near: Path, installed_first: bool, reference: str) -> list[Path]:
    """Return where the package's configs are. A fork counts only if nothing else is the package."""
    for name in filter(None, (package, _SUCCESSORS.get(package))):
        checkouts, installed = _named_checkouts(name, near), list(_installed_zoos(name))
        known = installed + checkouts if installed_first else checkouts + installed
        if roots := known or _renamed_checkout(name, near, reference):
            return roots
    return []


def _installed_zoos(package: str) -> Iterator[Path]:
    folder = installed_folder(package)
    # An editable install may lack `.mim`, but then it lies in its checkout.
    for root in (folder / ".mim", folder.parent) if folder else ():
        if files.is_folder(root / "configs"):
            yield root


def _named_checkouts(package: str, near: Path) -> list[Path]:
    """Return the checkout that `near` is in, if it has the package, and those named after it."""
    own = [up for up in (near, *near.parents) if files.is_file(up / package / "__init__.py")]
    named = [folder for folder in _nearby(near) if package_name(folder.name) == package]
    return [folder for folder in (*own[:1], *named) if files.is_folder(folder / "configs")]


def _renamed_checkout(package: str, near: Path, reference: str) -> list[Path]:
    """Return the one folder nearby that is the package by its content, if there is one."""
    zoos = (folder for folder in _nearby(near) if files.is_folder(folder / "configs"))
    found = {folder.resolve(): folder for folder in zoos if _is_checkout_of(package, folder)}
    if len(found) > 1:
        raise SourceError(
            f"{' and '.join(map(str, found.values()))} could each be {package}; install the right "
            f"one (--no-deps will do), or rename it to {_REPOSITORIES.get(package, package)}",
            reference,
        )
    return list(found.values())


def _nearby(near: Path) -> tuple[Path, ...]:
    root = root_of(near)
    return root, *files.children(root), *files.children(root.parent)


def _is_checkout_of(package: str, folder: Path) -> bool:
    if files.is_file(folder / package / "__init__.py"):
        return True
    try:
        scope = _SCOPE.search(files.read_bytes(folder / "configs/_base_/default_runtime.py"))
    except SourceError:
        return False
    return scope is not None and scope[1].decode() == package

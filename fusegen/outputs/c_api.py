"""The files of one C library, in a folder that other libraries and their headers share."""

import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from fusegen.emit.render import headers_of
from fusegen.errors import UsageError
from fusegen.outputs.changes import Changes
from fusegen.outputs.folder import OutputFolder
from fusegen.outputs.header_sets import NAMESPACES, HeaderSet, included_by, sources_in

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
    """Update a library's own files and then its headers, each given by its manifest, or `check`.

    The headers that NAME.h includes stay in `fusegen/`, and are the newest for every library, so
    that a program sees one version of each struct. The others stay while a source includes them.
    """
    (own_manifest, own), (shared_manifest, headers) = sets.items()
    library = OutputFolder(root, own_manifest, force=force)
    shared = OutputFolder(root, shared_manifest, force=force)
    replaced = {*own, *library.read_manifest().names()}
    others = (path for path in sources_in(root) if path.name not in replaced)
    needed = included_by(others, root, shared.read_manifest().names())
    shared = replace(shared, keep=frozenset(needed))
    private = HeaderSet(headers, NAMESPACES)
    public = headers_of(*(text for name, text in own.items() if name.endswith(".h")))
    folders = {
        library: {
            name: text if name.endswith(".h") else private.adopt(text) for name, text in own.items()
        },
        shared: public | private.files(headers),
    }
    changes = {folder: folder.compare(files) for folder, files in folders.items()}
    if not check:
        # A set that must refuse goes first, so that nothing is written.
        order = sorted(folders, key=lambda folder: not changes[folder].blocked)
        changes = {folder: folder.update(folders[folder]) for folder in order}
    changes[shared].removed.clear()  # Headers that nothing includes any more are no news.
    merged = Changes(manifest_differs=any(each.manifest_differs for each in changes.values()))
    for each in changes.values():
        for kind, names in vars(each).items():
            if isinstance(names, list):
                getattr(merged, kind).extend(names)
    return merged

"""Snapshots of an output folder."""

from fusegen.outputs.folder import LOCK

MANIFEST = "fusegen-manifest.json"


def _files(root):
    paths = (path for path in root.rglob("*") if path.is_file() and path.name != LOCK)
    return {path.relative_to(root).as_posix(): path for path in paths}


def contents(root):
    """The text of every file but the bookkeeping."""
    return {
        name: path.read_text("utf-8") for name, path in _files(root).items() if name != MANIFEST
    }


def identities(root):
    """What changes when a file is replaced or touched."""
    return {
        name: (path.stat().st_ino, path.stat().st_mtime_ns) for name, path in _files(root).items()
    }

"""The record of which files in a folder fusegen wrote. See docs/formats.md."""

import hashlib
import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from fusegen._version import __version__
from fusegen.errors import OutputError

FORMAT_VERSION = 1

# No part starts with a dot, so a name can neither climb out of the folder nor hide in it.
_NAME = re.compile(r"\w[\w.+-]*(/\w[\w.+-]*)*", re.ASCII)
_REMEDY = "restore it, or delete it together with the generated files, and run the command again"


def is_plain_name(name: str) -> bool:
    """Tell whether a relative path means the same place, inside its folder, on every system."""
    return _NAME.fullmatch(name) is not None


def digest(content: bytes) -> str:
    """Hash a text file. A checkout that turns its line ends into CRLF has not edited it."""
    return hashlib.sha256(content.replace(b"\r\n", b"\n")).hexdigest()


@dataclass(frozen=True)
class Manifest:
    files: Mapping[str, str] = field(default_factory=dict)
    """The digest of each file, by its relative path."""
    pending: Mapping[str, str] = field(default_factory=dict)
    """The digests that a run was about to write, so that its files are known if it is killed."""
    release: str = __version__
    users: Mapping[str, list[str]] | None = field(default=None, compare=False)
    """For each kernel's tag, the configs that it serves. It does not make a folder out of date."""

    def names(self) -> set[str]:
        return {*self.files, *self.pending}

    def recorded(self, name: str, found: str) -> bool:
        """Tell whether fusegen wrote the content with this digest under this name."""
        return found in (self.files.get(name), self.pending.get(name))

    def to_bytes(self) -> bytes:
        document: dict[str, object] = {
            "version": FORMAT_VERSION,
            "fusegen": self.release,
            "files": dict(sorted(self.files.items())),
        }
        if self.users is not None:
            document["users"] = self.users
        if self.pending:
            document["pending"] = dict(sorted(self.pending.items()))
        return (json.dumps(document, indent=2) + "\n").encode()


def read_manifest(path: Path) -> Manifest:
    """Read a manifest. A missing one lists no files."""
    try:
        document = json.loads(path.read_bytes())
    except FileNotFoundError:
        return Manifest()
    except (ValueError, RecursionError) as error:
        raise OutputError(f"the manifest is not JSON ({error}); {_REMEDY}", path) from None

    match document:
        case {"version": int(version)} if version > FORMAT_VERSION:
            raise OutputError(f"manifest format {version} needs a newer fusegen; upgrade it", path)
        case {"version": version, "fusegen": str(release), "files": files} if (
            version == FORMAT_VERSION
        ):
            pending = document.get("pending", {})
            return Manifest(
                _digests(files, path), _digests(pending, path), release, _users(document)
            )
    raise OutputError(f"the manifest lacks its version or its list of files; {_REMEDY}", path)


def _users(document: dict[str, Any]) -> dict[str, list[str]] | None:
    users = document.get("users")
    if not isinstance(users, dict) or not all(isinstance(each, list) for each in users.values()):
        return None
    return {tag: list(map(str, configs)) for tag, configs in users.items()}


def _digests(table: object, path: Path) -> dict[str, str]:
    if not isinstance(table, dict):
        raise OutputError(f"the manifest's list of files is damaged; {_REMEDY}", path)
    for name, value in table.items():
        if not is_plain_name(name) or not isinstance(value, str):
            raise OutputError(f"fusegen never wrote the entry {name!r}; {_REMEDY}", path)
    return table

"""Which kernels of earlier runs stay in an output folder."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import PurePosixPath

from fusegen.discover.kinds import SourceKind
from fusegen.emit.render import SUFFIXES, headers_of
from fusegen.outputs import OutputFolder
from fusegen.outputs.manifest import Manifest
from fusegen.sdk.opfuse.program import HEADER as OPFUSE_HEADER
from fusegen.sdk.selection import Selection

_TAG = re.compile(r"[0-9a-f]{64}")


def plan(
    folder: OutputFolder, generated: Mapping[str, str], selections: Sequence[Selection]
) -> tuple[OutputFolder, dict[str, str]]:
    """Return the folder, set to keep what must stay, and the files to write to it."""
    before = folder.read_manifest()
    retained = _retained(before, selections, everything=bool(folder.keep))
    users = {tag: set(configs) for tag, configs in retained.items()}
    for selection in selections:
        if selection.kernel:
            users.setdefault(selection.kernel.tag, set()).add(selection.model.config)
    folder = replace(folder, users={tag: sorted(users[tag]) for tag in sorted(users)})

    kept = {name for name in before.names() - generated.keys() if _tag_of(name) in retained}
    files = dict(generated)
    # Kernels that stay get new headers. tests/released compiles released kernels with them.
    for name in [name for name in kept if name.endswith(tuple(SUFFIXES.values()))]:
        with suppress(OSError):  # It is gone, or the folder will report it.
            text, directory = (folder.root / name).read_text("utf-8", "replace"), name.split("/")[0]
            files |= {f"{directory}/{path}": code for path, code in headers_of(text).items()}
            kept |= {f"{directory}/{OPFUSE_HEADER}"} if OPFUSE_HEADER in text else set()
    return replace(folder, keep=kept), files


def _tag_of(name: str) -> str | None:
    found = _TAG.match(PurePosixPath(name).name)
    return found[0] if found else None


def _retained(
    before: Manifest, selections: Sequence[Selection], everything: bool
) -> dict[str, list[str]]:
    """Return the earlier kernels that stay, each with the configs that it stays for."""
    listed = {each.model.config for each in selections}
    unreadable = {each.model.config for each in selections if each.is_unreadable}
    # Any model that is no longer listed may have been in a metafile that cannot be read.
    lost_metafile = any(each.model.kind is SourceKind.METAFILE for each in selections)
    current = {each.kernel.tag for each in selections if each.kernel}
    retained = {}
    for tag in filter(None, map(_tag_of, before.names())):
        # A manifest from 0.1.0 does not say who had a kernel, so any unreadable model may have.
        unknown = [] if tag in current else sorted(unreadable)
        had = unknown if before.users is None else before.users.get(tag, [])
        stays = [
            c for c in had if everything or c in unreadable or (lost_metafile and c not in listed)
        ]
        if stays or everything:
            retained[tag] = stays
    return retained

"""Which kernels of earlier runs stay in an output folder."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import PurePosixPath

from fusegen.discover.kinds import SourceKind
from fusegen.emit.render import SUFFIXES
from fusegen.emit.transform import TransformKernel
from fusegen.outputs import OutputFolder
from fusegen.outputs.header_sets import included_by, read_source, sources_in
from fusegen.outputs.manifest import Manifest, digest
from fusegen.sdk.emit import path_for, transform_files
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
    on_disk = {
        path.relative_to(folder.root).as_posix(): path
        for device in SUFFIXES
        for path in sources_in(folder.root / path_for(device, ""))
    }
    ours = {n for n, path in on_disk.items() if before.recorded(n, digest(read_source(path)))}
    # A Transform finds its CUDA half only if both were compiled with the same headers.
    for tag, kernel in {each.kernel.tag: each.kernel for each in selections if each.kernel}.items():
        has_half = path_for("cuda", tag + SUFFIXES["cuda"]) in kept & ours
        if has_half and isinstance(kernel, TransformKernel):
            files |= transform_files(kernel, ["cuda"])
    # A source that someone edited stays too, and needs its headers as much.
    staying = (on_disk[name] for name in on_disk.keys() - files.keys() - (ours - kept))
    return replace(folder, keep=kept | included_by(staying, folder.root, before.names())), files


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

"""List the models that some paths stand for, without loading any config."""

import glob
import os
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cache, partial
from pathlib import Path

from fusegen.discover import codebases, files, metafiles, screening, walk
from fusegen.discover.cache import Cache
from fusegen.discover.checkpoints import is_checkpoint
from fusegen.discover.kinds import SourceKind, kind_of
from fusegen.discover.libraries import hub, reader as libraries
from fusegen.discover.libraries.model import name_of
from fusegen.errors import SourceError, assert_never

_URL = re.compile(r"[A-Za-z][A-Za-z0-9+.-]+://")
_HUB_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*(@.+)?")


@dataclass(frozen=True)
class Entry:
    """A model that is yet to be read. It has a path, or else a reason."""

    codebase: str
    name: str
    config: str
    path: Path | None = None
    reason: str | None = None
    tasks: tuple[str, ...] = ()
    kind: SourceKind = SourceKind.CONFIG
    """Of `path`, or METAFILE for one that cannot be read."""


@dataclass
class Catalogue:
    entries: list[Entry] = field(default_factory=list)
    metafiles: list[Path] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    unlisted: set[str] = field(default_factory=set)
    """The configs that were found, but that no metafile lists."""
    named: set[Path] = field(default_factory=set)
    """The files that were named themselves."""


def locate(source: str | os.PathLike[str]) -> Path:
    """Return the absolute path of a file, a folder or a `package::path`, which must exist."""
    text = os.fspath(source)
    if not text:
        raise SourceError("the path is empty; name a config, a folder or package::config")
    path = files.absolute(text)
    if os.path.exists(path):  # noqa: PTH110
        return path
    if hub.is_address(text):
        return hub.fetch(text)
    if codebases.is_reference(text):
        return codebases.find_config(text, Path.cwd(), installed_first=True)
    advice = "check the path"
    if _HUB_NAME.fullmatch(text) and not (files.is_folder(path.parent) or _has_suffix(path)):
        advice += f", or for a model on the Hugging Face hub write hf://{text}"
    raise SourceError(f"no such file or folder; {advice}", text)


def _has_suffix(path: Path) -> bool:
    """A hub name may have a dot too, as in resnet50.a1_in1k."""
    suffixes = *codebases.CONFIG_SUFFIXES, ".onnx", ".fusegen"
    return path.suffix.lower() in suffixes or is_checkpoint(path)


def list_entries(sources: Iterable[str | os.PathLike[str]], all_configs: bool = False) -> Catalogue:
    """Raise SourceError for a path with no models. What two paths share is listed once."""
    lister = _Lister(all_configs)
    for source in sources:
        if not lister.add(locate(source)):
            raise SourceError(
                "there are no models here; name a codebase, a folder of configs, an exported "
                "model's folder, or a config itself",
                source,
            )
    lister.catalogue.unlisted -= {str(entry.path) for entry in lister.catalogue.entries}
    return lister.catalogue


class _Lister:
    """Each `add` method returns whether its path holds a model, new or already listed."""

    def __init__(self, all_configs: bool) -> None:
        self.catalogue = Catalogue()
        self._all_configs = all_configs
        self._cache = Cache("metafiles")
        self._has_models: dict[str, bool] = {}
        self._walked: list[str] = []
        self._configs_by_name = cache(partial(walk.configs_by_name, walked=self._walked))

    def add(self, path: Path) -> bool:
        if files.is_folder(path):
            return self._add_folder(path)
        self.catalogue.named.add(path)
        is_model = path.suffix.lower() in codebases.CONFIG_SUFFIXES or is_checkpoint(path)
        is_model = is_model or libraries.is_onnx_export(path)
        return (is_model or not files.is_file(path)) and self._add_file(path)

    def _add_folder(self, folder: Path) -> bool:
        contents = walk.walk(folder, self.catalogue.warnings.append)
        self._walked += contents.python
        # An index goes last, so that the order does not depend on whether there is one.
        in_order = sorted(contents.models, key=lambda file: file.name == codebases.INDEX_FILE)
        with_models = list(filter(self._add_file, in_order))
        listed = {str(entry.path) for entry in self.catalogue.entries}
        others = [name for name in contents.python if name not in listed]
        unlisted = screening.configs_among(others, folder, contents.is_loose)
        has_metafile = any(kind_of(file) is SourceKind.METAFILE for file in with_models)
        if has_metafile and not self._all_configs:
            self.catalogue.unlisted.update(unlisted)
        else:
            for name in unlisted:
                self._add_file(Path(name))
        return bool(with_models or unlisted) or len(others) < len(contents.python)

    def _add_file(self, path: Path, kind: SourceKind | None = None) -> bool:
        real = os.path.realpath(path)
        if real not in self._has_models:
            self._has_models[real] = False  # An index may import itself.
            self._has_models[real] = self._add_kind(path, kind or kind_of(path))
        return self._has_models[real]

    def _add_kind(self, path: Path, kind: SourceKind) -> bool:
        match kind:
            case SourceKind.METAFILE:
                return self._add_metafile(path)
            case SourceKind.EXPORT:
                entry = Entry(path.parent.name, path.parent.name, path.name, path, kind=kind)
            case SourceKind.LIBRARY:
                entry = Entry(name_of(path), name_of(path), path.name, path, kind=kind)
            case SourceKind.CONFIG | SourceKind.CHECKPOINT:
                root = codebases.root_of(path.parent)
                config = path.relative_to(root).as_posix()
                entry = Entry(codebases.display_name(root), path.stem, config, path, kind=kind)
            case _:
                assert_never(kind)
        self.catalogue.entries.append(entry)
        return True

    def _add_metafile(self, path: Path) -> bool:
        root = codebases.root_of(path.parent)
        codebase, own_name = codebases.display_name(root), path.relative_to(root).as_posix()
        if files.is_file(path):
            self.catalogue.metafiles.append(path)
        try:
            metafile = metafiles.read_metafile(path, self._cache)
        except SourceError as error:
            entry = Entry(codebase, own_name, own_name, None, str(error), kind=SourceKind.METAFILE)
            self.catalogue.entries.append(entry)
            return True

        for number, listing in enumerate(metafile.models, 1):
            config, reason = None, None
            try:
                config = self._find_config(listing.config, path, root)
            except SourceError as error:
                reason = f"{path}: model {number}: {error}"
            name = listing.name or (config.stem if config else f"{own_name} #{number}")
            self.catalogue.entries.append(
                Entry(codebase, name, listing.config, config, reason, listing.tasks)
            )
        imported = sum(self._add_import(name, path) for name in metafile.imports)
        return bool(metafile.models or imported)

    def _add_import(self, name: str, index: Path) -> bool:
        pattern = name.replace("\\", "/")
        is_pattern = "*" in pattern and "\0" not in pattern
        names = glob.glob(pattern, root_dir=index.parent) if is_pattern else [pattern]  # noqa: PTH207
        paths = [path for name in sorted(names) if (path := _existing(index.parent, name))]
        if not paths:
            self.catalogue.warnings.append(f"{index}: it imports {name}, which does not exist")
        paths = [path for path in paths if not metafiles.is_page(path.name)]
        return sum(self._add_file(path, SourceKind.METAFILE) for path in paths) > 0

    def _find_config(self, config: str, metafile: Path, root: Path) -> Path:
        if not config:
            raise SourceError("it has no `Config` path")
        if _URL.match(config):
            raise SourceError(f"`Config` is a URL, {config}; download the file and name it instead")
        if codebases.is_reference(config):
            return codebases.find_config(config, metafile.parent)
        relative = config.replace("\\", "/")
        # OpenMMLab's paths start at the codebase. A hand-written one may start at the metafile,
        # or above any of the folders that it lies in.
        if path := _existing(root, relative):
            return path
        first = relative.partition("/")[0]
        for folder in (
            metafile.parent,
            *(up.parent for up in metafile.parents if up.name == first),
        ):
            if path := _existing(folder, relative):
                return path
        same_name = self._configs_by_name(root).get(relative.rpartition("/")[2])
        advice = (
            f"it may mean {Path(same_name).relative_to(root).as_posix()}" if same_name else "fix it"
        )
        raise SourceError(f"`Config` names {config}, which is not a file; {advice}")


def _existing(folder: Path, relative: str) -> Path | None:
    path = files.absolute(os.path.join(folder, relative))  # noqa: PTH118
    return path if files.is_file(path) else files.find_file(path.parent, path.name)

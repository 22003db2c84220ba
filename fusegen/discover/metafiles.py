"""Read OpenMMLab metafiles: YAML lists of models, each with the path of its config."""

import json
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from fusegen.discover import codebases, dependencies, files, limits
from fusegen.discover.cache import Cache
from fusegen.errors import SourceError, blaming

SUFFIXES = (".yml", ".yaml")

_STEMS = ("metafile", "model-index")
_TOP_KEY = re.compile(r"""^["']?(?:Models|Collections|Import)["']?[ \t]*:""", re.MULTILINE)
_NULLS = ("", "~", "null", "Null", "NULL")


@dataclass(frozen=True)
class Listing:
    """One entry of `Models`. What it leaves out is empty."""

    name: str
    config: str
    tasks: tuple[str, ...]


@dataclass(frozen=True)
class Metafile:
    models: tuple[Listing, ...]
    imports: tuple[str, ...]
    """The metafiles that a model-index.yml names."""


def is_metafile(path: Path) -> bool:
    """Tell a metafile from other YAML. Two codebases name theirs after the model."""
    if path.suffix.lower() not in SUFFIXES:
        return False
    if path.stem.lower() in _STEMS:
        return True
    try:
        data = files.read_bytes(path)
    except SourceError:
        # Among configs it probably is one, so report its error.
        return any(name in path.parts for name in codebases.CONFIG_FOLDERS)
    text = data.decode(json.detect_encoding(data), "replace").replace("\r", "\n")
    return _TOP_KEY.search(text) is not None


def read_metafile(path: Path, cache: Cache) -> Metafile:
    data = files.read_bytes(path)
    digest = dependencies.digest(data)
    stored = json.loads(cache.get(str(path)) or "{}")
    if stored.get("digest") != digest:
        with blaming(path):
            stored = {"digest": digest, **_summarise(parse_yaml(files.decode(data, path)))}
        cache.put(str(path), json.dumps(stored).encode())
    models = (Listing(name, config, tuple(tasks)) for name, config, tasks in stored["models"])
    return Metafile(tuple(models), tuple(stored["imports"]))


def _summarise(document: Any) -> dict[str, Any]:
    if isinstance(document, str):
        raise SourceError("a metafile must be a mapping with a `Models` list")
    entries = document if isinstance(document, list) else _field(document, "models")
    imports = _as_list(_field(document, "import"))
    return {
        "models": [_listing(entry) for entry in _as_list(entries) if not is_page(entry)],
        "imports": [name for name in imports if isinstance(name, str) and not is_page(name)],
    }


def is_page(name: Any) -> bool:
    """The format lets an index name Markdown pages, as timm's does. They have no configs."""
    return _text(name).lower().endswith((".md", ".mdx", ".markdown"))


def _listing(entry: Any) -> tuple[str, str, list[str]]:
    results = _as_list(_field(entry, "results"))
    tasks = {_text(_field(result, "task")) for result in results} - {""}
    return _text(_field(entry, "name")), _text(_field(entry, "config")), sorted(tasks)


def _field(mapping: Any, key: str) -> Any:
    return mapping.get(key) if isinstance(mapping, dict) else None


def _as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [] if value is None else [value]


def _text(value: Any) -> str:
    return value.strip() if isinstance(value, str) else ""


def parse_yaml(text: str) -> Any:
    """Build dicts with lower-case keys, lists and strings from the parser's events.

    PyYAML's own composer recurses in C, so deep nesting would crash it before a limit could apply.
    Tags are never acted on, and a name such as 1.10 stays as it was written.
    """
    import yaml

    anchors: dict[str, Any] = {}
    documents: list[Any] = []
    open_nodes: list[tuple[str | None, list[Any]]] = [(None, documents)]
    aliases = size = 0
    try:
        for event in yaml.parse(text, getattr(yaml, "CSafeLoader", yaml.SafeLoader)):
            value: Any
            if isinstance(event, yaml.ScalarEvent):
                anchor = event.anchor
                value = None if not event.style and event.value in _NULLS else event.value
            elif isinstance(event, yaml.CollectionStartEvent):
                open_nodes.append((event.anchor, []))
                if len(open_nodes) > limits.NESTING + 1:
                    raise SourceError(f"values are nested more than {limits.NESTING} deep")
                continue
            elif isinstance(event, yaml.CollectionEndEvent):
                anchor, items = open_nodes.pop()
                value = _mapping(items) if isinstance(event, yaml.MappingEndEvent) else items
            elif isinstance(event, yaml.AliasEvent):
                if event.anchor not in anchors:
                    raise SourceError(f"the alias *{event.anchor} has no complete anchor before it")
                anchor, value = None, anchors[event.anchor]
                aliases += 1
                size += len(value or ())
                if aliases > limits.YAML_ALIASES or size > limits.FILE_BYTES:
                    raise SourceError(
                        f"its aliases pass the limit of {limits.YAML_ALIASES:,}, or repeat too much"
                    )
            else:
                continue
            if anchor:
                anchors[anchor] = value
            open_nodes[-1][1].append(value)
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        place = f"line {mark.line + 1}: " if mark else ""
        problem = getattr(error, "problem", None) or str(error).partition("\n")[0]
        raise SourceError(f"{place}not valid YAML: {problem}") from None
    documents = [document for document in documents if document is not None]
    if len(documents) > 1:
        raise SourceError("it holds several YAML documents; put each in a file of its own")
    return documents[0] if documents else None


def _mapping(items: list[Any]) -> dict[str, Any]:
    pairs = zip(items[::2], items[1::2], strict=True)
    mapping = {key.lower(): value for key, value in pairs if isinstance(key, str)}
    for merged in _as_list(mapping.pop("<<", None)):
        if isinstance(merged, dict):
            mapping = merged | mapping
    return mapping

"""A user's changes to a config: mmengine's `cfg_options`, and aliases for custom classes."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from fusegen.discover.configs.plain import to_plain
from fusegen.discover.configs.values import DELETE
from fusegen.discover.nesting import inner_steps
from fusegen.errors import InputError, SourceError


@dataclass(frozen=True)
class Overrides:
    cfg_options: Mapping[str, Any] = field(default_factory=dict)
    """Values as JSON holds them, by dotted key."""
    aliases: Mapping[str, str | None] = field(default_factory=dict)
    """The stock type that a custom one equals, or None for a step that leaves the image alone."""

    @classmethod
    def of(cls, cfg_options: object, aliases: object) -> "Overrides":
        """Return a caller's arguments, checked. Either may be None."""
        options, names = _by_name("cfg_options", cfg_options), _by_name("aliases", aliases)
        for name, stock in names.items():
            if not isinstance(stock, str | None):
                raise InputError(
                    f"the alias of {name} must be a type's name or None, not {stock!r}"
                )
        return cls(to_plain(options), {name: stock or None for name, stock in names.items()})

    def __bool__(self) -> bool:
        return bool(self.cfg_options or self.aliases)

    def apply(self, values: dict[str, Any]) -> tuple[dict[str, Any], list[str]]:
        """Return a changed copy of a config's values, and warnings of overrides that seem amiss."""
        warnings = list(self._doubts(values))
        for key, value in self.cfg_options.items():
            values = _assigned(values, key.split("."), value, key)
        return self._aliased(values), warnings

    def alias_for(self, type_name: object) -> str | None:
        """Return the alias that names a type, in whole or by its last part."""
        names = (type_name, type_name.rpartition(".")[2]) if isinstance(type_name, str) else ()
        return next((name for name in names if name in self.aliases), None)

    def _aliased(self, node: Any, *, is_step: bool = False) -> Any:
        if isinstance(node, list):
            items = (self._aliased(item, is_step=True) for item in node)
            return [item for item in items if item is not _DROPPED]
        if not isinstance(node, dict):
            return node
        if name := self.alias_for(node.get("type")):
            if self.aliases[name]:
                node = node | {"type": self.aliases[name]}
            elif is_step:
                self._require_no_steps_inside(name, node)
                return _DROPPED
            else:
                raise SourceError(f"{name} is no step of a pipeline; alias it to a stock type")
        return {key: self._aliased(value) for key, value in node.items()}

    def _require_no_steps_inside(self, name: str, step: Mapping[str, Any]) -> None:
        rest = self._aliased(inner_steps(step))
        if types := dict.fromkeys(str(inner["type"]) for inner in rest):
            raise SourceError(
                f"{name} wraps {', '.join(types)}, which an empty alias would drop with it; alias "
                "it to the stock wrapper that it equals, such as Compose, or give the plain steps "
                "with --cfg-options"
            )

    def _doubts(self, values: Mapping[str, Any]) -> Iterator[str]:
        tops = {key.partition(".")[0] for key in self.cfg_options}
        for owner in "test_dataloader", "data":
            if "test_pipeline" in tops and owner not in tops and values.get(owner):
                yield (
                    f"cfg_options change `test_pipeline`, but not the copy of it in `{owner}`, "
                    "which is the one that evaluation runs"
                )
        for key in self.cfg_options:
            *sections, _ = key.split(".")
            node: Any = values
            for depth, section in enumerate(sections, 1):
                # A model that builds its preprocessor in code is given one like this.
                if isinstance(node, dict) and section not in (*node, "data_preprocessor"):
                    new = ".".join(sections[:depth])
                    yield f"cfg_options add `{new}`, which the config lacks; check its spelling"
                node = node.get(section) if isinstance(node, dict) else None


_DROPPED = object()


def _by_name(argument: str, given: object) -> dict[str, Any]:
    if given is None:
        return {}
    if not isinstance(given, Mapping) or not all(isinstance(key, str) and key for key in given):
        raise InputError(f"{argument} must be a dict with names for keys, not {given!r}")
    return dict(given)


def _assigned(node: Any, path: list[str], value: Any, key: str) -> Any:
    """As `Config.merge_from_dict`: a number indexes a list, and a dict is merged into a dict."""
    if not path:
        if not isinstance(value, dict):
            return value
        merged = {} if node is None or value.get(DELETE) else node
        for name, item in value.items():
            merged = merged if name == DELETE else _assigned(merged, [name], item, key)
        return merged
    name, *rest = path
    if isinstance(node, list) and name.isdecimal() and int(name) < len(node):
        index = int(name)
        return [*node[:index], _assigned(node[index], rest, value, key), *node[index + 1 :]]
    if node is None or isinstance(node, dict):
        return {**(node or {}), name: _assigned((node or {}).get(name), rest, value, key)}
    found = f"a list of {len(node)}" if isinstance(node, list) else repr(node)
    raise SourceError(f"cfg_options cannot set {key}: {name} would be a member of {found}")

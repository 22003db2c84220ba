"""Follow a model through its wrappers, to the data preprocessor that it is tested with."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

from fusegen.discover.configs.model import ModelConfig
from fusegen.discover.identity import split_type
from fusegen.errors import SourceError, UnsupportedError
from fusegen.frontends.datasets import section, type_of

_KEY = "data_preprocessor"
# These build the model under one key, and ignore any preprocessor of their own.
_PASS_THROUGH = {
    "GroupFisherSubModel": "algorithm",
    "GroupFisherDeploySubModel": "architecture",
    "sub_model": "cfg",
    "MMDetWrapper": "cfg",
}


@dataclass(frozen=True)
class Model:
    """The innermost model that was reached, and the preprocessor that prepares its input."""

    values: Mapping[str, Any]
    preprocessor: Mapping[str, Any] | None = None
    scope: str | None = None
    """The `_scope_` that the preprocessor is built in."""
    assumptions: tuple[str, ...] = ()


def unwrap(config: ModelConfig) -> Model:
    """Raise UnsupportedError if the preprocessor lies inside a wrapper whose rules are unknown."""
    own, supplied = section(config.values, "model"), config.values.get(_KEY)
    # The runner supplies the top-level one to a model that lacks the key. It merges nothing.
    model = own if supplied is None else {_KEY: supplied, **own}
    found = _unwrap(config, model, "model", config.values.get("default_scope"))
    if _KEY not in own and found.preprocessor is supplied and not _is_mmrazor(own, found.scope):
        for path, inner in _inner_preprocessors(own, "model") if supplied else ():
            if inner != supplied:
                text = f"The kernel uses the top-level {_KEY}, not the one at {path}."
                return replace(found, assumptions=(*found.assumptions, text))
    return found


def _unwrap(config: ModelConfig, model: Mapping[str, Any], path: str, scope: Any) -> Model:
    scope, name, own = model.get("_scope_", scope), type_of(model), model.get(_KEY)
    if not isinstance(own or {}, Mapping):
        raise SourceError(f"`{_KEY}` must be a dict, not {own!r}")
    if "cfg_path" in model and not name:
        # In mmengine's `get_model` the top-level one wins, and the caller's is only a default.
        named = config.follow(model["cfg_path"])
        top = {key: value for key, value in named.values.items() if key == _KEY}
        inner = {_KEY: own, **section(named.values, "model"), **top}
        return _unwrap(named, inner, "model", str(model["cfg_path"]).partition("::")[0])

    key = "architecture" if model.get("_return_architecture_") else _PASS_THROUGH.get(name)
    if key and section(model, key):
        scope = "mmdet" if name == "MMDetWrapper" else scope
        return _unwrap(config, section(model, key), f"{path}.{key}", scope)
    architecture = section(model, "architecture")
    if own and type_of(own) != "BaseDataPreprocessor":
        return Model(architecture or model, own, scope)
    if architecture and not own:  # mmrazor's algorithms default to their architecture's.
        found = _unwrap(config, architecture, f"{path}.architecture", scope)
        if _is_mmrazor(model, scope) or not name or not found.preprocessor:
            return found
        text = f"{name} is taken to use its architecture's {_KEY}, as mmrazor's algorithms do."
        return replace(found, assumptions=(*found.assumptions, text))
    for place, _ in _inner_preprocessors(model, path):
        raise UnsupportedError(
            f"{name or path} wraps a model, and fusegen cannot tell whether it runs the data "
            f"preprocessor at {place}. If it does, name the wrapped model's config, or copy that "
            f"preprocessor to model.{_KEY}"
        )
    return Model(model, own or None, scope)


def _is_mmrazor(model: Mapping[str, Any], scope: object) -> bool:
    return "mmrazor" in (scope, split_type(str(model.get("type")))[0])


def _inner_preprocessors(part: object, path: str) -> Iterator[tuple[str, object]]:
    """Yield the place and settings of each preprocessor or `cfg_path` in a model's submodules."""
    children = dict(enumerate(part)) if isinstance(part, list) else section(part)
    for key, child in children.items():
        for name in _KEY, "cfg_path":
            if key != _KEY and section(child).get(name):
                yield f"{path}.{key}.{name}", child[name]
        yield from _inner_preprocessors(child, f"{path}.{key}")

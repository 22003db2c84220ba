"""Tell a wrapper, which runs other steps, from a step that only has typed settings."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

# A lone dict with a `type` may be a tokenizer or a codec. It is a step if its key or type says so.
_STEP_WORDS = re.compile(
    r"transform|pipeline|step|aug|process|compose|resize|scale|crop|pad|flip|rotat|normal|affine"
    r"|^(op|inner|wrapped|fn|func) ",
    re.IGNORECASE,
)


def inner_steps(step: Mapping[str, Any]) -> list[Mapping[str, Any]]:
    """Return the steps that a step holds in its settings, without those that they hold in turn."""
    return [inner for key, value in step.items() for inner in _steps(str(key), value)]


def _steps(key: str, value: object, *, is_listed: bool = False) -> Iterator[Mapping[str, Any]]:
    if isinstance(value, list):
        for item in value:
            yield from _steps(key, item, is_listed=True)
    elif isinstance(value, Mapping):
        if "type" in value and (is_listed or _STEP_WORDS.search(f"{key} {value['type']}")):
            yield value
        else:
            for name, item in value.items():
                yield from _steps(f"{key} {name}", item)

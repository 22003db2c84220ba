"""--cfg-options, as mmengine's tools spell it, and --alias."""

import re
from contextlib import suppress
from typing import Any

import click

from fusegen.discover import limits


def _require_pairs(words: tuple[str, ...], example: str) -> None:
    for word in words:
        if not re.match(r"[^=\s]+\s*=", word.strip()):
            raise click.BadParameter(f"{word!r} has no name and =; write it as {example}")


def parse_cfg_options(_context: object, _option: object, words: tuple[str, ...]) -> Any:
    _require_pairs(words, "model.data_preprocessor.std=[1,1,1]")
    pairs = (word.partition("=") for word in words)
    return {key: _value(text) for key, _, text in pairs} or None


def _value(text: str) -> Any:
    """Read `[1,(a,None)]` or `1,2` as mmengine's tools do: quotes and spaces mean nothing."""
    text = text.strip("'\"").replace(" ", "")
    if len(items := _split(text)) == 1:
        if text[:1] + text[-1:] not in ("[]", "()"):
            return _scalar(text)
        items = _split(text[1:-1])
    return [_value(item) for item in (items if items[-1] else items[:-1])]


def _split(text: str) -> list[str]:
    """Split at the commas that are outside any brackets."""
    items, start, depth = [], 0, 0
    for index, character in enumerate(text):
        depth += (character in "[(") - (character in "])")
        if depth > limits.NESTING:
            raise click.BadParameter(f"values are nested more than {limits.NESTING} deep")
        if character == "," and not depth:
            items.append(text[start:index])
            start = index + 1
    is_unpaired = any(text.count(left) != text.count(right) for left, right in ("[]", "()"))
    if is_unpaired and ("," in text or text.startswith(("[", "("))):
        raise click.BadParameter(f"the brackets in {text} do not pair up")
    return [*items, text[start:]]


def _scalar(text: str) -> Any:
    for number in int, float:
        with suppress(ValueError):
            return number(text)
    return None if text == "None" else {"true": True, "false": False}.get(text.lower(), text)


def parse_aliases(_context: object, _option: object, words: tuple[str, ...]) -> Any:
    _require_pairs(words, "MyResize=Resize, or AddCaption= for a step that leaves the image alone")
    pairs = (word.partition("=") for word in words)
    return {name.strip(): stock.strip() or None for name, _, stock in pairs} or None

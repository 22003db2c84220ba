"""Edit one object of a JSON text and leave every other character as it is.

Loading and dumping would respell numbers, escapes and spacing. The text must be valid JSON.
"""

import json
import re
from dataclasses import dataclass

from fusegen.discover.exported import KeyPath

_DECODER = json.JSONDecoder()
_SPACE = re.compile(r"[ \t\r\n]*")


@dataclass(frozen=True)
class _Item:
    """A member of an object or an element of an array, as offsets into the text."""

    key: str | int
    lead: str
    """The white space in front of it."""
    start: int
    colon: str
    """What stands between its key and its value."""
    value_start: int
    end: int


def raw_value(text: str, path: KeyPath, key: str) -> str | None:
    """Return the value of a member as it is written, or None if there is no such member."""
    item = _find(_items_at(text, path), key)
    return None if item is None else text[item.value_start : item.end]


def put(text: str, path: KeyPath, key: str, value: str) -> str:
    """Give a member this JSON text as its value. A new one goes last, spaced like its neighbour."""
    items = _items_at(text, path)
    if item := _find(items, key):
        return text[: item.value_start] + value + text[item.end :]
    last = items[-1]
    return f"{text[: last.end]},{last.lead}{json.dumps(key)}{last.colon}{value}{text[last.end :]}"


def drop(text: str, path: KeyPath, key: str) -> str:
    """Remove a member, if it is there, from an object that has others. This undoes `put`."""
    items = _items_at(text, path)
    item = _find(items, key)
    if item is None:
        return text
    index = items.index(item)
    if index == 0:
        return text[: item.start] + text[items[1].start :]
    return text[: items[index - 1].end] + text[item.end :]


def dumps_like(value: object, old: str) -> str:
    """Return the text for an array that replaces `old`: `old` if equal, else indented like it."""
    if json.dumps(value, sort_keys=True) == json.dumps(json.loads(old), sort_keys=True):
        return old
    inner, outer = old[1 : _skip_space(old, 1)], old[len(old[:-1].rstrip()) : -1]
    if not (outer and inner.startswith(outer) and "\n" in outer):
        return json.dumps(value)
    return json.dumps(value, indent=inner[len(outer) :]).replace("\n", outer)


def _find(items: list[_Item], key: str | int) -> _Item | None:
    """Of two members with one name the last counts, in Python and in the SDK."""
    return next((item for item in reversed(items) if item.key == key), None)


def _items_at(text: str, path: KeyPath) -> list[_Item]:
    items = _items(text, _skip_space(text, 0))
    for key in path:
        items = _items(text, {item.key: item.value_start for item in items}[key])
    return items


def _items(text: str, opening: int) -> list[_Item]:
    items: list[_Item] = []
    separator = opening
    while text[separator] not in "]}":
        start = _skip_space(text, separator + 1)
        if text[start] in "]}":
            break
        key: str | int = len(items)
        key_end = value_start = start
        if text[opening] == "{":
            key, key_end = _DECODER.raw_decode(text, start)
            value_start = _skip_space(text, _skip_space(text, key_end) + 1)
        _, end = _DECODER.raw_decode(text, value_start)
        lead, colon = text[separator + 1 : start], text[key_end:value_start]
        items.append(_Item(key, lead, start, colon, value_start, end))
        separator = _skip_space(text, end)
    return items


def _skip_space(text: str, position: int) -> int:
    match = _SPACE.match(text, position)
    return match.end() if match else position

"""The stamp's record of what `enable` changed in a preprocessing task. See docs/formats.md."""

import json
from collections.abc import Mapping

from fusegen.errors import SourceError
from fusegen.sdk import jsontext
from fusegen.sdk.jsontext import Route

KEY = "fusegen"
FORMAT_VERSION = 1


def stamped(text: str, task: Route, settings: Mapping[str, object]) -> str:
    """Return an unstamped pipeline.json with these members set in one task, and a record of it."""
    added, replaced = [], {}
    for key, value in settings.items():
        if (old := jsontext.spelling(text, task, key)) is None:
            added.append(key)
        else:
            replaced[key] = old
        text = jsontext.put(text, task, key, json.dumps(value))
    record = {"version": FORMAT_VERSION, "added": added, "replaced": replaced}
    return jsontext.put(text, task, KEY, json.dumps(record))


def unstamped(text: str, task: Route) -> str:
    """Return the text that `stamped` was given. One with no record comes back as it is."""
    record = jsontext.spelling(text, task, KEY)
    if record is None:
        return text
    added, replaced = _read(record)
    text = jsontext.drop(text, task, KEY)
    for key in added:
        text = jsontext.drop(text, task, key)
    for key, old in replaced.items():
        text = jsontext.put(text, task, key, old)
    return text


def _read(record: str) -> tuple[list[str], dict[str, str]]:
    match json.loads(record):
        case {"version": int(version)} if version > FORMAT_VERSION:
            raise SourceError(f"its stamp, of format {version}, needs a newer fusegen; upgrade it")
        case {"version": version, "added": list(added), "replaced": dict(replaced)} if (
            version == FORMAT_VERSION
            and all(isinstance(key, str) and key != "transforms" for key in added)
            and all(map(_is_json, replaced.values()))
        ):
            return added, replaced
    raise SourceError(f'the "{KEY}" record is damaged; restore the file or export the model again')


def _is_json(text: object) -> bool:
    if not isinstance(text, str):
        return False
    try:
        json.loads(text)
    except (ValueError, RecursionError):
        return False
    return True

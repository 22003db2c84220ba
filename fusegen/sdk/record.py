"""Edit a preprocessing task's text so that the edit can be undone."""

import json
from collections.abc import Mapping

from fusegen.discover.exported import KeyPath
from fusegen.discover.stamps import KEY, Choices, Record, read_record
from fusegen.sdk import jsontext


def stamped(
    text: str, task: KeyPath, settings: Mapping[str, object], choices: Choices | None = None
) -> str:
    """Return an unstamped pipeline.json with these members set in one task, and a record of it."""
    record = Record([], {}, choices or Choices())
    for key, value in settings.items():
        if (old := jsontext.raw_value(text, task, key)) is None:
            record.added.append(key)
        else:
            record.replaced[key] = old
        text = jsontext.put(text, task, key, json.dumps(value))
    return jsontext.put(text, task, KEY, record.to_json())


def unstamped(text: str, task: KeyPath) -> str:
    """Return the text that `stamped` was given. One with no record comes back as it is."""
    spelling = jsontext.raw_value(text, task, KEY)
    if spelling is None:
        return text
    record = read_record(json.loads(spelling))
    for key in (KEY, *record.added):
        text = jsontext.drop(text, task, key)
    for key, old in record.replaced.items():
        text = jsontext.put(text, task, key, old)
    return text

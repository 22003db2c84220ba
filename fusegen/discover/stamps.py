"""The record that `enable` leaves in a preprocessing task. See docs/formats.md."""

import json
from dataclasses import dataclass
from typing import Any

from fusegen.errors import SourceError

KEY = "fusegen"
FORMAT_VERSION = 1


@dataclass(frozen=True)
class Choices:
    """What `enable` was asked for. `extract` follows it, to generate the kernel that is named."""

    config: str | None = None
    """To match the evaluated tensor: the config, as a package's or from the model's folder."""
    input_shape: tuple[int, int] | None = None
    plugin: bool = False
    """Use no fusion hook."""


@dataclass(frozen=True)
class Record:
    added: list[str]
    replaced: dict[str, str]
    """The JSON text of each member's old value."""
    choices: Choices

    def to_json(self) -> str:
        chosen = {key: value for key, value in vars(self.choices).items() if value}
        undo = {"added": self.added, "replaced": self.replaced}
        return json.dumps({"version": FORMAT_VERSION, **chosen, **undo})


def read_record(value: Any) -> Record:
    match value:
        case {"version": int(version)} if version > FORMAT_VERSION:
            raise SourceError(f"its stamp, of format {version}, needs a newer fusegen; upgrade it")
        case {"version": version, "added": list(added), "replaced": dict(replaced)} if (
            version == FORMAT_VERSION
            and all(isinstance(key, str) and key != "transforms" for key in added)
            and all(map(_is_json, replaced.values()))
            and (choices := _choices(value))
        ):
            return Record(added, replaced, choices)
    raise SourceError(f'the "{KEY}" record is damaged; restore the file or export the model again')


def _choices(record: dict[str, Any]) -> Choices | None:
    match record.get("config"), record.get("input_shape"), record.get("plugin", False):
        case str() | None as config, None, bool(plugin):
            return Choices(config, None, plugin)
        case str(config), [int(width), int(height)], bool(plugin) if width > 0 and height > 0:
            return Choices(config, (width, height), plugin)
    return None


def _is_json(text: object) -> bool:
    if not isinstance(text, str):
        return False
    try:
        json.loads(text)
    except (ValueError, RecursionError):
        return False
    return True

"""The stamp that `enable` leaves in a preprocessing task. See docs/formats.md."""

import json
import zlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from fusegen.errors import SourceError

KEY = "fusegen"
FORMAT_VERSION = 2
TYPE_PREFIX = "Fusegen_"
# Post-processing reads these, so `enable` collects them even if the export omits them.
NEEDED_KEYS = ("ori_shape", "img_shape", "scale_factor", "pad_param", "center", "scale")

Step = dict[str, Any]


@dataclass(frozen=True)
class StampOptions:
    """What `enable` was asked for."""

    config: str | None = None
    """To match the evaluated tensor: the config, as a package's or from the model's folder."""
    input_shape: tuple[int, int] | None = None
    plugin: bool = False
    """Use no fusion hook."""
    cfg_options: Mapping[str, Any] = field(default_factory=dict)
    aliases: Mapping[str, str | None] = field(default_factory=dict)


@dataclass(frozen=True)
class Stamp:
    options: StampOptions = field(default_factory=StampOptions)
    added: list[str] = field(default_factory=list)
    replaced: dict[str, str] = field(default_factory=dict)
    """The JSON text of each member's old value."""
    meta_keys: list[str] | None = None
    """Those that `enable` added to Collect."""
    checksum: str | None = None
    """Of the Transform's step as it was written."""
    pipeline: Any = None
    """The evaluated pipeline, as ir/serialization.py writes it."""
    task: Mapping[str, Any] = field(default_factory=dict)
    """The task that holds the stamp, as it is now. The user may have edited it."""

    def to_json(self) -> str:
        options = {key: value for key, value in vars(self.options).items() if value}
        # A reader of format 1 would ignore these two, and so generate another kernel.
        version = 2 if options.keys() & {"cfg_options", "aliases"} else 1
        rest = {key: value for key, value in vars(self).items() if value is not None}
        del rest["options"], rest["task"]
        try:
            return json.dumps({"version": version, **options, **rest}, allow_nan=False)
        except ValueError:
            raise SourceError(
                "pipeline.json cannot hold an infinity or a NaN of --cfg-options"
            ) from None

    @cached_property
    def _transforms(self) -> list[Any]:
        steps: list[Any] = self.task["transforms"]
        types = list(map(_type, steps))
        has_start = "LoadImageFromFile" in types or any(t.startswith(TYPE_PREFIX) for t in types)
        # If our step was deleted and nothing took its place, the export's steps are still wanted.
        return steps if has_start else [{"type": TYPE_PREFIX}, *steps]

    @property
    def own_step(self) -> Step | None:
        """The Transform's step. None on the hook, or if the user wrote stock steps in its place."""
        steps = self._transforms if "transforms" in self.replaced else ()
        return next((step for step in steps if _type(step).startswith(TYPE_PREFIX)), None)

    @property
    def hand_added_steps(self) -> list[Any]:
        """The steps beside the Transform's and Collect. The kernel does not include them."""
        own, collect = self.own_step, find_collect(self._transforms)
        return [s for s in self._transforms if s is not own and s is not collect] if own else []

    @property
    def numbers_are_edited(self) -> bool:
        """Whether the Transform's step was edited, and the SDK still accepts it."""
        if self.checksum is None or self.own_step is None:
            return False
        now = checksum(self.own_step)
        return now != self.checksum and now.split(":")[0] == self.checksum.split(":")[0]

    def exported_transforms(self) -> Any:
        """Return the steps that the kernel stands for, with the user's edits to Collect."""
        if self.own_step is None:
            return self.task["transforms"]
        steps = json.loads(self.replaced["transforms"])
        old, new = find_collect(steps), find_collect(self._transforms)
        edited = [self._without_added_keys(new, old or {})] if new else []
        index = steps.index(old) if old else len(steps)
        return [*steps[:index], *edited, *steps[index + 1 :]]

    def with_hand_added_steps(self, steps: list[Step]) -> list[Any]:
        """Return the task's transforms, with `steps` in place of the Transform and its Collect."""
        if not self.hand_added_steps:
            return steps
        collect, old = find_collect(steps), find_collect(self._transforms)
        result: list[Any] = []
        for step in self._transforms:
            if step is self.own_step:
                result += [each for each in steps if each is not collect]
            else:
                result.append(collect if step is old else step)
        return result

    def _without_added_keys(self, collect: Step, exported: Step) -> Step:
        restored = collect | {"type": exported.get("type", collect["type"])}
        keys, old = collect.get("meta_keys"), exported.get("meta_keys")
        if not isinstance(keys, list):
            return restored
        added = self.meta_keys
        if added is None:  # Early stamps do not list them.
            added = [key for key in NEEDED_KEYS if not isinstance(old, list) or key not in old]
        restored["meta_keys"] = [key for key in keys if key not in added]
        if not restored["meta_keys"] and not isinstance(old, list):
            del restored["meta_keys"]
            restored |= {"meta_keys": old} if "meta_keys" in exported else {}
        return restored


@dataclass(frozen=True)
class StampCheck:
    """What following a model's stamp found."""

    inputs: tuple[Path, ...] = ()
    warnings: tuple[str, ...] = ()
    is_stale: bool = False
    """Whether `enable` would now write something else. The last warning says why."""
    is_guess: bool = False
    """Whether the SDK may run another kernel than the job's."""

    def stale(self, why: str, *, is_guess: bool = False) -> "StampCheck":
        return StampCheck(self.inputs, (*self.warnings, why), True, is_guess)


def find_collect(steps: list[Any]) -> Step | None:
    return next((step for step in steps if _type(step) == "Collect"), None)


def checksum(step: Step) -> str:
    """Return the count and a CRC of the step's numbers. A formatter may respell 2.0 as 2."""
    numbers = numbers_of(step)
    return f"{len(numbers)}:{zlib.crc32(json.dumps(numbers).encode()):08x}"


def numbers_of(step: Step) -> list[float]:
    """Return a Transform's numbers, or none if the SDK could not read them."""
    numbers = step.get("numbers")
    if isinstance(numbers, list) and all(
        type(n) in (int, float) and abs(n) < 1e308 for n in numbers
    ):
        return [float(number) + 0.0 for number in numbers]
    return []


def read_stamp(task: Mapping[str, Any]) -> Stamp:
    match record := task[KEY]:
        case {"version": int(version)} if version > FORMAT_VERSION:
            raise SourceError(f"its stamp, of format {version}, needs a newer fusegen; upgrade it")
        case {"version": 1 | 2, "added": list(added), "replaced": dict(replaced)} if (
            all(isinstance(key, str) and key != "transforms" for key in added)
            and all(_parses_as(text, object) for text in replaced.values())
            and _parses_as(replaced.get("transforms", "[]"), list)
            and isinstance(keys := record.get("meta_keys"), list | None)
            and isinstance(crc := record.get("checksum"), str | None)
            and (options := _options(record))
        ):
            return Stamp(options, added, replaced, keys, crc, record.get("pipeline"), task)
    raise SourceError(f'the "{KEY}" record is damaged; restore the file or export the model again')


def _options(record: Mapping[str, Any]) -> StampOptions | None:
    config, shape = record.get("config"), record.get("input_shape")
    match shape:
        case [int(width), int(height)] if config and width > 0 and height > 0:
            shape = width, height
        case _ if shape is not None:
            return None
    match (
        config,
        record.get("plugin", False),
        record.get("cfg_options", {}),
        record.get("aliases", {}),
    ):
        case str() | None, bool(plugin), dict(cfg_options), dict(aliases) if all(
            isinstance(stock, str | None) for stock in aliases.values()
        ):
            return StampOptions(config, shape, plugin, cfg_options, aliases)
    return None


def _type(step: Any) -> str:
    """Return a step's type without its scope."""
    return str(step.get("type")).rpartition(".")[2] if isinstance(step, dict) else ""


def _parses_as(text: object, kind: type) -> bool:
    try:
        return isinstance(text, str) and isinstance(json.loads(text), kind)
    except (ValueError, RecursionError):
        return False

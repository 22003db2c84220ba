"""A stored program leaves out the fields that are at their defaults, so none may ever change."""

import json
from dataclasses import MISSING, fields, is_dataclass
from pathlib import Path

from fusegen.ir import encoding, metadata, origin, pipeline
from fusegen.lidar import ir as lidar_ir

PINNED = Path(__file__).parent / "data/defaults.json"


def defaults():
    modules = encoding, metadata, origin, pipeline, lidar_ir
    classes = {each for module in modules for each in vars(module).values() if is_dataclass(each)}
    return {
        f"{kind.__name__}.{each.name}": repr(each.default)
        for kind in classes
        if isinstance(kind, type)
        for each in fields(kind)
        if each.default is not MISSING
    }


def test_no_released_default_has_changed():
    # An old origin is read as an origin and its conventions. A flag stands for its windows.
    now = {key.replace("Conventions.", "Origin."): value for key, value in defaults().items()}
    assert json.loads(PINNED.read_text()).items() <= (now | {"Origin.slides": "False"}).items()

"""A stamped model names its kernel by tag and passes numbers by position. Neither may change.

data/tags.json is what release 8d836f8 gave. Never record it again: a difference means that models
stamped with that release no longer load, or get wrong numbers.
"""

import hashlib
import json
from functools import cache, partial
from pathlib import Path

import pytest

from fusegen.discover.configs.model import ModelConfig
from fusegen.options import Options
from fusegen.resolve import resolve
from fusegen.sdk.routes import kernel_for
from tests.cli.helpers import CASES
from tests.frontends.evaluation.helpers import PATH, current, rows, values_of

PINNED = json.loads((Path(__file__).parent / "data/tags.json").read_text())


def of_config(config, route):
    if route.startswith("eval"):
        shape = (320, 256) if route == "eval static" else None
        return kernel_for(resolve(config, Options("eval", input_shape=shape)))
    return kernel_for(resolve(config, Options("sdk")), plugin=route == "sdk plugin")


@cache
def kernels():
    """Every config of cases/ by every route, and the recorded pipelines, which use every rule."""
    found = {}
    for path in CASES.glob("*/configs/*.py"):
        for route in "eval", "eval static", "sdk", "sdk plugin":
            found[f"{path.relative_to(CASES).as_posix()} {route}"] = partial(of_config, path, route)
    for row in *rows("zoo.jsonl"), *rows("settings.jsonl"):
        config = ModelConfig(PATH, values_of(row), ())
        found[f"eval {digest(config.values)}"] = partial(of_config, config, "eval")
    for row in rows("../sdk/recorded.jsonl"):
        kernel = partial(of_config, row["transforms"], "sdk plugin")
        found[f"sdk {digest(row['transforms'])}"] = kernel
    load = {"type": "LoadImageFromFile", "color_type": "unchanged", "to_float32": True}
    statistics = {"mean": [1, 2, 3], "std": [4, 5, 6], "bgr_to_rgb": True}
    deep = current("mmseg", [load], {"type": "SegDataPreProcessor", **statistics})
    found["eval unchanged"] = partial(of_config, ModelConfig(PATH, deep, ()), "eval")
    return found


def digest(value):
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:12]


@pytest.mark.parametrize("name", PINNED)
def test_the_tag_and_the_order_of_the_numbers(name):
    kernel = kernels()[name]()
    assert [kernel.tag, list(getattr(kernel, "numbers", ()))] == PINNED[name]

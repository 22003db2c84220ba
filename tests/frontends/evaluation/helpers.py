import hashlib
import json
from pathlib import Path

import numpy as np

from fusegen.discover.configs.model import ModelConfig
from fusegen.frontends.evaluation import lower

LOAD = {"type": "LoadImageFromFile"}
PATH = Path("/zoo/model.py")
# A legacy config has no scope, so its codebase is inferred from a part of its model.
LEGACY_MODELS = {
    "mmagic": {"type": "BasicRestorer"},
    "mmdet": {"bbox_head": {}},
    "mmocr": {"label_convertor": {}},
    "mmpose": {"keypoint_head": {}},
    "mmpretrain": {"type": "ImageClassifier"},
    "mmseg": {"decode_head": {}},
}


def part(type, **settings):
    return {"type": type, **settings}


def current(codebase, transforms, preprocessor=None, **others):
    return {
        "default_scope": codebase,
        "model": {"data_preprocessor": preprocessor} if preprocessor else {},
        "test_dataloader": {"dataset": {"pipeline": transforms}},
        **others,
    }


def legacy(codebase, transforms, image_size=None):
    dataset = {"pipeline": transforms, "data_cfg": {"image_size": image_size}}
    return {"model": LEGACY_MODELS[codebase], "data": {"test": dataset}}


def lowered(values, input_shape=None):
    return lower(ModelConfig(PATH, json.loads(json.dumps(values)), ()), input_shape)


def step_names(pipeline):
    return " ".join(type(step).__name__ for step in pipeline.steps)


def rows(name):
    return [json.loads(line) for line in (Path(__file__).parent / name).read_text().splitlines()]


def values_of(row):
    if row["generation"] == "v1":
        return legacy(row["codebase"], row["transforms"], row.get("image_size"))
    return current(row["codebase"], row["transforms"], row["preprocessor"])


def label(row):
    names = (transform["type"] for transform in row["transforms"][1:3])
    return "-".join([row["generation"], row["codebase"], *names])


def picture(width, height):
    """The noise that the recorded answers are for."""
    pixels = hashlib.shake_128(f"{height}x{width}".encode()).digest(height * width * 3)
    return np.frombuffer(pixels, np.uint8).reshape(height, width, 3)


def write_config(path, values):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(f"{key} = {value!r}\n" for key, value in values.items()))
    return path

"""Small configs, and the folders that MMDeploy would export for them."""

import json
from contextlib import contextmanager

from tests.sdk.pipelines import BUNDLE, LOAD

STATISTICS = {"mean": [100, 100, 100], "std": [50, 50, 50]}
KEEP_RATIO = {"type": "Resize", "scale": (64, 64), "keep_ratio": True}
SQUARE = {"type": "Pad", "size": (64, 64), "pad_val": {"img": (114, 114, 114)}}
STRETCH = [
    LOAD,
    {"type": "Resize", "size": [64, 64]},
    {"type": "Normalize", **STATISTICS, "to_rgb": False},
    BUNDLE,
    {"type": "Collect", "keys": ["img"], "meta_keys": ["img_shape"]},
]


def config(path, scope, steps, preprocessor, **model):
    preprocessor = STATISTICS | preprocessor
    path.write_text(
        f"default_scope = {scope!r}\n"
        f"data_preprocessor = {preprocessor}\n"
        f"model = {model | {'data_preprocessor': preprocessor}}\n"
        f"test_pipeline = {[LOAD, *steps]}\n"
    )
    return path


def detector_config(path, steps=(KEEP_RATIO, SQUARE), scope="mmdet", model=(), **preprocessor):
    preprocessor["type"] = "DetDataPreprocessor"
    return config(path, scope, [*steps, {"type": "PackDetInputs"}], preprocessor, **dict(model))


def segmentor_config(path, keep_ratio=True, **preprocessor):
    steps = [{"type": "Resize", "scale": (2048, 512), "keep_ratio": keep_ratio}]
    preprocessor |= {"type": "SegDataPreProcessor", "bgr_to_rgb": False}
    return config(path, "mmseg", [*steps, {"type": "PackSegInputs"}], preprocessor)


def export(folder, transforms=STRETCH, task="Detector", component="ResizeBBox", **params):
    tasks = [
        {"type": "Task", "module": "Transform", "transforms": transforms},
        {"type": "Task", "component": component, "params": params},
    ]
    folder.mkdir(parents=True)
    (folder / "pipeline.json").write_text(json.dumps({"pipeline": {"tasks": tasks}}, indent=4))
    (folder / "deploy.json").write_text(json.dumps({"version": "1.3.1", "task": task}))
    return folder


def task_of(model):
    return json.loads((model / "pipeline.json").read_text())["pipeline"]["tasks"][0]


@contextmanager
def editing(model):
    """Yield the preprocessing task, and save it afterwards."""
    document = json.loads((model / "pipeline.json").read_text())
    yield document["pipeline"]["tasks"][0]
    (model / "pipeline.json").write_text(json.dumps(document, indent=4))

"""Run the command line, and make small models for it."""

import io
import json
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import dataclass
from pathlib import Path

import pytest

from fusegen.cli import main

CASES = Path(__file__).parents[2] / "cases"

LOAD = {"type": "LoadImageFromFile"}
RESIZE = {"type": "Resize", "size": [8, 8]}
CROP = {"type": "CenterCrop", "crop_size": 4}
NORMALIZE = {"type": "Normalize", "mean": [1, 2, 3], "std": [4, 5, 6], "to_rgb": True}
PAD = {"type": "Pad", "size_divisor": 32}
TO_TENSOR = {"type": "ImageToTensor", "keys": ["img"]}
COLLECT = {"type": "Collect", "keys": ["img"]}

# The tags are MMDeploy's.
CLASSIFIER = [LOAD, RESIZE, CROP, NORMALIZE, TO_TENSOR, COLLECT]
CLASSIFIER_TAG = "fa993066c1ec32a14d8d06ecfb8d5c54e7a04ec31ba833e1abf1f16c05e027c7"
DETECTOR = [LOAD, RESIZE, NORMALIZE, PAD, TO_TENSOR, COLLECT]
DETECTOR_TAG = "83ba9eb66901a32e1fe5ebcff0a6375706597472e185e1d94aee2043a7399d3b"
UNFUSABLE = [LOAD, {"type": "Swirl"}, NORMALIZE, TO_TENSOR, COLLECT]

# With a base that holds `swap = True`, this exports as DETECTOR.
DETECTOR_CONFIG = """\
_base_ = ["base.py"]
model = dict(
    type="RetinaNet",
    data_preprocessor=dict(
        type="DetDataPreprocessor", mean=[1, 2, 3], std=[4, 5, 6], bgr_to_rgb=_base_.swap
    ),
)
test_pipeline = [
    dict(type="LoadImageFromFile"),
    dict(type="Resize", scale=(64, 32), keep_ratio=True),
    dict(type="PackDetInputs"),
]
"""


@dataclass
class Result:
    status: int
    stdout: str
    stderr: str

    @property
    def json(self):
        return json.loads(self.stdout)


def fusegen(*arguments, status=0):
    """Run the command line in this process, and insist on its exit status."""
    stdout, stderr = io.StringIO(), io.StringIO()
    with redirect_stdout(stdout), redirect_stderr(stderr), pytest.raises(SystemExit) as stop:
        main([str(argument) for argument in arguments], prog_name="fusegen")
    result = Result(stop.value.code, stdout.getvalue(), stderr.getvalue())
    assert result.status == status, result
    return result


def export(folder, transforms, **members):
    """Write a model's folder as MMDeploy does."""
    task = {"type": "Task", "module": "Transform", "transforms": transforms, **members}
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "pipeline.json").write_text(json.dumps({"pipeline": {"tasks": [task]}}, indent=4))
    (folder / "deploy.json").write_text('{"version": "1.3.1"}')
    return folder


def detector_config(folder):
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "base.py").write_text("swap = True\n")
    (folder / "detector.py").write_text(DETECTOR_CONFIG)
    return folder / "detector.py"


def checkout(root):
    """Make what fusegen takes for an MMDeploy checkout, and return its fusion module's folder."""
    module = root / "csrc/mmdeploy/preprocess/elena"
    module.mkdir(parents=True)
    (module / "elena_registry.h").touch()
    return module


def kernels(folder):
    return sorted(path.name for path in folder.glob("*_kernel/*") if path.suffix in (".cpp", ".cu"))

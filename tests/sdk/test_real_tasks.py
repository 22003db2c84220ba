"""Whole tasks in the mmdeploy-runtime wheel, with networks small enough to predict.

FUSEGEN_TEST_MMDEPLOY names a checkout of MMDeploy, as in test_real_sdk.py.
"""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from fusegen.ir.formats import PixelFormat
from fusegen.resolve import resolve_image
from tests.cli.helpers import fusegen
from tests.frontends.evaluation.helpers import current, part, write_config
from tests.frontends.evaluation.test_clips import tensor_of
from tests.prerequisites import require_module
from tests.sdk.models import segmentor_config
from tests.sdk.pipelines import BUNDLE, CHW, COLLECT, KEEP_RATIO, LOAD, lifted

pytestmark = [
    pytest.mark.xdist_group("real-tasks"),
    pytest.mark.skipif(
        not os.environ.get("FUSEGEN_TEST_MMDEPLOY"),
        reason="FUSEGEN_TEST_MMDEPLOY does not name a checkout of MMDeploy",
    ),
]

NORMALIZE = {"type": "Normalize", "mean": [0, 0, 0], "std": [10, 10, 10], "to_rgb": False}
# One box, which moves with the mean of the tensor.
DETECTOR = """(float[1, 3, H, W] input) => (float[1, 1, 5] dets, int64[1, 1] labels) {
    box = Constant<value = float[1, 1, 5] {30, 10, 90, 60, 0.9}>()
    labels = Constant<value = int64[1, 1] {0}>()
    mean = ReduceMean<keepdims = 0>(input)
    dets = Add(box, mean)
}"""
# A key point for each channel, at its brightest column and row.
POSE = """(float[N, 3, H, W] input) => (float[N, 3, W] simcc_x, float[N, 3, H] simcc_y) {
    simcc_x = ReduceMax<axes = [2], keepdims = 0>(input)
    simcc_y = ReduceMax<axes = [3], keepdims = 0>(input)
}"""
# Class 1 where the picture is bright.
SEGMENTOR = """(float[1, 3, H, W] input) => (int64[1, 1, H, W] output) {
    limit = Constant<value = float {12.75}>()
    level = ReduceMean<axes = [1]>(input)
    bright = Greater(level, limit)
    output = Cast<to = 7>(bright)
}"""
# A score for each value of the tensor.
RECOGNIZER = """(float[1, N, C, %s H, W] input) => (float[1, K] output) {
    output = Flatten<axis = 1>(input)
}"""


def export(folder, transforms, graph, module, component, **params):
    onnx = require_module("onnx")
    header = '<ir_version: 8, opset_import: ["" : 13]> net '
    folder.mkdir(parents=True)
    onnx.save(require_module("onnx.parser").parse_model(header + graph), folder / "net.onnx")
    tasks = [
        {"module": "Transform", "transforms": [*transforms, COLLECT]},
        {"module": "Net", "name": "net", "input_map": {"img": "input"}},
        {"module": module, "component": component, "params": params},
    ]
    read = ["b"] if module == "mmaction" else ["a", "b"]
    ports = [(["img"], ["a"]), (["a"], ["b"]), (read, ["c"])]
    for task, (inputs, outputs) in zip(tasks, ports, strict=True):
        task.update(type="Task", input=inputs, output=outputs)
    pipeline = {"input": ["img"], "output": ["c"], "tasks": tasks}
    net = {"name": "net", "net": "net.onnx", "weights": "", "backend": "onnxruntime"}
    net |= {"precision": "FP32", "batch_size": 1, "dynamic_shape": True}
    (folder / "pipeline.json").write_text(json.dumps({"pipeline": pipeline}))
    (folder / "deploy.json").write_text(json.dumps({"version": "1.3.1", "models": [net]}))
    return folder


def run(task, frames, fused, models, folder):
    plugin, results = folder / "fused.so", folder / "results.npz"
    if not plugin.exists():
        fusegen("plugin", *fused, "--mmdeploy", os.environ["FUSEGEN_TEST_MMDEPLOY"], "-o", plugin)
    np.save(folder / "frames.npy", frames)
    program = Path(__file__).with_name("real_tasks.py")
    command = [sys.executable, program, task, plugin, folder / "frames.npy", results, *models]
    subprocess.run(command, check=True)
    return list(np.load(results).values())


def test_pose_tracker_gives_the_same_tracks(tmp_path):
    """Both load steps have a setting that PoseTracker's own loading overrides."""
    size = {"image_size": [48, 64]}
    steps = [LOAD | {"to_float32": True}, KEEP_RATIO, NORMALIZE, BUNDLE]
    detector = export(tmp_path / "detector", steps, DETECTOR, "mmdet", "ResizeBBox")
    steps = [LOAD | {"channel_order": "rgb"}, {"type": "TopDownGetBboxCenterScale", **size}]
    steps += [{"type": "TopDownAffine", **size}, NORMALIZE, CHW]
    decoding = {"input_size": [48, 64], "simcc_split_ratio": 1.0}
    pose = export(tmp_path / "pose", steps, POSE, "mmpose", "SimCCLabelDecode", **decoding)
    fused = [shutil.copytree(each, tmp_path / "fused" / each.name) for each in (detector, pose)]
    fusegen("enable", *fused, "--plugin")

    frames = np.random.default_rng(0).integers(0, 20, (6, 240, 400, 3), np.uint8)
    points = np.array([(120, 60), (240, 90), (170, 160)])
    for time, frame in enumerate(frames):
        for channel, (x, y) in enumerate(points + 3 * time):
            frame[y - 4 : y + 5, x - 4 : x + 5, channel] = 250
    got = run("track", frames, fused, fused, tmp_path)
    want = run("track", frames, fused, [detector, pose], tmp_path)
    assert len(got) == len(want) == 3 * len(frames)
    assert all(map(np.array_equal, got, want))
    keypoints, _, ids = got[-3:]
    assert len(ids) == 1
    assert keypoints[0, :, :2] == pytest.approx(points + 15, abs=12)


def test_a_mask_lies_where_evaluation_puts_it_or_enable_refuses(tmp_path):
    steps = [LOAD, KEEP_RATIO, NORMALIZE, CHW]
    model = export(tmp_path / "model", steps, SEGMENTOR, "mmseg", "ResizeMask", num_classes=2)
    statistics = {key: NORMALIZE[key] for key in ("mean", "std")}
    padded = segmentor_config(tmp_path / "padded.py", test_cfg={"size_divisor": 32}, **statistics)
    assert "ResizeMask" in fusegen("enable", model, "--config", padded, status=1).stderr

    fusegen("enable", model, "--config", segmentor_config(tmp_path / "plain.py", **statistics))
    frame = np.zeros((720, 1280, 3), np.uint8)
    frame[360:, 640:] = 255
    (mask,) = run("segment", [frame], [model], [model], tmp_path)
    assert mask[-1].argmax() == pytest.approx(640, abs=1)
    assert mask[:, -1].argmax() == pytest.approx(360, abs=1)


def test_a_video_recognizer_gives_the_same_scores(tmp_path):
    def recognizer(name, input_format, crop, count):
        steps, graph = (
            lifted(input_format, part(crop, crop_size=16)),
            RECOGNIZER % ("T," * (input_format == "NCTHW")),
        )
        scores = count * 6 * 3 * 16 * 16
        return export(tmp_path / name, steps, graph, "mmaction", "BaseHead", topk=scores)

    unfused = [
        recognizer("ten", "NCHW", "TenCrop", 10),
        recognizer("three", "NCTHW", "ThreeCrop", 3),
        recognizer("centre", "NCTHW", "CenterCrop", 1),
    ]
    fused = [shutil.copytree(each, tmp_path / "fused" / each.name) for each in unfused]
    fusegen("enable", *fused)
    steps = [part("SampleFrames", clip_len=3, num_clips=2, test_mode=True), part("DecordDecode")]
    steps += [part("Resize", scale=(-1, 16)), part("ThreeCrop", crop_size=16)]
    steps += [part("FormatShape", input_format="NCTHW")]
    preprocessor = part(
        "ActionDataPreprocessor", mean=[1, 2, 3], std=[4, 5, 6], format_shape="NCTHW"
    )
    config = write_config(tmp_path / "config.py", current("mmaction", steps, preprocessor))
    fused.append(shutil.copytree(unfused[1], tmp_path / "fused/evaluated"))
    fusegen("enable", fused[-1], "--config", config)

    frames = np.random.default_rng(0).integers(0, 256, (6, 45, 83, 3), np.uint8)
    *got, evaluated = run("recognize", frames, fused, fused, tmp_path)
    want = run("recognize", frames, fused, unfused, tmp_path)
    assert [len(each) for each in got] == [46080, 13824, 4608]
    assert all(map(np.array_equal, got, want))
    tensor = tensor_of(resolve_image(config).pipeline, frames, PixelFormat.BGR)
    assert np.array_equal(evaluated[:, 1], tensor.ravel())

"""Which route serves a pipeline, and what `enable` and `extract` make of it."""

import json
import subprocess
from pathlib import Path

import pytest

from fusegen.discover.exported import ExportedModel
from fusegen.discover.identity import Generation
from fusegen.emit.render import INCLUDE_DIR
from fusegen.resolve import resolve
from fusegen.sdk.emit import transform_source
from fusegen.sdk.hook import HookKernel
from fusegen.sdk.routes import kernel_for
from fusegen.sdk.tags import upstream_tag
from tests.cli.helpers import CASES, export, fusegen, kernels
from tests.prerequisites import require
from tests.sdk.pipelines import BUNDLE, CHW, COLLECT, KEEP_RATIO, LOAD, NORMALIZE, PIPELINES

YOLO = CASES / "mmyolo/configs/yolov8-s.py"
PAD = {"type": "Pad", "size_divisor": 32}


def kernel(transforms, generation=Generation.V2):
    return kernel_for(resolve(ExportedModel(Path("pipeline.json"), transforms, generation, ())))


def task(folder):
    return json.loads((folder / "pipeline.json").read_text())["pipeline"]["tasks"][0]


@pytest.mark.parametrize("name", ["classifier", "detector"])
def test_a_safe_tag_is_upstreams(name):
    assert kernel(PIPELINES[name]).tag == upstream_tag(PIPELINES[name])


def test_every_setting_that_upstream_hides_gets_a_tag_of_its_own():
    plain = NORMALIZE | {"mean": [0], "std": [1]}
    variants = [
        [LOAD, plain, PAD, BUNDLE],
        [LOAD | {"channel_order": "rgb"}, plain, PAD, BUNDLE],
        *(
            [LOAD, plain, PAD | {"padding_mode": m}, BUNDLE]
            for m in ("edge", "reflect", "symmetric")
        ),
        [LOAD, plain | {"to_float": False}, PAD, BUNDLE],
    ]
    assert len({upstream_tag(steps) for steps in variants}) == 1
    assert all(isinstance(kernel(steps), HookKernel) for steps in variants)
    assert len({kernel(steps).tag for steps in variants}) == len(variants)


def test_the_old_sdk_ignores_channel_order():
    steps = [LOAD | {"channel_order": "rgb"}, NORMALIZE, CHW]
    assert kernel(steps, Generation.V1).tag == upstream_tag(steps)


@pytest.mark.parametrize(
    "steps",
    [
        *(PIPELINES[name] for name in ("two-pads", "bytes", "letterbox", "ocr", "pose")),
        [LOAD, NORMALIZE, COLLECT, CHW],
    ],
)
def test_what_the_hook_cannot_carry_gets_a_transform(steps, tmp_path):
    model = export(tmp_path / "model", steps)
    before = (model / "pipeline.json").read_bytes()
    fusegen("enable", model)
    once = (model / "pipeline.json").read_bytes()
    own, collect = task(model)["transforms"]
    assert (own["type"], collect["type"]) == (f"Fusegen_{kernel(steps).tag}", "Collect")
    assert task(model)["fuse_transform"] is False

    [report] = fusegen("extract", model, "--dry-run", "--json").json["models"]
    assert (report["tag"], report["transforms"]) == (kernel(steps).tag, steps)
    fusegen("enable", model)
    assert (model / "pipeline.json").read_bytes() == once
    fusegen("disable", model)
    assert (model / "pipeline.json").read_bytes() == before


def test_transforms_that_differ_only_in_numbers_share_a_source():
    def two_pads(size, value):
        return kernel([LOAD, KEEP_RATIO | {"size": size}, PAD | {"pad_val": value}, PAD, BUNDLE])

    first, second = two_pads([64, 64], 64), two_pads([1333, 800], 114)
    assert first.numbers != second.numbers
    assert transform_source(first, "cpu") == transform_source(second, "cpu")


def test_extract_follows_a_stamp_for_the_evaluated_tensor(tmp_path):
    collect = {"type": "Collect", "keys": ["img"], "meta_keys": ["filename"]}
    model = export(tmp_path / "model", [LOAD, {"type": "Unknown"}, collect])
    fusegen("enable", model, "--match", "eval", "--config", YOLO)
    assert {"filename", "pad_param", "scale_factor"} < set(
        task(model)["transforms"][1]["meta_keys"]
    )
    tag = task(model)["sha256"]

    fusegen("extract", model, "-o", tmp_path / "a", "--device", "cpu")
    fusegen("extract", YOLO, "--match", "eval", "-o", tmp_path / "b", "--device", "cpu")
    assert kernels(tmp_path / "a") == kernels(tmp_path / "b") == [f"{tag}.cpp"]
    assert "already" in fusegen("enable", model).stdout
    assert "Unknown" in fusegen("enable", model, "--match", "sdk", status=1).stderr


def test_a_static_export_gets_its_shape(tmp_path):
    model = export(tmp_path / "model", PIPELINES["letterbox"])
    (model / "detail.json").write_text('{"onnx_config": {"input_shape": [512, 288]}}')
    assert "512x288" in fusegen("enable", model, "--config", YOLO).stdout
    assert {512, 288} < set(task(model)["transforms"][0]["numbers"])


def test_the_evaluated_tensor_needs_the_config(tmp_path):
    model = export(tmp_path / "model", PIPELINES["classifier"])
    assert "--config" in fusegen("enable", model, "--match", "eval", status=1).stderr
    [report] = fusegen("extract", model, "--match", "eval", "--dry-run", "--json").json["models"]
    assert report["tag"] is None
    assert "--config" in report["reason"]
    error = fusegen("enable", model, "--config", tmp_path / "gone.py", status=1).stderr
    assert "gone.py" in error


def test_a_plugin_needs_an_enabled_model_and_the_headers(tmp_path):
    model = export(tmp_path / "model", PIPELINES["classifier"])
    rest = ["--mmdeploy", tmp_path, "-o", tmp_path / "fused.so", "--library", __file__]
    fusegen("enable", model)
    assert "--plugin" in fusegen("plugin", model, *rest, status=1).stderr
    fusegen("enable", model, "--plugin")
    assert "transform.h" in fusegen("plugin", model, *rest, status=1).stderr


def test_the_cuda_half_of_a_transform_compiles_as_the_sdk_compiles_it(tmp_path):
    source = tmp_path / "kernel.cu"
    source.write_text(transform_source(kernel(PIPELINES["pose"]), "cuda"))
    warnings = ["-Werror", "all-warnings", "-Xcompiler", "-Wall,-Wextra,-Werror"]
    command = [require("nvcc"), "-std=c++14", *warnings, f"-I{INCLUDE_DIR}", "-c", source]
    subprocess.run([*command, "-o", tmp_path / "kernel.o"], check=True)

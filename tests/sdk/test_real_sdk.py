"""Fused against unfused, tensors and metadata, in a real SDK.

FUSEGEN_TEST_MMDEPLOY names a checkout of MMDeploy 1.3.1 with its spdlog. The SDK is the installed
mmdeploy-runtime wheel, which gets the kernels as a plug-in. Or FUSEGEN_TEST_LIBMMDEPLOY names a
libmmdeploy.so that holds them: built through the CMake hook from the folder that
`python -m tests.sdk.test_real_sdk FOLDER` fills.
"""

import json
import os
import struct
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings, strategies as st

from fusegen import reference
from fusegen.ir.formats import PixelFormat
from fusegen.ir.geometry import place
from fusegen.resolve import resolve_image
from fusegen.sdk import plugin
from tests.cli.helpers import CASES, fusegen
from tests.kernels.backends import NATIVE, Driver
from tests.kernels.inputs import assert_same_bits, noise, seeds
from tests.prerequisites import require
from tests.sdk.pipelines import PIPELINES

pytestmark = pytest.mark.xdist_group("real-sdk")

EVALUATED = {
    "letterbox": CASES / "mmyolo/configs/yolov8-s.py",
    "pose": CASES / "mmpose/configs/rtmpose-m.py",
    "classifier": CASES / "mmpretrain/configs/swin-tiny.py",
}


def write_models(root, *options):
    def write(folder, transforms):
        ends = {"input": ["img"], "output": ["prep_output"]}
        task = {"type": "Task", "module": "Transform", "transforms": transforms, **ends}
        folder.mkdir(parents=True)
        (folder / "pipeline.json").write_text(json.dumps({"pipeline": {"tasks": [task], **ends}}))
        (folder / "deploy.json").write_text('{"version": "1.3.1", "models": []}')
        return folder

    for name, transforms in PIPELINES.items():
        write(root / "unfused" / name, transforms)
        fusegen("enable", write(root / "fused" / name, transforms), *options)
    for name, config in EVALUATED.items():
        folder = write(root / "fused" / f"evaluated-{name}", PIPELINES[name])
        fusegen("enable", folder, "--match", "eval", "--config", config, *options)


@pytest.fixture(scope="module")
def sdk(tmp_path_factory):
    if not os.environ.get("FUSEGEN_TEST_MMDEPLOY"):
        pytest.skip("FUSEGEN_TEST_MMDEPLOY does not name a checkout of MMDeploy")
    checkout, root = Path(os.environ["FUSEGEN_TEST_MMDEPLOY"]), tmp_path_factory.mktemp("sdk")
    built = os.environ.get("FUSEGEN_TEST_LIBMMDEPLOY")
    library = Path(built) if built else plugin.find_runtime()
    write_models(root, *([] if built else ["--plugin"]))
    command = [root / "driver"]
    if not built:
        command.append(root / "fused.so")
        fusegen("plugin", *(root / "fused").iterdir(), "--mmdeploy", checkout, "-o", command[1])

    folders = [checkout / "csrc/mmdeploy/apis/c", checkout / "third_party/json", NATIVE]
    compile = [require("g++"), "-std=c++17", *plugin.sdk_flags(checkout, library)]
    compile += [*(f"-I{folder}" for folder in folders), Path(__file__).with_name("driver.cpp")]
    subprocess.run(
        [*compile, library, f"-Wl,-rpath,{library.parent}", "-o", command[0]], check=True
    )
    driver = Driver(["env", "SPDLOG_LEVEL=off", *command])  # the log goes to standard output

    def run(folder, image, format=PixelFormat.BGR, box=None, as_tensor=False):
        """`box` is x, y, width and height. Returns None if the SDK reports an error."""
        height = len(image) * 2 // 3 if format is PixelFormat.NV12 else len(image)
        parts = [
            bytes(root / folder) + b"\0",
            struct.pack("4i", height, image.shape[1], format.value, as_tensor),
        ]
        parts += [np.array(box or [], np.float32).tobytes(), image.tobytes()]
        text, data = driver.ask(parts, 2)
        if (answer := json.loads(text)) is None:
            return None
        return np.frombuffer(data, answer["dtype"]).reshape(answer["shape"])[0], answer["metas"]

    yield run
    assert driver.close()[0] == 0


sizes = st.tuples(st.integers(30, 400), st.integers(30, 400))
boxes = st.tuples(*[st.floats(-8, 20, width=32)] * 2, *[st.floats(20, 300, width=32)] * 2)


@pytest.mark.parametrize("name", PIPELINES)
@settings(max_examples=60)
@given(size=sizes, box=boxes, seed=seeds, format=st.sampled_from(["BGR", "RGB", "GRAY", "BGRA"]))
def test_fused_equals_unfused(sdk, name, size, box, seed, format):
    arguments = noise(size, PixelFormat[format], seed), PixelFormat[format], box
    got, got_metas = sdk(f"fused/{name}", *arguments)
    want, want_metas = sdk(f"unfused/{name}", *arguments)
    assert_same_bits(got, want)
    assert got_metas == want_metas


@pytest.mark.parametrize("name", EVALUATED)
@settings(max_examples=15)
@given(size=sizes, box=boxes, format=st.sampled_from([PixelFormat.BGR, PixelFormat.NV12]))
def test_the_evaluated_tensor_and_its_metadata(sdk, name, size, box, format):
    size = size[0] * 4, size[1] * 2
    image, (x, y, width, height) = noise(size, format, 0), box
    tensor, metas = sdk(f"fused/evaluated-{name}", image, format, box)
    pipeline = resolve_image(EVALUATED[name]).pipeline
    # Every model is given the box, and only pose may read it.
    corners = (x, y, x + width, y + height) if name == "pose" else None
    assert_same_bits(tensor, reference.run(pipeline, image, format, corners))
    assert metas["ori_shape"][1:3] == [size[1], size[0]]
    assert metas["img_shape"] == [1, *tensor.shape[1:], 3]
    if name == "pose":
        assert metas["center"] == pytest.approx([x + width / 2, y + height / 2], abs=1e-3)
        wide = 1.25 * max(width, height * 0.75) / 200
        assert metas["scale"] == pytest.approx([wide, wide / 0.75], rel=1e-5)
    if name == "letterbox":
        content = place(pipeline, size)[0].after
        assert metas["scale_factor"] == [content.width / size[0], content.height / size[1]] * 2
        assert metas["pad_param"][:2] == [(640 - content.height) // 2, (640 - content.width) // 2]


@pytest.mark.parametrize("name", ["pose", "pose-rgb", "float-two-pads", "two-pads"])
@settings(max_examples=20)
@given(size=sizes, box=boxes, seed=seeds)
def test_a_tensor_skips_the_load_step_as_it_does_unfused(sdk, name, size, box, seed):
    arguments = noise(size, PixelFormat.BGR, seed), PixelFormat.BGR, box, True
    got, got_metas = sdk(f"fused/{name}", *arguments)
    want, want_metas = sdk(f"unfused/{name}", *arguments)
    assert_same_bits(got, want)
    assert got_metas == want_metas


def test_a_stray_box_is_black_as_it_is_unfused(sdk):
    image = noise((40, 40), PixelFormat.BGR, 0)
    black, _ = sdk("unfused/pose", image, box=(500, 5, 20, 20))
    assert_same_bits(sdk("fused/pose", image, box=(500, 5, 20, 20))[0], black)
    evaluated, _ = sdk("fused/evaluated-pose", image, box=(5, 5, -1, np.nan))
    assert evaluated.shape == (3, 256, 192)
    assert np.allclose(evaluated, black[:, :1, :1])


if __name__ == "__main__":
    write_models(Path(sys.argv[1]))

"""Our Transform on both devices, inside stand-ins for the SDK and the CUDA runtime."""

from pathlib import Path

import numpy as np
import pytest

from fusegen import reference
from fusegen.frontends.sdk import lower
from fusegen.frontends.sdk.metadata import evaluated_kernel
from fusegen.ir.formats import PixelFormat
from fusegen.ir.formula import formula
from fusegen.ir.pipeline import Color, Matrix, Pipeline, ToFloat, Warp
from fusegen.ir.sizes import fixed
from fusegen.options import Options
from fusegen.resolve import resolve
from fusegen.sdk.emit import transform_source
from fusegen.sdk.routes import kernel_for
from tests.cli.helpers import CASES
from tests.effort import NO_VECTORS
from tests.frontends.evaluation.test_clips import tensor_of
from tests.kernels.backends import SANITIZED, Backend, Counters
from tests.kernels.inputs import assert_same_bits, noise
from tests.sdk.pipelines import CHW, LOAD, NORMALIZE, lifted

pytestmark = pytest.mark.xdist_group("transform")

MODELS = {
    "yolo": ("mmyolo/configs/yolov8-s.py", (64, 64)),
    "pose": ("mmpose/configs/rtmpose-m.py", (48, 64)),
    "swin": ("mmpretrain/configs/swin-tiny.py", (32, 32)),
}
IMAGE = noise((160, 90), PixelFormat.BGR, 0)
BGR_TENSOR = -3  # in place of a Mat's format: see stand_in_driver.h
RGB_FLOATS = LOAD | {"channel_order": "rgb", "to_float32": True}
AFTER_LOAD = [{"type": "Resize", "size": 24}, NORMALIZE, CHW]
# It has a `center`, as top-down pose has, but warps the whole image.
HALVED = Matrix(tuple(map(formula, (0.5, 0, 0, 0, 0.5, 0))))
BOTTOM_UP = Pipeline(Color.RGB, (Warp(fixed(80, 45), HALVED, (0, 0, 0)), ToFloat()))


@pytest.fixture(scope="module")
def apply(tmp_path_factory):
    kernels = {
        name: kernel_for(resolve(CASES / config, Options("eval", input_shape=shape)))
        for name, (config, shape) in MODELS.items()
    }
    kernels["rgb-floats"] = kernel_for(resolve([RGB_FLOATS, *AFTER_LOAD]), plugin=True)
    kernels["bottom-up"] = evaluated_kernel(BOTTOM_UP)
    kernels["clip"] = kernel_for(resolve(lifted("NCTHW", {"type": "ThreeCrop", "crop_size": 16})))
    cpu, cuda = (
        "".join(transform_source(kernel, device) for kernel in kernels.values())
        for device in ("cpu", "cuda")
    )
    folder, here = tmp_path_factory.mktemp("transform"), Path(__file__).parent
    (folder / "cuda.cpp").write_text(cuda)
    source = f'#include "stand_in.h"\n{cpu}#include "stand_in_driver.h"\n'
    driver = Backend("sdk", "g++", SANITIZED + NO_VECTORS).build(
        folder, source, folder / "cuda.cpp", f"-I{here}"
    )

    def apply(name, device, key, box, format=0):
        kernel = kernels[name]
        parts = [text.encode() + b"\0" for text in (f"Fusegen_{kernel.tag}", device, key)]
        parts += [np.float64(kernel.numbers), np.float64(box), np.int32([90, 160, format]), IMAGE]
        tensor, where, entry, counters = driver.ask(list(map(bytes, parts)), 4)
        apply.counters = Counters.from_buffer_copy(counters)
        assert where.decode() == device
        return (
            kernel.lowered.program.pipeline,
            np.frombuffer(tensor, np.float32),
            np.frombuffer(entry),
        )

    apply.restart = driver.close
    yield apply
    assert driver.close()[0] == 0


@pytest.mark.parametrize("device", ["cpu", "cuda"])
@pytest.mark.parametrize(
    ("name", "key", "value"),
    [
        ("yolo", "pad_param", [14, 0, 14, 0]),
        ("yolo", "scale_factor", [0.4] * 4),
        ("pose", "center", [40, 45]),
        ("pose", "scale", [0.375, 0.5]),
        ("swin", "ori_shape", [1, 90, 160, 3]),
        ("swin", "img_shape", [1, 32, 32, 3]),
    ],
)
def test_the_tensor_and_its_metadata(apply, device, name, key, value):
    pipeline, tensor, entry = apply(name, device, key, (10, 20, 60, 50))
    box = (10, 20, 70, 70) if pipeline.uses_box else None  # The SDK has no regions.
    assert_same_bits(tensor, reference.run(pipeline, IMAGE, box=box).ravel())
    assert entry.tolist() == pytest.approx(value)


@pytest.mark.parametrize("device", ["cpu", "cuda"])
def test_a_stray_box_is_read_as_black(apply, device):
    pipeline, tensor, _ = apply("pose", device, "center", (10, 20, np.nan, 0))
    assert_same_bits(tensor, reference.run(pipeline, np.zeros_like(IMAGE)).ravel())


def test_the_smaller_of_the_pixels_and_the_tensor_is_uploaded(apply):
    apply("pose", "cuda", "center", (10, 20, 12, 16))
    assert apply.counters.launches == 1 and 0 < apply.counters.bytes_uploaded < IMAGE.nbytes / 20
    apply("swin", "cuda", "img_shape", ())  # The SDK itself moves this tensor.
    assert (apply.counters.launches, apply.counters.bytes_uploaded) == (0, 0)


def test_an_unknown_pixel_format_is_refused(apply):
    with pytest.raises(AssertionError, match="the pixel format is unknown"):
        apply("yolo", "cpu", "img_shape", (), format=6)


def test_a_refused_launch_gives_cudas_text_and_the_remedy(apply, monkeypatch):
    apply.restart()
    monkeypatch.setenv("CUDA_STUB_WRONG_GPU", "1")
    with pytest.raises(AssertionError, match=r"no kernel image.*CMAKE_CUDA_ARCHITECTURES"):
        apply("yolo", "cuda", "img_shape", ())


@pytest.mark.parametrize("device", ["cpu", "cuda"])
@pytest.mark.parametrize("name", ["yolo", "swin", "bottom-up"])
def test_only_top_down_pose_reads_the_box(apply, device, name):
    pipeline, tensor, _ = apply(name, device, "img_shape", (10, 20, 60, 50))
    assert_same_bits(tensor, reference.run(pipeline, IMAGE).ravel())


@pytest.mark.parametrize("device", ["cpu", "cuda"])
def test_a_tensor_is_read_as_pose_tracker_passes_it(apply, device):
    pipeline, tensor, centre = apply("pose", device, "center", (10, 20, 60, 50), BGR_TENSOR)
    assert_same_bits(tensor, reference.run(pipeline, IMAGE, box=(10, 20, 70, 70)).ravel())
    assert centre.tolist() == [40, 45]


@pytest.mark.parametrize("device", ["cpu", "cuda"])
@pytest.mark.parametrize(("format", "load"), [(0, RGB_FLOATS), (BGR_TENSOR, LOAD)])
def test_a_tensor_skips_the_sdks_load_step(apply, device, format, load):
    _, tensor, _ = apply("rgb-floats", device, "img_shape", (), format)
    assert_same_bits(tensor, reference.run(lower([load, *AFTER_LOAD]), IMAGE).ravel())


def test_the_evaluated_tensor_keeps_its_channel_order(apply):
    pipeline, tensor, _ = apply("bottom-up", "cpu", "img_shape", (), BGR_TENSOR)
    assert_same_bits(tensor, reference.run(pipeline, IMAGE).ravel())


def test_a_tensor_of_another_shape_is_refused(apply):
    with pytest.raises(AssertionError, match="1 or 3"):
        apply("pose", "cpu", "center", (), format=-4)


@pytest.mark.parametrize("clip_len", [1, 3, 6])
def test_the_caller_gives_the_length_of_a_clip(apply, clip_len):
    pipeline, tensor, _ = apply("clip", "cpu", "clip", (6, clip_len))
    clips = IMAGE.reshape(-1, clip_len, 15, 160, 3)
    crops_first = np.stack([tensor_of(pipeline, each, PixelFormat.BGR)[0] for each in clips], 1)
    assert_same_bits(tensor, crops_first.ravel())


@pytest.mark.parametrize("clip_len", [0, 4])
def test_frames_that_make_no_whole_clips_are_refused(apply, clip_len):
    with pytest.raises(AssertionError, match="whole clips"):
        apply("clip", "cpu", "clip", (6, clip_len))


def test_a_plug_in_links_the_rows_of_both_orders_of_a_cast_and_a_resize():
    steps = [RGB_FLOATS, AFTER_LOAD[0] | {"interpolation": "area"}, *AFTER_LOAD[1:]]
    source = transform_source(kernel_for(resolve(steps), plugin=True), "cpu")
    assert "// Links FloatResize<" in source and "// Links ByteResize<" in source

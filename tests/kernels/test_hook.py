"""Every back end against OpenCV, through the SDK's 28 arguments."""

import struct

import numpy as np
import pytest
from hypothesis import given, settings, strategies as st

from fusegen.frontends.sdk import lower
from fusegen.ir.formats import PixelFormat
from fusegen.ir.geometry import place, source_size
from fusegen.ir.pipeline import Crop, Layout, Pad, Resize
from fusegen.sdk.emit import hook_source
from fusegen.sdk.hook import hook_kernel
from tests.effort import THOROUGH, examples
from tests.kernels.backends import BACKENDS, NATIVE, each_backend
from tests.kernels.inputs import assert_same_bits, noise, oracle, resizes, seeds, sides

DRIVER = NATIVE / "hook_driver.cpp"
FILTERS = ("nearest", "bilinear", "bicubic", "area", "lanczos")
MEAN, STD = [123.675, 116.28, 103.53], [58.395, 57.12, 57.375]

LOAD, FLOAT = {"type": "LoadImageFromFile"}, {"to_float32": True}
GRAY, RGB = LOAD | {"color_type": "grayscale"}, LOAD | {"channel_order": "rgb"}
RESIZE, CROP = {"type": "Resize", "size": 8}, {"type": "CenterCrop", "crop_size": 8}
NORMALIZE = {"type": "Normalize", "mean": MEAN, "std": STD}
PAD, CHW = {"type": "Pad"}, {"type": "ImageToTensor", "keys": ["img"]}
SHAPES = {
    "classifier": [LOAD, RESIZE, CROP, NORMALIZE, PAD, CHW],
    "floats": [LOAD | FLOAT, RESIZE, NORMALIZE, CROP],
    "gray-crop-pad-resize": [GRAY, CROP, PAD | {"padding_mode": "reflect"}, RESIZE, NORMALIZE, CHW],
    "resize-last": [GRAY, NORMALIZE, PAD, RESIZE, CHW],
    "no-resize": [RGB, PAD, CROP, NORMALIZE | {"to_rgb": False}, CHW],
    "swap-only": [
        LOAD,
        NORMALIZE | {"mean": [0], "std": [1], "to_float": False},
        PAD | {"padding_mode": "symmetric"},
        {"type": "DefaultFormatBundle"},
    ],
}


# test_library.py has these rows under the optimisers, and with AVX-512 and NEON.
_BACKENDS = [b for b in BACKENDS if THOROUGH or b.name in ("avx2", "cuda-on-host")]


@pytest.fixture(scope="module", params=each_backend("hook", _BACKENDS))
def hook(request, tmp_path_factory):
    backend = request.param
    sources = [hook_source(hook_kernel(steps), backend.device) for steps in SHAPES.values()]
    driver = backend.build(tmp_path_factory.mktemp("hook"), "".join(sources), DRIVER)
    yield Hook(driver, backend.device)
    assert driver.close() == (0, "")


class Hook:
    def __init__(self, driver, device):
        self.driver, self.device = driver, device

    def run(self, transforms, image, format, canvas=None):
        """Pass what the SDK's dry run would. `canvas` replaces the size after the Pad."""
        pipeline, size = lower(transforms), source_size(image.shape, format)
        resize, crop, pad, value, filter = [0] * 2, [0] * 4, [0] * 6, 0, ""
        result = size
        for step in place(pipeline, size):
            (x, y), before, result = step.corner, step.before, step.after
            if isinstance(step.step, Resize):
                resize, filter = result[::-1], step.step.filter.value
            elif isinstance(step.step, Crop):
                crop = [y, x, *result[::-1]]
            elif isinstance(step.step, Pad):
                (width, height), value = canvas or result, step.step.value[0]
                pad = [y, x, height - before.height - y, width - before.width - x, height, width]
        width, height = canvas or result
        shape = (pipeline.channels, height, width)
        shape = shape if pipeline.layout is Layout.CHW else (height, width, pipeline.channels)
        normalize = next(step for step in transforms if step["type"] == "Normalize")
        mean, std = ([*normalize[key], 0, 0][:3] for key in ("mean", "std"))

        names = f"{hook_kernel(transforms).tag}_{self.device}", format.name, filter
        parts = [name.replace("GRAY", "GRAYSCALE").encode() + b"\0" for name in names]
        parts.append(
            struct.pack("17i", *size[::-1], *resize, *crop, *pad, *shape[1:], np.prod(shape))
        )
        parts += [struct.pack("7f", *mean, *std, value), image.tobytes()]
        return np.frombuffer(self.driver.ask(parts, 1)[0], np.float32).reshape(shape)

    def check(self, transforms, image, format):
        want = oracle(lower(transforms), image, format)
        assert_same_bits(self.run(transforms, image, format), want)


pads = st.one_of(
    st.just({}),
    st.fixed_dictionaries({"size_divisor": st.integers(2, 40)}),
    st.just({"pad_to_square": True}),
    st.fixed_dictionaries({"logical_or_val": st.sampled_from([7, 31]), "add_pix_val": st.just(1)}),
)
pad_values = st.sampled_from([0, 114, 114.5, 115.5, 300, -2.25])


def with_settings(transforms, **by_type):
    return [step | by_type.get(step["type"], {}) for step in transforms]


def check_random(hook, shape, filter, data):
    source, target = data.draw(resizes())
    format = data.draw(st.sampled_from(list(PixelFormat)[:6]))  # the SDK has no others
    untouched = data.draw(st.booleans())  # lets a whole ratio reach the Resize
    transforms = with_settings(
        SHAPES[shape],
        Resize={"size": list(target), "interpolation": filter},
        CenterCrop={"crop_size": 1000 if untouched else list(data.draw(st.tuples(sides, sides)))},
        Pad={} if untouched else data.draw(pads) | {"pad_val": data.draw(pad_values)},
    )
    hook.check(transforms, noise(source, format, data.draw(seeds)), format)


@pytest.mark.parametrize("filter", FILTERS)
@pytest.mark.parametrize("shape", [name for name, steps in SHAPES.items() if RESIZE in steps])
@settings(max_examples=examples(15))
@given(data=st.data())
def test_resizing_pipelines_equal_opencv(hook, shape, filter, data):
    check_random(hook, shape, filter, data)


@pytest.mark.parametrize("shape", [name for name, steps in SHAPES.items() if RESIZE not in steps])
@given(data=st.data())
def test_other_pipelines_equal_opencv(hook, shape, data):
    check_random(hook, shape, "bilinear", data)


@pytest.mark.parametrize("filter", FILTERS)
@pytest.mark.parametrize(
    ("source", "target"),
    [
        ((1, 1), (37, 3)),
        ((640, 1), (1, 9)),
        ((1920, 54), (455, 13)),
        ((98, 49), (2, 1)),
        ((1920, 48), (120, 3)),
        ((381, 6), (3, 6)),
    ],
)
def test_extreme_ratios(hook, filter, source, target):
    transforms = with_settings(
        SHAPES["classifier"],
        Resize={"size": list(target), "interpolation": filter},
        CenterCrop={"crop_size": 1000},
    )
    for format in (PixelFormat.BGR, PixelFormat.GRAY):
        hook.check(transforms, noise(source, format, 0), format)


def test_one_mean_serves_three_channels(hook):
    transforms = with_settings(SHAPES["no-resize"], Normalize={"mean": [127.5], "std": [2]})
    image = noise((8, 8), PixelFormat.RGB, 0)
    want = (image.transpose(2, 0, 1) - np.float32(127.5)) / 2
    assert_same_bits(hook.run(transforms, image, PixelFormat.RGB), want)


def test_a_pad_smaller_than_the_image_stays_in_bounds(hook):
    transforms = with_settings(
        SHAPES["classifier"], Resize={"size": 40}, CenterCrop={"crop_size": 40}
    )
    image = noise((50, 30), PixelFormat.BGR, 0)
    whole = hook.run(transforms, image, PixelFormat.BGR)
    assert_same_bits(hook.run(transforms, image, PixelFormat.BGR, (19, 7)), whole[:, :7, :19])
    wide = hook.run(transforms, image, PixelFormat.BGR, (45, 7))
    assert_same_bits(wide, np.pad(whole[:, :7], ((0, 0), (0, 0), (0, 5))))

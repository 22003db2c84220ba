"""A live object follows the installed releases. The objects here stand in for the libraries'."""

from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import fusegen
from fusegen import UnsupportedError, reference
from fusegen.discover.libraries.model import Library, LibraryModel
from fusegen.frontends.libraries.live import in_pillows_order
from fusegen.ir import sizes
from fusegen.ir.formats import PixelFormat
from fusegen.ir.pipeline import Color, Filter, Layout, Pipeline, Resize
from fusegen.ir.planes import with_one_plane
from fusegen.resolve import resolve
from tests.reference.helpers import noise


def processor(convert, filter=Image.BICUBIC):
    def call(_, image, **__):
        resized = convert(image).resize((20, 16), filter)
        return {"pixel_values": [np.asarray(resized).transpose(2, 0, 1)]}

    values = {"size": [16, 20], "do_center_crop": False, "do_rescale": False, "do_normalize": False}
    members = {"__module__": "transformers.models.clip", "backend": "pil", "__call__": call}
    return type("CLIPImageProcessorPil", (), members | {"to_dict": lambda _: values})()


def dropping(image):
    return image.convert("RGB")


def blending(image):
    white = Image.new("RGBA", image.size, "white")
    return Image.alpha_composite(white, image.convert("RGBA")).convert("RGB")


def test_the_alpha_rule_is_the_objects():
    assert resolve(processor(blending)).pipeline.alpha_over_white
    assert not resolve(processor(dropping)).pipeline.alpha_over_white


def test_a_flag_that_the_dict_leaves_out_is_read():
    thing = processor(dropping)
    thing.do_convert_rgb = False
    assert not resolve(thing).pipeline.alpha_over_white
    assert resolve(thing).model.values["do_convert_rgb"] is False


def test_an_object_that_differs_is_refused_by_name():
    with pytest.raises(UnsupportedError, match=r"CLIPImageProcessorPil .* another tensor .* RGB;"):
        resolve(processor(blending, Image.BILINEAR))
    with pytest.raises(UnsupportedError, match=r"fails on a probe image .* ZeroDivisionError"):
        resolve(processor(lambda _: 1 / 0))


@pytest.mark.parametrize("size", [(3, 300), (3, 301), (90, 70), (40, 200)])
def test_the_installed_pillow_orders_the_passes(size):
    thing, image = processor(dropping), noise(*size)
    found = reference.run(resolve(thing).pipeline, image, PixelFormat.RGB)
    assert np.array_equal(found, thing(Image.fromarray(image))["pixel_values"][0])


@pytest.mark.parametrize(
    ("version", "size", "height_first"),
    [
        ("12.1.1", (3, 301), False),
        ("12.2.0", (3, 301), True),
        ("13.0.0", (30, 60), False),
        ("13.0.0", (30, 61), True),
        ("13.0.0", (5, 9), False),
    ],
)
def test_each_release_of_pillow_has_its_order(version, size, height_first):
    def resized(*rules):
        steps = tuple(Resize(rule, Filter.PILLOW_BICUBIC) for rule in rules)
        return Pipeline(Color.RGB, steps, Layout.HWC)

    target = sizes.fixed(10, 20)
    passes = sizes.fixed(size[0], 20) if height_first else sizes.fixed(10, size[1])
    pipelines = in_pillows_order(resized(target), version), resized(passes, target)
    assert np.array_equal(
        *(reference.run(each, noise(*size), PixelFormat.RGB) for each in pipelines)
    )


@pytest.mark.parametrize("channels", [1, 3])
def test_grayscale_equals_pillows_conversion(channels):
    transforms = [
        {"type": "v1.Grayscale", "num_output_channels": channels},
        {"type": "v1.ToTensor"},
    ]
    model = LibraryModel(Path("model"), Library.TORCHVISION, {"transforms": transforms})
    pipeline, image = resolve(model).pipeline, noise(30, 20)
    gray = np.asarray(Image.fromarray(image).convert("L"))
    wanted = np.stack([gray / np.float32(255)] * channels)
    assert np.array_equal(reference.run(pipeline, image, PixelFormat.RGB), wanted)
    assert np.array_equal(reference.run(with_one_plane(pipeline), gray, PixelFormat.GRAY), wanted)


def test_a_gray_tensor_is_not_darkened_in_a_batch_with_colour_ones():
    transforms = [{"type": "v1.ToTensor"}, {"type": "v1.Grayscale", "num_output_channels": 1}]
    model = LibraryModel(Path("model"), Library.TORCHVISION, {"transforms": transforms})
    kernel, image = fusegen.load(model, format="RGB"), noise(30, 20)
    with pytest.raises(fusegen.InputError, match="a batch of their own"):
        kernel.batch([image, image[..., 0]])

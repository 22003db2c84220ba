"""What a kernel does by its library's row: the order of channels, gray images and `rect`."""

import json
import pickle
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import fusegen
from fusegen import InputError
from fusegen.options import Options
from fusegen.resolve import resolve
from tests.cli.helpers import fusegen as command
from tests.reference.helpers import noise
from tests.runtime.helpers import assert_same, expected, loading

RGB, ROOT = noise(48, 32), Path(__file__).parents[2]
YOLO = ROOT / "benchmarks/models/yolo"


@pytest.mark.parametrize("codebase", ["transformers", "timm", "torchvision"])
def test_a_colour_array_of_an_rgb_library_needs_a_format(codebase):
    kernel = loading(codebase=codebase)
    for image in RGB, RGB[::-1], noise(48, 32, 4):
        for call in kernel, lambda image: kernel.batch(image[None]):
            with pytest.raises(InputError, match='give format="RGB" or format="BGR"'):
                call(image)
    assert_same(kernel(RGB[..., 0]), expected(kernel, RGB[..., 0], "GRAY"))
    assert kernel.size_of(RGB) == (48, 32)


@pytest.mark.parametrize("order", ["RGB", "BGR"])
def test_a_kernels_format_is_for_colour_arrays_alone(order, tmp_path):
    kernel, rgba = loading(format=order.lower(), codebase="timm"), noise(48, 32, 4)
    kernel.save(path := tmp_path / "k.fusegen")
    Image.fromarray(RGB).save(file := tmp_path / "cat.png")
    for each in kernel, pickle.loads(pickle.dumps(kernel)), fusegen.load(path):
        for image in RGB, RGB[::-1]:
            assert_same(each(image), expected(kernel, image, order))
        assert_same(each(rgba), expected(kernel, rgba, f"{order}A"))
        assert_same(each(RGB, order[::-1]), expected(kernel, RGB, order[::-1]))
        assert_same(each(RGB[..., 0]), expected(kernel, RGB[..., 0], "GRAY"))
        for image in Image.fromarray(RGB), file:
            assert_same(each(image), expected(kernel, RGB, "RGB"))


def test_a_saved_kernel_can_be_given_a_format(tmp_path):
    old, new = ROOT / "tests/released/data/0.2.0/detr.fusegen", tmp_path / "new.fusegen"
    with pytest.raises(InputError, match="arrays of transformers are RGB"):
        fusegen.load(old)(RGB)
    fusegen.load(old, format="RGB").save(new)
    assert_same(fusegen.load(new)(RGB), fusegen.load(old)(RGB, "RGB"))

    loading(codebase="timm").save(plain := tmp_path / "plain.fusegen")
    command("build", plain, "-o", new, "--format", "bgr")
    assert_same(fusegen.load(new)(RGB), loading()(RGB))
    assert fusegen.build(new, new, check=True).changes.up_to_date
    assert not fusegen.build(new, new, format="RGB", check=True).changes.up_to_date
    with pytest.raises(InputError, match="only a saved kernel has a `format`"):
        fusegen.build(plain, tmp_path, format="RGB")
    with pytest.raises(InputError, match="give NV12 in each call"):
        fusegen.load(plain, format="NV12")


def test_a_wrong_kind_of_image_gets_its_fix(kernel):
    planar = RGB.transpose(2, 0, 1)
    for call, words in [
        (lambda: kernel(planar), r"permute\(1, 2, 0\)"),
        (lambda: kernel.batch(planar), r'permute\(1, 2, 0\).*format="GRAY"'),
        (lambda: kernel.batch(planar[None], "RGB"), r"permute\(1, 2, 0\)"),
        (lambda: kernel([RGB]), r"kernel\.batch"),
        (lambda: kernel(RGB[None]), r"kernel\.batch"),
    ]:
        with pytest.raises(InputError, match=words):
            call()
    assert_same(kernel.batch(planar, "GRAY"), kernel.batch(list(planar)))


def test_a_gray_image_keeps_its_one_plane_where_the_library_adds_none(tmp_path):
    values = {
        "image_processor_type": "ViTImageProcessor",
        "do_resize": False,
        "do_normalize": False,
    }
    (tmp_path / "preprocessor_config.json").write_text(json.dumps(values))
    kernel, gray = fusegen.load(tmp_path, format="RGB"), RGB[..., 0]
    plane = gray[None] * np.float32(1 / 255)
    assert_same(kernel(gray), plane)
    assert_same(kernel.batch([Image.fromarray(gray)])[0], plane)
    assert_same(kernel.batch([gray, RGB])[0], plane.repeat(3, axis=0))


def test_rect_is_given_up_for_mixed_sizes_with_the_same_library(tmp_path, monkeypatch):
    fusegen.load(YOLO, rect=True, input_shape=(96, 64)).save(path := tmp_path / "k.fusegen")
    monkeypatch.setenv("FUSEGEN_NO_COMPILE", "1")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    kernel, square = fusegen.load(path), resolve(YOLO, Options(input_shape=(96, 64)))
    wide, tall = noise(90, 20), noise(20, 50)
    assert kernel.batch([wide, wide]).shape == (2, 3, 32, 96)
    assert_same(kernel.batch([wide, tall]), np.stack([expected(square, i) for i in (wide, tall)]))
    regions = kernel.batch([wide], boxes=iter([(0, 0, 90, 20), (0, 0, 60, 10)]))
    assert_same(regions, kernel.batch([wide, wide[:10, :60]]))
    top = (64 - 21) // 2
    corner = kernel.geometry(90, 20, batch_shape=(64, 96)).points_to_source([0, top])
    assert np.allclose(corner, 0)
    assert kernel.metainfo(90, 20, batch_shape=(64, 96))["pad_param"][0] == top

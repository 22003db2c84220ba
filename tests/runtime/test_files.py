"""Damaged files, reused memory and the limits."""

import io
import pickle
import struct

import cv2
import numpy as np
import pytest
from PIL import Image, ImageSequence

import fusegen
from fusegen import InputError, Limits
from fusegen.runtime.loading import buffers, pillow
from tests.reference.helpers import noise
from tests.runtime.helpers import DETECTOR, assert_same, loading

RGB, END = noise(48, 32), b"\xff\xd9"


def encoded(pixels, format="JPEG", mode="RGB", **options):
    Image.fromarray(pixels).convert(mode).save(file := io.BytesIO(), format, **options)
    return file.getvalue()


def with_stray_bytes(content):
    return content.replace(b"\xff\xdb", b"abc\xff\xdb", 1)


@pytest.mark.parametrize("decoder", ["cv2", "pillow"])
@pytest.mark.parametrize(
    "options", [{}, {"progressive": True}, {"restart_marker_rows": 1}, {"mode": "CMYK"}], ids=str
)
def test_a_jpeg_is_taken_unless_it_has_lost_pixels(decoder, options):
    kernel, whole = loading(decoder=decoder), encoded(RGB, **options)
    data, cut = whole[:-2], whole[:-60]
    for same in data, data + bytes(999), data + bytes(999) + END, data + b"junk" * 9 + END:
        assert_same(kernel(same), kernel(whole))
    assert_same(kernel(with_stray_bytes(whole)), kernel(whole))
    lost = [cut, cut + END, cut + bytes(9999), cut + bytes(9999) + END, with_stray_bytes(cut) + END]
    for content in *lost, whole[: whole.rindex(b"\xff\xda")]:
        with pytest.raises(InputError, match="truncated"):
            kernel(content)


def test_a_jpeg_whose_own_data_ends_in_zeros_may_lack_its_marker():
    kernel, ends = loading(), set()
    for quality in range(30, 90):
        whole = encoded(RGB[..., :1].repeat(3, axis=2), quality=quality)
        ends.add(whole[-3])
        assert_same(kernel(whole[:-2] + bytes(99)), kernel(whole))
    assert 0 in ends


@pytest.mark.parametrize(
    "origin", [{}, {"decoder": "pillow"}, {"codebase": "ultralytics"}], ids=str
)
@pytest.mark.filterwarnings("ignore")
def test_damage_gives_no_error_but_ours(origin):
    kernel, rng, refused = (
        loading(limits=Limits(pixels=1 << 20), **origin),
        np.random.default_rng(0),
        0,
    )
    for format in "JPEG", "PNG", "TIFF", "WEBP", "GIF", "BMP":
        for _ in range(20):
            content = bytearray(encoded(RGB, format))
            content[rng.integers(160)] = rng.integers(256)
            try:
                kernel(content)
            except InputError:
                refused += 1
    assert refused > 20


def test_file_objects(tmp_path):
    kernel, path = loading(), tmp_path / "cat.png"
    path.write_bytes(encoded(RGB, "PNG"))
    with path.open("rb") as file:
        assert_same(kernel(file), kernel(RGB, "RGB"))
        with pytest.raises(InputError, match=r"cat\.png: .* at its end"):
            kernel(file)
    with path.open() as file, pytest.raises(InputError, match='"rb"'):
        kernel(file)
    assert kernel.size_of(io.BytesIO(path.read_bytes())) == (48, 32)


def test_each_limit_names_itself_and_can_be_raised(tmp_path):
    content = encoded(RGB, "PNG")
    (path := tmp_path / "cat.png").write_bytes(content)
    for name, amount, images in [
        ("file_bytes", len(content), lambda: [path, content, io.BytesIO(content)]),
        ("pixels", 48 * 32, lambda: [content, encoded(RGB), Image.open(io.BytesIO(content))]),
        ("result_bytes", 3 * 16 * 24 * 4, lambda: [RGB, RGB[::-1], content]),
    ]:
        kernel = pickle.loads(pickle.dumps(loading(limits=Limits(**{name: amount - 1}))))
        for image in images():
            with pytest.raises(InputError, match=rf"Limits\({name}=\.\.\.\)"):
                kernel(image)
        for image in images():
            assert loading(limits=Limits(**{name: amount}))(image).shape == (3, 16, 24)
    assert_same(loading(limits=Limits(pixels=1))(RGB), loading()(RGB))
    with pytest.raises(InputError, match="whole number"):
        Limits(pixels=0)


def test_a_declared_size_is_refused_before_decoding():
    content = bytearray(encoded(RGB))
    struct.pack_into(">HH", content, content.index(b"\xff\xc0") + 5, 20000, 20000)
    with pytest.raises(InputError, match="20000x20000 image is past the limit"):
        loading()(content)


def test_our_limit_of_pixels_replaces_pillows(monkeypatch):
    content = encoded(RGB, "TIFF")
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 10)
    assert_same(loading(decoder="pillow")(content), loading()(RGB, "RGB"))
    assert Image.MAX_IMAGE_PIXELS == 10


def test_memory_is_reused_only_once_no_view_is_left():
    view = buffers.reused(1 << 20)[5:]
    address = view.ctypes.data - 5
    other = buffers.reused(1 << 20)
    assert not np.shares_memory(view, other)
    del view
    assert buffers.reused(99).ctypes.data == address


def test_a_pillow_image_is_read_in_place_where_it_can_be():
    image = Image.fromarray(RGB)
    pixels = pillow.pixels_of(image)
    image.putpixel((0, 0), (1, 2, 3))
    assert pixels[0, 0].tolist() == [1, 2, 3]
    del image
    assert_same(pixels[1:], RGB[1:])
    # In several blocks, and in NumPy's memory.
    for array in np.tile(RGB, (70, 45, 1)), noise(48, 32, 4), RGB[..., 0].copy():
        assert_same(pillow.pixels_of(Image.fromarray(array)), array)


def test_an_iterator_may_reuse_its_object():
    kernel, pages = loading(), [RGB, RGB + 40, RGB + 80]

    def refilled(target, fill):
        for page in pages:
            fill(target, page)
            yield target

    def rewrite(target, page):
        target[:] = cv2.imencode(".png", page)[1].tobytes()

    others = [Image.fromarray(page) for page in pages[1:]]
    tiff = Image.open(io.BytesIO(encoded(RGB, "TIFF", save_all=True, append_images=others)))
    assert_same(kernel.batch(ImageSequence.Iterator(tiff)), kernel.batch(pages, "RGB"))
    for images in refilled(RGB.copy(), np.copyto), refilled(bytearray(), rewrite):
        assert_same(kernel.batch(images), kernel.batch(pages))


@pytest.mark.parametrize("threads", [1, 2])
def test_files_of_a_model_with_one_shape_are_run_as_they_are_decoded(threads):
    kernel = fusegen.load(DETECTOR, threads=threads)
    images = [encoded(RGB), RGB, encoded(noise(20, 70)), encoded(RGB + 9)]
    out = np.zeros((4, 3, 640, 640), np.float32)
    with pytest.raises(InputError, match="item 3: "):
        kernel.batch([*images[:3], b"text"], out=out)
    assert not out.any()
    assert kernel.batch(images, out=out) is out
    assert_same(out, np.stack([kernel(image) for image in images]))

"""Each input gets the reference's answer or a clear error."""

import numpy as np
import pytest
from numpy.lib.stride_tricks import as_strided

import fusegen
from fusegen import InputError
from fusegen.ir import sizes
from fusegen.ir.encoding import encode
from fusegen.ir.pipeline import Color, Crop, Pipeline
from tests.cli.helpers import COLLECT, LOAD, NORMALIZE, TO_TENSOR
from tests.reference.helpers import noise
from tests.runtime.helpers import assert_same, expected

IMAGE = noise(30, 20)
GRAY = noise(30, 30, 1)[..., 0]


@pytest.mark.parametrize("size", [(1, 1), (1, 30), (30, 1)])
def test_the_thinnest_images_have_an_answer(kernel, pose, size):
    for each in kernel, pose:
        assert_same(each(noise(*size)), expected(each, noise(*size)))


@pytest.mark.parametrize(
    ("image", "format", "words"),
    [
        (noise(500, 1), None, "rounds to zero"),
        (IMAGE[:0], None, "each side must be from 1"),
        (IMAGE.astype(np.float32), None, "must be uint8, not float32"),
        (IMAGE.view(np.int8), None, "must be uint8, not int8"),
        (IMAGE[..., :2], None, r"\[H, W, 3\], not \[20, 30, 2\]"),
        (IMAGE[None], None, "has the shape"),
        (IMAGE[0, 0], None, "has the shape"),
        (IMAGE, "P010", "must be one of"),
        (IMAGE, "YUYV", r"\[H, W, 2\] and an even width, not"),
        (IMAGE[:, :29, :2], "UYVY", "an even width"),
        (GRAY[:, :29], "I420", "even width and height"),
        ((GRAY[:20], GRAY[:10, :15], GRAY[:10, :14]), "I420", r"\[10, 15\] and \[10, 14\]"),
        ((GRAY[:20], GRAY[:10]), "YV12", r"needs the planes \(Y, V, U\)"),
        ((GRAY[:20], GRAY[:10].astype("u2")), "NV12", "must be uint8, not uint16"),
        (IMAGE, ["BGR"], "must be one of"),
        (GRAY[:, :29], "NV12", "even width and height"),
        (GRAY[:29], "NV12", "even width and height"),
        ((GRAY[:19], GRAY[:9]), "NV12", "even sizes"),
        ((GRAY[:20], GRAY[:9]), "NV12", "even sizes"),
        ((GRAY[:20], GRAY[:10]), None, "with the format NV12"),
        ((), "NV12", "luma, chroma"),
        (None, None, "must be an array, not NoneType"),
        (as_strided(GRAY, (2, 2**32 + 5), (0, 0)), None, "each side must be from 1"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_image_is_refused(kernel, image, format, words):
    with pytest.raises(InputError, match=words):
        kernel(image, format)


@pytest.mark.parametrize(
    ("box", "words"),
    [
        ((5, 5, 5, 9), "empty"),
        ((9, 5, 5, 9), "inverted"),
        ((0, 0, np.nan, 9), "not a finite number"),
        ((0, 0, np.inf, 9), "not a finite number"),
        ((1e9, 0, 2e9, 9), "on or near the image"),
        ((0, 0, 10**400, 9), "four numbers"),
        ((1, 2, 3), "four numbers"),
        (7, "four numbers"),
    ],
)
def test_a_bad_box_is_refused_and_nothing_is_written(pose, box, words):
    out = np.zeros((2, 3, 256, 192), np.float32)
    with pytest.raises(InputError, match=words):
        pose.batch([IMAGE], boxes=[(1, 1, 9, 9), box], out=out)
    assert not out.any()
    with pytest.raises(InputError, match=words):
        pose.geometry(30, 20, box)


def test_a_bad_batch_is_refused(kernel):
    for images, boxes, words in [
        ([], None, "at least one"),
        ([IMAGE], [(0, 0, 9, 9), (30, 0, 40, 9)], "item 1: the box .* outside the 30x20 image"),
        ([IMAGE], [(0, 0, 9, 9), (1, 2, 3)], "item 1: a box is four numbers"),
        ([IMAGE, IMAGE[..., :2]], None, "item 1: an image in BGR has the shape"),
        ([IMAGE, IMAGE.astype("u2")], None, "item 1: an image must be uint8"),
        ([IMAGE] * 2, [None] * 3, "2 images need as many boxes"),
        (None, None, "images must be a list"),
        ([IMAGE, noise(500, 1)], None, "item 1: "),
    ]:
        with pytest.raises(InputError, match=words):
            kernel.batch(images, boxes=boxes)


@pytest.mark.parametrize(
    ("format", "keywords", "words"),
    [
        ("NV12", {"matrix": "bt2020"}, "'bt601' or 'bt709'"),
        ("NV12", {"matrix": ["bt709"]}, "'bt601' or 'bt709'"),
        ("NV12", {"full_range": "no"}, "True or False"),
        ("GRAY", {"matrix": "bt709"}, "are for YUV"),
        ("GRAY", {"full_range": True}, "are for YUV"),
    ],
)
def test_a_bad_matrix_or_range_is_refused(kernel, format, keywords, words):
    with pytest.raises(InputError, match=words):
        kernel(GRAY, format, **keywords)


def test_a_bad_out_is_refused(kernel):
    good = kernel(IMAGE)
    frozen = good.copy()
    frozen.flags.writeable = False
    raw = np.zeros(good.nbytes + 1, np.uint8)
    for out, words in [
        (good.astype(np.float64), "must be float32"),
        (good.astype(">f4"), "must be float32"),
        (good[1:], r"\[3, 16, 24\], not"),
        (good[..., ::-1], "C-contiguous"),
        (frozen, "writable"),
        (raw[1:].view(np.float32).reshape(good.shape), "aligned"),
        ([], "must be an array"),
    ]:
        with pytest.raises(InputError, match=words):
            kernel(IMAGE, out=out)
    inside = good.view(np.uint8).reshape(-1)[: IMAGE.size].reshape(IMAGE.shape)
    with pytest.raises(InputError, match="overlaps"):
        kernel(inside, out=good)
    with pytest.raises(InputError, match="overlaps"):
        kernel((GRAY[:20], inside.reshape(-1, 30)[:10]), "NV12", out=good)


@pytest.mark.parametrize("size", [(2**32 + 8, 8), (2**31 - 1, 2**31 - 1), (-1, 8), (8.0, 8)])
def test_a_size_beyond_32_bits_or_no_size_is_refused(kernel, size):
    with pytest.raises(InputError):
        kernel.shape(*size)


def test_offsets_beyond_32_bits_are_followed(kernel):
    try:
        memory = np.zeros((3, 2**31), np.uint8)  # Pages that are not touched cost nothing.
    except MemoryError:
        pytest.skip("this system does not hand out 6 GiB of untouched memory")
    view = memory[:, :12].reshape(3, 4, 3)
    view[:] = noise(4, 3)
    assert_same(kernel(view), expected(kernel, noise(4, 3)))


def test_a_crop_larger_than_the_image_is_refused():
    crop = Crop(sizes.fixed(25, 25), sizes.TOP_LEFT)
    kernel = fusegen.Kernel(encode(Pipeline(Color.BGR, (crop,))))
    with pytest.raises(InputError, match="outside the 30x20 image"):
        kernel(IMAGE)


def test_a_zero_std_is_refused():
    with pytest.raises(fusegen.FusegenError, match="std"):
        fusegen.load([LOAD, NORMALIZE | {"std": [1, 0, 1]}, TO_TENSOR, COLLECT])

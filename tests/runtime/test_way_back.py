"""Masks and rotated boxes, from the tensor back to the source."""

import pickle

import numpy as np
import pytest
from hypothesis import given, strategies as st

import fusegen
from fusegen import Geometry, InputError
from fusegen.ir import sizes
from fusegen.ir.encoding import encode
from fusegen.ir.formula import round_half_even
from fusegen.ir.pipeline import Color, Filter, Pad, Pipeline, Resize
from tests.runtime.helpers import DETECTOR


def labels(width, height):
    """A number above zero for each pixel."""
    return np.arange(1, width * height + 1, dtype=np.int32).reshape(height, width)


def test_a_mask_loses_its_padding():
    geometry = fusegen.load(DETECTOR).geometry(1280, 960)
    mask = labels(640, 640)
    wanted = mask[:480].repeat(2, axis=0).repeat(2, axis=1)
    np.testing.assert_array_equal(geometry.mask_to_source(mask), wanted, strict=True)
    restored = pickle.loads(pickle.dumps(geometry))
    stack = restored.mask_to_source(np.stack([mask % 2 == 0, mask % 3 == 0])[None])
    np.testing.assert_array_equal(stack, [[wanted % 2 == 0, wanted % 3 == 0]], strict=True)
    assert geometry.mask_to_source(np.zeros((0, 640, 640))).shape == (0, 960, 1280)


def test_a_mask_may_be_smaller_than_the_tensor_or_cover_a_batch(kernel):
    geometry, mask = kernel.geometry(48, 32), labels(6, 4)
    wanted = mask.repeat(8, axis=0).repeat(8, axis=1)
    np.testing.assert_array_equal(geometry.mask_to_source(mask), wanted)
    padded = np.pad(mask, ((0, 2), (0, 0)))
    np.testing.assert_array_equal(geometry.mask_to_source(padded, batch_shape=(24, 24)), wanted)
    for wrong in padded, np.zeros((24, 24)), np.zeros((17, 24)), np.zeros((16, 24, 3)):
        with pytest.raises(InputError, match=r"does not end in the tensor's \[16, 24\]"):
            geometry.mask_to_source(wrong)
    with pytest.raises(InputError, match="holds the tensor's"):
        geometry.mask_to_source(mask, batch_shape=(8, 24))
    with pytest.raises(InputError, match="must be"):
        geometry.mask_to_source([1, 2])


def test_a_regions_mask_lies_in_the_frame_and_its_metainfo_does_not():
    kernel, box = fusegen.load(DETECTOR), (10.5, 20, 649.2, 340)
    wanted = np.zeros((700, 800), np.int32)
    wanted[20:340, 10:650] = labels(640, 640)[:320]
    found = kernel.geometry(800, 700, box).mask_to_source(labels(640, 640))
    np.testing.assert_array_equal(found, wanted)
    assert kernel.metainfo(800, 700, box) == kernel.metainfo(640, 320)


def test_what_a_crop_cut_off_is_filled_though_a_pad_lies_there():
    canvas = sizes.fixed(12, 12)
    steps = (
        Resize(sizes.fixed(10, 8), Filter.NEAREST),
        sizes.centre_crop(4, 4, round_half_even),
        Pad(canvas, sizes.centred_corner(canvas), (0.0,)),
    )
    kernel = fusegen.Kernel(encode(Pipeline(Color.GRAY, steps)))
    image = labels(10, 8).astype(np.uint8).repeat(2, axis=0).repeat(3, axis=1)
    wanted = np.full_like(image, 255)
    wanted[4:12, 9:21] = image[4:12, 9:21]
    found = kernel.geometry(30, 16).mask_to_source(kernel(image)[0], fill=255)
    np.testing.assert_array_equal(found, wanted, strict=True)


def test_a_warped_mask_is_sampled_at_pixel_centres(pose):
    # Enlarged 1.25 times, this box is 96x128 at (52, 36), so each pixel becomes two.
    box = (61.6, 48.8, 138.4, 151.2)
    found = pose.geometry(200, 150, box).mask_to_source(labels(192, 256))
    wanted = np.zeros((150, 200), np.int32)
    wanted[36:, 52:148] = labels(192, 256)[:228:2, ::2]
    np.testing.assert_array_equal(found, wanted)


def corners(box):
    x, y, width, height, angle = box
    offsets = np.array([1 + 1j, 1 - 1j, -1 - 1j, -1 + 1j]) / 2
    points = x + 1j * y + (offsets.real * width + 1j * offsets.imag * height) * np.exp(1j * angle)
    return np.column_stack([points.real, points.imag])


@given(st.floats(-4, 4), st.floats(0.2, 5), st.sampled_from([(30, 4), (4, 30), (0, 0)]))
def test_a_rotated_box_keeps_its_corners_and_its_angle(angle, scale, sides):
    geometry = Geometry(np.array([[scale, 0, -7], [0, scale, 3]]), np.zeros((2, 3)))
    box = (20, 10, *sides, angle)
    found = geometry.rotated_boxes_to_source(box)
    np.testing.assert_allclose(corners(found), geometry.points_to_source(corners(box)), atol=1e-9)
    assert found[4] == pytest.approx(angle)


def test_a_stretched_rotated_box_follows_its_longer_side():
    geometry = Geometry(np.array([[2.0, 0, 0], [0, 1, 0]]), np.zeros((2, 3)))
    side, slope = np.sqrt(2.5), np.arctan(0.5)
    found = geometry.rotated_boxes_to_source([[[1, 1, 9, 1, np.pi / 4], [1, 1, 1, 9, np.pi / 4]]])
    wanted = [[[2, 1, 9 * side, side, slope], [2, 1, side, 9 * side, np.pi / 2 - slope]]]
    np.testing.assert_allclose(found, wanted)
    assert geometry.rotated_boxes_to_source(np.zeros((0, 5))).shape == (0, 5)
    with pytest.raises(InputError, match="5 numbers"):
        geometry.rotated_boxes_to_source(np.zeros((3, 6)))

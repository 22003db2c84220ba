import itertools
import operator
import pickle
import re

import numpy as np
import pytest
from hypothesis import given, strategies as st

import fusegen
from fusegen import reference
from fusegen.ir import sizes
from fusegen.ir.encoding import encode
from fusegen.ir.formats import PixelFormat, YuvCoding, YuvMatrix
from fusegen.ir.pipeline import Color, Filter, Pipeline, Resize, ToFloat
from fusegen.reference.encoding import store, store_batch
from fusegen.runtime.arrays import host_image
from tests.reference.helpers import noise
from tests.runtime.helpers import DETECTOR, assert_same, expected, small

IN_PLACE = {
    "crop": np.s_[3:20, 5:31],
    "every other row": np.s_[::2],
    "upside down": np.s_[::-1],
    "reversed channels": np.s_[..., ::-1],
    "all at once": np.s_[25:2:-3, 4:30, ::-1],
    "mirrored": np.s_[:, ::-1],
    "every other column": np.s_[:, ::2],
    "one column": np.s_[:20, 7:8],
    "one row": np.s_[7:8, :20],
}


@pytest.mark.parametrize("index", IN_PLACE.values(), ids=IN_PLACE)
def test_a_view_is_read_in_place(kernel, index):
    view = noise(40, 30)[index]
    assert host_image(view, None).arrays[0] is view
    assert_same(kernel(view), expected(kernel, view))


@given(st.tuples(*[st.sampled_from([1, 2, -1, -2])] * 2, st.sampled_from([1, -1])), st.booleans())
def test_any_strides_give_the_reference(steps, transposed):
    kernel, image = fusegen.Kernel(small()), noise(21, 18)
    view = (image.swapaxes(0, 1) if transposed else image)[tuple(np.s_[::n] for n in steps)]
    assert_same(kernel(view), expected(kernel, view))


def test_read_only_broadcast_and_foreign_arrays_are_taken(kernel):
    class Foreign:
        def __dlpack__(self, **options):
            return image.__dlpack__(**options)

        def __dlpack_device__(self):
            return image.__dlpack_device__()

    image = noise(20, 10)
    frozen = np.frombuffer(image.tobytes(), np.uint8).reshape(image.shape)
    for same in frozen, Foreign():
        assert_same(kernel(same), expected(kernel, image))
    rows = np.broadcast_to(image[:1], image.shape)
    assert_same(kernel(rows), expected(kernel, rows))


@given(
    st.lists(
        st.tuples(
            st.sampled_from([(20, 10), (10, 20), (1, 1)]),
            st.sampled_from([(3, None), (3, "rgb"), (4, None), (4, PixelFormat.RGBA)]),
            st.sampled_from([None, (0, 0, 7.5, 3)]),
        ),
        max_size=5,
    )
)
def test_the_short_path_for_contiguous_arrays_equals_the_general_one(calls):
    kernel = fusegen.Kernel(small())
    for size, (channels, format), box in calls:
        # An unpickled dtype is equal to NumPy's own, but not the same object.
        image = pickle.loads(pickle.dumps(noise(*size, channels)))
        short = kernel._contiguous(image, format, box, None)
        assert_same(short, kernel.batch([image], format, [box])[0])


def test_a_kernel_says_what_it_does(kernel):
    assert re.fullmatch(r"<fusegen.Kernel: \w+, Resize.*, to float32 CHW>", repr(kernel))


def test_an_empty_list_maps_to_no_boxes(kernel):
    assert kernel.geometry(40, 30).boxes_to_source([]).shape == (0, 4)


def test_a_second_array_of_the_same_form_is_read_afresh(kernel):
    for seed, format in enumerate(["BGR", "BGR", "RGB"]):
        image = noise(20, 10, seed=seed)
        assert_same(kernel(image, format), expected(kernel, image, format))


@pytest.mark.parametrize(("channels", "format"), [(1, "GRAY"), (3, "BGR"), (4, "BGRA")])
def test_the_channels_choose_the_default_format(kernel, channels, format):
    image = noise(20, 10, channels)
    assert_same(kernel(image), expected(kernel, image, format))


def test_planar_sliced_and_broadcast_channels_are_read_in_place(kernel):
    rgba = noise(40, 30, 4)
    chw = np.ascontiguousarray(rgba.transpose(2, 0, 1))
    gray = np.broadcast_to(chw[0, ..., None], (30, 40, 3))
    for view in chw[:3].transpose(1, 2, 0), rgba[..., :3], rgba[..., :0:-1], gray:
        assert host_image(view, "RGB").arrays[0] is view
        assert_same(kernel(view, "RGB"), expected(kernel, view, "RGB"))


@pytest.mark.parametrize("format", ["I420", "YV12"])
def test_planar_yuv_comes_as_one_array_or_as_three(kernel, format):
    whole = noise(32, 27, 1)[..., 0]  # 18 rows, so a plane ends in the middle of one
    first, second = whole[18:].reshape(2, 9, 16)
    planes = whole[:18], np.pad(first, 5)[5:-5, 5:-5], np.repeat(second[::-1], 2, 1)[::-1, ::2]
    with_gaps = np.pad(whole, ((0, 0), (0, 6)))[:, :32]
    for image in whole, planes, with_gaps:
        assert_same(kernel(image, format), expected(kernel, whole, format))
    assert all(map(operator.is_, host_image(planes, format).arrays, planes))


def test_the_matrix_and_the_range_reach_the_kernel(kernel):
    image, pipeline = noise(32, 20, 2), kernel.program.pipeline
    for matrix, full_range in itertools.product(YuvMatrix, (False, True)):
        wanted = reference.run(pipeline, image, PixelFormat.UYVY, yuv=YuvCoding(matrix, full_range))
        keywords = {"matrix": matrix.name.lower(), "full_range": full_range}
        assert_same(kernel(image, "UYVY", **keywords), wanted)
        assert_same(kernel.batch([image], "UYVY", **keywords)[0], wanted)


def test_a_box_is_a_crop_that_the_geometry_undoes(kernel):
    image, boxes = noise(40, 30), np.array([(3.7, 4.2, 20.1, 16), (-5, 18, 24, 99)])
    assert_same(
        kernel.batch([image], boxes=boxes), kernel.batch([image[4:16, 3:21], image[18:, :24]])
    )
    _, height, width = kernel.shape(40, 30, boxes[0])
    back = kernel.geometry(40, 30, boxes[0]).boxes_to_source([0, 0, width, height])
    np.testing.assert_allclose(back, [3, 4, 21, 16])


def test_no_boxes_give_an_empty_batch(kernel, pose):
    image, none = noise(40, 30), np.zeros((0, 4))
    assert kernel.batch([image], boxes=none).shape == (0, 3, 0, 0)
    assert pose.batch([image], boxes=[]).shape == (0, 3, 256, 192)
    # Its formulas name the image's size, and yet always give 640.
    assert fusegen.load(DETECTOR).batch([image], boxes=none).shape == (0, 3, 640, 640)


def test_deep_pixels_of_any_alignment_and_byte_order_and_only_the_models_bands():
    steps = ToFloat(), Resize(sizes.fixed(9, 7), Filter.NEAREST)
    kernel = fusegen.Kernel(
        encode(Pipeline(Color.GRAY, steps, keeps_depth=True, keeps_channels=True))
    )
    image = noise(20, 10, 2).view("u2")
    shifted = np.frombuffer(b"0" + image.tobytes(), "u2", offset=1).reshape(image.shape)
    for same in image, shifted, image.astype(">u2"), image.astype("f4"):
        assert_same(kernel(same), expected(kernel, image, "GRAY"))
    assert kernel.shape(20, 10) == (1, 7, 9)
    for bad, words in (noise(20, 10), "1 channel, not the 3 of BGR"), (image / 2, "not float64"):
        with pytest.raises(fusegen.InputError, match=words):
            kernel(bad)


@pytest.mark.parametrize("format", ["NV12", "NV21"])
def test_yuv_comes_as_one_array_or_as_planes(kernel, format):
    whole = noise(32, 30, 1)[..., 0]
    wanted = expected(kernel, whole, format)
    luma, chroma = np.pad(whole[:20], ((0, 0), (0, 9)))[:, :32], whole[20:].copy()
    apart = np.repeat(chroma, 2, axis=1)[:, ::2]
    for image in whole, (luma, chroma), (luma, chroma.reshape(10, 16, 2)), (luma, apart):
        assert_same(kernel(image, format.lower()), wanted)


@pytest.mark.parametrize(
    "encoding",
    [
        {"dtype": "float16", "layout": "NHWC"},
        {"dtype": "int8", "scale": 0.02, "zero_point": -100},
        {"dtype": "uint8", "layout": "NHWC"},
    ],
    ids=lambda encoding: encoding["dtype"],
)
def test_each_output_type_equals_the_reference_alone_and_in_a_mixed_batch(encoding):
    kernel, images = fusegen.Kernel(small(**encoding)), [noise(50, 20), noise(9, 31)]
    assert kernel(images[0]).dtype == encoding["dtype"]
    assert_same(kernel(images[0]), expected(kernel, images[0]))
    # No pixel normalises to this model's fill, so its bytes make only a batch of one size.
    images[1] = images[1] if kernel.program.has_fill else images[0][::-1]
    tensors = [reference.run(kernel.program.pipeline, image) for image in images]
    assert_same(kernel.batch(images), store_batch(kernel.program, tensors))


def test_quantising_rounds_halves_to_even_and_saturates():
    program = small(dtype="int8", scale=0.5, zero_point=10)
    stored = store(program, np.float32([0.25, 0.75, -0.25, 1e9, -1e9]))
    assert_same(stored, np.int8([10, 12, 10, 127, -128]))


def test_a_mixed_batch_is_filled_right_and_below(kernel):
    wide, tall = noise(48, 16), noise(16, 48)
    batch = kernel.batch([wide, tall])
    assert batch.shape == (2, 3, 24, 24)
    assert_same(batch[0, :, :8], expected(kernel, wide))
    assert_same(batch[1, :, :, :8], expected(kernel, tall))
    assert (batch[0, :, 8:] == -7).all() and (batch[1, :, :, 8:] == -7).all()


def test_out_is_filled_and_returned(kernel):
    images = np.stack([noise(30, 20, seed=seed) for seed in range(3)])
    out = np.empty((3, *kernel.shape(30, 20)), np.float32)
    assert kernel.batch(images, out=out) is out
    assert_same(out[2], expected(kernel, images[2]))
    kernel(images[2], out=out[:1])
    assert_same(out[0], out[2])


def test_one_image_takes_many_boxes(pose):
    image = noise(200, 150)
    boxes = np.float32([[10, 20, 90, 140], [-50, -40, 60, 70], [500, 500, 600, 700]])
    batch = pose.batch([image], boxes=boxes)
    assert len(batch) == 3
    for item, box in zip(batch, boxes, strict=True):
        assert_same(item, expected(pose, image, box=box))


def test_geometry_maps_back_to_the_source(kernel, pose):
    geometry = kernel.geometry(240, 120)
    np.testing.assert_allclose(geometry.boxes_to_source([[0, 0, 24, 12]]), [[0, 0, 240, 120]])
    np.testing.assert_allclose(geometry.from_source @ [120, 60, 1], [12, 6])
    centre = pose.geometry(640, 480, (100, 50, 200, 350)).points_to_source([96, 128])
    np.testing.assert_allclose(centre, [150, 200])

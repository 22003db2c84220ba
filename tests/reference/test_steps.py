"""Loading, padding, warping and normalising, against the libraries and by example."""

import subprocess
import sys

import numpy as np
import pytest
from hypothesis import assume, given, strategies as st

from fusegen import reference
from fusegen.errors import InputError, ToolError
from fusegen.ir import sizes
from fusegen.ir.affine import through_triangles
from fusegen.ir.formats import YuvCoding, YuvMatrix
from fusegen.ir.formula import HEIGHT, WIDTH, formula
from fusegen.ir.pipeline import (
    Border,
    Color,
    Crop,
    Filter,
    Matrix,
    Normalize,
    Pad,
    Pipeline,
    PixelFormat,
    Point,
    Resize,
    SizeRule,
    SwapChannels,
    ToFloat,
    Triangles,
    Warp,
)
from fusegen.ir.sizes import fixed
from fusegen.reference import opencv_pillow
from tests.prerequisites import missing
from tests.reference.helpers import (
    assert_equals_libraries,
    noise,
    pipeline_of,
    require_libraries,
    run_in_libraries,
)

sides = st.integers(1, 40)
channel_counts = st.sampled_from([1, 3])
IDENTITY = Warp(fixed(4, 4), Matrix(tuple(map(formula, (1, 0, 0, 0, 1, 0)))), (0, 0, 0))


@pytest.fixture
def cv2():
    require_libraries()
    import cv2

    return cv2


def point(x, y):
    return Point(formula(x), formula(y))


@pytest.mark.parametrize("color", [Color.BGR, Color.RGB, Color.GRAY])
@pytest.mark.parametrize("format", PixelFormat)
@pytest.mark.parametrize("size", [(2, 2), (150, 68)])
def test_loading(format, color, size):
    image = np.random.default_rng(0).integers(0, 256, format.array_shape(*size), np.uint8)
    assert_equals_libraries(Pipeline(color, ()), image, format)


@pytest.mark.parametrize(
    ("matrix", "kr", "kb", "full_range"),
    [
        ("BT709", 0.2126, 0.0722, False),
        ("BT709", 0.2126, 0.0722, True),
        ("BT601", 0.299, 0.114, True),
    ],
)
def test_other_matrices_round_the_standards_value(matrix, kr, kb, full_range):
    """Every U and V, with each Y that a step of 5 meets."""
    y, u, v = (axis.reshape(52, -1) for axis in np.mgrid[:256:5, :256, :256])
    image = np.stack([y, u, y, v], axis=-1).astype(np.uint8).reshape(52, -1, 2)
    coding = YuvCoding(YuvMatrix[matrix], full_range)
    found = reference.run(Pipeline(Color.BGR, ()), image, PixelFormat.YUYV, yuv=coding)[..., ::2]
    luma, gain = (y, 1) if full_range else ((y - 16) * 255 / 219, 255 / 224)
    blue, red = luma + 2 * (1 - kb) * gain * (u - 128), luma + 2 * (1 - kr) * gain * (v - 128)
    green = (luma - kr * red - kb * blue) / (1 - kr - kb)
    assert abs(found - np.clip([blue, green, red], 0, 255)).max() < 0.501


@pytest.mark.parametrize("filter", [each for each in Filter if each.is_opencv])
@pytest.mark.parametrize("color", [Color.GRAY, Color.BGR, Color.BGRA])
def test_floats_of_any_bands_spread_nans_and_infinities_as_in_opencv(filter, color):
    format = PixelFormat[color.name]
    rng = np.random.default_rng(0)
    image = rng.normal(0, 999, format.array_shape(36, 24)).astype(np.float32)
    image[rng.random(image.shape) < 0.01] = np.nan
    image[5, -1], image[17, 0] = np.inf, -np.inf
    for size in (18, 12), (12, 8), (25, 11), (36, 30), (55, 24):
        pipeline = Pipeline(
            color, (ToFloat(), Resize(sizes.fixed(*size), filter)), keeps_depth=True
        )
        with np.errstate(invalid="ignore"):
            assert_equals_libraries(pipeline, image, format)


@pytest.mark.parametrize("border", Border)
@pytest.mark.parametrize("cast", [(), (ToFloat(),)])
@given(
    w=st.integers(1, 5),
    h=st.integers(1, 5),
    margins=st.tuples(*[st.integers(0, 14)] * 4),
    channels=channel_counts,
)
def test_padding(border, cast, w, h, margins, channels):
    top, bottom, left, right = margins
    size = SizeRule(WIDTH + (left + right), HEIGHT + (top + bottom), "more")
    step = Pad(size, point(left, top), (114.5, 300, -0.1)[:channels], border)
    assert_equals_libraries(pipeline_of(*cast, step, channels=channels), noise(w, h, channels))


@given(
    w=sides,
    h=sides,
    size=st.tuples(sides, sides),
    linear=st.tuples(*[st.floats(-3, 3)] * 4),
    shift=st.tuples(*[st.floats(-30, 30)] * 2),
    channels=channel_counts,
)
def test_warping_by_a_matrix(w, h, size, linear, shift, channels):
    (a, b, d, e), (c, f) = linear, shift
    assume(abs(a * e - b * d) > 0.01)
    matrix = Matrix(tuple(map(formula, (a, b, c, d, e, f))))
    step = Warp(fixed(*size), matrix, (114.5, 7, 255)[:channels])
    assert_equals_libraries(pipeline_of(step, channels=channels), noise(w, h, channels))


@given(seed=st.integers(0, 1 << 30))
def test_warping_by_triangles(seed):
    corners = np.random.default_rng(seed).uniform(-20, 80, (2, 3, 2)).astype(np.float32).tolist()
    source, target = (tuple(point(x, y) for x, y in triangle) for triangle in corners)
    step = Warp(fixed(48, 64), Triangles(source, target), (0, 0, 0))
    assert_equals_libraries(pipeline_of(step), noise(60, 50))


def test_solved_matrices_have_opencvs_bits(cv2):
    if caveats := opencv_pillow.caveats(pipeline_of(IDENTITY)):
        missing(caveats[0])
    for corners in np.random.default_rng(0).uniform(0, 900, (300, 2, 3, 2)).astype(np.float32):
        expected = cv2.getAffineTransform(*corners).ravel().tolist()
        assert list(through_triangles(*corners.tolist())) == expected


def test_crop_swap_and_layout():
    image = noise(6, 5)
    pipeline = Pipeline(Color.BGR, (Crop(fixed(3, 2), point(1, 2)), SwapChannels()))
    tensor = reference.run(pipeline, image)
    np.testing.assert_array_equal(tensor, image[2:4, 1:4, ::-1].transpose(2, 0, 1), strict=True)
    assert tensor.flags.c_contiguous


def test_the_result_never_shares_the_callers_memory():
    image = noise(3, 3)
    assert not np.shares_memory(reference.run(pipeline_of(), image), image)


def test_division_is_not_multiplication_by_a_reciprocal():
    levels = np.arange(256, dtype=np.uint8).repeat(3).reshape(1, 256, 3)
    mean, std = (123.675, 116.28, 103.53), (58.395, 57.12, 57.375)
    divided, multiplied = (
        reference.run(pipeline_of(Normalize(mean, std, reciprocal)), levels)
        for reciprocal in (False, True)
    )
    centred = (levels - np.float32(mean)).astype(np.float64)
    np.testing.assert_array_equal(divided, np.float32(centred / np.float32(std)), strict=True)
    assert (divided != multiplied).sum() == 214


def test_an_image_must_be_8_bit():
    with pytest.raises(InputError, match="must be uint8, not float32"):
        reference.run(pipeline_of(), np.zeros((2, 2, 3), np.float32))


def test_the_reference_imports_no_image_library():
    script = "import sys, fusegen.reference; sys.exit(bool({'cv2', 'PIL'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0


def test_a_missing_library_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "cv2", None)
    with pytest.raises(ToolError, match="pip install opencv-python-headless=="):
        run_in_libraries(pipeline_of(), noise(2, 2))


def test_opencv_5_is_warned_of_for_warps_only(cv2, monkeypatch):
    monkeypatch.setattr(cv2, "__version__", "5.1.0")
    assert opencv_pillow.caveats(pipeline_of()) == []
    assert "OpenCV 5.1.0" in opencv_pillow.caveats(pipeline_of(IDENTITY))[0]


def test_ipp_is_restored_after_an_error(cv2):
    before = cv2.ipp.useIPP()
    with pytest.raises(InputError):
        run_in_libraries(pipeline_of(Resize(fixed(0, 1), Filter.NEAREST)), noise(2, 2))
    assert cv2.ipp.useIPP() == before

"""Pillow images, PyAV frames, files and torch.compile."""

import io
import sys
import threading
from fractions import Fraction

import numpy as np
import pytest

import fusegen
from fusegen import InputError
from fusegen.runtime.frames import Frame
from fusegen.runtime.loading import files, video
from fusegen.runtime.loading.loader import Loader
from tests.prerequisites import require_module
from tests.reference.helpers import noise
from tests.runtime.helpers import DETECTOR, assert_same, expected, loading

RGB = noise(48, 32)
COLOR_TYPES = [f"{c}{end}" for c in ("color", "grayscale") for end in ("", "_ignore_orientation")]


@pytest.fixture
def pillow():
    require_module("cv2")
    return require_module("PIL.Image")


@pytest.fixture
def av():
    return require_module("av")


def encoded(image, format="JPEG", orientation=6, **options):
    exif, file = image.getexif(), io.BytesIO()
    exif[0x0112] = orientation
    image.save(file, format, exif=exif, **options)
    return file.getvalue()


@pytest.mark.parametrize(
    "mode", ["RGB", "RGBA", "RGBX", "L", "LA", "1", "P", "CMYK", "YCbCr", "HSV"]
)
def test_a_pillow_image_is_read_by_its_mode(kernel, pillow, mode):
    image = pillow.fromarray(RGB).convert(mode)
    assert_same(kernel(image), expected(kernel, np.asarray(image.convert("RGB")), "RGB"))


def test_a_pillow_image_follows_a_given_format_and_is_not_turned(kernel, pillow):
    assert_same(kernel(pillow.fromarray(RGB), "BGR"), expected(kernel, RGB))
    image = pillow.open(io.BytesIO(encoded(pillow.fromarray(RGB), "PNG")))
    assert_same(kernel(image), expected(kernel, RGB, "RGB"))
    with pytest.raises(InputError, match="uint16"):
        kernel(pillow.fromarray(RGB[..., 0].astype(np.uint16) * 200))


@pytest.mark.filterwarnings("ignore:Palette images")
@pytest.mark.parametrize("decoder", ["cv2", "pillow"])
@pytest.mark.parametrize("color_type", [*COLOR_TYPES, "unchanged"])
def test_files_are_decoded_as_mmcv_does(pillow, decoder, color_type):
    mmcv, image = require_module("mmcv"), pillow.fromarray(noise(48, 32, 4))
    loader = Loader(loading(decoder=decoder, color_type=color_type).program.pipeline)
    files = [encoded(image.convert(mode)) for mode in ("RGB", "L", "CMYK")]
    files += [encoded(image.convert(mode), "PNG") for mode in ("RGBA", "LA", "P")]
    files.append(encoded(pillow.fromarray(RGB[..., 0].astype(np.uint16) * 200), "PNG"))
    for content in files:
        pixels, format, _, _ = loader.frame(Frame(content, None))
        if pixels.ndim == 2 and color_type.startswith("color"):
            pixels = np.dstack([pixels] * 3)
        if format in ("RGB", "RGBA"):
            pixels = pixels[..., [2, 1, 0, 3][: len(format)]]
        assert_same(pixels, mmcv.imfrombytes(content, color_type, backend=decoder))


def test_the_config_chooses_the_decoder(pillow, tmp_path):
    content, path = encoded(pillow.fromarray(RGB)), tmp_path / "é.jpg"
    path.write_bytes(content)
    unturned = np.asarray(pillow.open(path))
    turning = fusegen.load(DETECTOR)
    for source in path, str(path), content, bytearray(content), memoryview(content):
        assert_same(turning(source), turning(np.rot90(unturned, -1), "RGB"))
    (tmp_path / "config.py").write_text(
        f"_base_ = {str(DETECTOR)!r}\n"
        "_base_.test_dataloader.dataset.pipeline[0].update(\n"
        "    imdecode_backend='pillow', color_type='color_ignore_orientation')"
    )
    other = fusegen.load(tmp_path / "config.py")
    assert other.program.pipeline.origin.decoder == "pillow"
    assert_same(other(path), other(unturned, "RGB"))


def test_a_batch_may_mix_every_kind(pillow, av):
    kernel, image = loading(threads=2), pillow.fromarray(RGB)
    content = encoded(image, "PNG", orientation=1)
    items = [content, image, RGB[..., ::-1], av.VideoFrame.from_ndarray(RGB, "rgb24"), content]
    assert_same(kernel.batch(iter(items)), np.stack([expected(kernel, RGB, "RGB")] * 5))


def test_threads_decode_at_the_same_time(monkeypatch):
    meeting = threading.Barrier(2, timeout=30)
    monkeypatch.setattr(
        files.Decoder, "frame", lambda _, data: (meeting.wait(), Frame(RGB + data[0], None))[1]
    )
    kernel = loading(threads=2)
    assert_same(kernel.batch([b"\1", b"\2"]), kernel.batch([RGB + 1, RGB + 2]))


@pytest.mark.parametrize("decoder", ["cv2", "pillow"])
def test_a_bad_file_is_named_and_nothing_is_written(pillow, tmp_path, decoder):
    kernel, image = loading(threads=2, decoder=decoder), pillow.fromarray(RGB)
    whole = encoded(image, orientation=1)
    with_thumbnail = encoded(image, orientation=1, comment=whole)
    for same in with_thumbnail, whole + b"a phone's trailer":
        assert_same(kernel(same), kernel(whole))
    out, path = np.zeros((2, *kernel.shape(48, 32)), np.float32), tmp_path / "bad.jpg"
    for content, words in [
        (None, "cannot read the image"),
        (b"", "is empty"),
        (b"<html>", "not an image file"),
        (whole[:-300], "truncated"),
        (whole[:-300] + b"\xff\xd9", "truncated"),
        (whole[:100], "runcated|damaged"),
        (with_thumbnail[:-300], "truncated"),
        (encoded(image, progressive=True)[:-300], "truncated"),
        (encoded(image, "PNG")[:-300], "truncated"),
    ]:
        if content is not None:
            path.write_bytes(content)
        with pytest.raises(InputError, match=rf"bad\.jpg: item 1: .*({words})"):
            kernel.batch([whole, path], out=out)
    with pytest.raises(InputError, match=r"bad\.jpg: .*truncated"):
        kernel(pillow.open(path))
    assert not out.any()


def test_a_file_needs_a_known_decoder_and_no_format(kernel, monkeypatch):
    with pytest.raises(fusegen.UnsupportedError, match="does not record how its model decodes"):
        kernel(b"pixels")
    with pytest.raises(fusegen.UnsupportedError, match="decodes its files with tifffile"):
        loading(decoder="tifffile")(b"pixels")
    with pytest.raises(InputError, match="for raw pixels give an array"):
        loading()(RGB.tobytes(), "RGB")
    monkeypatch.setitem(sys.modules, "cv2", None)
    with pytest.raises(fusegen.ToolError, match="pip install opencv-python-headless"):
        loading()(b"pixels")


def test_one_image_is_not_a_batch(kernel, pillow, av):
    gray = RGB[..., 0]
    for image, format in [
        (RGB, None),
        (RGB[..., :1], "GRAY"),
        (gray, None),
        ((noise(48, 36, 1)[..., 0], gray[:18]), "NV12"),
        ("cat.jpg", None),
        (b"\xff\xd8", None),
        (pillow.fromarray(RGB), None),
        (av.VideoFrame(48, 32), None),
    ]:
        with pytest.raises(InputError, match="one image, not a batch"):
            kernel.batch(image, format)
    for images in np.stack([gray, gray]), np.stack([RGB, RGB]), (gray, gray):
        assert len(kernel.batch(images)) == 2


def test_a_call_inside_torch_compile(kernel):
    torch = require_module("torch")

    def preprocess(frame):
        one = torch.from_numpy(kernel(frame + 1))
        out = torch.empty((2, *kernel.shape(frame.shape[1], frame.shape[0])))
        return kernel.batch([frame, frame], out=out) * 2 + one

    compiled = torch.compile(preprocess, backend="eager")
    for image in RGB, noise(20, 30), noise(33, 31):
        wanted = expected(kernel, image) * 2 + expected(kernel, image + 1)
        assert_same(compiled(torch.from_numpy(image))[1].numpy(), wanted)


def converted(av, name, **options):
    """A frame with FFmpeg's own padding after each row."""
    return av.VideoFrame.from_ndarray(noise(50, 34), "rgb24").reformat(format=name, **options)


@pytest.mark.parametrize("name", ["yuv420p", "nv12", "nv21", "yuyv422", "uyvy422"])
def test_a_pyav_frame_in_yuv_equals_opencvs_conversion(kernel, av, name):
    cv2, frame = require_module("cv2"), converted(av, name)
    frame.colorspace, frame.color_range = 2, 0  # unspecified
    rows = [
        np.frombuffer(plane, np.uint8).reshape(plane.height, -1)[:, : plane.width * samples]
        for plane, samples in zip(frame.planes, video.FORMATS[name][1], strict=True)
    ]
    raw = np.concatenate([plane.ravel() for plane in rows])
    raw = raw.reshape(34, 50, 2) if "422" in name else raw.reshape(51, 50)
    code = {"yuv420p": "I420"}.get(name, name[:4].upper())
    assert_same(kernel(frame), kernel(cv2.cvtColor(raw, getattr(cv2, f"COLOR_YUV2BGR_{code}"))))


@pytest.mark.parametrize("name", ["rgb24", "bgr24", "rgba", "rgb0", "bgra", "bgr0", "gray"])
def test_a_pyav_frame_is_read_in_place(kernel, av, name):
    frame = converted(av, name)
    assert_same(kernel(frame), kernel(frame.to_ndarray(format="rgb24"), "RGB"))
    pixels = Loader().frame(Frame(frame, None)).pixels
    assert pixels.ctypes.data == frame.planes[0].buffer_ptr


def test_a_flipped_pyav_frame_has_negative_strides(kernel, av):
    frame, graph = converted(av, "yuv420p"), av.filter.Graph()
    source = graph.add_buffer(width=50, height=34, format="yuv420p", time_base=Fraction(1, 25))
    graph.link_nodes(source, graph.add("vflip"), graph.add("buffersink")).configure()
    graph.push(frame)
    flipped = graph.pull()
    assert flipped.planes[0].line_size < 0
    y, u, v = np.split(frame.to_ndarray().ravel(), [50 * 34, 50 * 34 * 5 // 4])
    planes = y.reshape(34, 50)[::-1], u.reshape(17, 25)[::-1], v.reshape(17, 25)[::-1]
    assert_same(kernel(flipped), kernel(planes, "I420"))


def test_each_pyav_frame_has_its_own_matrix_and_range(kernel, av):
    raw, items, wanted = noise(48, 48, 1)[..., 0], [], []
    for name, space, range, options in [
        ("yuv420p", 1, 1, {"matrix": "bt709"}),
        ("yuv420p", 1, 2, {"matrix": "bt709", "full_range": True}),
        ("yuv420p", 6, 0, {}),
        ("yuvj420p", 5, 0, {"full_range": True}),
    ]:
        items.append(av.VideoFrame.from_ndarray(raw, name))
        items[-1].colorspace, items[-1].color_range = space, range
        wanted.append(kernel(raw, "I420", **options))
    assert len({tensor.tobytes() for tensor in wanted}) == 4
    assert_same(kernel.batch(items), np.stack(wanted))
    assert_same(kernel(items[1]), wanted[1])
    assert_same(kernel(items[1], matrix="bt601", full_range=False), wanted[2])


def test_a_pyav_frame_has_its_own_format(kernel, av):
    with pytest.raises(InputError, match=r"item 1: .*is RGB, not BGR"):
        kernel.batch([RGB, converted(av, "rgb24")], "BGR")


def test_pyav_converts_what_no_kernel_reads(kernel, av):
    wide_gamut = converted(av, "yuv420p")
    wide_gamut.colorspace = 9
    others = [
        converted(av, name) for name in ("yuv420p10le", "yuvj444p", "gbrp", "argb", "gray16le")
    ]
    for frame in wide_gamut, converted(av, "yuv420p", width=49), *others:
        assert_same(kernel(frame), kernel(frame.to_ndarray(format="rgb24"), "RGB"))
    frame = converted(av, "yuv444p")
    overridden = kernel(frame, matrix="bt709", full_range=True)
    assert not np.array_equal(overridden, kernel(frame))
    frame.colorspace, frame.color_range = 1, 2
    assert_same(kernel(frame), overridden)


def test_a_pyav_frame_that_was_reformatted_from_a_png(kernel, av, pillow):
    flat = np.full((32, 48, 3), (200, 40, 90), np.uint8)
    with av.open(io.BytesIO(encoded(pillow.fromarray(flat), "PNG", orientation=1))) as file:
        frame = next(file.decode(video=0))
    for name in "yuv420p", "yuv444p":
        # Three levels, in units of the smallest std.
        assert abs(kernel(frame.reformat(format=name)) - kernel(flat, "RGB")).max() < 3 / 50


@pytest.mark.parametrize(
    ("degrees", "mirrors"), [(90, False), (-90, False), (180, False), (0, True)]
)
def test_a_pyav_frame_with_a_rotation_needs_a_choice(kernel, av, degrees, mirrors):
    with av.open(content := io.BytesIO(), "w", "mp4") as file:
        stream = file.add_stream("mpeg4", rate=10, width=50, height=34)
        stream.set_display_rotation(degrees, hflip=mirrors)
        file.mux([*stream.encode(converted(av, "yuv420p")), *stream.encode()])
    with av.open(io.BytesIO(content.getvalue())) as file:
        frame = next(file.decode(video=0))
    cv2 = require_module("cv2")
    stored = cv2.cvtColor(frame.to_ndarray(), cv2.COLOR_YUV2BGR_I420)
    upright = np.rot90(stored, degrees // 90)[:, :: -1 if mirrors else 1]
    for call in kernel, kernel.size_of, lambda image: kernel.batch([image]):
        with pytest.raises(InputError, match="say rotate=True"):
            call(frame)
    for rotate, image in (True, upright), (False, stored):
        assert_same(kernel.batch([frame], rotate=rotate)[0], kernel(image))
        assert kernel.size_of(frame, rotate=rotate) == image.shape[1::-1]
    with pytest.raises(InputError, match="only for PyAV"):
        kernel(stored, rotate=True)

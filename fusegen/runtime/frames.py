"""Python's image types, as arrays with their pixel format: Pillow, PyAV, paths and encoded bytes.

Pillow and PyAV are looked up in sys.modules, since whoever holds such an image has imported them.
"""

import sys
from collections.abc import Sequence
from os import PathLike
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np

from fusegen.errors import FusegenError, InputError
from fusegen.ir.origin import Origin
from fusegen.runtime.batches import listed
from fusegen.runtime.decoding import decode
from fusegen.runtime.layouts import Format, pixel_format


class Frame(NamedTuple):
    """An image and how to read it, as the arguments of a call."""

    pixels: Any
    format: Format
    matrix: str | None
    full_range: bool | None


_ENCODED = str, PathLike, bytes, bytearray, memoryview
# Other modes go through Image.convert. The deep ones must not, because it clips them to 8 bits.
_PILLOW_MODES = {
    "RGB": "RGB",
    "RGBA": "RGBA",
    "RGBX": "RGBA",
    "L": "GRAY",
    "F": "GRAY",
    "I": "GRAY",
}
# FFmpeg's name: ours, and the samples to a pixel in each plane.
_AV_FORMATS = {
    "yuv420p": ("I420", 1, 1, 1),
    "yuvj420p": ("I420", 1, 1, 1),
    "nv12": ("NV12", 1, 2),
    "nv21": ("NV21", 1, 2),
    "yuyv422": ("YUYV", 2),
    "uyvy422": ("UYVY", 2),
    "rgb24": ("RGB", 3),
    "bgr24": ("BGR", 3),
    "rgba": ("RGBA", 4),
    "rgb0": ("RGBA", 4),
    "bgra": ("BGRA", 4),
    "bgr0": ("BGRA", 4),
    "gray": ("GRAY", 1),
}
# AVColorSpace. FFmpeg and OpenCV take an unspecified one (2) for BT.601.
_AV_MATRICES = {1: "bt709", 2: "bt601", 5: "bt601", 6: "bt601"}
_AV_FULL_RANGE = 2


def as_frame(given: Frame, origin: Origin | None) -> Frame:
    """Return the frame with arrays for pixels. What is not an image type is left as it is."""
    image = given.pixels
    if isinstance(image, _ENCODED):
        if given[1:] != (None, None, None):
            raise InputError(
                "a path or bytes are an encoded file, which has its own format; for raw pixels "
                "give an array, such as np.frombuffer(data, np.uint8).reshape(...)"
            )
        return Frame(*decode(image, origin), None, None)
    if _is_a(image, "PIL.Image", "Image"):
        return _from_pillow(given, origin)
    if _is_a(image, "av", "VideoFrame"):
        return _from_av(given, origin)
    return given


def as_frames(given: Frame, origin: Origin | None, threads: int) -> list[Frame]:
    """Return a frame for each of the images in `given.pixels`. Threads share the decoding."""
    if not isinstance(given.pixels, list):
        require_batch(given.pixels, given.format)
    images = listed(given.pixels, "images")

    def convert(index: int) -> Frame:
        try:
            return as_frame(Frame(images[index], *given[1:]), origin)
        except FusegenError as error:
            error.cause = f"item {index}: " * (len(images) > 1) + error.cause
            raise

    workers = threads > 1 and min(threads, sum(isinstance(image, _ENCODED) for image in images))
    if workers <= 1:
        return list(map(convert, range(len(images))))
    from concurrent.futures import ThreadPoolExecutor

    # The decoders release the GIL. A pool that lives for one call survives no fork.
    with ThreadPoolExecutor(workers) as pool:
        return list(pool.map(convert, range(len(images))))


def require_batch(images: Any, format: Format) -> None:
    if _is_one_image(images, format):
        raise InputError("this is one image, not a batch; call kernel(image), or give [image]")


def _is_one_image(thing: Any, format: Format) -> bool:
    if hasattr(thing, "shape"):
        return len(thing.shape) == 2 or (len(thing.shape) == 3 and thing.shape[2] <= 4)
    if isinstance(thing, tuple):
        return format is not None and pixel_format(format, ()).is_yuv and _are_planes(thing)
    is_object = _is_a(thing, "PIL.Image", "Image") or _is_a(thing, "av", "VideoFrame")
    return is_object or isinstance(thing, _ENCODED)


def _are_planes(arrays: Sequence[Any]) -> bool:
    """Whether all but the first have half its rows, as chroma does."""
    rows = [array.shape[0] if getattr(array, "shape", None) else -1 for array in arrays]
    return len(rows) in (2, 3) and all(2 * each == rows[0] for each in rows[1:])


def _is_a(thing: Any, module: str, name: str) -> bool:
    return isinstance(thing, getattr(sys.modules.get(module), name, ()))


def _from_pillow(given: Frame, origin: Origin | None) -> Frame:
    image, format = given.pixels, given.format
    try:
        if format is None and origin and origin.converts_to_rgb:
            has_alpha = "A" in image.getbands() or image.info.get("transparency") is not None
            format = "RGBA" if has_alpha and origin.keeps_alpha else "RGB"
            image = image if image.mode == format else image.convert(format)
        if format is None and not (format := _PILLOW_MODES.get(image.mode.partition(";")[0])):
            image, format = image.convert("RGB"), "RGB"
        image.load()
    except (OSError, SyntaxError, ValueError) as error:
        file = getattr(given.pixels, "filename", None) or None
        raise InputError(f"Pillow cannot give the image's pixels: {error}", file) from None
    return given._replace(pixels=np.asarray(image), format=format)


def _from_av(given: Frame, origin: Origin | None) -> Frame:
    frame, name = given.pixels, given.pixels.format.name
    if name not in _AV_FORMATS:
        raise InputError(
            f"a PyAV frame in {name} cannot be read in place; give frame.reformat(format='rgb24'). "
            f"These can: {', '.join(_AV_FORMATS)}"
        )
    own, *samples = _AV_FORMATS[name]
    known = pixel_format(str(own), ())
    if given.format is not None and pixel_format(given.format, ()) is not known:
        raise InputError(f"this PyAV frame is {own}, not {given.format}; leave the format out")
    planes = tuple(_view(*pair) for pair in zip(frame.planes, samples, strict=True))
    pixels = planes if len(planes) > 1 else planes[0]
    if name.endswith("0") and origin and origin.keeps_alpha:  # The fourth byte is no alpha.
        return given._replace(pixels=planes[0][..., :3], format=str(own)[:3])
    if not known.is_yuv:
        return given._replace(pixels=pixels, format=known)
    matrix = _AV_MATRICES.get(frame.colorspace) if given.matrix is None else given.matrix
    if matrix is None:
        raise InputError(
            f"this PyAV frame's colour matrix (AVColorSpace {frame.colorspace}) is neither BT.601 "
            "nor BT.709; convert it to RGB, or give `matrix` to override it"
        )
    is_full = frame.color_range == _AV_FULL_RANGE or name.startswith("yuvj")
    return Frame(pixels, known, matrix, is_full if given.full_range is None else given.full_range)


def _view(plane: Any, samples: Any) -> Any:
    """The buffer protocol will not do: after a vertical flip, line_size is negative."""
    shape, strides = (plane.height, plane.width, samples), (plane.line_size, samples, 1)
    axes = 2 if samples == 1 else 3
    interface = {
        "version": 3,
        "typestr": "|u1",
        "data": (plane.buffer_ptr, True),
        "shape": shape[:axes],
        "strides": strides[:axes],
    }
    return np.asarray(SimpleNamespace(__array_interface__=interface, owner=plane))

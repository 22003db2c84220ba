"""PyAV's frames: in place if a kernel reads their format, and else converted by PyAV."""

import struct
import sys
from typing import Any

from fusegen.errors import InputError
from fusegen.ir.formats import PixelFormat
from fusegen.runtime.frames import Frame
from fusegen.runtime.layouts import pixel_format, yuv_coding
from fusegen.runtime.loading import buffers
from fusegen.runtime.loading.orientation import UPRIGHT, Orientation

# FFmpeg's name: ours, and the samples to a pixel in each plane.
FORMATS = {
    "yuv420p": (PixelFormat.I420, (1, 1, 1)),
    "yuvj420p": (PixelFormat.I420, (1, 1, 1)),
    "nv12": (PixelFormat.NV12, (1, 2)),
    "nv21": (PixelFormat.NV21, (1, 2)),
    "yuyv422": (PixelFormat.YUYV, (2,)),
    "uyvy422": (PixelFormat.UYVY, (2,)),
    "rgb24": (PixelFormat.RGB, (3,)),
    "bgr24": (PixelFormat.BGR, (3,)),
    "rgba": (PixelFormat.RGBA, (4,)),
    "rgb0": (PixelFormat.RGB, (4,)),
    "bgra": (PixelFormat.BGRA, (4,)),
    "bgr0": (PixelFormat.BGR, (4,)),
    "gray": (PixelFormat.GRAY, (1,)),
}
# AVColorSpace. FFmpeg takes an unspecified one (2) for BT.601, and so it does RGB's (0), which
# stays on a frame that it converted from RGB.
_MATRICES = {0: "bt601", 1: "bt709", 2: "bt601", 5: "bt601", 6: "bt601"}
_SWSCALE_MATRICES = {"BT601": "ITU601", "BT709": "ITU709"}
_LIMITED_RANGE, _FULL_RANGE = 1, 2


def orientation_of(frame: Any, rotate: bool | None) -> Orientation:
    if rotate is False or not (degrees := getattr(frame, "rotation", 0)):
        return UPRIGHT
    if rotate is None:
        raise InputError(
            f"this frame is to be shown turned by {degrees} degrees, as OpenCV would give it; say "
            "rotate=True for that, or rotate=False for the pixels as they are stored"
        )
    # The matrix may mirror too. It takes (x, y) to (a x + c y, b x + d y).
    a, b, _, c, d = struct.unpack_from("5i", bytes(frame.side_data["DISPLAYMATRIX"]))
    if (a or d) and (b or c):
        raise InputError(
            f"{degrees} degrees are no right angle; say rotate=False, or turn it first"
        )
    return Orientation(not a, a + c < 0, b + d < 0)


def as_frame(given: Frame, rotate: bool | None) -> Frame:
    frame, name = given.pixels, given.pixels.format.name
    orientation = orientation_of(frame, rotate)
    format, samples = FORMATS.get(name, (None, ()))
    if given.format is not None and pixel_format(given.format, ()) is not format:
        own = format.name if format else name
        raise InputError(f"this PyAV frame is {own}, not {given.format}; leave the format out")
    if format is None:
        return _converted(given, orientation)
    if format.is_yuv:
        matrix = _MATRICES.get(frame.colorspace) if given.matrix is None else given.matrix
        is_packed = len(samples) == 1  # Its pairs of pixels cannot be turned.
        fits = format.can_hold(frame.width, frame.height) and not (is_packed and any(orientation))
        if matrix is None or not fits:
            return _converted(given, orientation)
        given = given._replace(matrix=matrix, full_range=_is_full(given))
    planes = [orientation.apply(_view(*each)) for each in zip(frame.planes, samples, strict=True)]
    pixels = planes[0][..., :3] if name.endswith("0") else planes[0]
    return given._replace(pixels=tuple(planes) if planes[1:] else pixels, format=format)


def _is_full(given: Frame) -> bool:
    if given.full_range is not None:
        return given.full_range
    return bool(given.pixels.color_range == _FULL_RANGE or "yuvj" in given.pixels.format.name)


def _converted(given: Frame, orientation: Orientation) -> Frame:
    frame, own, av = given.pixels, given.pixels.format, sys.modules["av"]
    has_alpha = own.has_palette or any(each.is_alpha for each in own.components)
    is_gray = own.name.startswith(("gray", "mono"))
    is_yuv = not (own.is_rgb or own.has_palette or is_gray)
    coding = yuv_coding(PixelFormat.I420 if is_yuv else PixelFormat.RGB, *given[2:])
    options: dict[str, Any] = {}
    if is_yuv:
        options["src_color_range"] = _FULL_RANGE if _is_full(given) else _LIMITED_RANGE
        if given.matrix is not None or frame.colorspace == 0:
            options["src_colorspace"] = _SWSCALE_MATRICES[coding.matrix.name]
    name = "rgba" if has_alpha else "rgb24"
    try:
        plane = frame.reformat(format=name, **options).planes[0]
    except (av.FFmpegError, ValueError) as error:
        raise InputError(
            f"PyAV cannot convert this {own.name} frame ({error}); if its colour matrix, "
            f"AVColorSpace {frame.colorspace}, is wrong, give `matrix`"
        ) from None
    format, (samples,) = FORMATS[name]
    pixels = orientation.apply(_view(plane, samples))
    return Frame(pixels[..., 0], PixelFormat.GRAY) if is_gray else Frame(pixels, format)


def _view(plane: Any, samples: int) -> Any:
    """The buffer protocol will not do: after a vertical flip, line_size is negative."""
    shape, strides = (plane.height, plane.width, samples), (plane.line_size, samples, 1)
    axes = 2 if samples == 1 else 3
    return buffers.view(plane, plane.buffer_ptr, shape[:axes], strides[:axes])

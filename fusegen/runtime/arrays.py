"""Arrays as the C interface wants them: in place wherever their strides allow."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from fusegen.errors import InputError
from fusegen.ir.geometry import checked_box, source_size
from fusegen.ir.pipeline import MAX_SIDE, PixelFormat
from fusegen.runtime.native import IMAGE

Format = str | PixelFormat | None

_FORMATS: dict[Any, PixelFormat] = {
    "GRAYSCALE": PixelFormat.GRAY,
    **{format.name: format for format in PixelFormat},
    **{format: format for format in PixelFormat},
}
_BY_CHANNELS = {(): PixelFormat.GRAY, (1,): PixelFormat.GRAY, (4,): PixelFormat.BGRA}
_REVERSED = {PixelFormat.BGR: PixelFormat.RGB, PixelFormat.RGB: PixelFormat.BGR}
_YUV = (PixelFormat.NV12, PixelFormat.NV21)
_NO_BOX = (0, 0.0, 0.0, 0.0, 0.0)


class View(NamedTuple):
    """An array on any device."""

    address: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    owner: object


class Image(NamedTuple):
    """The fields of a fusegen_image up to its box, and what keeps its pixels alive."""

    plane: int
    chroma: int
    stride: int
    chroma_stride: int
    width: int
    height: int
    format: int
    owner: object

    def packed(self, box: Sequence[float] | None) -> bytes:
        return IMAGE.pack(*self[:7], *(_NO_BOX if box is None else (1, *checked_box(box))))


def pixel_format(format: Format, shape: Sequence[int]) -> PixelFormat:
    if format is None:
        return _BY_CHANNELS.get(tuple(shape[2:]), PixelFormat.BGR)
    try:
        return _FORMATS[format.upper() if isinstance(format, str) else format]
    except (KeyError, TypeError):
        names = ", ".join(known.name for known in PixelFormat)
        raise InputError(f"the format must be one of {names}, not {format!r}") from None


def host_view(array: Any) -> View:
    if not isinstance(array, np.ndarray):
        array = _as_array(array)
    if array.dtype != np.uint8:
        raise InputError(f"an image must be uint8, not {array.dtype}")
    return View(array.ctypes.data, array.shape, array.strides, array)


def _as_array(thing: Any) -> Any:
    if not any(hasattr(thing, name) for name in ("__array__", "__array_interface__", "__dlpack__")):
        raise InputError(f"an image must be an array, not {type(thing).__name__}")
    return np.asarray(thing) if not hasattr(thing, "__dlpack__") else np.from_dlpack(thing)


def host_image(image: Any, format: Format) -> Image:
    """Describe an array, or a (luma, chroma) pair. Only pixels that are not adjacent are copied."""
    planes = image if isinstance(image, tuple) else (image,)
    views = list(map(host_view, planes))
    described = image_of(views, format)
    if described is None:
        copies = [host_view(np.array(view.owner, order="C")) for view in views]
        described = image_of(copies, format)
    assert described is not None
    return described


def image_of(planes: Sequence[View], format: Format) -> Image | None:
    """Return None if the strides are not those of rows of pixels."""
    if len(planes) != 1:
        return _two_planes(planes, format)
    address, shape, strides, owner = planes[0]
    known = pixel_format(format, shape)
    width, height = _checked(source_size(shape, known))
    if len(shape) == 3 and strides[2] == -1 and known in _REVERSED:
        address, strides, known = address - 2, (*strides[:2], 1), _REVERSED[known]
    stride = _row_stride(shape, strides)
    if stride is None:
        return None
    return Image(address, 0, stride, 0, width, height, known.value, owner)


def _two_planes(planes: Sequence[View], format: Format) -> Image | None:
    known = pixel_format(format, ())
    if len(planes) != 2 or known not in _YUV:
        raise InputError("a tuple of planes must be (luma, chroma), with the format NV12 or NV21")
    luma, chroma = planes
    width, height = _checked(source_size(luma.shape, PixelFormat.GRAY))
    fitting = (height // 2, width), (height // 2, width // 2, 2)
    if width % 2 or height % 2 or chroma.shape not in fitting:
        raise InputError(
            f"{known.name} needs luma [H, W] of even sizes and chroma [H // 2, W], "
            f"not {list(luma.shape)} and {list(chroma.shape)}"
        )
    first, second = (_row_stride(plane.shape, plane.strides) for plane in planes)
    if first is None or second is None:
        return None
    return Image(luma.address, chroma.address, first, second, width, height, known.value, planes)


def _checked(size: tuple[int, int]) -> tuple[int, int]:
    if not (0 < size[0] <= MAX_SIDE and 0 < size[1] <= MAX_SIDE):
        raise InputError(f"the image is {size}; each side must be from 1 to {MAX_SIDE} pixels")
    return size


def _row_stride(shape: Sequence[int], strides: Sequence[int]) -> int | None:
    """The stride of an axis of length 1 means nothing."""
    channels = shape[2] if len(shape) == 3 else 1
    row = shape[1] * channels
    if (channels > 1 and strides[2] != 1) or (shape[1] > 1 and strides[1] != channels):
        return None
    if shape[0] == 1:
        return row
    return strides[0] if abs(strides[0]) >= row else None

"""Arrays as the C interface wants them: in place wherever their strides allow."""

import ctypes
import struct
from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from fusegen.errors import InputError
from fusegen.ir.formats import Family, PixelFormat
from fusegen.ir.geometry import checked_box, source_size
from fusegen.ir.pipeline import MAX_SIDE
from fusegen.runtime.native import IMAGE

Format = str | PixelFormat | None

_FORMATS: dict[Any, PixelFormat] = {
    "GRAYSCALE": PixelFormat.GRAY,
    **{format.name: format for format in PixelFormat},
    **{format: format for format in PixelFormat},
}
_BY_CHANNELS = {(): PixelFormat.GRAY, (1,): PixelFormat.GRAY, (4,): PixelFormat.BGRA}
_REVERSED = {PixelFormat.BGR: PixelFormat.RGB, PixelFormat.RGB: PixelFormat.BGR}
_DLPACK_CUDA_DEVICES = 2, 13  # its own memory, and managed
_UINT8 = np.dtype(np.uint8)
_Strided = tuple[tuple[int, ...], tuple[int, ...]]  # a shape and its strides


class Form(NamedTuple):
    """The fields of a fusegen_image between its addresses and its box."""

    stride: int
    chroma_stride: int
    width: int
    height: int
    format: int


# The addresses of the two planes, their form, and the arrays that keep them alive. A plain tuple,
# because a call makes one for each image.
Image = tuple[int, int, Form, tuple[Any, ...]]


def packed(image: Image, box: Sequence[float] | None) -> bytes:
    """Return a fusegen_image. The kernel checks the box's values."""
    plane, chroma, form, _ = image
    if box is None:
        return IMAGE.pack(plane, chroma, *form, 0, 0.0, 0.0, 0.0, 0.0)
    try:
        return IMAGE.pack(plane, chroma, *form, 1, *box)
    except (struct.error, TypeError, OverflowError):
        return IMAGE.pack(plane, chroma, *form, 1, *checked_box(box))


def pixel_format(format: Format, shape: Sequence[int]) -> PixelFormat:
    if format is None:
        return _BY_CHANNELS.get(tuple(shape[2:]), PixelFormat.BGR)
    try:
        return _FORMATS[format.upper() if isinstance(format, str) else format]
    except (KeyError, TypeError):
        names = ", ".join(known.name for known in PixelFormat)
        raise InputError(f"the format must be one of {names}, not {format!r}") from None


def is_on_cuda(thing: Any) -> bool:
    if isinstance(thing, np.ndarray):
        return False
    if hasattr(thing, "__dlpack_device__"):
        return thing.__dlpack_device__()[0] in _DLPACK_CUDA_DEVICES
    return hasattr(thing, "__cuda_array_interface__")


def address_of(array: Any) -> int:
    """`array.ctypes` builds an object each time, at several times the cost."""
    if array.flags.carray and array.size:
        return ctypes.addressof(ctypes.c_char.from_buffer(array))
    address: int = array.ctypes.data
    return address


def host_array(thing: Any, role: str) -> Any:
    """Return a NumPy array over the same memory."""
    if isinstance(thing, np.ndarray):
        return thing
    if is_on_cuda(thing):
        raise InputError("the images and out must all be on the GPU, or all on the CPU")
    try:
        if hasattr(thing, "__dlpack__"):
            return np.from_dlpack(thing)
        if hasattr(thing, "__array__") or hasattr(thing, "__array_interface__"):
            return np.asarray(thing)
    except (BufferError, RuntimeError, TypeError) as error:
        raise InputError(f"{role} cannot be read as an array on the CPU: {error}") from None
    raise InputError(f"{role} must be an array, not {type(thing).__name__}")


def _pixels(thing: Any) -> Any:
    array = thing if type(thing) is np.ndarray else host_array(thing, "an image")
    if array.dtype != _UINT8:
        raise InputError(f"an image must be uint8, not {array.dtype}")
    return array


def planes_of(image: Any) -> tuple[Any, ...]:
    return image if isinstance(image, tuple) else (image,)


def host_image(image: Any, format: Format) -> Image:
    """Describe an array, or a (luma, chroma) pair. Only pixels that are not adjacent are copied."""
    if not isinstance(image, tuple):
        array = _pixels(image)
        if found := form_of(format, (array.shape, array.strides)):
            return address_of(array) + found[0], 0, found[1], (array,)
        return host_image(np.array(array, order="C"), format)
    planes = tuple(map(_pixels, image))
    if len(planes) == 1:
        return host_image(planes[0], format)
    if found := form_of(format, *[(plane.shape, plane.strides) for plane in planes]):
        return address_of(planes[0]), address_of(planes[1]), found[1], planes
    return host_image(tuple(np.array(plane, order="C") for plane in planes), format)


def form_of(format: Format, *planes: _Strided) -> tuple[int, Form] | None:
    """Return the first pixel's offset and the form; None unless the strides are those of rows."""
    try:
        return _form_of(format, planes)
    except TypeError:  # The format cannot be hashed, and is refused by name.
        return _form_of.__wrapped__(format, planes)


@lru_cache(maxsize=256)
def _form_of(format: Format, planes: Sequence[_Strided]) -> tuple[int, Form] | None:
    if len(planes) != 1:
        return _two_planes(planes, format)
    shape, strides = planes[0]
    known = pixel_format(format, shape)
    width, height = _checked(source_size(shape, known))
    offset = 0
    if len(shape) == 3 and strides[2] == -1 and known in _REVERSED:
        offset, strides, known = -2, (*strides[:2], 1), _REVERSED[known]
    stride = _row_stride(shape, strides)
    return None if stride is None else (offset, Form(stride, 0, width, height, known.value))


def _two_planes(planes: Sequence[_Strided], format: Format) -> tuple[int, Form] | None:
    known = pixel_format(format, ())
    if len(planes) != 2 or known.info.family is not Family.YUV_SEMI_PLANAR:
        raise InputError("a tuple of planes must be (luma, chroma), with the format NV12 or NV21")
    (luma, _), (chroma, _) = planes
    width, height = _checked(source_size(luma, PixelFormat.GRAY))
    fitting = (height // 2, width), (height // 2, width // 2, 2)
    if width % 2 or height % 2 or chroma not in fitting:
        raise InputError(
            f"{known.name} needs luma [H, W] of even sizes and chroma [H // 2, W], "
            f"not {list(luma)} and {list(chroma)}"
        )
    first, second = (_row_stride(*plane) for plane in planes)
    if first is None or second is None:
        return None
    return 0, Form(first, second, width, height, known.value)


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

"""Arrays as the C interface wants them: in place wherever their strides allow."""

import struct
from collections.abc import Sequence
from ctypes import addressof, c_char
from itertools import starmap
from typing import Any, NamedTuple

import numpy as np

from fusegen.errors import InputError
from fusegen.ir.geometry import checked_box
from fusegen.runtime.layouts import Format, ImageLayout, layout_of
from fusegen.runtime.native import BOX, BOX_OFFSET, IMAGE

DLPACK_CUDA_DEVICES = 2, 13  # its own memory, and managed
_BYTE = np.dtype(np.uint8)


class Image(NamedTuple):
    addresses: Sequence[int]  # of three planes; 0 for one that follows, or that is not there
    layout: ImageLayout
    arrays: tuple[Any, ...] = ()  # which keep the memory alive


def packed(image: Image, box: Sequence[float] | None) -> bytes:
    """Return a fusegen_image. The kernel checks the box's values."""
    (first, second, third), layout, _ = image
    if box is None:
        return IMAGE.pack(first, second, *layout[:5], 0, 0.0, 0.0, 0.0, 0.0, third, *layout[5:])
    try:
        return IMAGE.pack(first, second, *layout[:5], 1, *box, third, *layout[5:])
    except (struct.error, TypeError, OverflowError):
        return packed(image, checked_box(box))


def packed_regions(image: Image, boxes: Sequence[Any]) -> bytes | None:
    """Return `packed` for each box, in one go; None unless all of them are four numbers."""
    one = packed(image, (0, 0, 0, 0))
    before, after = one[:BOX_OFFSET], one[BOX_OFFSET + BOX.size :]
    try:
        return before + (after + before).join(starmap(BOX.pack, boxes)) + after if boxes else b""
    except (struct.error, TypeError, OverflowError):
        return None


def is_on_cuda(thing: Any) -> bool:
    if isinstance(thing, np.ndarray):
        return False
    if getattr(thing, "is_cuda", None) is True:  # torch's, which is far quicker
        return True
    if hasattr(thing, "__dlpack_device__"):
        return thing.__dlpack_device__()[0] in DLPACK_CUDA_DEVICES
    return hasattr(thing, "__cuda_array_interface__")


def address_of(array: Any) -> int:
    """`array.ctypes` builds an object each time, at several times the cost."""
    if array.flags.carray and array.size:
        return addressof(c_char.from_buffer(array))
    address: int = array.ctypes.data
    return address


def host_array(thing: Any, role: str) -> Any:
    """Return a NumPy array over the same memory."""
    if isinstance(thing, np.ndarray):
        return thing
    if is_on_cuda(thing):
        raise InputError("the images must all be on the GPU, or all on the CPU")
    try:
        # With an older NumPy or torch, DLPack makes a torch tensor read-only.
        if hasattr(thing, "is_cuda") and hasattr(thing, "numpy"):
            return thing.numpy()
        if hasattr(thing, "__dlpack__"):
            return np.from_dlpack(thing)
        if hasattr(thing, "__array__") or hasattr(thing, "__array_interface__"):
            return np.asarray(thing)
    except (BufferError, RuntimeError, TypeError) as error:
        raise InputError(f"{role} cannot be read as an array on the CPU: {error}") from None
    raise InputError(f"{role} must be an array, not {type(thing).__name__}")


def planes_of(image: Any) -> tuple[Any, ...]:
    return image if isinstance(image, tuple) else (image,)


def host_image(image: Any, format: Format, matrix: Any = None, full_range: Any = None) -> Image:
    """Describe an array, or a tuple of planes. Only what no strides can describe is copied."""
    if type(image) is np.ndarray and image.dtype == _BYTE:  # the usual case, kept short
        layout = layout_of(((image.shape, image.strides, _BYTE),), format, matrix, full_range)
        if layout:
            return Image((address_of(image), 0, 0), layout, (image,))
    planes = tuple(_aligned(host_array(plane, "an image")) for plane in planes_of(image))
    described = tuple((plane.shape, plane.strides, plane.dtype) for plane in planes)
    if layout := layout_of(described, format, matrix, full_range):
        return Image([*map(address_of, planes), 0, 0][:3], layout, planes)
    return host_image(tuple(np.array(p, order="C") for p in planes), format, matrix, full_range)


def _aligned(array: Any) -> Any:
    """Return the array, or a copy that is aligned and in this processor's byte order."""
    is_usable = array.flags.aligned and array.dtype.isnative
    return array if is_usable else array.astype(array.dtype.newbyteorder("="))

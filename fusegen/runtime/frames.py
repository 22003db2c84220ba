"""An image as arrays with their format: what every kind of input becomes, on any device."""

import sys
from collections.abc import Sequence
from typing import Any, NamedTuple

from fusegen.errors import InputError
from fusegen.ir.formats import Family
from fusegen.ir.geometry import Size
from fusegen.runtime.arrays import host_array, is_on_cuda, planes_of
from fusegen.runtime.layouts import Format, image_size, pixel_format

_FILE_TYPES = str, bytes, bytearray, memoryview


class Frame(NamedTuple):
    """An image and how to read it, as the arguments of a call."""

    pixels: Any
    format: Format
    matrix: str | None = None
    full_range: bool | None = None


def is_file(thing: Any) -> bool:
    """Whether it is a path, encoded bytes or a file object."""
    if isinstance(thing, _FILE_TYPES) or hasattr(thing, "__fspath__"):  # quicker than PathLike
        return True
    return hasattr(thing, "read") and not hasattr(thing, "shape")


# Whoever holds an image of Pillow or PyAV has imported it.
def is_pillow_image(thing: Any) -> bool:
    return isinstance(thing, getattr(sys.modules.get("PIL.Image"), "Image", ()))


def is_video_frame(thing: Any) -> bool:
    return isinstance(thing, getattr(sys.modules.get("av"), "VideoFrame", ()))


def shape_of(array: Any) -> tuple[int, ...]:
    if hasattr(array, "shape"):
        return tuple(array.shape)
    if hasattr(array, "__cuda_array_interface__"):
        return tuple(array.__cuda_array_interface__["shape"])
    if is_on_cuda(array):
        raise InputError(f"this {type(array).__name__} does not tell its shape; give an array")
    return tuple(host_array(array, "an image").shape)


def size_of(frame: Frame, axes: int = 0) -> Size:
    """Return the picture's size. The first `axes` axes run over images."""
    shapes = [shape_of(plane)[axes:] for plane in planes_of(frame.pixels)] or [()]
    if len(shapes) > 1 and len(shapes[0]) > 1:
        return Size(shapes[0][1], shapes[0][0])
    return image_size(shapes[0], pixel_format(frame.format, shapes[0]))


def require_batch(images: Any, format: Format) -> None:
    if is_one_image(images, format):
        raise InputError("this is one image, not a batch; call kernel(image), or give [image]")
    shape: Sequence[int] = getattr(images, "shape", ())
    is_flat = format is not None and pixel_format(format, ()).info.family is not Family.RGB
    if not is_flat and len(shape) == 3 and shape[0] in (3, 4):
        raise InputError(
            f"{list(shape)} may be one image as [C, H, W], or {shape[0]} gray ones; give "
            '[image.permute(1, 2, 0)] for the first, and format="GRAY" for the second'
        )


def is_one_image(thing: Any, format: Format) -> bool:
    if hasattr(thing, "shape") and not isinstance(thing, memoryview):
        return len(thing.shape) == 2 or (len(thing.shape) == 3 and thing.shape[2] <= 4)
    if isinstance(thing, tuple):
        return format is not None and pixel_format(format, ()).is_yuv and _are_planes(thing)
    return is_pillow_image(thing) or is_video_frame(thing) or is_file(thing)


def _are_planes(arrays: Sequence[Any]) -> bool:
    """Whether all but the first have half its rows, as chroma does."""
    rows = [array.shape[0] if getattr(array, "shape", None) else -1 for array in arrays]
    return len(rows) in (2, 3) and all(2 * each == rows[0] for each in rows[1:])

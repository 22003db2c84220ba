"""A Pillow image's pixels as an array: in place where Pillow allows it, and else copied once."""

import ctypes
import sys
from collections.abc import Sequence
from typing import Any

import numpy as np

from fusegen.runtime.loading import buffers

_pointer_of = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


class _ArrowArray(ctypes.Structure):
    """The first members of the struct of Arrow's C data interface."""

    _fields_ = (
        ("counts", ctypes.c_int64 * 5),
        ("buffers", ctypes.POINTER(ctypes.c_void_p)),
        ("children", ctypes.POINTER(ctypes.c_void_p)),
    )


def has_alpha(image: Any) -> bool:
    return image.mode != "LAB" and (
        "A" in image.getbands() or image.info.get("transparency") is not None
    )


def is_deep(image: Any) -> bool:
    return image.mode.partition(";")[0] in ("I", "F")


def converted(image: Any, mode: str) -> Any:
    """`Image.convert` copies an image that has the mode already."""
    return image if image.mode == mode else image.convert(mode)


def pixels_of(image: Any) -> Any:
    """Return what `np.asarray` would, which copies twice. Pillow holds RGB in four bytes."""
    image.load()
    if image.mode not in ("RGB", "RGBA", "RGBX", "L") or 0 in image.size:
        return np.asarray(image)
    shape = image.height, image.width, *(() if image.mode == "L" else (4,))
    if (pixels := _in_place(image, shape)) is None:
        _paste(image, pixels := buffers.reused(*shape))
    return pixels[..., :3] if image.mode == "RGB" else pixels


def stacked(frames: Sequence[Any]) -> Any:
    """Return what `np.stack` would for RGB images of one size, which copies three times."""
    clip = buffers.reused(len(frames), frames[0].height, frames[0].width, 4)
    for frame, pixels in zip(frames, clip, strict=True):
        frame.load()
        _paste(frame, pixels)
    return clip[..., :3]


def _paste(image: Any, pixels: Any) -> None:
    mode = "L" if image.mode == "L" else "RGBX"
    target = sys.modules["PIL.Image"].frombuffer(mode, image.size, pixels, "raw", mode, 0, 1)
    # `Image.paste` would first copy the target and convert the source.
    target.im.paste(image.im, (0, 0, *image.size))


def _in_place(image: Any, shape: tuple[int, ...]) -> Any:
    # Pillow crashes on exporting an image that lies in foreign memory, as any but RGB may.
    is_own = image.mode == "RGB" and not image.readonly
    has_gaps = sys.modules["PIL.Image"].core.get_alignment() > 4
    if not is_own or has_gaps or not hasattr(image, "__arrow_c_array__"):
        return None
    try:
        _, capsule = image.__arrow_c_array__()
    except ValueError:  # A large image lies in several blocks.
        return None
    pixels = _ArrowArray.from_address(_pointer_of(capsule, b"arrow_array"))
    return buffers.view(capsule, _ArrowArray.from_address(pixels.children[0]).buffers[1], shape)

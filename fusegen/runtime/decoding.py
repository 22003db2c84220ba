"""Decode an image file as the model's own loader, mmcv.imfrombytes, would."""

import importlib
import io
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from fusegen.errors import InputError, ToolError, UnsupportedError, blaming
from fusegen.ir.origin import Origin

Encoded = str | PathLike[str] | bytes | bytearray | memoryview
# mmcv's Pillow loader shows this colour through a transparent gray image.
_BACKGROUND = 124, 117, 104


def decode(image: Encoded, origin: Origin | None) -> tuple[Any, str | None]:
    """Return the pixels and their format. None is the default one for their channels."""
    if origin is None:
        raise UnsupportedError(
            "this kernel does not record how its model decodes files; load it from the config "
            "again, or give it decoded pixels"
        )
    if origin.decoder not in ("cv2", "pillow", "turbojpeg"):
        raise UnsupportedError(
            f"this model decodes its files with {origin.decoder}; do that, and give the pixels"
        )
    path = image if isinstance(image, str | PathLike) else None
    with blaming(path):
        content = _read(image) if isinstance(image, str | PathLike) else bytes(image)
        if not content:
            raise InputError("the image file is empty")
        if origin.decoder == "pillow":
            return _with_pillow(content, origin)
        # TurboJPEG is the library inside OpenCV's decoder too, but reads no EXIF.
        return _with_opencv(content, origin.color_type, origin.decoder != "turbojpeg"), None


def _read(path: str | PathLike[str]) -> bytes:
    try:
        return Path(path).read_bytes()
    except (OSError, ValueError) as error:
        raise InputError(f"cannot read the image: {getattr(error, 'strerror', error)}") from None


def _library(name: str) -> Any:
    try:
        return importlib.import_module(name)
    except ImportError as error:
        raise ToolError(
            f"this model decodes its files with {name.partition('.')[0]}, which does not import "
            f"({error}); install fusegen's `decode` extra, or give decoded pixels"
        ) from None


def _with_opencv(content: bytes, color_type: str, reads_exif: bool) -> Any:
    cv2 = _library("cv2")
    flags = cv2.IMREAD_GRAYSCALE if color_type.startswith("grayscale") else cv2.IMREAD_COLOR
    if color_type == "unchanged":
        flags = cv2.IMREAD_UNCHANGED
    elif color_type.endswith("ignore_orientation") or not reads_exif:
        flags |= cv2.IMREAD_IGNORE_ORIENTATION
    if _is_truncated_jpeg(content):
        raise InputError("the JPEG is truncated")
    try:
        pixels = cv2.imdecode(np.frombuffer(content, np.uint8), flags)
    except cv2.error as error:
        raise InputError(f"OpenCV cannot decode the image: {error.err}") from None
    if pixels is None:
        raise InputError("OpenCV cannot decode this: it is truncated, damaged or not an image file")
    return pixels


def _is_truncated_jpeg(content: bytes) -> bool:
    """OpenCV fills in the missing rows and reports success."""
    if not content.startswith(b"\xff\xd8"):
        return False
    # Skip the segments before the scan, since an EXIF thumbnail has an end marker of its own.
    at = 2
    while (at := content.find(b"\xff", at)) >= 0 and at + 4 <= len(content):
        marker = content[at + 1]
        if marker == 0xDA:
            return content.rfind(b"\xff\xd9") < at
        is_fill = marker in (0x00, 0xFF)
        at += 1 if is_fill else 2 + int.from_bytes(content[at + 2 : at + 4], "big")
    return True


def _with_pillow(content: bytes, origin: Origin) -> tuple[Any, str | None]:
    color_type = origin.color_type
    pillow, operations = _library("PIL.Image"), _library("PIL.ImageOps")
    try:
        image = pillow.open(io.BytesIO(content))
        if color_type == "unchanged":
            pixels = np.asarray(image)
            return pixels, {(3,): "RGB", (4,): "RGBA"}.get(pixels.shape[2:])
        if not color_type.endswith("ignore_orientation"):
            image = operations.exif_transpose(image)
        if image.mode == "LA" and not origin.converts_to_rgb:
            overlay, image = image.convert("RGBA"), pillow.new("RGB", image.size, _BACKGROUND)
            image.paste(overlay, mask=overlay)
        image = image if image.mode == "RGB" else image.convert("RGB")
        if color_type.startswith("grayscale"):
            return np.asarray(image.convert("L")), "GRAY"
        return np.asarray(image), "RGB"
    except pillow.UnidentifiedImageError:
        raise InputError("Pillow cannot decode this: it is damaged or not an image file") from None
    except (OSError, SyntaxError, ValueError, pillow.DecompressionBombError) as error:
        raise InputError(f"Pillow cannot decode the image: {error}") from None

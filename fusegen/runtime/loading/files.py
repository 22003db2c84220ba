"""Read and decode an image file, to the pixels that the model's own loader would give."""

import io
import os
from collections.abc import Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from fusegen.errors import InputError, UnsupportedError, assert_never, blaming
from fusegen.ir.geometry import Size
from fusegen.ir.origin import Origin
from fusegen.runtime.frames import Frame, size_of
from fusegen.runtime.limits import Limits
from fusegen.runtime.loading import jpeg, pillow
from fusegen.runtime.loading.decoders import input_errors, library, within
from fusegen.runtime.loading.orientation import UPRIGHT, Orientation, by_exif
from fusegen.runtime.loading.rules import Rules

# mmcv's Pillow loader shows this colour through a transparent gray image.
_BACKGROUND = 124, 117, 104
_CHUNK_BYTES = 1 << 24
_NOT_AN_IMAGE = "this is truncated, damaged or not an image file that {} can decode"


def name_of(file: Any) -> str | PathLike[str] | None:
    name = file if isinstance(file, PathLike) else getattr(file, "name", file)
    return name if isinstance(name, str | PathLike) else None


def read(file: Any, limits: Limits) -> bytes:
    """Return the content of a path, of bytes, or of a file object from where it stands."""
    try:
        if isinstance(file, str | PathLike):
            with Path(file).open("rb") as opened:
                content = _rest_of(opened, limits)
        elif hasattr(file, "read"):
            content = _rest_of(file, limits)
        else:
            limits.check("file_bytes", memoryview(file).nbytes, "the file")
            content = bytes(file)
    except InputError:
        raise
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", None) or error
        raise InputError(f"cannot read the image: {cause}") from None
    if not content:
        raise InputError("the image file is empty" + ", or at its end" * hasattr(file, "read"))
    return content


def _rest_of(file: Any, limits: Limits) -> bytes:
    if isinstance(file, io.TextIOBase):
        raise InputError('this file is open as text; open it with "rb"')
    if isinstance(getattr(file, "raw", file), io.FileIO) and file.seekable():
        limits.check("file_bytes", os.fstat(file.fileno()).st_size - file.tell(), "the file")
    chunks, size = [], 0
    while chunk := file.read(_CHUNK_BYTES):
        if not isinstance(chunk, bytes | bytearray):
            raise InputError(f"a file's `read` must give bytes, not {type(chunk).__name__}")
        chunks.append(chunk)
        limits.check("file_bytes", size := size + len(chunk), "the file")
    return b"".join(chunks)


class Decoder:
    def __init__(self, origin: Origin | None, rules: Rules, limits: Limits) -> None:
        if origin is None:
            raise UnsupportedError(
                "this kernel does not record how its model decodes files; load it from the config "
                "again, or give it decoded pixels"
            )
        if origin.decoder not in ("cv2", "pillow", "turbojpeg"):
            raise UnsupportedError(
                f"this model decodes its files with {origin.decoder}; do that, and give the pixels"
            )
        self._origin, self._way, self._limits = origin, rules.files, limits
        self._is_pillows = origin.decoder == "pillow"
        self._is_gray = origin.color_type.startswith("grayscale")
        self._is_unchanged = origin.color_type == "unchanged"
        # TurboJPEG is the library inside OpenCV's decoder too, but reads no EXIF.
        ignores = origin.color_type.endswith("ignore_orientation") or origin.decoder == "turbojpeg"
        self._turns = not (ignores or self._is_unchanged)

    def frame(self, file: Any) -> Frame:
        with self._opened(file) as content:
            return self._frame(content)

    def size(self, file: Any) -> Size:
        """Only a JPEG's header tells how every decoder will turn it, so other files are decoded."""
        with self._opened(file) as content:
            if isinstance(content, jpeg.Jpeg) and (turn := self._orientation(content.header)):
                return Size(*content.size[:: -1 if turn.transposes else 1])
            return size_of(self._frame(content))

    @contextmanager
    def _opened(self, file: Any) -> Iterator[jpeg.Jpeg | bytes]:
        with blaming(name_of(file)), input_errors():
            content = read(file, self._limits)
            yield jpeg.Jpeg(content) if content.startswith(jpeg.START) else content

    def _frame(self, content: jpeg.Jpeg | bytes) -> Frame:
        if isinstance(content, bytes):
            return within(self._limits, lambda: self._by_own_decoder(content))
        self._check(content.size)
        pixels, turn = content.decode(self._is_gray), self._orientation(content.header)
        # Pillow makes gray from the colours, where libjpeg takes the luma as it is stored.
        is_other_gray = self._is_gray and self._is_pillows and content.header.mode != "L"
        if pixels is None or turn is None or is_other_gray:
            return self._frame(content.content)
        return Frame(turn.apply(pixels), "RGB" if pixels.ndim == 3 else "GRAY")

    def _check(self, size: tuple[int, int]) -> None:
        self._limits.check("pixels", size[0] * size[1], f"the {Size(*size)} image")

    def _orientation(self, image: Any) -> Orientation | None:
        """Return None for EXIF that is so odd that only OpenCV knows what it makes of it."""
        if not self._turns:
            return UPRIGHT
        if image.format not in ("JPEG", "MPO") or (self._is_pillows and self._way != "torchvision"):
            return by_exif(image.getexif())  # which reads XMP too
        if "exif" not in image.info:
            return UPRIGHT
        tags = library("PIL.Image").Exif()
        first = next(segment for name, segment in image.applist if name == "APP1")
        try:
            tags.load(image.info["exif"])
            turn = by_exif(tags)
        except Exception:  # Neither OpenCV nor torchvision minds damaged EXIF.
            return UPRIGHT if self._is_pillows else None
        return turn if self._is_pillows or first.startswith(b"Exif") else None

    def _by_own_decoder(self, content: bytes) -> Frame:
        module, image = library("PIL.Image"), None
        try:
            image = module.open(io.BytesIO(content))
        except (OSError, SyntaxError, ValueError):
            if self._is_pillows:
                raise InputError(_NOT_AN_IMAGE.format("Pillow")) from None
        else:
            self._check(image.size)
        match self._way:
            case "mmcv":
                return self._as_mmcv(image) if self._is_pillows else self._with_opencv(content)
            case "pillow" | "torchvision":
                return self._with_pillow(image)
            case "ultralytics":
                if image and image.format in ("AVIF", "GIF", "HEIF"):
                    return self._with_pillow(image)
                is_tiff = content.startswith((b"II", b"MM")) and not self._is_gray
                if (
                    is_tiff
                    and (frame := self._with_opencv(content, as_stored=True)).format != "GRAY"
                ):
                    return Frame(frame.pixels[..., :3], "BGR")
                return self._with_opencv(content)
        assert_never(self._way)

    def _with_opencv(self, content: bytes, *, as_stored: bool = False) -> Frame:
        cv2 = library("cv2")
        flags = cv2.IMREAD_GRAYSCALE if self._is_gray else cv2.IMREAD_COLOR
        flags |= 0 if self._turns else cv2.IMREAD_IGNORE_ORIENTATION
        flags = cv2.IMREAD_UNCHANGED if as_stored or self._is_unchanged else flags
        if (pixels := cv2.imdecode(np.frombuffer(content, np.uint8), flags)) is None:
            raise InputError(_NOT_AN_IMAGE.format("OpenCV"))
        self._check(pixels.shape[1::-1])  # for a kind of file whose header Pillow cannot read
        return Frame(pixels, {(): "GRAY", (4,): "BGRA"}.get(pixels.shape[2:], "BGR"))

    def _as_mmcv(self, image: Any) -> Frame:
        if self._is_unchanged:
            pixels = pillow.pixels_of(image)
            return Frame(pixels, {(3,): "RGB", (4,): "RGBA"}.get(pixels.shape[2:]))
        image.load()
        turn = self._orientation(image) or UPRIGHT
        if image.mode == "LA":
            overlay = image.convert("RGBA")
            image = library("PIL.Image").new("RGB", image.size, _BACKGROUND)
            image.paste(overlay, mask=overlay)
        return _in_mode(pillow.converted(image, "RGB"), "L" if self._is_gray else "RGB", turn)

    def _with_pillow(self, image: Any) -> Frame:
        image.load()  # This turns a TIFF, and finds a PNG's late EXIF.
        turn = self._orientation(image) or UPRIGHT
        if self._is_gray or (image.mode == "L" and not pillow.has_alpha(image)):
            return _in_mode(image, "L", turn)
        image = pillow.converted(image, "RGB")
        # The conversion drops an alpha channel, but keeps the note of a transparent colour.
        shows_white = self._way == "pillow" and self._origin.keeps_alpha and pillow.has_alpha(image)
        return _in_mode(image, "RGBA" if shows_white else "RGB", turn)


def _in_mode(image: Any, mode: str, turn: Orientation) -> Frame:
    pixels = pillow.pixels_of(pillow.converted(image, mode))
    return Frame(turn.apply(pixels), "GRAY" if mode == "L" else mode)

"""JPEG files through libjpeg-turbo, whose warnings tell whether pixels are lost.

OpenCV and Pillow hold the same decoder, but fill in what is lost and report success.
"""

import io
import re
from contextlib import suppress
from typing import Any

from fusegen.errors import InputError
from fusegen.ir.geometry import Size
from fusegen.runtime.loading import buffers
from fusegen.runtime.loading.decoders import library

START, _END = b"\xff\xd8\xff", b"\xff\xd9"
_LOST_PIXELS = re.compile(r"premature end of data segment|bad \w+ code|instead of RST")
# A scan's data may end in this many zero bytes. More are taken for a buffer's padding.
_OWN_ZEROS = 2
# The header of a progressive scan: its components, its first and last coefficient, and its bits.
_SCAN = re.compile(rb"\xff\xda\x00(?:\x08\x01..|\x0a\x02....|\x0c\x03.{6}|\x0e\x04.{8})...", re.S)


class Jpeg:
    def __init__(self, content: bytes) -> None:
        """Read the header only."""
        self.content, file = content, io.BytesIO(content)
        try:
            self.header = library("PIL.JpegImagePlugin").JpegImageFile(file)
        except (OSError, SyntaxError) as error:
            raise InputError(f"the JPEG's header is truncated or damaged ({error})") from None
        self.size = Size(*self.header.size)
        self._first_scan = file.tell()

    def decode(self, gray: bool) -> Any:
        """Return RGB or gray pixels, or None if the model's own decoder must take `content`.

        That is for all but gray and YCbCr files, and for those with a flaw that loses no pixel.
        """
        try:
            return self._strictly(self.content, gray)
        except ValueError as warning:
            first = str(warning)
        end = self.content.find(_END, self._first_scan)
        data = self.content[: end if end >= 0 else None]
        bare = data.rstrip(b"\0")
        zeros = len(data) - len(bare)
        if end < 0 and self._has_every_scan():
            for count in {*range(min(zeros, _OWN_ZEROS) + 1), zeros}:
                self.content = bare + bytes(count) + _END
                with suppress(ValueError):
                    return self._strictly(self.content, gray)
        if end < 0 or _LOST_PIXELS.search(first) or _reads_on(data[: len(bare) + _OWN_ZEROS]):
            raise InputError(f"the JPEG is truncated or damaged, and has lost pixels ({first})")
        return None

    def _strictly(self, content: bytes, gray: bool) -> Any:
        """Raise ValueError at the decoder's first warning."""
        turbo = library("simplejpeg")
        height, width, own, _ = turbo.decode_jpeg_header(content)
        if (width, height) != self.size:  # Only that size was checked against the limit.
            raise InputError("the JPEG is damaged: it declares two sizes")
        space = "GRAY" if gray or own == "Gray" else "RGB"
        space = "CMYK" if own in ("CMYK", "YCCK") else space
        pixels = buffers.reused(height, width, *(() if space == "GRAY" else (len(space),)))
        turbo.decode_jpeg(content, space, fastdct=False, fastupsample=False, buffer=pixels)
        return pixels if own in ("Gray", "YCbCr") else None

    def _has_every_scan(self) -> bool:
        """A progressive file that is cut between two scans gives no warning."""
        if not self.header.info.get("progressive"):
            return True
        # The first scan's header ends where its data begins, and has at most 16 bytes.
        scans = _SCAN.findall(self.content, max(self._first_scan - 16, 0))
        finished = sum(s[4] * (s[-2] - s[-3] + 1) for s in scans if not s[-1] & 0x0F)
        return bool(finished >= 64 * self.header.layers)


def _reads_on(data: bytes) -> bool:
    """Whether the pixels depend on what follows the data, so that some of it is missing.

    libjpeg gives only its first warning, and a harmless one hides any later one.
    """
    plugin = library("PIL.JpegImagePlugin")
    files = (io.BytesIO(data + tail + _END) for tail in (b"", b"\x55\xaa" * 32))
    short, long = (plugin.JpegImageFile(file).tobytes() for file in files)
    return bool(short != long)

"""The table of pixel formats. templates/include/fusegen/formats.h has the same one in C++."""

from enum import Enum, auto
from typing import NamedTuple

from fusegen.errors import assert_never


class Family(Enum):
    """Formats that differ only in the order of their channels. Code dispatches on this."""

    GRAY = auto()
    RGB = auto()
    YUV_SEMI_PLANAR = auto()  # a plane of luma, then one of chroma pairs; 4:2:0


class FormatInfo(NamedTuple):
    family: Family
    order: str  # of the channels in memory
    pixel_bytes: int  # in the first plane


class PixelFormat(Enum):
    """How the caller's image is stored. The values are those of the C interface."""

    BGR = 0
    RGB = 1
    GRAY = 2
    NV12 = 3
    NV21 = 4
    BGRA = 5

    @property
    def info(self) -> FormatInfo:
        match self:
            case PixelFormat.BGR | PixelFormat.RGB | PixelFormat.BGRA:
                return FormatInfo(Family.RGB, self.name, len(self.name))
            case PixelFormat.GRAY:
                return FormatInfo(Family.GRAY, "Y", 1)
            case PixelFormat.NV12:
                return FormatInfo(Family.YUV_SEMI_PLANAR, "YUV", 1)
            case PixelFormat.NV21:
                return FormatInfo(Family.YUV_SEMI_PLANAR, "YVU", 1)
        assert_never(self)

    @property
    def is_yuv(self) -> bool:
        return "U" in self.info.order

    @property
    def subsampling(self) -> tuple[int, int]:
        """How many columns and rows share one chroma sample."""
        match family := self.info.family:
            case Family.GRAY | Family.RGB:
                return 1, 1
            case Family.YUV_SEMI_PLANAR:
                return 2, 2
        assert_never(family)

    def can_hold(self, width: int, height: int) -> bool:
        columns, rows = self.subsampling
        return width % columns == 0 and height % rows == 0

    def array_shape(self, width: int, height: int) -> tuple[int, ...]:
        """Return the shape of the one array in which OpenCV holds such an image."""
        match family := self.info.family:
            case Family.GRAY:
                return height, width
            case Family.RGB:
                return height, width, self.info.pixel_bytes
            case Family.YUV_SEMI_PLANAR:
                return height * 3 // 2, width
        assert_never(family)

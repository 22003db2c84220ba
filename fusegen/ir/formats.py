"""The table of pixel formats. templates/include/fusegen/formats.h has the same one in C++."""

from enum import Enum, auto
from functools import cached_property
from typing import Any, NamedTuple

from fusegen.errors import assert_never


class Family(Enum):
    """Formats that differ only in the order of their channels. Code dispatches on this."""

    GRAY = auto()
    RGB = auto()
    YUV_SEMI_PLANAR = auto()  # a plane of luma, then one of chroma pairs; 4:2:0
    YUV_PLANAR = auto()  # three planes; 4:2:0
    YUV_PACKED = auto()  # luma and chroma alternate in one plane; 4:2:2


class FormatInfo(NamedTuple):
    family: Family
    order: str  # of the channels in memory
    channels: int  # of a pixel in the first plane


class YuvMatrix(Enum):
    """The values are those of the C interface."""

    BT601 = 0
    BT709 = 1


class YuvCoding(NamedTuple):
    """How YUV levels stand for colours."""

    matrix: YuvMatrix = YuvMatrix.BT601
    full_range: bool = False

    def __str__(self) -> str:
        return f"{self.matrix.name} in {'full' if self.full_range else 'limited'} range"


OPENCV_YUV = YuvCoding()
# In the order of fusegen_depth.
DEPTHS = "uint8", "uint16", "float32"


class PixelFormat(Enum):
    """How the caller's image is stored. The values are those of the C interface."""

    BGR = 0
    RGB = 1
    GRAY = 2
    NV12 = 3
    NV21 = 4
    BGRA = 5
    I420 = 6
    YV12 = 7
    YUYV = 8
    UYVY = 9
    RGBA = 10

    @cached_property
    def info(self) -> FormatInfo:
        match self:
            case PixelFormat.BGR | PixelFormat.RGB | PixelFormat.BGRA | PixelFormat.RGBA:
                return FormatInfo(Family.RGB, self.name, len(self.name))
            case PixelFormat.GRAY:
                return FormatInfo(Family.GRAY, "Y", 1)
            case PixelFormat.NV12:
                return FormatInfo(Family.YUV_SEMI_PLANAR, "YUV", 1)
            case PixelFormat.NV21:
                return FormatInfo(Family.YUV_SEMI_PLANAR, "YVU", 1)
            case PixelFormat.I420:
                return FormatInfo(Family.YUV_PLANAR, "YUV", 1)
            case PixelFormat.YV12:
                return FormatInfo(Family.YUV_PLANAR, "YVU", 1)
            case PixelFormat.YUYV | PixelFormat.UYVY:
                return FormatInfo(Family.YUV_PACKED, self.name, 2)
        assert_never(self)

    @cached_property
    def is_yuv(self) -> bool:
        return "U" in self.info.order

    @cached_property
    def bands(self) -> int:
        """How many channels a decoder would give for such an image."""
        return 3 if self.is_yuv else self.info.channels

    @cached_property
    def subsampling(self) -> tuple[int, int]:
        """How many columns and rows share one chroma sample."""
        match family := self.info.family:
            case Family.GRAY | Family.RGB:
                return 1, 1
            case Family.YUV_SEMI_PLANAR | Family.YUV_PLANAR:
                return 2, 2
            case Family.YUV_PACKED:
                return 2, 1
        assert_never(family)

    def can_hold(self, width: int, height: int) -> bool:
        columns, rows = self.subsampling
        return width % columns == 0 and height % rows == 0

    def array_shape(self, width: int, height: int) -> tuple[int, ...]:
        """Return the shape of the one array in which OpenCV holds such an image."""
        match family := self.info.family:
            case Family.GRAY:
                return height, width
            case Family.RGB | Family.YUV_PACKED:
                return height, width, self.info.channels
            case Family.YUV_SEMI_PLANAR | Family.YUV_PLANAR:
                return height * 3 // 2, width
        assert_never(family)

    def split(self, images: Any) -> dict[str, Any]:
        """Return the planes of a batch of such arrays, each [N, rows, columns], by their letters.

        The batch may be NumPy's or PyTorch's.
        """
        family, order, channels = self.info
        count, height, width = len(images), images.shape[1] // 3 * 2, images.shape[2]
        match family:
            case Family.GRAY:
                return {"Y": images.reshape(images.shape[:3])}
            case Family.RGB:
                return {order[c]: images[..., c] for c in range(channels)}
            case Family.YUV_PACKED:
                places = {letter: divmod(order.index(letter), 2) for letter in "YUV"}
                return {
                    letter: images[..., c] if letter == "Y" else images[..., x::2, c]
                    for letter, (x, c) in places.items()
                }
            case Family.YUV_SEMI_PLANAR:
                pairs = images[:, height:].reshape(count, height // 2, width // 2, 2)
                chroma = pairs[..., 0], pairs[..., 1]
            case Family.YUV_PLANAR:
                planes = images[:, height:].reshape(count, 2, height // 2, width // 2)
                chroma = planes[:, 0], planes[:, 1]
            case _:
                assert_never(family)
        luma = images[:, :height].reshape(count, height, width)
        return dict(zip(order, (luma, *chroma), strict=True))

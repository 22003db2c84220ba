"""Colour conversion, as `cv2.cvtColor` does it, and its formula with other YUV matrices."""

import numpy as np

from fusegen.ir.formats import OPENCV_YUV, PixelFormat, YuvCoding, YuvMatrix
from fusegen.ir.pipeline import Color
from fusegen.reference.pixels import Pixels, from_fixed_point

_YUV_BITS = 20
# The shares of red and blue in luma.
_KR_KB = {YuvMatrix.BT601: (0.299, 0.114), YuvMatrix.BT709: (0.2126, 0.0722)}


def load(image: Pixels, format: PixelFormat, color: Color, yuv: YuvCoding) -> Pixels:
    """Gray is replicated, and alpha dropped unless it is a band. The gray of YUV is its luma."""
    planes = {letter: plane[0] for letter, plane in format.split(image[None]).items()}
    if color is Color.GRAY:
        return np.atleast_3d(planes["Y"] if "Y" in planes else _gray(planes))
    if format.is_yuv:
        planes = _from_yuv(planes, format.subsampling, yuv)
    elif "Y" in planes:
        planes = dict.fromkeys("BGR", planes["Y"])
    return np.stack([planes[letter] for letter in color.value], axis=2)


def _gray(planes: dict[str, Pixels]) -> Pixels:
    b, g, r = (planes[letter].astype(np.int32) for letter in "BGR")
    return from_fixed_point(3735 * b + 19235 * g + 9798 * r, 15)


def _from_yuv(
    planes: dict[str, Pixels], subsampling: tuple[int, int], yuv: YuvCoding
) -> dict[str, Pixels]:
    """Chroma samples are repeated, not interpolated."""
    columns, rows = subsampling
    y = planes["Y"].astype(np.int32) - (0 if yuv.full_range else 16)
    u, v = ((planes[c].astype(np.int32) - 128).repeat(rows, 0).repeat(columns, 1) for c in "UV")
    luma, blue_u, green_u, green_v, red_v = coefficients(yuv)
    y = luma * (np.maximum(y, 0) if yuv == OPENCV_YUV else y)
    sums = {"B": y + blue_u * u, "G": y + green_u * u + green_v * v, "R": y + red_v * v}
    return {letter: from_fixed_point(each, _YUV_BITS) for letter, each in sums.items()}


def coefficients(yuv: YuvCoding) -> tuple[int, ...]:
    """Return the weights of Y in all channels, U in blue and green, and V in green and red."""
    if yuv == OPENCV_YUV:  # It starts from the standard's to three decimals.
        return 1220542, 2116026, -409993, -852492, 1673527
    kr, kb = _KR_KB[yuv.matrix]
    luma, chroma = (1.0, 1.0) if yuv.full_range else (255 / 219, 255 / 224)
    blue, red, kg = 2 * (1 - kb) * chroma, 2 * (1 - kr) * chroma, 1 - kr - kb
    exact = luma, blue, -blue * kb / kg, -red * kr / kg, red
    return tuple(round(each * (1 << _YUV_BITS)) for each in exact)

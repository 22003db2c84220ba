"""Colour conversion, as `cv2.cvtColor` does it."""

import numpy as np

from fusegen.errors import assert_never
from fusegen.ir.formats import Family, PixelFormat
from fusegen.ir.pipeline import Color
from fusegen.reference.pixels import Pixels, from_fixed_point


def load(image: Pixels, format: PixelFormat, color: Color) -> Pixels:
    """Gray is replicated and alpha dropped. The gray of a YUV image is its luma, unscaled."""
    family, order, _ = format.info
    match family:
        case Family.GRAY:
            return image if color is Color.GRAY else image.repeat(3, axis=2)
        case Family.RGB:
            bgr = image[..., [order.index(channel) for channel in "BGR"]]
        case Family.YUV_SEMI_PLANAR:
            luma, chroma = np.split(image, [len(image) // 3 * 2])
            if color is Color.GRAY:
                return luma
            bgr = _bgr_from_yuv(luma, *(chroma[:, order.index(c) - 1 :: 2] for c in "UV"))
        case _:
            assert_never(family)

    if color is Color.GRAY:
        b, g, r = np.split(bgr.astype(np.int32), 3, axis=2)
        return from_fixed_point(3735 * b + 19235 * g + 9798 * r, 15)
    return bgr[..., ::-1] if color is Color.RGB else bgr


def _bgr_from_yuv(luma: Pixels, u: Pixels, v: Pixels) -> Pixels:
    """BT.601 with luma from 16 to 235. Each 2x2 block shares one chroma pair."""
    y = 1220542 * np.maximum(luma.astype(np.int32) - 16, 0)
    u, v = ((plane.astype(np.int32) - 128).repeat(2, axis=0).repeat(2, axis=1) for plane in (u, v))
    planes = y + 2116026 * u, y - 409993 * u - 852492 * v, y + 1673527 * v
    return from_fixed_point(np.concatenate(planes, axis=2), 20)

"""Borders, as `cv2.copyMakeBorder` makes them."""

import numpy as np
from numpy.typing import NDArray

from fusegen.ir.pipeline import Border
from fusegen.reference.pixels import Pixels, saturate
from fusegen.reference.walker import Margins


def pad(image: Pixels, margins: Margins, border: Border, value: tuple[float, ...]) -> Pixels:
    top, bottom, left, right = margins
    height, width, channels = image.shape
    if border is not Border.CONSTANT:
        rows = _border_index(np.arange(-top, height + bottom), height, border)
        columns = _border_index(np.arange(-left, width + right), width, border)
        return image.take(rows, axis=0).take(columns, axis=1)
    canvas = np.empty((top + height + bottom, left + width + right, channels), image.dtype)
    canvas[...] = saturate(value) if image.dtype == np.uint8 else value
    canvas[top : top + height, left : left + width] = image
    return canvas


def _border_index(index: NDArray[np.intp], length: int, border: Border) -> NDArray[np.intp]:
    """Map indices into the image. A border wider than the image keeps reflecting."""
    if border is Border.EDGE or length == 1:
        return np.clip(index, 0, length - 1)
    if border is Border.REFLECT:  # a b c b | a b c b
        phase = index % (2 * length - 2)
        return np.where(phase < length, phase, 2 * length - 2 - phase)
    phase = index % (2 * length)  # a b c c b a | a b c c b a
    return np.where(phase < length, phase, 2 * length - 1 - phase)

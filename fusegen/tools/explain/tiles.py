"""The panels of a picture that shows an image's tiles, crops or windows, and their patches."""

import math
from collections.abc import Sequence

import numpy as np

from fusegen.errors import counted
from fusegen.ir.affine import inverse
from fusegen.ir.geometry import Placement, Size
from fusegen.ir.views import Dim
from fusegen.reference.opencv_pillow import import_opencv
from fusegen.reference.pixels import Pixels
from fusegen.tools.items import Items

_SOURCE_SIDE, _GAP, _BACKGROUND = 800, 8, 240
_COLORS = (0, 215, 255), (255, 160, 0), (80, 220, 80), (200, 80, 255), (60, 60, 255)  # in BGR


def panels(source: Pixels, items: Items, images: Sequence[Pixels]) -> dict[str, Pixels]:
    """Return the source with each item's outline, and the items, by caption. All are BGR."""
    assert items.pipeline.view
    lengths = items.pipeline.view.lengths
    patch = Size(lengths[Dim.X], lengths[Dim.Y])
    caption = f"{counted(len(images), 'item')}, {'up to ' * (len(set(items.sizes)) > 1)}"
    caption += f"{items.largest}" + f", in patches of {patch}" * all(patch)
    return {
        f"Source, {Size(*source.shape[1::-1])}": _outlined(source, items),
        caption: _mosaic([_ruled(image, patch) for image in images], items.largest),
    }


def _outlined(source: Pixels, items: Items) -> Pixels:
    cv2, scale = import_opencv(), _SOURCE_SIDE / max(source.shape[:2])
    size = [max(round(side * scale), 1) for side in source.shape[1::-1]]
    canvas: Pixels = cv2.resize(source, size, interpolation=cv2.INTER_AREA)
    for index, (steps, item) in enumerate(zip(items.placed, items.sizes, strict=True)):
        corners = (_in_source(steps, item) + items.region[:2]) * scale
        _mark(canvas, index, *np.sort(corners.round().clip(0, np.subtract(size, 1)), axis=0))
    return canvas


def _in_source(steps: Sequence[Placement], size: Size) -> Pixels:
    """Return two opposite corners of an item, in the image that its first step takes."""
    corners = np.array([(0, 0), size], float)
    for placement in reversed(steps):
        back = inverse(placement.moves)
        assert back
        corners = corners * (back.a, back.e) + (back.c, back.f)
    return corners


def _ruled(image: Pixels, patch: Size) -> Pixels:
    """Darken the first row and column of each patch."""
    image = image.copy()
    if min(patch) > 2:
        image[:: patch.height] //= 2
        image[:, :: patch.width] //= 2
    return image


def _mosaic(images: Sequence[Pixels], cell: Size) -> Pixels:
    columns = math.ceil(math.sqrt(len(images)))
    pitch = np.add(cell, _GAP)
    width, height = pitch * (columns, -(-len(images) // columns)) - _GAP
    canvas = np.full((height, width, 3), _BACKGROUND, np.uint8)
    for index, image in enumerate(images):
        x, y = corner = pitch * divmod(index, columns)[::-1]
        canvas[y : y + len(image), x : x + image.shape[1]] = image
        if len(images) > 1 and min(cell) >= 32:
            _mark(canvas, index, corner, corner + image.shape[1::-1] - 1)
    return canvas


def _mark(canvas: Pixels, index: int, first: Pixels, last: Pixels) -> None:
    """Outline an item, and number it in its middle."""
    cv2, color = import_opencv(), _COLORS[index % len(_COLORS)]
    first, last, middle = (each.astype(int).tolist() for each in (first, last, (first + last) / 2))
    cv2.rectangle(canvas, first, last, color, 2)
    for ink, thickness in ((0, 0, 0), 4), (color, 2):
        cv2.putText(canvas, str(index), middle, cv2.FONT_HERSHEY_SIMPLEX, 0.7, ink, thickness)

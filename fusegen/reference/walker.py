"""Runs a pipeline's steps in turn, with either NumPy's operations or the libraries'."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise, takewhile
from operator import eq

import numpy as np

from fusegen.errors import UnsupportedError, assert_never
from fusegen.ir import pipeline as ir
from fusegen.ir.formats import OPENCV_YUV, PixelFormat, YuvCoding
from fusegen.ir.geometry import Placement, check_pixels, item_count, place, region_of, source_size
from fusegen.ir.pipeline import Border, Color, Filter, Layout, Pipeline
from fusegen.reference.pixels import Pixels
from fusegen.reference.views import arrange

Margins = tuple[int, int, int, int]  # top, bottom, left, right


@dataclass(frozen=True)
class Operations:
    """The steps that a library would do. Each takes and returns an image [H, W, C]."""

    load: Callable[[Pixels, PixelFormat, Color, YuvCoding], Pixels]
    resize: Callable[[Pixels, int, int, Filter], Pixels]
    pad: Callable[[Pixels, Margins, Border, tuple[float, ...]], Pixels]
    warp: Callable[[Pixels, Placement, tuple[float, ...]], Pixels]


def walk(
    operations: Operations,
    pipeline: Pipeline,
    image: Pixels,
    format: PixelFormat = PixelFormat.BGR,
    box: Sequence[float] | None = None,
    yuv: YuvCoding = OPENCV_YUV,
) -> Pixels:
    """Return the tensor of one array, as OpenCV holds it. For a clip, that is its only frame."""
    items = walk_items(operations, pipeline, image, format, box, yuv)
    if pipeline.view:
        tensor = arrange(pipeline, [[items]])
        return tensor[0, ...] if pipeline.view.stacks else tensor
    is_planar = pipeline.layout is Layout.CHW
    return np.array(items[0].transpose(2, 0, 1) if is_planar else items[0], order="C")


def walk_items(
    operations: Operations,
    pipeline: Pipeline,
    image: Pixels,
    format: PixelFormat,
    box: Sequence[float] | None,
    yuv: YuvCoding = OPENCV_YUV,
    frames: int = 1,
) -> list[Pixels]:
    """Return each item of an image, as [H, W, C]."""
    check_pixels(pipeline, format, str(image.dtype))
    size = source_size(image.shape, format)
    count = item_count(pipeline, size, box, frames)
    placed = [place(pipeline, size, box, item, frames) for item in range(count)]
    if pipeline.alpha_over_white and format.bands == 4:
        image = _over_white(image)
    image = operations.load(np.atleast_3d(image), format, pipeline.color, yuv)
    # An item reuses the steps that it starts with from the one before, as tiles do their resize.
    results, items = [image[region_of(pipeline, size, box).slices]], []
    for before, placements in pairwise([[], *placed]):
        same = sum(1 for _ in takewhile(bool, map(eq, before, placements)))
        del results[same + 1 :]
        for placement in placements[same:]:
            results.append(apply_step(operations, placement, results[-1]))
        items.append(results[-1])
    return items


def apply_step(operations: Operations, placement: Placement, image: Pixels) -> Pixels:
    (x, y), before, after = placement.corner, placement.before, placement.after
    match step := placement.step:
        case ir.Pointwise():
            return step(image)
        case ir.Flip():
            return image[:, :: int(placement.moves.a)]
        case ir.Crop():
            return image[y : y + after.height, x : x + after.width]
        case ir.Pad(border=border, value=value):
            margins = y, after.height - before.height - y, x, after.width - before.width - x
            return operations.pad(image, margins, border, value)
        case ir.Resize(filter=filter):
            if not filter.takes_floats and image.dtype != np.uint8:
                raise UnsupportedError(f"{filter.value} resizes 8-bit images only")
            if filter is Filter.AREA_OR_BILINEAR:
                grows = after.width > before.width or after.height > before.height
                filter = Filter.BILINEAR if grows else Filter.AREA
            return image if after == before else operations.resize(image, *after, filter)
        case ir.Warp(value=value):
            if image.dtype != np.uint8:
                raise UnsupportedError("a warp takes 8-bit images only")
            return operations.warp(image, placement, value)
    assert_never(step)


def _over_white(image: Pixels) -> Pixels:
    """As Pillow's alpha_composite. Alpha is the last of the four channels."""
    alpha = image[..., 3:].astype(np.int32)
    blended: Pixels = ((image * alpha + 255 * (255 - alpha) + 127) // 255).astype(np.uint8)
    return blended

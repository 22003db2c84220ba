"""Runs a pipeline's steps in turn, with either NumPy's operations or the libraries'."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from fusegen.errors import UnsupportedError, assert_never
from fusegen.ir import pipeline as ir
from fusegen.ir.formats import OPENCV_YUV, PixelFormat, YuvCoding
from fusegen.ir.geometry import Placement, check_pixels, place, region_of, source_size
from fusegen.ir.pipeline import Border, Color, Filter, Layout, Normalize, Pipeline
from fusegen.reference.pixels import Pixels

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
    format: PixelFormat,
    box: Sequence[float] | None,
    yuv: YuvCoding = OPENCV_YUV,
) -> Pixels:
    check_pixels(pipeline, format, str(image.dtype))
    size = source_size(image.shape, format)
    placements = place(pipeline, size, box)
    if pipeline.alpha_over_white and format.bands == 4:
        image = _over_white(image)
    image = operations.load(np.atleast_3d(image), format, pipeline.color, yuv)
    image = image[region_of(pipeline, size, box).slices]
    for placement in placements:
        image = apply_step(operations, placement, image)
    return np.array(image.transpose(2, 0, 1) if pipeline.layout is Layout.CHW else image, order="C")


def apply_step(operations: Operations, placement: Placement, image: Pixels) -> Pixels:
    (x, y), before, after = placement.corner, placement.before, placement.after
    match step := placement.step:
        case ir.ToFloat():
            return image.astype(np.float32)
        case ir.SwapChannels():
            return image[..., ::-1]
        case ir.Normalize():
            return _normalize(image, step)
        case ir.Scale(factor, in_float64):
            exact: Pixels = image.astype(np.float64 if in_float64 else np.float32)
            scaled: Pixels = (exact * factor).astype(np.float32)
            return scaled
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


def _normalize(image: Pixels, step: Normalize) -> Pixels:
    mean, std = np.array(step.mean, np.float32), np.array(step.std, np.float32)
    centred = image.astype(np.float32) - mean
    normalized: Pixels = centred * (np.float32(1) / std) if step.reciprocal else centred / std
    return normalized

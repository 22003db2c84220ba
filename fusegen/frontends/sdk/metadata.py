"""The metadata that the SDK's post-processing reads, for an evaluation pipeline."""

from dataclasses import replace

from fusegen.emit.transform import TransformKernel, transform_kernel
from fusegen.errors import UnsupportedError
from fusegen.frontends.sdk.pose import SCALE_UNIT
from fusegen.frontends.sdk.state import State
from fusegen.ir import pipeline as ir, sizes
from fusegen.ir.formula import HEIGHT, WIDTH, Formula, formula, maximum
from fusegen.ir.metadata import Annotated
from fusegen.ir.pipeline import Point


def evaluated_kernel(pipeline: ir.Pipeline) -> TransformKernel:
    # The SDK loads 8-bit images, which Normalize casts by itself. Stamped tags have no such cast.
    unswapped = [type(step) for step in pipeline.steps if step != ir.SwapChannels()]
    if pipeline.keeps_depth and pipeline.channels < 4 and unswapped[1:2] == [ir.Normalize]:
        pipeline = replace(pipeline, steps=pipeline.steps[1:], keeps_depth=False)
    return transform_kernel(_annotate(pipeline), is_evaluated=True)


def _annotate(pipeline: ir.Pipeline) -> Annotated:
    """Post-processing takes a box back to the source as (box - pad_param) / scale_factor."""
    if pipeline.takes_clips:  # The SDK's FormatShape leaves none either.
        return Annotated(pipeline, {})
    state = State(pipeline.color)
    scale_x = scale_y = formula(1)
    left = top = formula(0)
    is_shifted = False
    content_width, content_height = state.width, state.height
    state.record("img_shape", int, *state.shape)
    for step in pipeline.steps:
        width, height = state.width, state.height
        match step:
            case ir.Pad() if step.corner != sizes.TOP_LEFT:
                left, top = left + state.bind(step.corner.x), top + state.bind(step.corner.y)
                is_shifted = True
            case ir.Warp():
                centre, region = _region(step)
                state.record("center", float, centre.x, centre.y)
                state.record("scale", float, region.x / SCALE_UNIT, region.y / SCALE_UNIT)
            case ir.Resize() | ir.Crop():
                pass
            case ir.Pad() | ir.Pointwise():
                state.add(step)  # `img_shape` leaves out padding on the right and below
                continue
            case _:
                raise UnsupportedError(f"the SDK has no metadata for a {step.words[0]}")
        state.add(step)
        state.record("img_shape", int, *state.shape)
        if not isinstance(step, ir.Pad):
            content_width, content_height = state.width, state.height
        if isinstance(step, ir.Resize):
            x, y = state.width / width, state.height / height
            scale_x, scale_y = scale_x * x, scale_y * y
            if is_shifted:
                left, top = left * x, top * y

    state.record("pad_shape", int, *state.shape)
    state.record("scale_factor", float, scale_x, scale_y, scale_x, scale_y)
    state.record_one("valid_ratio", float, content_width / WIDTH)
    if is_shifted:
        bottom, right = HEIGHT - content_height - top, WIDTH - content_width - left
        state.record("pad_param", int, top, left, bottom, right)
    return Annotated(pipeline, state.metadata)


def _region(warp: ir.Warp) -> tuple[Point, Point]:
    """Return the centre and the size of the part of the source that a warp shows."""
    width, height = warp.size.width, warp.size.height
    if isinstance(warp.mapping, ir.Matrix):
        # Only UDP gives a matrix. It measures between the centres of the corner pixels.
        kx, _, x, _, ky, y = warp.mapping.entries
        centre = Point(((width - 1) / 2 - x) / kx, ((height - 1) / 2 - y) / ky)
        return centre, Point((width - 1) / kx, (height - 1) / ky)
    source, target = warp.mapping.source, warp.mapping.target
    zoom = _distance(target[0], target[1]) / _distance(source[0], source[1])
    x, y = (width / 2 - target[0].x) / zoom, (height / 2 - target[0].y) / zoom
    return Point(source[0].x + x, source[0].y + y), Point(width / zoom, height / zoom)


def _distance(a: Point, b: Point) -> Formula:
    """The Chebyshev distance, which is exact for points on one row or one column."""
    return maximum(maximum(a.x - b.x, b.x - a.x), maximum(a.y - b.y, b.y - a.y))

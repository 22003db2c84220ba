"""Ultralytics pads only to a multiple of the stride (`rect`) while a batch has one size."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import cycle
from typing import Any

from fusegen.ir import sizes
from fusegen.ir.encoding import Program
from fusegen.ir.formula import variables_in
from fusegen.ir.geometry import Size, output_size, region_of
from fusegen.ir.pipeline import MAX_SIDE, Pad, Pipeline
from fusegen.runtime.batches import each_item, listed
from fusegen.runtime.frames import Frame, size_of


def is_rect(pipeline: Pipeline) -> bool:
    """Whether it is Ultralytics' letterbox, padded only to a multiple of the stride."""
    if not (pipeline.origin and pipeline.origin.codebase == "ultralytics"):
        return False
    pads = (step for step in pipeline.steps if isinstance(step, Pad))
    return pipeline.origin.letterbox and any(variables_in([pad.size.width]) for pad in pads)


def are_mixed(pipeline: Pipeline, frames: Sequence[Frame], boxes: Any, axes: int) -> bool:
    """Whether the images differ in size, or with boxes their regions."""
    found = each_item(lambda frame: size_of(frame, axes), frames)
    if boxes is not None:
        boxes = listed(boxes.tolist() if hasattr(boxes, "tolist") else boxes, "boxes")
        pairs = list(zip(cycle(found), boxes))
        found = each_item(lambda pair: region_of(pipeline, *pair).size, pairs)
    return len(set(found)) > 1


def whole_canvas(pipeline: Pipeline) -> Size:
    """Return the size of a `rect` pipeline's tensor without `rect`."""
    wide, tall = (output_size(pipeline, size) for size in ((MAX_SIDE, 1), (1, MAX_SIDE)))
    return Size(wide.width, tall.height)


def without_rect(program: Program) -> Program:
    """Return the program for a batch of mixed sizes.

    No slack holds a whole stride of MAX_SIDE. So only numbers change, and one binary runs both.
    """
    canvas = sizes.mini_pad(*whole_canvas(program.pipeline), MAX_SIDE)
    corner = sizes.centred_corner(canvas)
    steps = tuple(
        replace(step, size=canvas, corner=corner) if isinstance(step, Pad) else step
        for step in program.pipeline.steps
    )
    return replace(program, pipeline=replace(program.pipeline, steps=steps))

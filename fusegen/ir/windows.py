"""Sliding windows: a second program, which cuts the first one's tensor as mmseg does."""

from dataclasses import replace

from fusegen.ir import sizes
from fusegen.ir.encoding import Program
from fusegen.ir.formula import (
    HEIGHT,
    ITEM,
    WIDTH,
    Formula,
    maximum,
    minimum,
    quotient_and_remainder,
    round_up,
)
from fusegen.ir.pipeline import Crop, Layout, Measure, Point, SizeRule
from fusegen.ir.views import view


def windows_of(program: Program) -> Program | None:
    """Return the program whose items are the windows, row by row. The last of each lies flush."""
    pipeline, origin = program.pipeline, program.pipeline.origin
    if not (origin and origin.windows and origin.windows.size):
        return None
    (width, height), (across, down) = origin.windows.size, origin.windows.stride
    size = SizeRule(minimum(WIDTH, width), minimum(HEIGHT, height), f"windows of {width}x{height}")
    row, column = quotient_and_remainder(ITEM, _count(WIDTH, width, across))
    corner = Point(
        minimum(column * across, WIDTH - size.width), minimum(row * down, HEIGHT - size.height)
    )
    whole = sizes.after(pipeline.steps)
    columns, rows = _count(whole[0], width, across), _count(whole[1], height, down)
    stored = {
        Layout.CHW: view("item channel y x", (pipeline.channels, HEIGHT, WIDTH)),
        Layout.HWC: view("item y x channel", (HEIGHT, WIDTH, pipeline.channels)),
    }
    windows = replace(
        pipeline,
        steps=(*pipeline.steps, Crop(size, corner)),
        origin=replace(origin, windows=None),
        view=stored[pipeline.layout],
        count=columns * rows,
        measures=(Measure("columns", columns), Measure("rows", rows)),
    )
    return replace(program, pipeline=windows)


def _count(side: Formula, window: int, stride: int) -> Formula:
    return round_up(maximum(side - window, 0) / stride) + 1

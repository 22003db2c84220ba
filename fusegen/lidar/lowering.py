"""A voxel program, split into template arguments and run-time settings.

Programs with the same template arguments share a compiled binary.
"""

import struct
from dataclasses import dataclass

from fusegen.lidar.ir import (
    MAX_COLUMNS,
    MAX_ROWS,
    Caps,
    Pillars,
    Rows,
    Sweeps,
    VoxelProgram,
    to_float32,
)

Setting = int | tuple[int, ...] | tuple[float, ...]


@dataclass(frozen=True)
class LoweredVoxels:
    output: str
    columns: int
    width: int
    element: str
    settings: dict[str, Setting]
    """The fields of lidar::Settings, in order."""

    def packed(self) -> bytes:
        fields = (
            value if isinstance(value, tuple) else (value,) for value in self.settings.values()
        )
        return b"".join(
            struct.pack("f" if isinstance(number, float) else "i", number)
            for numbers in fields
            for number in numbers
        )


def lower_program(program: VoxelProgram) -> LoweredVoxels:
    pipeline, grid = program.pipeline, program.pipeline.grid
    sweeps = pipeline.sweeps or Sweeps(0, Rows(0, ()), None)
    keep = pipeline.filter or grid.range
    caps = pipeline.caps or Caps(0, MAX_ROWS)
    pillars = program.encoder
    if not isinstance(pillars, Pillars):
        pillars = Pillars(grid.size, grid.range.low, cluster=False, center=False)
    centers = (size / 2 + low for size, low in zip(pillars.size, pillars.low, strict=True))
    settings: dict[str, Setting] = {
        "key_width": pipeline.key.width,
        "key_columns": _columns(pipeline.key),
        "sweep_width": sweeps.rows.width,
        "sweep_columns": _columns(sweeps.rows),
        "max_sweeps": sweeps.count,
        "pads_sweeps": int(sweeps.pad_empty),
        "removes_close": int(sweeps.remove_close),
        "time_column": -1 if sweeps.time_column is None else sweeps.time_column,
        "filters": int(pipeline.filter is not None),
        "keep_above": _floats(*keep.low),
        "keep_below": _floats(*keep.high),
        "origin": _floats(*grid.range.low),
        "size": _floats(*grid.size),
        "cells": _floats(*grid.cells),
        "max_points": caps.points,
        "max_voxels": caps.voxels,
        "is_xyz": int(program.order == "xyz"),
        "with_cluster": int(pillars.cluster),
        "with_center": int(pillars.center),
        "with_distance": int(pillars.distance),
        "overwrites_xyz": int(pillars.legacy),
        "pillar_size": _floats(*pillars.size),
        "first_center": _floats(*centers),
    }
    element = "float" if program.dtype == "float32" else "uint16_t"
    columns = len(pipeline.key.columns)
    return LoweredVoxels(program.output, columns, program.row_shape[-1], element, settings)


def _columns(rows: Rows) -> tuple[int, ...]:
    return rows.columns + (0,) * (MAX_COLUMNS - len(rows.columns))


def _floats(*values: float) -> tuple[float, ...]:
    return tuple(map(to_float32, values))

"""Point cloud input: arrays, .bin files, and sweeps with a pose."""

from dataclasses import dataclass
from os import PathLike
from typing import Any

import numpy as np

from fusegen.errors import InputError
from fusegen.lidar.ir import Rows, Sweeps
from fusegen.lidar.native import CPU, checked_rows
from fusegen.lidar.raw_scans import read_points

__all__ = ["Sweep", "read_points"]

_INTENSITY = ("intensity", "reflectance", "reflectivity", "remission", "i")
_NOT_INTENSITY = ("ring", "t", "time", "timestamp", "label", "rgb", "rgba")


@dataclass(frozen=True, eq=False)
class Sweep:
    """An earlier scan: an array or a .bin file."""

    points: Any
    matrix: Any
    """[R | t], 3x4 or 4x4: p in the sweep is R p + t in the key frame."""
    time_lag: float
    """The key frame's time minus the sweep's, in seconds."""

    @classmethod
    def from_mmdet3d(cls, points: Any, lidar2sensor: Any, time_lag: float) -> "Sweep":
        """Return a sweep with mmdetection3d 1.x's pose, inverted as it does: approximately."""
        pose = checked_matrix(lidar2sensor)
        return cls(points, np.column_stack([pose[:, :3].T, -pose[:, 3]]), time_lag)

    @classmethod
    def from_bevfusion(
        cls, points: Any, rotation: Any, translation: Any, time_lag: float
    ) -> "Sweep":
        """Return a sweep with the sensor2lidar pose of BEVFusion and mmdetection3d 0.x."""
        if np.shape(rotation) != (3, 3) or np.shape(translation) != (3,):
            raise InputError("a sweep's rotation must be 3x3, and its translation 3 numbers")
        return cls(points, np.column_stack([rotation, translation]), time_lag)


def checked_matrix(matrix: Any) -> Any:
    array = CPU.array(matrix, "float64", "a sweep's matrix")
    if array.shape not in ((3, 4), (4, 4)) or not np.isfinite(array).all():
        raise InputError(f"a sweep's matrix must be 3x4 or 4x4 and finite, not {array.tolist()}")
    if len(array) == 4 and not np.allclose(array[3], (0, 0, 0, 1), atol=1e-5):
        raise InputError("a sweep's 4x4 matrix must end with the row 0, 0, 0, 1; is it transposed?")
    return array[:3]


def as_points(points: Any, rows: Rows, sweeps: Sweeps | None, name: str = "the points") -> Any:
    """Return an array or a file as float32 [N, rows.width]."""
    if isinstance(points, str | PathLike):
        return read_points(points, rows.width)
    if isinstance(points, np.ndarray) and points.dtype.names:
        overwritten = sweeps.time_column if sweeps else None
        needed = {column for index, column in enumerate(rows.columns) if index != overwritten}
        return _from_fields(points.ravel(), rows.width, needed, name)
    return checked_rows(CPU.array(points, "float32", name), rows.width, name)


def _from_fields(points: Any, width: int, needed: set[int], name: str) -> Any:
    """x, y, z and intensity go by name. Other fields go in order, if they just fill the row."""
    numeric = [field for field in points.dtype.names if points.dtype[field].kind in "fiu"]
    fields = {field.lower(): field for field in numeric if not field.startswith("_")}
    listed = ", ".join(points.dtype.names)
    if not fields.keys() >= set("xyz"):
        raise InputError(f"{name} need fields named x, y and z, and have {listed}")
    known = ["x", "y", "z", *[key for key in _INTENSITY if key in fields][:1]]
    ordered = known + [key for key in fields if key not in known]
    is_exact = len(ordered) == width and not set(ordered[3:4]) & set(_NOT_INTENSITY)
    columns = ordered if is_exact else known[:width]
    if max(needed) >= len(columns):
        raise InputError(
            f"the model reads column {max(needed)} of {width}, and the fields of {name} ({listed}) "
            f"do not say which that is; give x, y, z, intensity and the rest, {width} fields in all"
        )
    array = np.zeros((len(points), width), np.float32)
    for column, key in enumerate(columns):
        array[:, column] = CPU.array(points[fields[key]], "float32", name)
    return array

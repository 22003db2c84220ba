"""Point cloud input: arrays, .bin files, and sweeps with a pose."""

from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from fusegen.errors import InputError
from fusegen.lidar.native import CPU, checked_rows

__all__ = ["Sweep", "read_points"]

# The magic numbers of formats that would be garbage if read as raw floats.
_OTHER_FORMATS = {
    b"\x93NUMPY": "a NumPy file",
    b"# .PCD": "a PCD file",
    b"ply\n": "a PLY file",
    b"ply\r\n": "a PLY file",
    b"LASF": "a LAS file",
    b"version https://git-lfs": "a Git LFS pointer",
}
_USUAL_WIDTHS = range(3, 8)
_SAMPLED_VALUES = 2000
_CLEARLY_CLOSER = 4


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


def read_points(path: str | PathLike[str], width: int) -> Any:
    """Return the points of a headerless .bin file, as float32 [N, width]."""
    try:
        data = Path(path).read_bytes()
    except OSError as error:
        raise InputError(f"cannot read the points: {error.strerror}", path) from None
    for start, kind in _OTHER_FORMATS.items():
        if data.startswith(start):
            raise InputError(f"this is {kind}, not raw float32 points; convert it to a .bin", path)
    if len(data) % (4 * width):
        raise InputError(
            f"{len(data):,} bytes are not a whole number of points of {width} float32 values; "
            "the file is truncated, or its points have another number of columns",
            path,
        )
    values = np.frombuffer(data, "<f4")
    if apparent := _other_width(values, width):
        raise InputError(
            f"its points seem to have {apparent} columns, but the config loads {width}; "
            "use a scan of the model's own data set, or give the right columns as an array",
            path,
        )
    return values.reshape(-1, width).astype(np.float32)


def _other_width(values: Any, width: int) -> int | None:
    """A file's size may suit two widths. Values of one column are far closer to each other."""
    sample = values[:_SAMPLED_VALUES]
    if len(sample) < _SAMPLED_VALUES:
        return None

    def gap(lag: int) -> float:
        with np.errstate(all="ignore"):
            return float(np.median(np.nan_to_num(abs(sample[lag:] - sample[:-lag]))))

    others = [other for other in _USUAL_WIDTHS if other % width and len(values) % other == 0]
    best = min(others, key=gap, default=None)
    return best if best and gap(best) * _CLEARLY_CLOSER < gap(width) else None


def as_points(points: Any, width: int, name: str = "the points") -> Any:
    if isinstance(points, str | PathLike):
        return read_points(points, width)
    return checked_rows(CPU.array(points, "float32", name), width, name)

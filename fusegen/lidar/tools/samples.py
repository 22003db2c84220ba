"""Synthetic clouds, for checking and timing a kernel where there is no scan."""

from typing import Any, NamedTuple

import numpy as np

from fusegen.lidar.clouds import Sweep
from fusegen.lidar.ir import PointPipeline, Rows

_BEAMS = 32
_SENSOR_HEIGHT = 1.7
_SPECIAL_VALUES = np.array([np.nan, np.inf, -np.inf, 3e38, -1e10, -0.0, 1e-45], np.float32)


class Cloud(NamedTuple):
    points: Any
    sweeps: tuple[Sweep, ...] = ()


class CloudCase(NamedTuple):
    name: str
    cloud: Cloud

    def __str__(self) -> str:
        return self.name

    def report(self) -> dict[str, Any]:
        return {"cloud": self.name}


def street_scan(count: int, rng: np.random.Generator, view: float = 2 * np.pi) -> Any:
    """Return x, y, z and reflectance of a flat road between walls, to the millimetre."""
    beam, turn = np.divmod(np.arange(count) * _BEAMS / max(count, 1), 1)
    pitch, yaw = np.radians(2 - beam * 0.7), (turn - 0.5) * view
    walls = rng.uniform(6, 50, 48)[(turn * 48).astype(int)]
    road = _SENSOR_HEIGHT / np.maximum(-np.tan(pitch), 1e-9)
    reach = np.minimum(walls, road) + rng.normal(0, 0.02, count)
    columns = reach * np.cos(yaw), reach * np.sin(yaw), reach * np.tan(pitch), rng.random(count)
    return np.column_stack(columns).round(3).astype(np.float32)


def street_cloud(pipeline: PointPipeline, count: int, rng: np.random.Generator) -> Cloud:
    """Return a scan of `count` points, and as many such sweeps as the pipeline merges."""
    key = _in_columns(street_scan(count, rng), pipeline.key, rng)
    if not (rule := pipeline.sweeps):
        return Cloud(key)
    scans = (_in_columns(street_scan(count, rng), rule.rows, rng) for _ in range(rule.count))
    return Cloud(key, tuple(_moved(scan, rng) for scan in scans))


def edge_case_cloud(pipeline: PointPipeline, count: int, rng: np.random.Generator) -> Cloud:
    """Return points on and beside cell borders, in clusters, at the sensor, and not finite."""
    key = _in_columns(_edge_case_points(pipeline, count, rng), pipeline.key, rng)
    if not (rule := pipeline.sweeps) or rng.random() < 0.3:
        return Cloud(key)
    sizes = rng.integers(0, count // 4 + 1, rng.integers(1, min(rule.count, 12) + 3))
    scans = (_in_columns(_edge_case_points(pipeline, size, rng), rule.rows, rng) for size in sizes)
    return Cloud(key, tuple(_moved(scan, rng) for scan in scans))


def _edge_case_points(pipeline: PointPipeline, count: int, rng: np.random.Generator) -> Any:
    grid = pipeline.grid

    def some(share: float, width: int = 1) -> Any:
        return rng.random((count, width)) < share

    cells = rng.integers(0, grid.cells, (count, 3))
    cells = np.where(some(0.3), cells[rng.integers(0, count // 200 + 1, count)], cells)
    cells = np.where(some(0.05, 3), rng.integers(0, 2, (count, 3)) * grid.cells, cells)
    within = np.where(some(0.3, 3), 0, rng.random((count, 3)))
    xyz = ((cells + within) * grid.size + grid.range.low).astype(np.float32)
    xyz = np.where(
        some(0.3, 3), np.nextafter(xyz, rng.choice(_SPECIAL_VALUES[1:3], (count, 3))), xyz
    )
    xyz = np.where(some(0.03), rng.integers(-3, 4, (count, 3)).astype(np.float32) / 2, xyz)
    return np.where(some(0.01, 3), rng.choice(_SPECIAL_VALUES, (count, 3)), xyz)


def _in_columns(scan: Any, rows: Rows, rng: np.random.Generator) -> Any:
    points = rng.random((len(scan), rows.width), np.float32)
    points[:, rows.columns[:3]] = scan[:, :3]
    return points


def _moved(scan: Any, rng: np.random.Generator) -> Sweep:
    matrix = np.eye(3, 4) + rng.normal(0, [0.01, 0.01, 0.01, 0.5], (3, 4))
    return Sweep(scan, matrix, rng.uniform(0, 0.5))

"""Voxelization in NumPy: the definition that every kernel must equal."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from fusegen.lidar.clouds import Sweep, as_points, checked_matrix
from fusegen.lidar.ir import Caps, Grid, Mean, Pillars, PointPipeline, VoxelProgram
from fusegen.lidar.voxelizer import Dropped, Voxels


def voxelize(
    program: VoxelProgram, points: Any, sweeps: Sequence[Sweep] = (), batch_index: int = 0
) -> Voxels:
    pipeline, encoder = program.pipeline, program.encoder
    with np.errstate(all="ignore"):
        merged, too_close = merge(pipeline, points, sweeps)
        cloud = merged
        if pipeline.filter:
            low, high = _floats(pipeline.filter.low), _floats(pipeline.filter.high)
            cloud = merged[((merged[:, :3] > low) & (merged[:, :3] < high)).all(axis=1)]
        cells = _cells(pipeline.grid, cloud)
        inside = cells[:, 0] >= 0
        voxels, counts, over_caps = cloud, None, (0, 0)
        if pipeline.caps:
            voxels, counts, cells, over_caps = _group(pipeline.caps, cloud[inside], cells[inside])
        if isinstance(encoder, Mean):
            voxels = _mean(voxels[..., : encoder.features], counts)
        elif encoder:
            voxels = _decorate(encoder, voxels, counts, cells)
        ordered = cells if program.order == "xyz" else cells[:, ::-1]
        coors = np.insert(ordered, 0, batch_index, axis=1)
        dropped = Dropped(too_close, len(merged) - len(cloud), int((~inside).sum()), *over_caps)
        return Voxels(voxels.astype(program.dtype), counts, coors, dropped)


def merge(pipeline: PointPipeline, points: Any, sweeps: Sequence[Sweep] = ()) -> tuple[Any, int]:
    """Return the used columns of all scans, and how many points were too close."""
    rule = pipeline.sweeps
    key = as_points(points, pipeline.key, rule)[:, pipeline.key.columns]
    if not rule:
        return key, 0
    time = [] if rule.time_column is None else [rule.time_column]
    key[:, time] = 0
    earlier: Sequence[Sweep | None] = sweeps or [None] * (rule.count * rule.pad_empty)
    scans, too_close = [key], 0
    for sweep in earlier[: rule.count]:
        scan = as_points(sweep.points, rule.rows, rule)[:, rule.rows.columns] if sweep else key
        is_close = (abs(scan[:, :2]) < 1).all(axis=1) & rule.remove_close
        too_close += int(is_close.sum())
        scan = scan[~is_close]
        if sweep:
            matrix = checked_matrix(sweep.matrix)
            x, y, z = (scan[:, [axis]].astype(float) * matrix[:, axis] for axis in range(3))
            scan[:, :3] = (x + y + z).astype(np.float32) + matrix[:, 3]
            scan[:, time] = sweep.time_lag
        scans.append(scan)
    return np.concatenate(scans), too_close


def _floats(values: Any) -> Any:
    return np.array(values, np.float32)


def _cells(grid: Grid, cloud: Any) -> Any:
    """(x, y, z), or all -1."""
    cells = np.floor((cloud[:, :3] - _floats(grid.range.low)) / _floats(grid.size))
    inside = ((cells >= 0) & (cells < grid.cells)).all(axis=1, keepdims=True)
    return np.where(inside, cells, -1).astype(np.int32)


def _group(caps: Caps, cloud: Any, cells: Any) -> tuple[Any, Any, Any, tuple[int, int]]:
    keys = cells.astype(np.int64) @ [1, 1 << 21, 1 << 42]
    _, firsts, groups = np.unique(keys, return_index=True, return_inverse=True)
    numbers = np.argsort(np.argsort(firsts))[groups]
    by_voxel = np.argsort(numbers, kind="stable")
    numbers = numbers[by_voxel]
    ranks = np.arange(len(numbers)) - np.searchsorted(numbers, numbers)
    has_voxel = numbers < caps.voxels
    kept = has_voxel & (ranks < caps.points)

    firsts = np.sort(firsts)[: caps.voxels]
    voxels = np.zeros((len(firsts), caps.points, cloud.shape[1]), np.float32)
    voxels[numbers[kept], ranks[kept]] = cloud[by_voxel[kept]]
    counts = np.bincount(numbers[kept]).astype(np.int32)
    return voxels, counts, cells[firsts], (int((~has_voxel).sum()), int((has_voxel & ~kept).sum()))


def _mean(voxels: Any, counts: Any) -> Any:
    total = np.zeros_like(voxels[:, 0])
    for rank in range(voxels.shape[1]):  # np.sum would add in another order.
        total += voxels[:, rank]
    return total / _floats(counts)[:, None]


def _decorate(pillars: Pillars, voxels: Any, counts: Any, cells: Any) -> Any:
    xyz = voxels[..., :3]
    parts = [xyz, voxels[..., 3:]]
    if pillars.cluster:
        parts.append(xyz - _mean(xyz, counts)[:, None])
    if pillars.center:
        first = _floats(np.divide(pillars.size, 2) + pillars.low)
        parts.append(xyz - (_floats(cells) * _floats(pillars.size) + first)[:, None])
        if pillars.legacy:
            parts[0] = parts[-1]
    if pillars.distance:
        # torch.norm fuses each square with its addition.
        x, y, z = np.split(parts[0].astype(float) ** 2, 3, axis=2)
        parts.append(np.sqrt(_floats(z + _floats(y + _floats(x)))))
    is_real = np.arange(voxels.shape[1]) < counts[:, None]
    return np.where(is_real[..., None], np.concatenate(parts, axis=2), np.float32(0))


def difference(found: Voxels, expected: Voxels) -> str | None:
    """Return the first bitwise difference in words, or None. All NaNs count as equal."""
    for name in "coors", "num_points", "voxels":
        ours, theirs = getattr(found, name), getattr(expected, name)
        if ours is None and theirs is None:
            continue
        if (ours.dtype, ours.shape) != (theirs.dtype, theirs.shape):
            return f"{name} is {ours.dtype} {ours.shape}, not {theirs.dtype} {theirs.shape}"
        bits = f"u{ours.itemsize}"
        differs = (ours.view(bits) != theirs.view(bits)) & ~(np.isnan(ours) & np.isnan(theirs))
        if differs.any():
            at = tuple(np.argwhere(differs)[0].tolist())
            return f"{name}{list(at)} is {ours[at]!s}, not {theirs[at]!s}"
    if found.dropped != expected.dropped:
        return f"it counts {found.dropped}, not {expected.dropped}"
    return None

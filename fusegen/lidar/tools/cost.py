"""The bytes and the arithmetic of voxelization, fused and unfused.

Unfused, each step stores its whole result, and an encoder works on the padded voxels. Fused, only
the scans and the outputs are in memory. Neither side's table of voxels is counted.
"""

from collections.abc import Iterator
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from fusegen.errors import counted
from fusegen.lidar import reference
from fusegen.lidar.ir import Mean, VoxelProgram
from fusegen.lidar.tools.encoder_cost import follow
from fusegen.lidar.tools.encoders import read_encoder
from fusegen.lidar.tools.samples import Cloud, CloudCase
from fusegen.lidar.voxelizer import Dropped, Voxels
from fusegen.tools.counts import Work, report_steps

_FLOAT = 4
# Operations on one point.
_MOVE, _CLOSE_TEST, _FILTER, _CELL = 18, 2, 6, 6
_CLUSTER, _CENTER, _DISTANCE = 6, 3, 6


@dataclass(frozen=True)
class CloudStep:
    name: str
    rows: int
    """Of its result."""
    unfused: Work
    fused: Work


@dataclass(frozen=True, eq=False)
class CloudCounts:
    steps: tuple[CloudStep, ...]
    points: int
    """With the sweeps'."""
    dropped: Dropped
    indices: Any
    """The voxels: a batch index, z, y and x."""


def count_cloud(program: VoxelProgram, cloud: Cloud) -> CloudCounts:
    result = reference.voxelize(program, *cloud)
    steps = tuple(_steps(program, cloud, result))
    # Dynamic voxelization has a row for each point, with -1 for those outside.
    indices = np.unique(result.coors[result.coors[:, 1] >= 0], axis=0)
    if program.order == "xyz":
        indices = indices[:, [0, 3, 2, 1]]
    points = next(step.rows for step in steps if step.name == "Load")
    return CloudCounts(steps, points, result.dropped, indices)


def report(program: VoxelProgram, case: CloudCase, is_scan: bool) -> dict[str, Any]:
    """Only a real scan is followed through the sparse encoder, whose cost depends on the scene."""
    pipeline, counts, notes, layers = program.pipeline, count_cloud(program, case.cloud), [], []
    if not pipeline.sparse_encoder:
        notes.append("This model has no sparse encoder; fusegen.model_cost counts a torch model.")
    elif is_scan:
        layers = follow(read_encoder(pipeline.sparse_encoder), counts.indices)
    else:
        notes.append("The sparse layers' cost depends on the scan: give one with --points FILE.")
    if is_scan and pipeline.sweeps and pipeline.sweeps.count:
        notes.append(
            f"The config adds up to {counted(pipeline.sweeps.count, 'sweep')}. "
            "This is the file alone; for the full cost, give a merged cloud."
        )
    points, voxels = counts.points, len(counts.indices)
    return {
        "input": f"{case}: {counted(points, 'point')} in {counted(voxels, 'voxel')}",
        "points": points,
        "voxels": voxels,
        "dropped": counts.dropped._asdict(),
        "preprocessing": report_steps(counts.steps),
        "layers": [{"kind": "sparse_conv", **asdict(layer)} for layer in layers],
        "macs": sum(layer.macs for layer in layers) if layers else None,
        "dense_macs": sum(layer.dense_macs for layer in layers) if layers else None,
        "notes": notes,
    }


def _steps(program: VoxelProgram, cloud: Cloud, result: Voxels) -> Iterator[CloudStep]:
    pipeline, rule = program.pipeline, program.pipeline.sweeps
    row = _FLOAT * len(pipeline.key.columns)
    sweeps = [sweep.points for sweep in cloud.sweeps[: rule.count]] if rule else []
    repeats = [cloud.points] * rule.count if rule and rule.pad_empty and not sweeps else []
    scans = [cloud.points, *sweeps, *repeats]
    points, read = sum(map(len, scans)), _FLOAT * sum(scan.size for scan in scans)
    selects = pipeline.key.columns != tuple(range(pipeline.key.width))
    yield CloudStep("Load", points, Work(read, points * row) if selects else Work(), Work(read))

    def one_pass(name: str, rows: int, written: int, operations: int) -> CloudStep:
        return CloudStep(
            name, rows, Work(points * row, written, operations), Work(0, 0, operations)
        )

    if rule:
        operations = _MOVE * sum(map(len, sweeps))
        operations += _CLOSE_TEST * rule.remove_close * (points - len(cloud.points))
        left = points - result.dropped.too_close
        yield one_pass("Sweeps", left, left * row, operations)
        points = left
    if pipeline.filter:
        left = points - result.dropped.filtered
        yield one_pass("Filter", left, left * row, _FILTER * points)
        points = left

    rows = len(result.coors)
    slots = rows * pipeline.caps.points if pipeline.caps else 0
    labels = result.coors.nbytes + (result.num_points.nbytes if pipeline.caps else 0)
    yield one_pass("Voxelize", rows, slots * row + labels, _CELL * points)

    floats = _FLOAT * result.voxels.size
    if encoder := program.encoder:
        if isinstance(encoder, Mean):
            per_point = per_voxel = encoder.features
        else:
            per_point = _CLUSTER * encoder.cluster + _CENTER * encoder.center
            per_point += _DISTANCE * encoder.distance
            per_voxel = 3 * encoder.cluster + 6 * encoder.center
        unfused = Work(slots * row + _FLOAT * rows, floats, per_point * slots + per_voxel * rows)
        fused = Work(operations=per_point * int(result.num_points.sum()) + per_voxel * rows)
        yield CloudStep(type(encoder).__name__, rows, unfused, fused)
    written = result.voxels.nbytes
    unfused = Work(floats, written) if written != floats else Work()
    yield CloudStep("Store", rows, unfused, Work(written=written + labels))

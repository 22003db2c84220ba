"""The harness of a voxel kernel. Its points are in a file, and it knows each result by a digest."""

import re
import zlib
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from fusegen.emit.render import SUFFIXES, headers_of, render
from fusegen.lidar.clouds import checked_matrix
from fusegen.lidar.emit import c_api_files
from fusegen.lidar.ir import VoxelProgram
from fusegen.lidar.voxelizer import Voxels
from fusegen.tools.subject import BUILD_LINES, Trial, Workload


def harness_files(
    program: VoxelProgram, trials: Iterable[Trial], workloads: Sequence[Workload]
) -> dict[str, str | bytes]:
    points = bytearray()

    def stored(scan: Any) -> str:
        start = len(points) // 4
        points.extend(scan.astype("<f4").tobytes())
        return f"{start}u, {len(scan)}u"

    def row(trial: Trial, workload: Workload | None = None) -> dict[str, Any]:
        (case,) = trial.cases
        return {
            "name": re.sub(r"[^\w .-]", "_", case.name, flags=re.ASCII),
            "key": stored(case.cloud.points),
            "sweeps": [
                (
                    stored(sweep.points),
                    checked_matrix(sweep.matrix).ravel().tolist(),
                    sweep.time_lag,
                )
                for sweep in case.cloud.sweeps
            ],
            "digest": _digest(trial.expected),
            "work": workload and workload.work,
        }

    rows = [*map(row, trials), *(row(workload.trial, workload) for workload in workloads)]
    main = render(
        "harness/clouds.jinja",
        rows=rows,
        floats=len(points) // 4,
        is_dynamic=not program.pipeline.caps,
        build_lines=BUILD_LINES.values(),
    )
    sources = c_api_files(program, "kernel", SUFFIXES)
    return {"harness.cpp": main, "points.bin": bytes(points), **headers_of(main), **sources}


def _digest(result: Voxels) -> int:
    """As clouds.h computes it, with every NaN made the same one."""
    voxels = np.where(np.isnan(result.voxels), result.voxels.dtype.type("nan"), result.voxels)
    counts = np.array([len(voxels), *result.dropped], np.int32)
    arrays = counts, voxels, result.coors, result.num_points
    return zlib.crc32(b"".join(array.tobytes() for array in arrays if array is not None))

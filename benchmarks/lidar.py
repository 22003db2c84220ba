"""Time the point cloud kernels against spconv, on one thread. It needs torch and spconv.

    python benchmarks/lidar.py [--kitti SCAN.bin] [--nuscenes SCAN.pcd.bin] [--cpu-time]

Each result is checked before it is timed. Without a scan, it generates one. The exit status
is 1 if a target is missed.
"""

import argparse
import sys
import time
from pathlib import Path

import numpy as np
import torch
from spconv.pytorch.utils import PointToVoxel

import fusegen
from fusegen.lidar.clouds import read_points
from fusegen.lidar.ir import Caps, Grid, PointPipeline, Range, Rows, encode
from fusegen.lidar.tools.samples import street_scan
from fusegen.lidar.tools.sparse_bench import checked_actions
from fusegen.lidar.tools.sparse_network import SparseInput, random_sites

VOXEL_TARGET, NETWORK_TARGET = 4, 3


def pipeline(width, bounds, size, caps):
    bounds = Range(bounds[:3], bounds[3:])
    rows = Rows(width, tuple(range(width)))
    return PointPipeline(rows, Grid(bounds, size), Caps(*caps), filter=bounds)


KITTI = {
    "0.05 m": pipeline(4, (0, -40, -3, 70.4, 40, 1), (0.05, 0.05, 0.1), (5, 40000)),
    "0.16 m pillars": pipeline(4, (0, -39.68, -3, 69.12, 39.68, 1), (0.16, 0.16, 4), (32, 40000)),
}
NUSCENES = {
    "0.075 m": pipeline(5, (-54, -54, -5, 54, 54, 3), (0.075, 0.075, 0.2), (10, 120000)),
    "0.2 m pillars": pipeline(5, (-51.2, -51.2, -5, 51.2, 51.2, 3), (0.2, 0.2, 8), (20, 40000)),
}


def voxelizers(steps, points):
    """Filter, voxelize and average. spconv has no filter, so it gets the filtered points free."""
    grid, caps = steps.grid, steps.caps
    low, high = np.float32(grid.range.low), np.float32(grid.range.high)
    inside = torch.from_numpy(points[((points[:, :3] > low) & (points[:, :3] < high)).all(axis=1)])
    bounds = [*grid.range.low, *grid.range.high]
    generator = PointToVoxel(list(grid.size), bounds, points.shape[1], caps.voxels, caps.points)
    kernel = fusegen.Voxelizer(encode(steps, "mean"))

    def theirs():
        voxels, coors, counts = generator(inside)
        return voxels.sum(dim=1) / counts[:, None], coors, counts

    result, (means, coors, counts) = kernel(points), theirs()
    np.testing.assert_array_equal(result.coors[:, 1:], coors)
    np.testing.assert_array_equal(result.num_points, counts)
    np.testing.assert_allclose(result.voxels, means, rtol=1e-5, atol=1e-5)
    return {"fusegen": lambda: kernel(points), "spconv": theirs}


def contests(kitti, nuscenes):
    rng = np.random.default_rng(0)
    scans = {}
    for name, path, grids, count in (
        ("KITTI", kitti, KITTI, 17000),
        ("nuScenes", nuscenes, NUSCENES, 35000),
    ):
        for label, steps in grids.items():
            columns = np.minimum(steps.key.columns, 3)
            points = (
                read_points(path, len(columns)) if path else street_scan(count, rng)[:, columns]
            )
            scans[name] = points = np.ascontiguousarray(points)
            title = f"voxels, {name if path else 'synthetic'}, {label}"
            yield title, VOXEL_TARGET, voxelizers(steps, points)

    voxels = fusegen.Voxelizer(encode(KITTI["0.05 m"], "mean"))(scans["KITTI"])
    scanned = SparseInput(voxels.coors, (41, 1600, 1408), voxels.voxels)
    for name, sites in (
        ("a 64-cube", random_sites(5000)),
        ("KITTI" if kitti else "synthetic", scanned),
    ):
        with checked_actions(sites, skip_dense=True) as checked:
            title = f"two layers, {name}, {len(sites.indices):,} sites"
            yield title, NETWORK_TARGET, checked.actions


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--kitti", type=Path, help="a scan with 4 floats to a point")
    parser.add_argument("--nuscenes", type=Path, help="a scan with 5 floats to a point")
    parser.add_argument("--cpu-time", action="store_true", help="for a machine that is busy")
    arguments = parser.parse_args()
    # On more threads, spconv's CPU convolution has a race.
    torch.set_num_threads(1)
    torch.set_grad_enabled(False)
    clock = time.thread_time if arguments.cpu_time else time.perf_counter
    timer = fusegen.Timer(samples=31, clock=clock)

    print("| Work | fusegen, ms | spconv, ms | Faster | Target |\n|---|--:|--:|--:|--:|")
    has_missed = False
    for title, target, actions in contests(arguments.kitti, arguments.nuscenes):
        ours, theirs = (timing.median * 1e3 for timing in timer.compare(actions).values())
        print(f"| {title} | {ours:.3f} | {theirs:.2f} | {theirs / ours:.1f}x | {target}x |")
        has_missed |= theirs < target * ours
    return int(has_missed)


if __name__ == "__main__":
    sys.exit(main())

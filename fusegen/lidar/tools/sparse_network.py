"""The network that is timed: two submanifold layers, their inputs, and their right result."""

import itertools
import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from fusegen.errors import InputError
from fusegen.lidar import reference
from fusegen.lidar.clouds import read_points
from fusegen.lidar.ir import Caps, Grid, Mean, PointPipeline, Range, Rows, VoxelProgram
from fusegen.lidar.sparse import BatchNorm

CHANNELS = 4, 16, 32
_SIDE = 64
# SECOND's voxels on KITTI, and CenterPoint's on nuScenes.
_KITTI = PointPipeline(
    Rows(4, (0, 1, 2, 3)),
    Grid(Range((0, -40, -3), (70.4, 40, 1)), (0.05, 0.05, 0.1)),
    Caps(5, 40_000),
)
_NUSCENES = PointPipeline(
    Rows(5, (0, 1, 2, 3)),
    Grid(Range((-54, -54, -5), (54, 54, 3)), (0.075, 0.075, 0.2)),
    Caps(10, 120_000),
)


@dataclass(frozen=True, eq=False)
class SparseInput:
    indices: Any
    """int32 [M, 4], all in batch 0."""
    shape: tuple[int, ...]
    features: Any
    """[M, 4], in the type to compute in."""

    @property
    def cells(self) -> int:
        return math.prod(self.shape)


@dataclass(frozen=True, eq=False)
class Layer:
    """A 3-cube without a bias, a batch norm and a ReLU."""

    weight: Any
    norm: BatchNorm

    @property
    def parameters(self) -> int:
        return int(self.weight.size + self.norm.weight.size + self.norm.bias.size)


def random_sites(count: int, dtype: str = "float32") -> SparseInput:
    """Distinct sites in a 64-cube, or in the least multiple of it that holds them."""
    rng = np.random.default_rng(0)
    side = next(side for side in itertools.count(_SIDE, _SIDE) if side**3 >= count)
    cells = np.unravel_index(rng.choice(side**3, count, replace=False), (1, side, side, side))
    features = rng.normal(size=(count, CHANNELS[0])).astype(dtype)
    return SparseInput(np.column_stack(cells).astype(np.int32), (side,) * 3, features)


def scanned_sites(path: Path, dtype: str = "float32") -> SparseInput:
    """The mean of each voxel of a scan: nuScenes' if it is named *.pcd.bin, else KITTI's."""
    pipeline = _NUSCENES if path.name.lower().endswith(".pcd.bin") else _KITTI
    try:
        points = read_points(path, pipeline.key.width)
    except InputError as error:
        hint = "here a *.pcd.bin has 5 columns, and any other file 4"
        raise InputError(f"{error.cause} ({hint})", path) from None
    voxels = reference.voxelize(VoxelProgram(pipeline, Mean(CHANNELS[0]), dtype=dtype), points)
    if not len(voxels.coors):
        raise InputError("no point falls into a voxel, so there is nothing to time", path)
    if not np.isfinite(voxels.voxels).all():
        raise InputError(f"a reflectance is not a finite {dtype}, so nothing can be checked", path)
    depth, height, width = pipeline.grid.cells[::-1]
    return SparseInput(voxels.coors, (depth + 1, height, width), voxels.voxels)


def two_layers() -> list[Layer]:
    rng = np.random.default_rng(0)
    layers = []
    for inputs, outputs in itertools.pairwise(CHANNELS):
        weight = rng.normal(0, (9 * inputs) ** -0.5, (outputs, 3, 3, 3, inputs))
        mean, bias = rng.normal(0, 0.1, (2, outputs)).astype(np.float32)
        variance, scale = rng.uniform(0.5, 1.5, (2, outputs)).astype(np.float32)
        layers.append(Layer(weight.astype(np.float32), BatchNorm(mean, variance, scale, bias)))
    return layers


def in_float64(layers: list[Layer], input: SparseInput) -> Any:
    """It shares nothing with the kernel, not even the neighbour map."""
    # With a border of empty cells, no neighbour wraps into another row.
    _, height, width = (side + 2 for side in input.shape)
    strides = np.array([height * width, width, 1])
    keys = input.indices[:, 1:] @ strides
    order = np.argsort(keys)
    keys, values = keys[order], input.features[order].astype(float)
    for layer in layers:
        sums, norm = np.zeros((len(keys), len(layer.weight))), layer.norm
        for z, y, x in np.ndindex(3, 3, 3):
            wanted = keys + strides @ (z - 1, y - 1, x - 1)
            rows = np.searchsorted(keys, wanted) % len(keys)
            found = keys[rows] == wanted
            sums[found] += values[rows[found]] @ layer.weight[:, z, y, x].T
        scale = norm.weight / np.sqrt(norm.running_var.astype(float) + norm.eps)
        values = np.maximum((sums - norm.running_mean) * scale + norm.bias, 0)
    return values[np.argsort(order)]

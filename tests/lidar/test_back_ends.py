"""The built sources give the same bits under every compiler, instruction set and sanitizer."""

import math
from pathlib import Path

import numpy as np
import pytest

from fusegen.lidar import reference
from fusegen.lidar.clouds import Sweep
from fusegen.lidar.emit import c_api_files
from fusegen.lidar.ir import Caps, Grid, Pillars, PointPipeline, Range, Rows, Sweeps, encode
from fusegen.lidar.pooling import RoiCells
from fusegen.lidar.sparse import BatchNorm, NeighbourMap, SubmanifoldConv
from fusegen.lidar.tools.samples import edge_case_cloud
from tests.kernels.backends import BACKENDS

GRID, ROWS = Grid(Range((-3, -3, -1), (3, 3, 1)), (0.3, 0.4, 0.5)), Rows(5, (0, 1, 2, 4))
PIPELINE = PointPipeline(
    ROWS,
    GRID,
    Caps(3, 700),
    Sweeps(2, ROWS, 3, remove_close=True),
    GRID.range,
    Pillars(GRID.size, GRID.range.low, distance=True),
    sparse_encoder={"type": "SparseEncoder"},
    pools_rois=True,
)


def build(backend, folder, program):
    files = c_api_files(program, "k", ["cuda"])
    (folder / "k.h").write_text(files["k.h"])
    is_cuda = backend.device == "cuda"
    (folder / "host.cpp").write_text(files["k.cpp"])
    (folder / "device.cpp").write_text(files["k_cuda.cu"] if is_cuda else "")
    preamble = (
        f'#include "k.h"\n#define CALL(name) name{"##_cuda" * is_cuda}\n'
        f"#define WITHOUT_WORKSPACE FUSEGEN_{'SMALL_WORKSPACE' if is_cuda else 'NO_MEMORY'}\n"
    )
    source = preamble + Path(__file__).with_name("driver.cpp").read_text()
    return backend.build(folder, source, folder / "host.cpp", folder / "device.cpp")


def expected_results(program, key, sweep, weight, boxes, points):
    result = reference.voxelize(program, key, [sweep])
    yield from (result.voxels, result.coors, np.int32([len(result.coors), *result.dropped]))
    bias, mean, gamma, beta = (weight.ravel()[i : i + len(weight)] for i in range(4))
    layer = SubmanifoldConv(weight, bias, BatchNorm(mean, None, gamma, beta), relu=True)
    neighbours = NeighbourMap(result.coors, GRID.cells[::-1])
    features = result.voxels.reshape(-1, layer.in_channels)
    yield neighbours.dense(layer(features, neighbours))
    cells = RoiCells(boxes, points, (3, 2, 2), 5)
    for pooled, argmax in cells.max_with_argmax(points), (cells.pool(points, "avg"), None):
        yield from (pooled, cells.backward(pooled, argmax))


@pytest.mark.parametrize(
    ("backend", "output", "dtype"),
    [(backend, "pillars", "float32") for backend in BACKENDS]
    + [(backend, "mean", "float16") for backend in BACKENDS if backend.name in ("avx2", "neon")],
    ids=lambda value: getattr(value, "name", value),
)
def test_every_back_end_gives_the_same_bits(tmp_path, backend, output, dtype):
    program, rng = encode(PIPELINE, output, dtype=dtype), np.random.default_rng(0)
    inputs = math.prod(program.row_shape)
    driver = build(backend, tmp_path, program)
    for count, channels in (0, 1), (1, 16), (300, 19), (513, 32), (4000, 53):
        key, earlier = (edge_case_cloud(PIPELINE, count, rng).points for _ in range(2))
        sweep = Sweep(earlier, np.eye(3, 4) + rng.normal(0, 0.1, (3, 4)), 0.1)
        weight = rng.normal(size=(channels, 3, 3, 3, inputs)).astype(np.float32)
        boxes = rng.normal([0, 0, -1, 3, 2, 2, 0], 1, (count % 11, 7)).astype(np.float32)
        parts = key, earlier, sweep.matrix, weight, boxes, key[:, :3]
        expected = expected_results(program, key, sweep, *parts[3:])
        assert driver.ask([part.tobytes() for part in parts], 8) == [e.tobytes() for e in expected]
    assert driver.close() == (0, "")

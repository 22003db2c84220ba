"""The torch module, and spconv as an oracle."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings, strategies as st

import fusegen
from fusegen.lidar.ir import Caps, encode
from fusegen.lidar.sparse import NeighbourMap, SubmanifoldConv
from fusegen.lidar.tools.samples import edge_case_cloud
from tests.lidar.helpers import (
    CONFIGS,
    STREET,
    assert_same,
    on_each_device,
    pipeline,
    real_scan,
    recorded,
)
from tests.prerequisites import require_module

CASE = recorded("roiaware")["cases"][1]


@pytest.fixture(scope="module")
def torch():
    return require_module("torch")


@pytest.fixture(scope="module")
def spconv(torch):
    torch.set_num_threads(1)  # Its CPU convolution has a race.
    require_module("spconv.pytorch.utils")
    return require_module("spconv.pytorch")


def assert_equals_spconv(torch, spconv, steps, points, device):
    grid, caps = steps.grid, steps.caps
    bounds = [*grid.range.low, *grid.range.high]
    generate = spconv.utils.PointToVoxel(
        grid.size, bounds, points.shape[1], caps.voxels, caps.points
    )
    voxels, coors, counts = generate(torch.from_numpy(points))
    result = fusegen.Voxelizer(encode(replace(steps, filter=None, sweeps=None)), device)(points)
    assert_same(result.voxels.view(np.uint32), voxels.numpy().view(np.uint32))
    assert_same(result.coors[:, 1:], coors.numpy())
    assert_same(result.num_points, counts.numpy())
    return result


@on_each_device
@pytest.mark.parametrize("caps", [None, Caps(2, 1500)])
@pytest.mark.parametrize(
    ("scan", "config"),
    [("street", "second"), ("kitti", "second"), ("kitti", "pointpillars"), ("nus", "centerpoint")],
)
def test_scans_equal_spconv(torch, spconv, device, caps, scan, config):
    steps = fusegen.load(CONFIGS / f"{config}.py").program.pipeline
    if scan == "street":
        points = np.fromfile(STREET, np.float32).reshape(-1, 4)
    else:
        points = real_scan(scan, steps.key.width)
    assert_equals_spconv(torch, spconv, replace(steps, caps=caps or steps.caps), points, device)


@on_each_device
@settings(max_examples=40)
@given(st.sampled_from([0.05, 0.075, 0.16]), st.integers(1, 3), st.integers(9, 99), st.integers(0))
def test_borders_and_overflowing_caps_equal_spconv(
    torch, spconv, device, size, points, voxels, seed
):
    steps = pipeline([0, -2.4, -3, 2.4, 2.4, 1], [size, size, 1], Caps(points, voxels))
    cloud = edge_case_cloud(steps, 2000, np.random.default_rng(seed)).points
    # spconv converts to int before it compares.
    cloud = cloud[(abs(cloud) < 1e3).all(axis=1)]
    dropped = assert_equals_spconv(torch, spconv, steps, np.tile(cloud, (4, 1)), device).dropped
    assert dropped.over_max_voxels
    assert dropped.over_max_points


def test_means_go_into_spconv_as_they_are(torch, spconv):
    result = fusegen.load(CONFIGS / "second.py", output="mean")(STREET)
    shape, theirs = [41, 1600, 1408], spconv.SubMConv3d(4, 16, 3, bias=False)
    tensor = spconv.SparseConvTensor(
        *map(torch.from_numpy, (result.voxels, result.coors)), shape, 1
    )
    ours = SubmanifoldConv(theirs.weight.data)(result.voxels, NeighbourMap(result.coors, shape))
    np.testing.assert_allclose(ours, theirs(tensor).features.detach(), atol=1e-5)


@pytest.fixture
def module(torch):
    from fusegen.lidar.nn import RoIAwarePool3d

    return RoIAwarePool3d


@pytest.mark.parametrize("mode", ["max", "avg"])
def test_the_module_gives_mmcvs_results(torch, module, mode):
    boxes, points = torch.tensor(CASE["rois"]), torch.tensor(CASE["points"], requires_grad=True)
    features = torch.tensor(CASE["features"], dtype=torch.float32, requires_grad=True)
    pool = module(tuple(CASE["out_size"]), CASE["max_pts_per_voxel"], mode)
    pooled = pool(boxes, points, features)
    pooled.backward(torch.tensor(CASE["grad_out"], dtype=torch.float32))
    assert_same(pooled.detach().numpy(), CASE[mode]["pooled"])
    assert_same(features.grad.numpy(), CASE[mode]["grad_in"])
    assert points.grad is None


def test_two_modules_share_an_assignment_and_pass_gradcheck(torch, module):
    largest, average = module(2, 4, "max"), module(2, 4, "avg")
    cells = largest.assign(torch.tensor(CASE["rois"]), torch.tensor(CASE["points"][:80]))
    features = torch.from_numpy(np.random.default_rng(0).permutation(80)[:, None] / 8)
    assert len(cells.members) > 10
    assert torch.autograd.gradcheck(
        lambda x: (largest.pool(cells, x), average.pool(cells, x)),
        features.requires_grad_(),
        eps=1 / 32,
        atol=1e-4,
    )
    with pytest.raises(fusegen.InputError, match="another size"):
        module(3, 4).pool(cells, features)


def test_the_module_with_no_boxes(torch, module):
    features = torch.ones(5, 2, dtype=torch.float16, requires_grad=True)
    pooled = module(14)(torch.empty(0, 7), torch.ones(5, 3), features)
    pooled.sum().backward()
    assert (pooled.shape, pooled.dtype) == ((0, 14, 14, 14, 2), torch.float16)
    assert not features.grad.any()

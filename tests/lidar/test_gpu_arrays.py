"""Clouds and features that are on a GPU, with the stand-in runtime."""

import pickle

import numpy as np
import pytest

from fusegen import InputError
from fusegen.lidar.clouds import Sweep
from fusegen.lidar.ir import encode
from fusegen.lidar.sparse import NeighbourMap, SubmanifoldConv
from fusegen.lidar.tools.samples import edge_case_cloud
from fusegen.lidar.voxelizer import Voxelizer
from tests.lidar.helpers import assert_same
from tests.lidar.test_back_ends import PIPELINE
from tests.runtime.gpu import ByDLPack, ByInterface, consumed, torch_on_a_gpu
from tests.runtime.helpers import run_cuda_on_the_host

pytestmark = pytest.mark.xdist_group("lidar-gpu")
SHAPE = 3, 4, 5
SITES = np.insert(np.argwhere(np.random.default_rng(0).random(SHAPE) < 0.5), 0, 1, axis=1)
SITES = np.ascontiguousarray(SITES, np.int32)


@pytest.fixture(autouse=True)
def gpu(monkeypatch):
    run_cuda_on_the_host(monkeypatch)
    monkeypatch.setenv("CUDA_STUB_DEFER_DEFAULT", "1")


@pytest.mark.parametrize("count", [0, 300])
def test_voxels(count):
    voxelizer, rng = Voxelizer(encode(PIPELINE, "pillars")), np.random.default_rng(0)
    key, *earlier = (edge_case_cloud(PIPELINE, count, rng).points for _ in range(3))
    wanted = voxelizer(key, [Sweep(scan, np.eye(3, 4), 0.1) for scan in earlier], 2)
    mixed = [Sweep(scan, np.eye(3, 4), 0.1) for scan in (ByInterface(earlier[0], 32), earlier[1])]
    found = voxelizer(ByDLPack(key), mixed, 2, stream=64)
    assert found.dropped == wanted.dropped
    for name in "voxels", "num_points", "coors":
        assert_same(consumed(getattr(found, name), 64), getattr(wanted, name))

    for points, words in (key.astype(float), "float32, not float64"), (key[:, :4].copy(), "N, 5"):
        with pytest.raises(InputError, match=words):
            voxelizer(ByDLPack(points))
    with pytest.raises(InputError, match="must be on the CPU"):
        voxelizer(key, mixed)


@pytest.mark.parametrize("dtype", ["float32", "float16"])
def test_layers_chain_across_streams(dtype):
    rng = np.random.default_rng(1)
    layer = SubmanifoldConv(rng.normal(size=(4, 3, 3, 3, 4)), rng.normal(size=4), relu=True)
    features = rng.normal(size=(len(SITES), 4)).astype(dtype)
    on_cpu, on_gpu = (NeighbourMap(sites, SHAPE) for sites in (SITES, ByDLPack(SITES)))
    assert (on_gpu.pairs, on_gpu.batch_size) == (on_cpu.pairs, 2)
    twice = layer(layer(ByDLPack(features), on_gpu, stream=64), on_gpu, stream=96)
    wanted = layer(layer(features, on_cpu), on_cpu)
    assert_same(on_gpu.dense(twice).numpy(), on_cpu.dense(wanted))
    assert_same(pickle.loads(pickle.dumps(layer))(features, on_cpu), layer(features, on_cpu))

    for given, neighbours, words in [
        (features, on_gpu, "all be on the GPU"),
        (ByDLPack(features), on_cpu, "this map is on the CPU"),
        (ByDLPack(features[::-1]), on_gpu, "contiguous"),
        (ByDLPack(features[1:]), on_gpu, "features must be"),
    ]:
        with pytest.raises(InputError, match=words):
            layer(given, neighbours)


@pytest.mark.parametrize("count", [0, 300])
def test_torch_gets_its_own_tensors(count, monkeypatch):
    monkeypatch.delenv("CUDA_STUB_DEFER_DEFAULT")
    on_gpu, rng = torch_on_a_gpu(monkeypatch, 0), np.random.default_rng(0)
    voxelizer = Voxelizer(encode(PIPELINE, "pillars"))
    points = edge_case_cloud(PIPELINE, count, rng).points
    found, wanted = voxelizer(on_gpu(points)), voxelizer(points)
    for name in "voxels", "num_points", "coors":
        assert type(getattr(found, name)) is type(on_gpu(points))
        assert_same(getattr(found, name).numpy(), getattr(wanted, name))

    layer, sites = SubmanifoldConv(rng.normal(size=(4, 3, 3, 3, 4))), SITES[:count]
    features = rng.normal(size=(len(sites), 4)).astype(np.float16)
    result = layer(on_gpu(features), NeighbourMap(on_gpu(sites), SHAPE))
    assert type(result) is type(on_gpu(points))
    assert_same(result.numpy(), layer(features, NeighbourMap(sites, SHAPE)))


def test_bad_sites_are_named():
    with pytest.raises(InputError, match="in rows 0 and 1"):
        NeighbourMap(ByDLPack(SITES[[0, 0, 1]]), SHAPE)
    with pytest.raises(InputError, match="int32, not int64"):
        NeighbourMap(ByDLPack(SITES.astype(np.int64)), SHAPE)

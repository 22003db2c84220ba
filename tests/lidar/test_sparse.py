import itertools

import numpy as np
import pytest
from hypothesis import given, settings, strategies as st

from fusegen import InputError
from fusegen.lidar.native import Device
from fusegen.lidar.sparse import BatchNorm, NeighbourMap, SubmanifoldConv
from tests.lidar.helpers import CudaOnHost, assert_same, on_each_device, recorded

DATA = recorded("subm")


@on_each_device
@pytest.mark.parametrize("case", DATA["cases"], ids=lambda case: str(case["pairs"]))
def test_spconvs_results(device, case):
    shape, kernel = DATA["spatial_shape"], case["kernel"]
    neighbours = NeighbourMap(DATA["indices"], shape, kernel, case["dilation"], device=device)
    assert neighbours.pairs == case["pairs"]
    layer = SubmanifoldConv(case["weight_out_k0_k1_k2_in"])
    assert_same(layer(DATA["features"], neighbours), case["output"])


def dense_convolution(dense, weight, dilation):
    """In float64, channels last."""
    kernel, shape = weight.shape[1:4], dense.shape[1:4]
    margins = [(side // 2 * step,) * 2 for side, step in zip(kernel, dilation, strict=True)]
    padded = np.pad(dense, [(0, 0), *margins, (0, 0)])
    total = 0
    for tap in itertools.product(*map(range, kernel)):
        z, y, x = (slice(k * d, k * d + n) for k, d, n in zip(tap, dilation, shape, strict=True))
        total += padded[:, z, y, x] @ weight[:, tap[0], tap[1], tap[2]].T.astype(float)
    return total


def triples(*values):
    return st.tuples(*[st.sampled_from(values)] * 3)


@settings(max_examples=80)
@given(
    shape=triples(1, 2, 5, 9),
    kernel=triples(3, 1, 5),
    dilation=triples(1, 2),
    channels=st.tuples(st.sampled_from([1, 4, 17]), st.sampled_from([1, 16, 19, 32, 50])),
    share=st.sampled_from([0.3, 0, 1]),
    dtype=st.sampled_from([np.float32, np.float16]),
    relu=st.booleans(),
)
def test_every_back_end_gives_the_dense_result(
    shape, kernel, dilation, channels, share, dtype, relu
):
    rng = np.random.default_rng([*shape, *channels])
    indices = rng.permutation(np.argwhere(rng.random((2, *shape)) < share))
    features = rng.normal(size=(len(indices), channels[0])).astype(dtype)
    weight = rng.normal(0, 0.1, (channels[1], *kernel, channels[0])).astype(np.float32)
    bias, mean, gamma, beta = rng.normal(size=(4, channels[1]))
    variance = rng.uniform(0.5, 2, channels[1])
    layer = SubmanifoldConv(weight, bias, BatchNorm(mean, variance, gamma, beta, 1e-3), relu)

    dense = np.zeros((2, *shape, channels[0]))
    dense[tuple(indices.T)] = features
    expected = dense_convolution(dense, weight, dilation)[tuple(indices.T)]
    expected = (expected + bias - mean) / np.sqrt(variance + 1e-3) * gamma + beta
    results = []
    for device in Device(), Device(portable=True), CudaOnHost():
        neighbours = NeighbourMap(indices, shape, kernel, dilation, 2, device)
        assert neighbours.pairs == (neighbours.table >= 0).sum()
        assert_same(neighbours.dense(features), np.moveaxis(dense, -1, 1))
        results.append(layer(features, neighbours))
    assert {(result.dtype, result.tobytes()) for result in results} == {
        (np.dtype(dtype), results[0].tobytes())
    }
    rounding = 2.0**-11 if dtype is np.float16 else 1e-5
    np.testing.assert_allclose(results[0], expected.clip(0) if relu else expected, rounding, 2e-5)


@pytest.mark.parametrize("portable", [False, True])
def test_every_float16_passes_through_a_relu(portable):
    values = np.arange(1 << 16, dtype=np.uint16).view(np.float16)[:, None]
    indices = np.argwhere(np.ones((1, 1, 256, 256)))
    neighbours = NeighbourMap(indices, (1, 256, 256), 1, device=Device(portable))
    result = SubmanifoldConv(np.ones((1, 1, 1, 1, 1)), relu=True)(values, neighbours)
    assert_same(result, np.where(values < 0, 0, values))


@on_each_device
@pytest.mark.parametrize(
    ("site", "message"),
    [
        ([0, 1, 2, 3], r"site \[0, 1, 2, 3\] is in rows 0 and 2"),
        ([0, 0, 0, 4], r"site \[0, 0, 0, 4\] in row 2 is outside"),
        ([0, -1, 0, 0], "outside"),
        ([1, 0, 0, 0], "outside a batch of 1"),
        ([0, 0, 0, 2**32], "outside"),
        ([0, 0, 0, 0.5], "whole numbers"),
    ],
)
def test_bad_sites_are_named(device, site, message):
    with pytest.raises(InputError, match=message):
        NeighbourMap([[0, 1, 2, 3], [0, 1, 1, 1], site], 4, batch_size=1, device=device)


def test_a_huge_grid_costs_nothing():
    last = 2**20 - 1
    assert NeighbourMap([[3, last, last, last], [3, last, last - 1, last]], 2**20).pairs == 4


def test_shapes_that_do_not_fit():
    neighbours, weight = NeighbourMap([[0, 0, 0, 0]], 4), np.ones((2, 3, 3, 3, 5))
    for action, message in [
        (lambda: NeighbourMap([[0, 0, 0]], 4), r"\[N, 4\]"),
        (lambda: NeighbourMap([], 4, kernel_size=2), "odd"),
        (lambda: NeighbourMap([], 2**30), "beyond the limits"),
        (lambda: SubmanifoldConv(weight[0]), "weight must be"),
        (lambda: SubmanifoldConv(weight, bias=[1]), r"bias must be \[2\]"),
        (lambda: SubmanifoldConv(weight, norm=BatchNorm([0, 0], [1, -1])), "running_var"),
        (lambda: SubmanifoldConv(weight)(np.ones((1, 4)), neighbours), r"must be \[1, 5\]"),
        (lambda: SubmanifoldConv(weight[:, :1])(np.ones((1, 5)), neighbours), "a map for each"),
        (lambda: neighbours.dense(np.ones((2, 1))), r"must be \[1, C\]"),
    ]:
        with pytest.raises(InputError, match=message):
            action()

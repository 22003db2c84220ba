"""Sites and pairs, compared with spconv's own."""

import tracemalloc

import numpy as np
import pytest
from hypothesis import assume, given, strategies as st

from fusegen import InputError, load
from fusegen.lidar.sparse import NeighbourMap
from fusegen.lidar.tools.encoder_cost import follow
from fusegen.lidar.tools.encoders import read_encoder
from fusegen.lidar.tools.sites import Sites, Window
from tests.lidar.helpers import CONFIGS, STREET, real_scan
from tests.prerequisites import require_module

ONES = 1, 1, 1


def triples(values):
    return st.tuples(values, values, values)


@st.composite
def grids(draw):
    shape = draw(triples(st.integers(1, 9)))
    cells = st.tuples(st.integers(0, 1), *(st.integers(0, side - 1) for side in shape))
    return np.array(draw(st.lists(cells, min_size=1, max_size=60, unique=True)), np.int32), shape


def by_spconv(indices, shape, window, is_submanifold=False):
    torch, ops = require_module("torch"), require_module("spconv.pytorch.ops")
    sides = map(list, (window.kernel, window.stride, window.padding, window.dilation, (0, 0, 0)))
    tensor = torch.from_numpy(np.ascontiguousarray(indices, np.int32))
    outputs, _, counts = ops.get_indice_pairs(
        tensor,
        int(indices[:, 0].max()) + 1,
        list(shape),
        ops.ConvAlgo.Native,
        *sides,
        is_submanifold,
    )
    # A submanifold layer's record has half the taps, and no centre.
    pairs = 2 * int(counts.sum()) + len(indices) if is_submanifold else int(counts.sum())
    return outputs.numpy(), pairs


@given(grids(), triples(st.integers(1, 3)), triples(st.integers(1, 3)), triples(st.integers(0, 2)))
def test_a_strided_layer_equals_spconv(grid, kernel, stride, padding):
    window, sites = Window(kernel, stride, padding, ONES), Sites(*grid)
    assume(min(window.output_shape(sites.shape)) > 0)
    outputs = sites.strided(window)
    assume(len(outputs))  # spconv raises
    expected, pairs = by_spconv(*grid, window)
    assert outputs.indices.tolist() == sorted(expected.tolist())
    assert sites.pairs(outputs, window) == pairs


@given(grids(), triples(st.sampled_from([1, 3, 5])), triples(st.integers(1, 2)))
def test_submanifold_pairs_equal_spconv_and_the_kernel(grid, kernel, dilation):
    window, sites = Window.centred(kernel, dilation), Sites(*grid)
    assert sites.pairs(sites, window) == NeighbourMap(*grid, kernel, dilation).pairs
    assert sites.pairs(sites, window) == by_spconv(*grid, window, True)[1]


@pytest.mark.parametrize(
    ("config", "scan"),
    [("second.py", None), ("second.py", ("kitti", 4)), ("centerpoint.py", ("nuscenes", 5))],
)
def test_every_layer_of_an_encoder_equals_spconv(config, scan):
    kernel = load(CONFIGS / config)
    indices = kernel(real_scan(*scan) if scan else STREET).coors
    encoder = read_encoder(kernel.program.pipeline.sparse_encoder)
    shape = encoder.shape
    for layer, found in zip(encoder.layers, follow(encoder, indices), strict=True):
        indices, pairs = by_spconv(indices, shape, layer.window, layer.type == "submanifold")
        assert (found.sites, found.pairs) == (len(indices), pairs)
        shape = found.shape


def test_memory_does_not_follow_the_grid():
    window = Window((3, 3, 3), (2, 2, 2), ONES, ONES)
    sites = Sites([[0, 1, 1, 1], [0, *[1_999_998] * 3]], (2_000_000,) * 3)
    sites.strided(window)  # NumPy imports some of itself on first use.
    tracemalloc.start()
    pairs = sites.pairs(sites.strided(window), window)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert pairs == 8 + 1
    assert peak < 1 << 20


def test_a_site_outside_the_grid_is_an_error():
    with pytest.raises(InputError, match=r"\[0, 4, 0\] is outside"):
        Sites([[0, 0, 4, 0]], (4, 4, 4))

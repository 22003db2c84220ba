"""Check a two-layer sparse network, then time it beside spconv and the same layers dense."""

import importlib
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from typing import Any

import numpy as np

from fusegen.lidar.sparse import NeighbourMap, SubmanifoldConv
from fusegen.lidar.tools import sparse_peers
from fusegen.lidar.tools.sparse_network import Layer, SparseInput, in_float64, two_layers
from fusegen.lidar.tools.sparse_peers import Contender
from fusegen.tools.bench.timer import Action
from fusegen.tools.bench.workloads import WrongResultError

# As a share of the greatest value. A missed neighbour is off by a tenth of it, or so.
_TOLERANCES = {"float32": 1e-5, "float16": 4e-3}
_MOST_DENSE_CELLS = 128**3


@dataclass(frozen=True)
class Contest:
    """By name: fusegen, spconv and dense. A sparse side builds one neighbour map in every call."""

    actions: dict[str, Action]
    about: dict[str, str]
    errors: dict[str, float]
    """The greatest difference from float64, as a share of the greatest value."""
    skipped: dict[str, str]
    """Why a peer is absent."""
    parameters: int
    pairs: int
    macs: int


@contextmanager
def contest(input: SparseInput, *, skip_dense: bool = False) -> Iterator[Contest]:
    """Yield checked actions. Time them inside the block, where torch is set up for them."""
    layers = two_layers()
    torch, no_torch = _optional("torch", "'fusegen[torch]'")
    spconv, no_spconv = _optional("spconv.pytorch", "'fusegen[torch]' spconv")
    no_dense = no_torch
    if skip_dense:
        no_dense = "as asked"
    elif input.cells > _MOST_DENSE_CELLS:
        no_dense = f"the grid has {input.cells:,} cells; the limit is {_MOST_DENSE_CELLS:,}"
    skipped = {name: why for name, why in (("spconv", no_spconv), ("dense", no_dense)) if why}

    with sparse_peers.one_thread(torch) if torch else nullcontext():
        sides = {"fusegen": _fused(layers, input)}
        if not no_spconv:
            sides["spconv"] = sparse_peers.in_spconv(torch, spconv, layers, input)
        if not no_dense:
            sides["dense"] = sparse_peers.dense(torch, layers, input)
        expected = in_float64(layers, input)
        pairs = NeighbourMap(input.indices, input.shape).pairs
        yield Contest(
            {name: side.action for name, side in sides.items()},
            {name: side.about for name, side in sides.items()},
            {name: _checked(name, side, input, expected) for name, side in sides.items()},
            skipped,
            parameters=sum(layer.parameters for layer in layers),
            pairs=pairs,
            macs=pairs * sum(layer.weight[:, 0, 0, 0].size for layer in layers),
        )


def _optional(module: str, packages: str) -> tuple[Any, str | None]:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # spconv uses names that torch has deprecated
            return importlib.import_module(module), None
    except (ImportError, OSError) as error:
        return None, f"{error}; run: pip install {packages}"


def _fused(layers: list[Layer], input: SparseInput) -> Contender:
    convs = [SubmanifoldConv(layer.weight, norm=layer.norm, relu=True) for layer in layers]

    def run() -> tuple[Any, Any]:
        neighbours = NeighbourMap(input.indices, input.shape, batch_size=1)
        features = input.features
        for conv in convs:
            features = conv(features, neighbours)
        return neighbours.indices, features

    return Contender(f"{input.features.dtype}, one shared neighbour map", run, *run())


def _checked(name: str, side: Contender, input: SparseInput, expected: Any) -> float:
    if side.features.shape != expected.shape or not np.array_equal(side.indices, input.indices):
        raise WrongResultError(f"{name} does not preserve the sites")
    error = float(abs(side.features - expected).max() / expected.max())
    if not error <= (tolerance := _TOLERANCES[side.features.dtype.name]):
        raise WrongResultError(
            f"{name} differs from float64 by {error:.2g} of the greatest value; "
            f"at most {tolerance:g} is right"
        )
    return error

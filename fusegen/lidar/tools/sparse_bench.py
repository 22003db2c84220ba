"""Check a two-layer sparse network, then time it beside spconv and the same layers dense."""

import importlib
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from typing import Any

import numpy as np

from fusegen.errors import WrongResultError
from fusegen.lidar.sparse import NeighbourMap, SubmanifoldConv
from fusegen.lidar.tools import sparse_peers
from fusegen.lidar.tools.sparse_network import CHANNELS, Layer, SparseInput, in_float64, two_layers
from fusegen.lidar.tools.sparse_peers import Implementation
from fusegen.tools.bench.measure import processor_name
from fusegen.tools.bench.timer import Action, Timer

# As a share of the greatest value. A missed neighbour is off by a tenth of it, or so.
_TOLERANCES = {"float32": 1e-5, "float16": 4e-3}
_MOST_DENSE_CELLS = 128**3


@dataclass(frozen=True)
class CheckedActions:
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
def checked_actions(input: SparseInput, *, skip_dense: bool = False) -> Iterator[CheckedActions]:
    """Yield checked actions. Time them inside the block, where torch is set up for them."""
    layers = two_layers()
    torch, no_torch = _optional("torch", "torch")
    spconv, no_spconv = _optional("spconv.pytorch", "torch spconv")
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
        yield CheckedActions(
            {name: side.action for name, side in sides.items()},
            {name: side.about for name, side in sides.items()},
            {name: _checked(name, side, input, expected) for name, side in sides.items()},
            skipped,
            parameters=sum(layer.parameters for layer in layers),
            pairs=pairs,
            macs=pairs * sum(layer.weight[:, 0, 0, 0].size for layer in layers),
        )


def bench_sparse(input: SparseInput, timer: Timer, *, skip_dense: bool) -> dict[str, Any]:
    """Return the document of `fusegen bench --sparse --json`, or raise WrongResultError."""
    with checked_actions(input, skip_dense=skip_dense) as checked:
        timings = timer.compare(checked.actions)
    return {
        "version": 1,
        "processor": processor_name(),
        "dtype": input.features.dtype.name,
        "channels": CHANNELS,
        "parameters": checked.parameters,
        "shape": input.shape,
        "sites": len(input.indices),
        "sparsity": 1 - len(input.indices) / input.cells,
        "pairs": checked.pairs,
        "macs": checked.macs,
        "results": {
            name: {
                "about": checked.about[name],
                "error": checked.errors[name],
                "ratio": timing.median / timings["fusegen"].median,
                **timing.report(),
            }
            for name, timing in timings.items()
        },
        "skipped": checked.skipped,
    }


def _optional(module: str, packages: str) -> tuple[Any, str | None]:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # spconv uses names that torch has deprecated
            return importlib.import_module(module), None
    except (ImportError, OSError) as error:
        return None, f"{error}; run: pip install {packages}"


def _fused(layers: list[Layer], input: SparseInput) -> Implementation:
    convs = [SubmanifoldConv(layer.weight, norm=layer.norm, relu=True) for layer in layers]

    def run() -> tuple[Any, Any]:
        neighbours = NeighbourMap(input.indices, input.shape, batch_size=1)
        features = input.features
        for conv in convs:
            features = conv(features, neighbours)
        return neighbours.indices, features

    return Implementation(f"{input.features.dtype}, one shared neighbour map", run, *run())


def _checked(name: str, side: Implementation, input: SparseInput, expected: Any) -> float:
    if side.features.shape != expected.shape or not np.array_equal(side.indices, input.indices):
        raise WrongResultError(f"{name} does not preserve the sites")
    error = float(abs(side.features - expected).max() / expected.max())
    if not error <= (tolerance := _TOLERANCES[side.features.dtype.name]):
        raise WrongResultError(
            f"{name} differs from float64 by {error:.2g} of the greatest value; "
            f"at most {tolerance:g} is right"
        )
    return error

"""Follow one scan's voxels through a sparse encoder."""

import functools
import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from fusegen.errors import InputError, SourceError
from fusegen.lidar.tools.encoders import Encoder
from fusegen.lidar.tools.sites import Sides, Sites, Window


@dataclass(frozen=True)
class SparseLayer:
    name: str
    type: str
    in_channels: int
    out_channels: int
    shape: Sides
    """Of its output, as are `sites`."""
    sites: int
    pairs: int
    macs: int
    dense_macs: int
    weights: int


def follow(encoder: Encoder, indices: Any) -> list[SparseLayer]:
    """`indices` is [M, 4]: a batch index, z, y and x."""
    try:
        return list(_layers(encoder, Sites(indices, encoder.shape)))
    except InputError as error:
        raise SourceError(f"{encoder.name}'s sparse_shape is wrong: {error.cause}") from None


def _layers(encoder: Encoder, voxels: Sites) -> Iterator[SparseLayer]:
    levels = [voxels]
    descents: list[Window] = []
    count_pairs = functools.cache(Sites.pairs)
    for layer in encoder.layers:
        window = layer.window
        fine = coarse = output = levels[layer.level]
        if layer.type == "strided":
            coarse = output = fine.strided(window)
            levels.append(coarse)
            descents.append(window)
        elif layer.type == "inverse":  # It takes a strided layer's pairs the other way.
            fine = output = levels[layer.level - 1]
            window = descents[layer.level - 1]
        pairs, products = count_pairs(fine, coarse, window), layer.in_channels * layer.out_channels
        yield SparseLayer(
            layer.name,
            layer.type,
            layer.in_channels,
            layer.out_channels,
            output.shape,
            len(output),
            pairs,
            macs=pairs * products,
            dense_macs=math.prod(coarse.shape) * window.taps * products,
            weights=window.taps * products,
        )

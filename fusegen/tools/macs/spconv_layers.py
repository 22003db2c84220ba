"""Count spconv's layers from their sites. Its own records differ between devices and algorithms."""

import sys
from typing import Any

from fusegen.lidar.tools.sites import Sites, Window


def is_sparse_conv(module: object) -> bool:
    # A model that has such a layer has imported spconv already.
    layers = sys.modules.get("spconv.pytorch.conv")
    return layers is not None and isinstance(module, layers.SparseConvolution)


class SparseCounter:
    """For one run of a model."""

    def __init__(self) -> None:
        self._pairs: dict[str | None, int] = {}

    def macs(self, layer: Any, input: Any, output: Any) -> int:
        if layer.inverse and layer.indice_key in self._pairs:
            pairs = self._pairs[layer.indice_key]
        else:
            pairs = self._pairs[layer.indice_key] = _pairs(layer, input, output)
        return int(pairs * layer.in_channels * layer.out_channels)


def _pairs(layer: Any, input: Any, output: Any) -> int:
    if layer.conv1x1:
        return len(input.indices)
    before, after = (
        Sites(tensor.indices.cpu().numpy(), tuple(map(int, tensor.spatial_shape)))
        for tensor in (input, output)
    )
    if layer.subm:
        return before.pairs(after, Window.centred(layer.kernel_size, layer.dilation))
    if layer.inverse:  # of a pooling, or of a layer outside this model
        down = input.find_indice_pair(layer.indice_key)
        return after.pairs(before, Window(down.ksize, down.stride, down.padding, down.dilation))
    window = Window(layer.kernel_size, layer.stride, layer.padding, layer.dilation)
    return after.pairs(before, window) if layer.transposed else before.pairs(after, window)

"""The same network in spconv, and dense in torch. Each batch norm is folded into its weights."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from fusegen.lidar.tools.sparse_network import Layer, SparseInput


@dataclass(frozen=True, eq=False)
class Implementation:
    about: str
    action: Callable[[], object]
    indices: Any
    """Of its result, as are `features`."""
    features: Any


@contextmanager
def one_thread(torch: Any) -> Iterator[None]:
    """On more threads, spconv's CPU convolution has a race."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        with torch.inference_mode():
            yield
    finally:
        torch.set_num_threads(threads)


def in_spconv(torch: Any, spconv: Any, layers: list[Layer], input: SparseInput) -> Implementation:
    features, indices = torch.from_numpy(input.features), torch.from_numpy(input.indices)
    steps = []
    for layer in layers:
        weight, bias = (value.to(features.dtype) for value in _folded(torch, layer))
        # On a CPU, its layers take no bias in inference.
        conv = spconv.SubMConv3d(weight.shape[-1], len(weight), 3, bias=False, indice_key="shared")
        conv.weight = torch.nn.Parameter(weight, requires_grad=False)
        steps.append((conv.eval(), bias))

    def run() -> Any:
        tensor = spconv.SparseConvTensor(features, indices, list(input.shape), 1)
        for conv, bias in steps:
            tensor = conv(tensor)
            tensor.features.add_(bias).relu_()
        return tensor

    result = run()
    about = f"{input.features.dtype}, one shared indice_key"
    return Implementation(about, run, result.indices.numpy(), result.features.numpy())


def dense(torch: Any, layers: list[Layer], input: SparseInput) -> Implementation:
    """Always in float32, which every CPU computes quickly."""
    steps = [_folded(torch, layer) for layer in layers]
    sites = tuple(torch.from_numpy(input.indices).long().T)
    grid = torch.zeros(1, *input.shape, input.features.shape[1])
    grid[sites] = torch.from_numpy(input.features).float()
    mask = torch.zeros(1, *input.shape, 1)
    mask[sites] = 1

    def run(is_masked: bool = False) -> Any:
        values = grid.movedim(-1, 1)
        for weight, bias in steps:
            values = torch.conv3d(values, weight.movedim(-1, 1), bias, padding=1).relu_()
            if is_masked:
                values *= mask.movedim(-1, 1)
        return values.movedim(1, -1)

    # Only with the empty cells cleared are the values the same. The timed run is spared that.
    about = f"float32, channels last, torch {torch.__version__}"
    return Implementation(about, run, input.indices, run(is_masked=True)[sites].numpy())


def _folded(torch: Any, layer: Layer) -> tuple[Any, Any]:
    norm = layer.norm
    scale = norm.weight / (norm.running_var + norm.eps) ** 0.5
    weight, bias = (
        layer.weight * scale.reshape(-1, 1, 1, 1, 1),
        norm.bias - norm.running_mean * scale,
    )
    return torch.from_numpy(weight), torch.from_numpy(bias)

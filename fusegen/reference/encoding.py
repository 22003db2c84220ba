"""A pipeline's tensor as a kernel stores it: padded to the batch's size, in the output's type."""

from collections.abc import Sequence

import numpy as np

from fusegen.ir.encoding import Program
from fusegen.reference.pixels import Pixels, saturate


def store(program: Program, tensor: Pixels) -> Pixels:
    if (quantization := program.quantization) is None:
        with np.errstate(over="ignore"):
            return tensor.astype(program.dtype, copy=False)
    with np.errstate(over="ignore"):
        steps = np.rint(tensor.astype(np.float32) / np.float32(quantization.scale))
    limits = np.iinfo(program.dtype)
    # NaN gives the lowest value.
    stored: Pixels = np.fmax(steps + quantization.zero_point, limits.min).clip(max=limits.max)
    return stored.astype(program.dtype)


def store_batch(program: Program, tensors: Sequence[Pixels]) -> Pixels:
    """Smaller tensors are filled right and below."""
    pipeline = program.pipeline
    shape = np.max([tensor.shape for tensor in tensors], axis=0)
    fill = pipeline.batch_fill if pipeline.is_float else saturate(pipeline.batch_fill)
    batch = np.full((len(tensors), *shape), fill, tensors[0].dtype)
    for item, tensor in zip(batch, tensors, strict=True):
        item[tuple(map(slice, tensor.shape))] = tensor
    return store(program, batch)

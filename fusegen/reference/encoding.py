"""A pipeline's tensor as a kernel stores it: padded to the batch's size, in the output's type."""

from collections.abc import Sequence

import numpy as np

from fusegen.errors import InputError
from fusegen.ir.encoding import Program
from fusegen.ir.pipeline import Layout
from fusegen.reference.pixels import Pixels
from fusegen.reference.views import Unit, arrange, padded


def store(program: Program, tensor: Pixels) -> Pixels:
    if program.dtype == "bfloat16":
        bits = np.ascontiguousarray(tensor).view(np.uint32)
        rounded = np.where(np.isnan(tensor), 0x7FC0, (bits + 0x7FFF + (bits >> 16 & 1)) >> 16)
        return rounded.astype(np.uint16)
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
    """Smaller tensors are filled right and below. The pipeline has no view."""
    shape = np.max([tensor.shape for tensor in tensors], axis=0)
    _require_fill(program, tensors)
    fill = np.array(program.pixel_fill or [program.pipeline.batch_fill])
    fill = fill[:, None, None] if program.pipeline.layout is Layout.CHW else fill
    return store(program, np.stack([padded(tensor, shape, fill) for tensor in tensors]))


def store_units(program: Program, units: Sequence[Unit]) -> Pixels:
    """Return the tensor of some images, or of one clip, for a pipeline with a view."""
    if program.pipeline.view and program.pipeline.view.pads_items:
        _require_fill(program, [item for unit in units for items in unit for item in items])
    return store(program, arrange(program.pipeline, units, program.pixel_fill or ()))


def _require_fill(program: Program, tensors: Sequence[Pixels]) -> None:
    if not program.has_fill and len({tensor.shape for tensor in tensors}) > 1:
        raise InputError("no pixel normalises to the value that pads this batch")

"""Items, laid out as a view says."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from fusegen.errors import InputError
from fusegen.ir.formula import FRAMES, HEIGHT, WIDTH, Formula, evaluate
from fusegen.ir.pipeline import Pipeline
from fusegen.ir.views import COORDINATES, Dim, View
from fusegen.reference.pixels import Pixels, saturate

Unit = Sequence[Sequence[Pixels]]
"""One image or one clip: for each frame, its items as [H, W, C]."""


def arrange(pipeline: Pipeline, units: Sequence[Unit], fill: Sequence[float] = ()) -> Pixels:
    """Return the tensor of a call. `fill` pads smaller items, in place of the pipeline's."""
    view = pipeline.view
    assert view
    if view.pads_items:
        largest = np.max([item.shape for unit in units for items in unit for item in items], axis=0)
        value = fill or (pipeline.batch_fill,)
        units = [[[padded(i, largest, value) for i in items] for items in unit] for unit in units]
    tensors = [_rows(view, unit) for unit in units]
    if len({tensor.shape[1:] for tensor in tensors}) > 1:
        raise InputError("these images give tensors of different shapes")
    if not view.stacks:
        return np.concatenate(tensors)
    return np.stack([padded(each, max(t.shape for t in tensors), (0,)) for each in tensors])


def padded(tensor: Pixels, shape: Sequence[int], value: ArrayLike) -> Pixels:
    """Return the tensor at the start of each axis of a larger one."""
    canvas = np.empty(shape, tensor.dtype)
    canvas[...] = saturate(value) if tensor.dtype == np.uint8 else value
    canvas[tuple(map(slice, tensor.shape))] = tensor
    return canvas


def _rows(view: View, unit: Unit) -> Pixels:
    height, width, _ = unit[0][0].shape

    def value(formula: Formula | None) -> int:
        return (
            int(evaluate(formula, {WIDTH: width, HEIGHT: height, FRAMES: len(unit)}))
            if formula
            else 0
        )

    frames = [*unit, *[unit[-1]] * (-len(unit) % (view.lengths[Dim.FRAME] or 1))]
    if room := value(view.room):
        if any(item.size > room for items in frames for item in items):
            raise InputError(f"an item has more than {room} values")
        runs = [
            [padded(_ordered(view, i[None, None]), [room], (0,)) for i in items] for items in frames
        ]
        values = _ordered(view, np.array(runs).swapaxes(0, 1), is_flat=True)
    elif len({item.shape for items in frames for item in items}) > 1:
        raise InputError("the items of an image differ in size")
    else:
        values = _ordered(view, np.array(frames).swapaxes(0, 1))
    row_shape = tuple(map(value, view.row_shape))
    rows = max(math.ceil(values.size / math.prod(row_shape)), value(view.min_rows))
    return padded(values, [rows * math.prod(row_shape)], (0,)).reshape(rows, *row_shape)


def _ordered(view: View, values: Pixels, *, is_flat: bool = False) -> Pixels:
    """Flatten [item, frame, y, x, channel], or with `is_flat` [item, frame, run], in order."""
    lengths = view.lengths | ({} if len(values[0]) > 1 else {Dim.GROUP: 1, Dim.FRAME: 1})
    shape = []
    for dims, total in zip(COORDINATES[: 2 if is_flat else None], values.shape, strict=False):
        given = math.prod(lengths[dim] or 1 for dim in dims)
        shape += [lengths[dim] or total // given for dim in dims]
    order = [list(Dim).index(axis.dim) for axis in view.axes[: len(shape)]]
    return values.reshape(*shape, -1).transpose(*order, -1).ravel()

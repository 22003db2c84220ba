"""Which sites a sparse convolution joins. Memory follows the sites, never the grid."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from fusegen.errors import InputError

Sides = tuple[int, ...]


@dataclass(frozen=True)
class Window:
    """Through tap k, output cell o reads input cell o * stride - padding + k * dilation."""

    kernel: Sides
    stride: Sides
    padding: Sides
    dilation: Sides

    @classmethod
    def centred(cls, kernel: Sides, dilation: Sides) -> "Window":
        """A submanifold layer's."""
        padding = tuple(side // 2 * gap for side, gap in zip(kernel, dilation, strict=True))
        return cls(kernel, (1,) * len(kernel), padding, dilation)

    @property
    def taps(self) -> int:
        return math.prod(self.kernel)

    def output_shape(self, shape: Sides) -> Sides:
        axes = zip(shape, self.kernel, self.stride, self.padding, self.dilation, strict=True)
        return tuple((n + 2 * pad - (k - 1) * gap - 1) // step + 1 for n, k, step, pad, gap in axes)


class Sites:
    """The distinct rows of `indices`, each a batch index and then a cell of `shape`."""

    def __init__(self, indices: Any, shape: Sides) -> None:
        indices = np.asarray(indices, np.int64)
        self.shape = shape
        self._limits = (int(indices[:, 0].max(initial=0)) + 1, *shape)
        if min(shape) < 1 or math.prod(self._limits) >= 1 << 63:
            raise InputError(f"a grid of {list(shape)} has no cells, or too many")
        if len(outside := indices[((indices < 0) | (indices >= self._limits)).any(axis=1)]):
            raise InputError(f"site {outside[0, 1:].tolist()} is outside the grid {list(shape)}")
        self._keys = np.unique(np.ravel_multi_index(tuple(indices.T), self._limits))

    def __len__(self) -> int:
        return len(self._keys)

    @property
    def indices(self) -> Any:
        return np.column_stack(np.unravel_index(self._keys, self._limits))

    def strided(self, window: Window) -> "Sites":
        """Return the outputs of a regular layer: every cell that reads one of these sites."""
        shape = window.output_shape(self.shape)
        if min(shape) < 1:
            raise InputError(f"a kernel of {list(window.kernel)} does not fit {list(self.shape)}")
        keys = np.unique(np.concatenate(list(self._readers(window, shape))))
        return Sites(np.column_stack(np.unravel_index(keys, (self._limits[0], *shape))), shape)

    def pairs(self, outputs: "Sites", window: Window) -> int:
        """Count the (input, output) pairs that a tap joins."""
        known = np.append(outputs._keys, -1)  # for keys past the last
        return sum(
            int((known[np.searchsorted(outputs._keys, keys)] == keys).sum())
            for keys in self._readers(window, outputs.shape)
        )

    def _readers(self, window: Window, shape: Sides) -> Iterator[Any]:
        """For each tap, yield the keys of the cells of `shape` that read a site through it."""
        batch, *cells = np.unravel_index(self._keys, self._limits)

        def along(axis: int, tap: int) -> tuple[Any, Any]:
            shifted = cells[axis] + window.padding[axis] - tap * window.dilation[axis]
            cell, rest = np.divmod(shifted, window.stride[axis])
            return cell, (rest == 0) & (cell >= 0) & (cell < shape[axis])

        axes = [[along(axis, tap) for tap in range(k)] for axis, k in enumerate(window.kernel)]
        for tap in itertools.product(*axes):
            rows = np.flatnonzero(np.logical_and.reduce([is_read for _, is_read in tap]))
            keys = batch[rows]
            for (cell, _), side in zip(tap, shape, strict=True):
                keys = keys * side + cell[rows]
            yield keys

"""The inputs beside the pixels: sizes, grids, masks and positions. They follow from sizes alone."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from itertools import chain, cycle
from typing import Any, NamedTuple, Protocol
from weakref import WeakKeyDictionary

import numpy as np

from fusegen.errors import assert_never
from fusegen.ir.encoding import Program
from fusegen.ir.inputs import Extra
from fusegen.ir.pipeline import Layout
from fusegen.runtime.units import Unit

Entry = tuple[int, ...]
_MAX_REMEMBERED = 4096


class Queries(Protocol):
    """What a kernel can tell from sizes alone."""

    program: Program

    def batch_shape(self, units: Sequence[Unit]) -> tuple[int, ...]: ...
    def measures(
        self, width: int, height: int, box: Any = None, *, frames: int = 1
    ) -> dict[str, int]: ...
    def metainfo(
        self, width: int, height: int, box: Any = None, *, batch_shape: Any = None
    ) -> dict[str, Any]: ...


class Planned(NamedTuple):
    """An input whose shape is known before any of it is computed."""

    key: str
    shape: tuple[int, ...]
    dtype: str
    fill: Callable[[Any], None]
    """Writes every value of a NumPy array, or extends an empty list."""


def planned(
    kernel: Queries, samples: Sequence[Sequence[Unit]], pixels: tuple[int, ...]
) -> list[Planned]:
    """`pixels` is the shape of the batch. Unless the model pads samples, there is one of them."""
    origin = kernel.program.pipeline.origin
    if not (origin and origin.inputs and origin.inputs.extras):
        return list(_traced(kernel, samples[0], pixels))
    measured = [
        [kernel.measures(*size, box, frames=frames) for size, box, frames in sample]
        for sample in samples
    ]
    is_nested = origin.inputs.samples == "padded"
    return [_measured(extra, measured, is_nested) for extra in origin.inputs.extras]


def _measured(
    extra: Extra, samples: Sequence[Sequence[Mapping[str, int]]], is_nested: bool
) -> Planned:
    entries = [[entry for image in each for entry in _entries(extra, image)] for each in samples]
    images = [image for sample in samples for image in sample]
    shape = tuple(max(image[name] for image in images) for name in extra.shape)
    if extra.kind == "mask" and not shape:
        shape = tuple(map(max, zip(*chain(*entries), strict=True)))
    if extra.kind != "mask" and len(extra.of) > 1:
        shape += (len(extra.of),)
    axes = len(samples), max(map(len, entries))

    def fill(result: Any) -> None:
        if isinstance(result, list):
            result.extend([entry[0] for entry in sample] for sample in entries)
            return
        for array, sample in zip(result if is_nested else [result], entries, strict=True):
            absent = [(extra.absent,) * len(extra.of)] * (len(array) - len(sample))
            _write(extra, sample + absent, array)

    return Planned(extra.key, (*axes[not is_nested :], *shape), extra.dtype, fill)


def _entries(extra: Extra, measures: Mapping[str, int]) -> list[Entry]:
    count = measures["items"] * measures.get("frames", 1) - 1 if extra.tiles else 0
    names = cycle(extra.tiles)
    tiles = [tuple(measures[next(names)] for _ in extra.of) for _ in range(count)]
    return [*tiles, tuple(measures[name] for name in extra.of)]


def _write(extra: Extra, entries: Sequence[Entry], array: Any) -> None:
    match extra.kind:
        case "numbers":
            array[...] = np.reshape(entries, array.shape)
        case "mask":
            for mask, lengths in zip(array, entries, strict=True):
                for axis, length in enumerate(lengths):
                    mask[(*map(slice, lengths[:axis]), slice(length, None))] = 0
                mask[tuple(map(slice, lengths))] = 1
        case "positions":
            for positions, (columns, rows) in zip(array, entries, strict=True):
                cells = columns * rows
                positions[:cells, 1], positions[:cells, 0] = np.divmod(np.arange(cells), columns)
                positions[cells:] = -1
        case _:
            assert_never(extra.kind)


# Following an image through the steps in Python can take longer than its kernel does.
_TRACED: "WeakKeyDictionary[Queries, dict[Any, dict[str, Entry]]]" = WeakKeyDictionary()


def _traced(kernel: Queries, units: Sequence[Unit], pixels: tuple[int, ...]) -> Iterator[Planned]:
    """Those of `Origin.extra_inputs`, which `metainfo` gives too."""
    pipeline = kernel.program.pipeline
    canvas = pixels[2:] if pipeline.layout is Layout.CHW else pixels[1:3]
    for key in pipeline.origin.extra_inputs if pipeline.origin else ():
        is_mask = key == "pixel_mask"
        extra = Extra(key, ("height", "width"), "mask" if is_mask else "numbers")
        fill = partial(_write, extra, [_sizes(kernel, unit)[key] for unit in units])
        yield Planned(key, (len(units), *(canvas if is_mask else (2,))), extra.dtype, fill)


def _sizes(kernel: Queries, unit: Unit) -> dict[str, Entry]:
    known = _TRACED.setdefault(kernel, {})
    key = unit.size, None if unit.box is None else tuple(map(float, unit.box))
    if (sizes := known.get(key)) is None:
        if len(known) >= _MAX_REMEMBERED:
            known.clear()
        sizes = known[key] = {
            name: tuple(map(int, value if value.ndim == 1 else (value[:, 0].sum(), value[0].sum())))
            for name, value in kernel.metainfo(*unit.size, unit.box).items()
        }
    return sizes

"""All that a library gives its model: the pixels, and the sizes, grids and masks beside them."""

import math
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np

from fusegen.errors import InputError
from fusegen.ir.encoding import Program
from fusegen.ir.pipeline import Layout, Pipeline
from fusegen.runtime.units import Unit

_PIXEL_KEYS = {
    "transformers": "pixel_values",
    "timm": "pixel_values",
    "torchvision": "pixel_values",
    "Ultralytics": "images",
}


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


class Extra(NamedTuple):
    """An input beside the pixels. Its shape is known before any of it is computed."""

    key: str
    shape: tuple[int, ...]
    dtype: str
    fill: Callable[[Any], None]
    """Writes every value of a NumPy array."""


def pixel_key(pipeline: Pipeline) -> str:
    origin = pipeline.origin
    if origin and origin.inputs:
        return origin.inputs.pixel_key
    return _PIXEL_KEYS.get(origin.codebase or "", "inputs") if origin else "inputs"


def shapes(kernel: Queries, units: Sequence[Unit]) -> dict[str, tuple[int, ...]]:
    shape = kernel.batch_shape(units)
    others = {each.key: each.shape for each in _extras(kernel, units, shape)}
    return {pixel_key(kernel.program.pipeline): shape, **others}


def compute(
    kernel: Queries, units: Sequence[Unit], run: Callable[[Any], Any], out: Mapping[str, Any] | None
) -> dict[str, Any]:
    """`run(out)` gives the pixels, as `Kernel.batch` does."""
    if not isinstance(out := {} if out is None else out, Mapping):
        raise InputError(f"out must be a dict of buffers by their keys, not {type(out).__name__}")
    key, shape = pixel_key(kernel.program.pipeline), kernel.batch_shape(units)
    extras = list(_extras(kernel, units, shape))
    if unknown := out.keys() - {key, *(each.key for each in extras)}:
        raise InputError(f"out has a buffer for {min(unknown)!r}, which this model does not take")
    buffers = {each.key: _fitted(out, each.key, each.shape) for each in extras}
    pixels = run(_fitted(out, key, shape))
    return {key: pixels} | {e.key: _filled(e, buffers[e.key], pixels) for e in extras}


def _extras(kernel: Queries, units: Sequence[Unit], shape: tuple[int, ...]) -> Iterator[Extra]:
    pipeline = kernel.program.pipeline
    canvas = shape[2:] if pipeline.layout is Layout.CHW else shape[1:3]
    for key in pipeline.origin.extra_inputs if pipeline.origin else ():

        def fill(array: Any, key: str = key) -> None:
            for row, unit in zip(array, units, strict=True):
                row[...] = kernel.metainfo(*unit.size, unit.box, batch_shape=canvas)[key]

        yield Extra(key, (len(units), *(canvas if key == "pixel_mask" else (2,))), "int64", fill)


def _fitted(out: Mapping[str, Any], key: str, shape: tuple[int, ...]) -> Any:
    """A flat buffer serves any result that it has room for."""
    if (buffer := out.get(key)) is None or tuple(getattr(buffer, "shape", ())) == shape:
        return buffer
    given, values = tuple(getattr(buffer, "shape", ())), math.prod(shape)
    if len(given) != 1 or given[0] < values:
        raise InputError(
            f"out[{key!r}] must be {list(shape)}, or flat with at least {values:,} values, "
            f"not {list(given)}"
        )
    return buffer[:values].reshape(shape)


def _filled(extra: Extra, buffer: Any, pixels: Any) -> Any:
    """Without a buffer, it is an array of the pixels' library, on their device."""
    if buffer is not None and str(buffer.dtype).removeprefix("torch.") != extra.dtype:
        raise InputError(f"out[{extra.key!r}] must be {extra.dtype}, not {buffer.dtype}")
    array = buffer if isinstance(buffer, np.ndarray) else np.empty(extra.shape, extra.dtype)
    extra.fill(array)
    like = pixels if buffer is None else buffer
    if hasattr(like, "new_empty"):
        tensor = sys.modules["torch"].from_numpy(array)
        return tensor.to(like.device) if buffer is None else buffer.copy_(tensor)
    if type(like).__module__.startswith("cupy"):
        with like.device:
            result = (
                sys.modules["cupy"].empty(array.shape, array.dtype) if buffer is None else buffer
            )
            result.set(array)
        return result
    return array

"""All that a library gives its model: the pixels, and the sizes, grids and masks beside them."""

import copy
import math
import sys
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from fusegen.errors import InputError
from fusegen.ir.pipeline import Pipeline
from fusegen.runtime.extras import Planned, Queries, planned
from fusegen.runtime.frames import shape_of
from fusegen.runtime.units import Unit

_PIXEL_KEYS = {
    "transformers": "pixel_values",
    "timm": "pixel_values",
    "torchvision": "pixel_values",
    "ultralytics": "images",
}


class OnlyPixels(dict[str, Any]):
    """An `out` that asks for no input but the pixels."""


def pixel_key(pipeline: Pipeline) -> str:
    origin = pipeline.origin
    if origin and origin.inputs:
        return origin.inputs.pixel_key
    return _PIXEL_KEYS.get(origin.codebase or "", "inputs") if origin else "inputs"


def has_sample_axis(pipeline: Pipeline) -> bool:
    inputs = pipeline.origin and pipeline.origin.inputs
    return bool(inputs and inputs.samples == "padded")


def shapes(kernel: Queries, units: Sequence[Unit]) -> dict[str, tuple[int, ...]]:
    pipeline, shape = kernel.program.pipeline, kernel.batch_shape(units)
    others = {each.key: each.shape for each in planned(kernel, [units], shape)}
    return {pixel_key(pipeline): (1,) * has_sample_axis(pipeline) + shape, **others}


def compute(
    kernel: Queries, units: Sequence[Unit], run: Callable[[Any], Any], out: Mapping[str, Any] | None
) -> dict[str, Any]:
    """`run(out)` gives the pixels, as `Kernel.batch` does."""
    shape = kernel.batch_shape(units)
    extras = planned(kernel, [units], shape)
    if not has_sample_axis(kernel.program.pipeline):
        return assembled(kernel, shape, extras, run, out)

    def run_as_a_sample(pixels: Any) -> Any:
        if pixels is None:
            return sample_of(run(None), None)
        run(sample_of(pixels, 0))
        return pixels

    return assembled(kernel, (1, *shape), extras, run_as_a_sample, out)


def sample_of(pixels: Any, index: int | None) -> Any:
    """None gives a new result an axis of samples."""
    if hasattr(pixels, "__getitem__"):
        return pixels[index]
    if index is not None:
        if shape_of(pixels)[0] > 1:
            raise InputError("on a GPU, `out` must be an array of torch or CuPy for this model")
        return pixels  # An `out` may have a first axis of 1.
    alias = copy.copy(pixels)
    alias.shape = 1, *pixels.shape
    return alias


def assembled(
    kernel: Queries,
    shape: tuple[int, ...],
    extras: Sequence[Planned],
    run: Callable[[Any], Any],
    out: Mapping[str, Any] | None,
) -> dict[str, Any]:
    """Check every buffer, and then write them."""
    if not isinstance(out := {} if out is None else out, Mapping):
        raise InputError(f"out must be a dict of buffers by their keys, not {type(out).__name__}")
    key = pixel_key(kernel.program.pipeline)
    if unknown := out.keys() - {key, *(each.key for each in extras)}:
        raise InputError(f"out has a buffer for {min(unknown)!r}, which this model does not take")
    extras = () if isinstance(out, OnlyPixels) else extras
    buffers = {each.key: _buffer(out, each) for each in extras}
    pixels = run(_fitted(out, key, shape))
    return {key: pixels} | {e.key: _filled(e, buffers[e.key], pixels) for e in extras}


def _fitted(out: Mapping[str, Any], key: str, shape: tuple[int, ...]) -> Any:
    """A flat buffer serves any result that it has room for."""
    if (buffer := out.get(key)) is None or (given := shape_of(buffer)) == shape:
        return buffer
    values = math.prod(shape)
    if len(given) != 1 or given[0] < values:
        raise InputError(
            f"out[{key!r}] must be {list(shape)}, or flat with at least {values:,} values, "
            f"not {list(given)}"
        )
    return buffer[:values].reshape(shape)


def _buffer(out: Mapping[str, Any], extra: Planned) -> Any:
    """A list is no buffer, so that a whole result can be given back as `out`."""
    if extra.dtype == "list" or (buffer := _fitted(out, extra.key, extra.shape)) is None:
        return None
    if str(buffer.dtype).removeprefix("torch.") != extra.dtype:
        raise InputError(f"out[{extra.key!r}] must be {extra.dtype}, not {buffer.dtype}")
    return buffer


def _filled(extra: Planned, buffer: Any, pixels: Any) -> Any:
    """Without a buffer, it is an array of the pixels' library, on their device."""
    if extra.dtype == "list":
        extra.fill(lists := list[Any]())
        return lists
    if str(getattr(buffer, "device", "")) == "cpu" and hasattr(buffer, "new_empty"):
        extra.fill(buffer.numpy())
        return buffer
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

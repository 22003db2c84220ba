"""The way from a call's pixels to the library's kind of result, learnt from the library's own."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from fusegen.drop_in.images import typed
from fusegen.errors import UnsupportedError
from fusegen.ir.geometry import place
from fusegen.ir.pipeline import Filter, Resize
from fusegen.runtime.kernel import Kernel
from fusegen.runtime.model_inputs import pixel_key

Pack = Callable[[Any], Any]
Run = Callable[[Kernel, Any], Any]
"""From a kernel and pixels to an array, or to a dict of the model's inputs."""
_FLOAT_FILTERS = Filter.TORCH_FLOAT_BILINEAR, Filter.TORCH_FLOAT_BICUBIC


@dataclass(frozen=True)
class Route:
    kernel: Kernel
    run: Run
    pack: Pack
    resizes_floats: bool

    def __call__(self, pixels: Any, sizes: list[tuple[int, int]]) -> Any:
        for size in set(sizes) if self.resizes_floats else ():
            if any(each.after.width == 1 for each in place(self.kernel.program.pipeline, size)):
                raise UnsupportedError("torch resizes floats to a width of 1 by another rule")
        return self.pack(self.run(self.kernel, pixels))


def learnt(kernel_for: Callable[..., Kernel], run: Run, pixels: Any, theirs: Any) -> Route:
    """Return the route that gives `theirs` for a probe's pixels, or raise.

    Channels lie in memory as the library's do, since a convolution picks its algorithm by that.
    """
    kernel = kernel_for()
    pipeline = kernel.program.pipeline
    key = pixel_key(pipeline) if isinstance(theirs, Mapping) else None
    is_interleaved = not pipeline.view and _is_interleaved(theirs.get(key) if key else theirs)
    if is_interleaved:
        kernel, run = kernel_for(layout="NHWC"), _channels_first(run, key)
    ours = run(kernel, pixels)
    pack = _packer(theirs, ours)
    if not _same(pack(ours), theirs):
        raise UnsupportedError("for such a call the library's result is not the kernel's")
    floats = any(isinstance(s, Resize) and s.filter in _FLOAT_FILTERS for s in pipeline.steps)
    return Route(kernel, run, pack, floats)


def _is_interleaved(value: Any) -> bool:
    while isinstance(value, list | tuple) and value:
        value = value[0]
    array = np.asarray(value)
    return array.ndim > 2 and array.shape[-3] > 1 and array.strides[-3] == array.itemsize


def _channels_first(run: Run, key: str | None) -> Run:
    def moved(kernel: Kernel, pixels: Any) -> Any:
        result = run(kernel, pixels)
        array = (result[key] if key else result).swapaxes(-1, -2).swapaxes(-2, -3)
        return result | {key: array} if key else array

    return moved


def _packer(theirs: Any, ours: Any) -> Pack:
    """Return what gives values like `ours` the types of `theirs`. Lengths stay their own."""
    kind: Any = type(theirs)
    if isinstance(theirs, Mapping):
        if missing := theirs.keys() - ours.keys():
            raise UnsupportedError(f"the library also gives `{min(missing)}`")
        packs = {key: _packer(value, ours[key]) for key, value in theirs.items()}
        attributes = {name: each for name, each in vars(theirs).items() if name != "data"}

        def pack(values: Any) -> Any:
            features = object.__new__(kind)
            vars(features).update(attributes, data={k: f(values[k]) for k, f in packs.items()})
            return features

        return pack
    if isinstance(theirs, list | tuple) and theirs and len(ours):
        each = _packer(theirs[0], ours[0])
        return lambda values: kind([each(value) for value in values])
    if isinstance(theirs, int | float | np.generic):
        return kind  # type: ignore[no-any-return]
    if hasattr(theirs, "dtype") and theirs.dtype != object:
        return lambda values: typed(np.asarray(values), kind)
    raise UnsupportedError(f"for such a call the library gives a {kind.__name__} of its own")


def _same(ours: Any, theirs: Any) -> bool:
    if type(ours) is not type(theirs):
        return False
    if isinstance(theirs, Mapping):
        return all(_same(ours[key], theirs[key]) for key in theirs)
    if isinstance(theirs, list | tuple):
        return len(ours) == len(theirs) and all(map(_same, ours, theirs))
    a, b = np.asarray(ours), np.asarray(theirs)
    return (a.dtype, a.shape) == (b.dtype, b.shape) and a.tobytes() == b.tobytes()

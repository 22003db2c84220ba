"""The images of a call: their pixels, their forms, and noise of those forms."""

import sys
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from fusegen.errors import InputError, UnsupportedError
from fusegen.runtime.frames import is_pillow_image
from fusegen.runtime.loading.pillow import pixels_of

Size = tuple[int, int]
# Odd sizes, lying and standing. The last is for a pipeline that pads to a small size.
_PROBE_SIZES = (397, 271), (141, 331), (29, 37)
_MOST_CHANNELS = 4
_PILLOW_MODES = "1", "L", "LA", "P", "RGB", "RGBA", "CMYK", "YCbCr"


class Form(NamedTuple):
    """All that a library may tell images apart by, other than their sizes and values."""

    type: Any
    """That of an array or a tensor, or None for a Pillow image."""
    mode: str
    """Pillow's, or the order of the axes: "HW", "HWC" or "CHW"."""
    channels: int = 0
    is_transparent: bool = False
    """A Pillow image names a transparent colour."""
    is_interleaved: bool = False
    """The channels of a CHW image lie as those of an HWC one."""

    @property
    def is_rgb(self) -> bool:
        return self.channels == 3 or (self.mode == "RGB" and not self.is_transparent)


def form_of(image: Any) -> Form:
    if is_pillow_image(image):
        image.load()  # which may find a transparent colour
        if image.mode not in _PILLOW_MODES:
            raise UnsupportedError(f"an image has the mode {image.mode}")
        return Form(None, image.mode, is_transparent="transparency" in image.info)
    array = array_of(image)
    if array.ndim == 2:
        mode, (height, width), channels = "HW", array.shape, 1
    elif array.ndim != 3:
        raise UnsupportedError(f"an image has {array.ndim} axes")
    elif array.shape[0] <= _MOST_CHANNELS:
        mode, (channels, height, width) = "CHW", array.shape
    else:
        mode, (height, width, channels) = "HWC", array.shape
    if not 0 < channels <= _MOST_CHANNELS < min(height, width):
        raise UnsupportedError("an image's shape does not tell which axis has its channels")
    is_interleaved = mode == "CHW" and channels > 1 and array.strides[0] == 1
    return Form(type(image), mode, channels, is_interleaved=is_interleaved)


def array_of(thing: Any) -> Any:
    """Return the bytes of an array, or of a tensor on the CPU, in place."""
    kind = type(thing)
    if kind is not np.ndarray:
        package = kind.__module__.partition(".")[0]
        if (package, kind.__name__) not in (("torch", "Tensor"), ("torchvision", "Image")):
            raise UnsupportedError(f"an input is of the type {kind.__name__}")
        if not thing.is_cpu:
            raise UnsupportedError("on other devices than the CPU, torch has other arithmetic")
        thing = thing.detach().numpy()
    if thing.dtype != np.uint8:
        raise UnsupportedError(f"the pixels are {thing.dtype}, not uint8")
    return thing


def pixels(image: Any, form: Form) -> Any:
    """Return an RGB image as [H, W, 3] and a gray one as [H, W], where possible in place."""
    if form.type is None and form.mode in ("RGB", "L"):
        return pixels_of(image)
    if form.channels not in (1, 3):
        kind = f"{form.channels} channels" if form.type else f"the mode {form.mode}"
        raise UnsupportedError(f"an image has {kind}, and is not converted to RGB")
    array = array_of(image).transpose(1, 2, 0) if form.mode == "CHW" else array_of(image)
    return array[..., 0] if array.shape[2:] == (1,) else array


def noise(*shape: int) -> Any:
    return np.random.default_rng(shape).integers(0, 256, shape, np.uint8)


def probe(form: Form, size: Size, seed: int = 0) -> Any:
    """Return an image of noise."""
    array = noise(size[1], size[0], form.channels or 4) + np.uint8(seed)
    if form.type is None:
        image = sys.modules["PIL.Image"].fromarray(array)
        image = (image if "A" in form.mode else image.convert("RGB")).convert(form.mode)
        if form.is_transparent:
            image.info["transparency"] = image.getpixel((0, 0))
        return image
    if form.mode == "CHW":
        array = array.transpose(2, 0, 1)
        array = array if form.is_interleaved else array.copy()
    return typed(array[..., 0] if form.mode == "HW" else array, form.type)


def typed(array: Any, kind: Any) -> Any:
    """Return the array as a tensor of this class, or as it is."""
    if kind is np.ndarray:
        return array
    tensor = sys.modules["torch"].from_numpy(array)
    return tensor if type(tensor) is kind else tensor.as_subclass(kind)


def is_ragged(shape_of: Callable[[Any], Any], sizes: Sequence[Any]) -> bool:
    """Whether inputs of these sizes give results of several shapes, which a library may pad."""
    return len(distinct := set(sizes)) > 1 and len(set(map(shape_of, distinct))) > 1


def probe_sizes(shape_of: Callable[[Size], Any], own: Sequence[Size], ragged: bool) -> list[Size]:
    """Return two sizes that the kernel takes. A call's own are last, since they may not resize."""
    shapes = {}
    for size in dict.fromkeys((*_PROBE_SIZES, *own)):
        try:
            shapes[size] = shape_of(size)
        except InputError:
            if size in own:
                raise
    first, *others = shapes
    return [first, next((s for s in others if (shapes[s] != shapes[first]) == ragged), first)]

"""A live object belongs to the installed releases. Follow them, and check that on a probe image."""

import hashlib
import re
import sys
import warnings
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from fusegen import reference
from fusegen.discover.libraries.model import Library, LibraryModel
from fusegen.errors import InputError, UnsupportedError
from fusegen.ir.formats import PixelFormat
from fusegen.ir.formula import (
    HEIGHT,
    SOURCE_HEIGHT,
    SOURCE_WIDTH,
    WIDTH,
    Formula,
    if_less,
    substitute,
)
from fusegen.ir.geometry import Box, output_size
from fusegen.ir.inputs import ModelInputs
from fusegen.ir.pipeline import Color, Filter, Pipeline, Resize, SizeRule, Step
from fusegen.ir.views import Dim
from fusegen.reference.views import arrange
from fusegen.reference.walker import walk_items

Original = Callable[[Any, Box | None], Any]
"""From a Pillow image, and a pose model's box, to the model's tensor."""

# Odd sizes. The second is for a pipeline that pads to a size that the first exceeds.
_PROBES = (271, 397), (37, 29)
_TWO_PASS_FILTERS = {each for each in Filter if each.is_pillow} - {Filter.PILLOW_NEAREST}


def runner(thing: Any, backend: str | None, pipeline: Pipeline | None = None) -> Original:
    """Return what runs a processor or a transform. Patches, tiles and clips need their pipeline."""
    if not type(thing).__module__.startswith("transformers."):
        if backend != "torchvision":
            return lambda picture, _: thing(picture)
        to_tensor = sys.modules["torchvision.transforms.functional"].pil_to_tensor
        return lambda picture, _: thing(to_tensor(picture))
    kind = type(thing).__name__
    extra: dict[str, Any] = {"apply_ocr": False} if kind.startswith("LayoutLM") else {}

    view, origin = (pipeline.view, pipeline.origin) if pipeline else (None, None)
    inputs = (origin and origin.inputs) or ModelInputs("pixel_values")
    batch_axes = (not view or view.stacks) + (inputs.samples == "padded")

    def run(picture: Any, box: Box | None) -> Any:
        if kind.startswith("VitPose"):
            x0, y0, x1, y1 = box or (0, 0, *picture.size)
            extra["boxes"] = [[[x0, y0, x1 - x0, y1 - y0]]]
        if view and view.takes_clips:
            picture = [np.stack([np.asarray(picture)] * _frames(pipeline))]
            extra["do_sample_frames"] = False
        tensors = "np" if backend == "pillow" else "pt"
        outputs = thing(picture, return_tensors=tensors, **extra)
        return np.asarray(outputs[inputs.pixel_key])[(0,) * batch_axes]

    return run


def followed(model: LibraryModel, pipeline: Pipeline, backend: str | None) -> Pipeline:
    """Return the pipeline as the installed releases run it, or refuse."""
    import PIL

    pipeline = in_pillows_order(pipeline, PIL.__version__)
    if (torch := sys.modules.get("torch")) and torch.get_num_threads() > 1:
        pipeline = on_several_threads(pipeline)
    run = runner(model.original, backend, pipeline)
    format = PixelFormat.GRAY if pipeline.color is Color.GRAY else PixelFormat.RGB
    _first_equal(model, run, format, [pipeline])
    if not (pipeline.alpha_over_white and pipeline.origin):
        return pipeline
    origin = replace(pipeline.origin, keeps_alpha=False)
    dropping = replace(pipeline, alpha_over_white=False, origin=origin)
    return _first_equal(model, run, PixelFormat.RGBA, [pipeline, dropping])


def on_several_threads(pipeline: Pipeline) -> Pipeline:
    """With them, torch has another float bilinear resize without antialiasing."""
    steps = (
        replace(step, filter=Filter.TORCH_FLOAT_ALIASED_BILINEAR)
        if isinstance(step, Resize) and step.filter is Filter.TORCH_SERIAL_ALIASED_BILINEAR
        else step
        for step in pipeline.steps
    )
    return replace(pipeline, steps=tuple(steps))


def in_pillows_order(pipeline: Pipeline, version: str) -> Pipeline:
    """From 12.2 on, Pillow sometimes resizes the height first. That is two resizes.

    Otherwise the first does all the work and the second none, which keeps the usual case quick.
    """
    release = tuple(map(int, re.findall(r"\d+", version)[:2]))
    if release < (12, 2):
        return pipeline
    return replace(pipeline, steps=tuple(_in_two_passes(pipeline.steps, release >= (13,))))


def _in_two_passes(steps: tuple[Step, ...], by_shrinking: bool) -> Iterator[Step]:
    entering: dict[Any, Formula] = {WIDTH: SOURCE_WIDTH, HEIGHT: SOURCE_HEIGHT}
    for step in steps:
        if not isinstance(size := getattr(step, "size", None), SizeRule):
            yield step
            continue
        width, height = (substitute(side, entering) for side in (size.width, size.height))
        entering = {WIDTH: width, HEIGHT: height}
        if not (isinstance(step, Resize) and step.filter in _TWO_PASS_FILTERS):
            yield step
            continue
        bound = size.height + 2 * (WIDTH - size.width) if by_shrinking else 100 * WIDTH
        first = if_less(size.height, HEIGHT, if_less(bound, HEIGHT, WIDTH, size.width), size.width)
        yield Resize(SizeRule(first, size.height, size.words), step.filter)
        words = "that size, where Pillow resized only the height first"
        yield Resize(SizeRule(width, HEIGHT, words), step.filter)


def _first_equal(
    model: LibraryModel, run: Original, format: PixelFormat, pipelines: list[Pipeline]
) -> Pipeline:
    from PIL import Image

    sizes = [size for size in _PROBES if _takes(pipelines[0], size)]
    if not sizes:
        return pipelines[0]
    shape = (*sizes[0][::-1], format.bands)[: 2 if format.bands == 1 else 3]
    noise = hashlib.shake_128(b"probe").digest(int(np.prod(shape)))
    image = np.frombuffer(noise, np.uint8).reshape(shape)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            theirs = np.asarray(run(Image.fromarray(image), None))
    except Exception as error:  # The library's code may raise anything.
        raise UnsupportedError(
            f"{_named(model)} fails on a probe image in {format.name}, so fusegen cannot check "
            f"that it computes the same: {type(error).__name__}: {error}"
        ) from error
    for pipeline in pipelines:
        if np.array_equal(_ours(pipeline, image, format), theirs):
            return pipeline
    remedy = (
        "load the model's folder instead"
        if model.library is Library.TRANSFORMERS
        else "install them, or resize Pillow images and not tensors"
    )
    raise UnsupportedError(
        f"{_named(model)} gives another tensor than fusegen for a probe image in {format.name}; "
        f"for the tensor of the releases that docs/libraries.md names, {remedy}"
    )


def _frames(pipeline: Pipeline | None) -> int:
    """A probe's clip is one group of frames."""
    return (
        (pipeline.view.lengths[Dim.FRAME] or 1)
        if pipeline and pipeline.takes_clips and pipeline.view
        else 1
    )


def _ours(pipeline: Pipeline, image: Any, format: PixelFormat) -> Any:
    if not (pipeline.view and pipeline.takes_clips):
        return reference.run(pipeline, image, format)
    frames = _frames(pipeline)
    items = walk_items(reference.OPERATIONS, pipeline, image, format, None, frames=frames)
    return arrange(pipeline, [[items] * frames])[0 if pipeline.view.stacks else ...]


def _takes(pipeline: Pipeline, size: tuple[int, int]) -> bool:
    try:
        # The reference would fill the memory with a huge result.
        return bool(np.prod(output_size(pipeline, size, frames=_frames(pipeline))) < 1 << 25)
    except InputError:
        return False


def _named(model: LibraryModel) -> str:
    package = type(model.original).__module__.partition(".")[0]
    version = getattr(sys.modules.get(package), "__version__", "")
    return f"{type(model.original).__name__} of {package} {version}".strip()

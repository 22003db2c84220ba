"""A list of samples, each a list of images, as transformers' processors take it."""

from collections.abc import Callable, Mapping, Sequence
from itertools import accumulate, pairwise
from typing import Any

from fusegen.errors import InputError
from fusegen.ir.pipeline import Pipeline
from fusegen.runtime import model_inputs
from fusegen.runtime.extras import Queries, planned
from fusegen.runtime.frames import Frame, is_one_image
from fusegen.runtime.units import Loaded, Unit


def flattened(pipeline: Pipeline, given: Frame, boxes: Any) -> tuple[Frame, list[int]]:
    """Return all the images. If the model keeps samples apart, return how many each has, too."""

    def is_sample(thing: Any) -> bool:
        is_list = isinstance(thing, list | tuple) and not is_one_image(thing, given.format)
        return is_list or getattr(thing, "ndim", None) == 4

    samples, origin = given.pixels, pipeline.origin
    if pipeline.takes_clips or not (origin and origin.codebase == "transformers"):
        return given, []
    if not (isinstance(samples, list | tuple) and samples and all(map(is_sample, samples))):
        return given, []
    if boxes is not None:
        raise InputError("boxes go with a flat list of images, not with a list of samples")
    counts, rule = list(map(len, samples)), origin.inputs and origin.inputs.samples
    if rule == "single" and max(counts) > 1:
        raise InputError(
            "this model cuts no tiles where a sample has several images, which fusegen does not "
            "follow; use the library for such samples"
        )
    images = [image for sample in samples for image in sample]
    return given._replace(pixels=images), counts if rule == "padded" and len(counts) > 1 else []


def compute(
    kernel: Queries,
    loaded: Loaded,
    units: Sequence[Unit],
    counts: Sequence[int],
    run: Callable[..., object],
    out: Mapping[str, Any] | None,
    stream: Any,
) -> dict[str, Any]:
    """Return the inputs, with zeros after each shorter sample. `run` is `Kernel._run_loaded`."""
    parts = [slice(*ends) for ends in pairwise([0, *accumulate(counts)])]
    shapes = [kernel.batch_shape(units[part]) for part in parts if units[part]]
    if len({shape[1:] for shape in shapes}) > 1:
        raise InputError("these samples give images of different sizes; give one at a time")
    if stream is not None and (len(set(shapes)) > 1 or 0 in counts):
        raise InputError("samples of different lengths are padded on the current stream; use that")
    shape, quantization = (len(parts), *max(shapes)), kernel.program.quantization

    def run_each(pixels: Any) -> Any:
        pixels = loaded.empty(shape, kernel.program.dtype) if pixels is None else pixels
        for index, part in enumerate(parts):
            sample = model_inputs.sample_of(pixels, index)
            if rows := kernel.batch_shape(units[part])[0] if units[part] else 0:
                run(Loaded(loaded.frames[part]), None, sample[:rows], stream)
            sample[rows:] = quantization.zero_point if quantization else 0
        return pixels

    extras = planned(kernel, [units[part] for part in parts], shape)
    return model_inputs.assembled(kernel, shape, extras, run_each, out)

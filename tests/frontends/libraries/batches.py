"""What `Kernel.model_inputs` gives, from the NumPy reference: nothing is compiled."""

import hashlib
from dataclasses import replace
from pathlib import Path

import numpy as np

from fusegen import reference
from fusegen.discover.libraries.model import Library, LibraryModel
from fusegen.ir.encoding import encode
from fusegen.ir.formats import PixelFormat
from fusegen.ir.formula import evaluate
from fusegen.ir.geometry import Size, item_count, variables_for
from fusegen.reference.views import arrange, padded
from fusegen.reference.walker import walk_items
from fusegen.resolve import resolve_image
from fusegen.runtime import model_inputs
from fusegen.runtime.units import Unit


def model_of(values):
    is_video = "video_processor_type" in values
    return LibraryModel(Path("model"), Library.TRANSFORMERS, values, is_video=is_video)


def noise(shape):
    """An image of (height, width), or a clip of (frames, height, width)."""
    content = hashlib.shake_128(repr(list(shape)).encode()).digest(int(np.prod(shape)) * 3)
    return np.frombuffer(content, np.uint8).reshape(*shape, 3).copy()


def digests(inputs):
    """Adding 0 turns -0.0 into 0.0."""

    def digest(value):
        if isinstance(value, list):
            return [list(map(int, each)) for each in value]
        array = np.asarray(value)
        content = np.ascontiguousarray(array + array.dtype.type(0))
        return f"{array.dtype}{list(array.shape)} {hashlib.sha256(content).hexdigest()[:12]}"

    return {key: digest(inputs[key]) for key in sorted(inputs)}


class _Queries:
    def __init__(self, pipeline, shape):
        self.program, self._shape = encode(pipeline), shape

    def batch_shape(self, units):
        return self._shape

    def measures(self, width, height, box=None, *, frames=1):
        pipeline, size = self.program.pipeline, (width, height)
        variables = variables_for(pipeline, size, box, frames)
        values = {each.name: int(evaluate(each.value, variables)) for each in pipeline.measures}
        return values | {"items": item_count(pipeline, size, box, frames)}


def tokens_of(values, size):
    """`values` are both the image processor's settings and the whole processor's."""
    pipeline = resolve_image(replace(model_of(values), processor=values)).pipeline
    return _Queries(pipeline, None).measures(*size)["tokens"]


def by_reference(pipeline, arrays):
    clips = [array if pipeline.takes_clips else array[None] for array in arrays]
    units = [Unit(Size(*clip.shape[2:0:-1]), None, len(clip)) for clip in clips]

    def items(frame, count):
        return walk_items(
            reference.OPERATIONS, pipeline, frame, PixelFormat.RGB, None, frames=count
        )

    if pipeline.view:
        pixels = arrange(pipeline, [[items(frame, len(clip)) for frame in clip] for clip in clips])
    else:
        tensors = [reference.run(pipeline, array, PixelFormat.RGB) for array in arrays]
        largest = np.max([tensor.shape for tensor in tensors], axis=0)
        pixels = np.stack([padded(tensor, largest, (0,)) for tensor in tensors])
    return model_inputs.compute(_Queries(pipeline, pixels.shape), units, lambda _: pixels, None)

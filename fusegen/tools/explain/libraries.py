"""How a library's tensor differs from its other backend's, and from the usual port to OpenCV."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from fusegen.discover.libraries.model import LibraryModel
from fusegen.errors import FusegenError
from fusegen.ir import pipeline as ir
from fusegen.ir.pipeline import Filter, Pipeline
from fusegen.resolve import ImageJob, resolve_image
from fusegen.tools.explain.comparison import Measurement, measure, tensor
from fusegen.tools.explain.samples import Sample

INPUT_NOTE = (
    "an array is read as BGR, as for every model, and the kernel orders the channels as the model "
    'wants them; for an RGB array give format="RGB". Pillow images and files are read as they are'
)
_OPENCV_FILTERS = {
    "nearest": Filter.NEAREST,
    "box": Filter.AREA,
    "bicubic": Filter.BICUBIC,
    "lanczos": Filter.LANCZOS,
}


@dataclass(frozen=True)
class Alternative:
    words: str
    effect: Measurement


def alternatives(job: ImageJob, sample: Sample) -> list[Alternative]:
    expected, found = tensor(job.pipeline, sample), []
    for words, pipeline in _pipelines(job):
        try:
            found.append(Alternative(words, measure(job.pipeline, expected, pipeline, sample)))
        except FusegenError:
            continue
    return found


def _pipelines(job: ImageJob) -> Iterator[tuple[str, Pipeline]]:
    assert isinstance(job.model, LibraryModel)
    for backend in "torchvision", "pillow":
        try:
            model, options = replace(job.model, backend=None), job.options.changed(backend=backend)
            pipeline = resolve_image(model, options).pipeline
        except FusegenError:
            continue
        if pipeline.steps != job.pipeline.steps:
            yield f"The {backend} backend", pipeline
    steps = tuple(map(_in_opencv, job.pipeline.steps))
    if steps != job.pipeline.steps:
        words = "A hand-written version in OpenCV, with the same sizes and the filter of that name"
        yield words, replace(job.pipeline, steps=steps)


def _in_opencv(step: ir.Step) -> ir.Step:
    if isinstance(step, ir.Resize) and step.filter.stretches:
        name = step.filter.value.split()[-1]
        return replace(step, filter=_OPENCV_FILTERS.get(name, Filter.BILINEAR))
    return replace(step, scipy=False) if isinstance(step, ir.Warp) else step

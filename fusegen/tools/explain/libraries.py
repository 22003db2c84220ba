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
    'say whether a colour array is format="RGB" or "BGR"; only for Ultralytics is it read as BGR '
    "by default. The kernel orders the channels as the model wants them, and Pillow images and "
    "files need no format"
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
            model = replace(job.model, backend=None, original=None)
            pipeline = resolve_image(model, job.options.changed(backend=backend)).pipeline
        except FusegenError:
            continue
        if _arithmetic(pipeline) != _arithmetic(job.pipeline):
            yield f"The {backend} backend", pipeline
    steps = tuple(map(_in_opencv, job.pipeline.steps))
    if steps != job.pipeline.steps:
        words = "A hand-written version in OpenCV, with the same sizes and the filter of that name"
        yield words, replace(job.pipeline, steps=steps)


def _arithmetic(pipeline: Pipeline) -> set[object]:
    """A live object's pipeline may have two steps for one resize."""
    return {step.filter if isinstance(step, ir.Resize) else step for step in pipeline.steps}


def _in_opencv(step: ir.Step) -> ir.Step:
    if isinstance(step, ir.Resize) and not step.filter.is_opencv:
        name = step.filter.value.split()[-1]
        return replace(step, filter=_OPENCV_FILTERS.get(name, Filter.BILINEAR))
    return replace(step, scipy=False) if isinstance(step, ir.Warp) else step

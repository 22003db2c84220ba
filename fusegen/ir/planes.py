"""A pipeline for colour images whose steps treat every channel alike, as one for gray images."""

from dataclasses import replace

from fusegen.ir.pipeline import Color, Luma, Normalize, Pad, Pipeline, Step, ToGray, Warp


def changes_gray(pipeline: Pipeline) -> bool:
    """Whether three equal channels may come out darker: torchvision's weights add up to 0.9999."""
    return any(isinstance(step, ToGray) and step.luma is not Luma.PILLOW for step in pipeline.steps)


def with_one_plane(pipeline: Pipeline) -> Pipeline:
    """A gray image passes ToGray unchanged, or repeated if that gives three channels."""
    steps = tuple(step for step in pipeline.steps if not isinstance(step, ToGray))
    if any(isinstance(step, ToGray) and step.channels == 3 for step in pipeline.steps):
        return replace(pipeline, steps=steps)
    return replace(pipeline, color=Color.GRAY, steps=tuple(map(for_one_plane, steps)))


def for_one_plane(step: Step) -> Step:
    if isinstance(step, Normalize):
        return replace(step, mean=step.mean[:1], std=step.std[:1])
    return replace(step, value=step.value[:1]) if isinstance(step, Pad | Warp) else step

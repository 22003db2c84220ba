"""A pipeline for colour images whose steps treat every channel alike, as one for gray images."""

from dataclasses import replace

from fusegen.ir.pipeline import Color, Normalize, Pad, Pipeline, Step, Warp


def with_one_plane(pipeline: Pipeline) -> Pipeline:
    return replace(pipeline, color=Color.GRAY, steps=tuple(map(for_one_plane, pipeline.steps)))


def for_one_plane(step: Step) -> Step:
    if isinstance(step, Normalize):
        return replace(step, mean=step.mean[:1], std=step.std[:1])
    return replace(step, value=step.value[:1]) if isinstance(step, Pad | Warp) else step

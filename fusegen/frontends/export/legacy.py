"""Passes that MMDeploy 0.x shares between codebases, most of them about MultiScaleFlipAug."""

from collections.abc import Iterator

from fusegen.frontends.export import steps as passes
from fusegen.frontends.export.steps import Step

TEST_PIPELINE = "data.test.pipeline"


def inner(wrapper: Step) -> list[Step]:
    return passes.checked(passes.required(wrapper, "transforms"), wrapper["type"])


def second_step(steps: list[Step]) -> Step:
    """Return the step that a static export edits."""
    if len(steps) < 2:
        raise passes.unexportable("a static export needs a step after the load")
    return steps[1]


def all_steps(steps: list[Step]) -> Iterator[Step]:
    for step in steps:
        yield step
        if step["type"] == "MultiScaleFlipAug":
            yield from all_steps(inner(step))


def bundle_tensors(steps: list[Step]) -> None:
    for step in all_steps(steps):
        if step["type"] == "ImageToTensor":
            passes.replace(step, type="DefaultFormatBundle")


def finish(steps: list[Step]) -> list[Step]:
    """Flatten the wrapper and drop what only training needs."""
    if steps and "transforms" in steps[-1]:
        wrapper = steps[-1]
        steps = [steps[0], *inner(wrapper)]
        for resize in passes.of_type(steps, "Resize"):
            scale = passes.required(wrapper, "img_scale")
            if not isinstance(scale, list):
                raise passes.unexportable(f"`img_scale` of {wrapper['type']} is {scale!r}")
            resize["size"] = scale[::-1]
            resize.pop("img_scale", None)
    steps = passes.without(steps, "Random", "RescaleToZeroOne")
    passes.rename_lq_to_img(steps)
    for step in passes.of_type(steps, "Collect"):
        passes.add_meta_keys(step)
    return steps

"""mmrotate."""

from collections.abc import Iterable

from fusegen.frontends.export import legacy, steps as passes
from fusegen.frontends.export.options import Shape
from fusegen.frontends.export.steps import Step, Values


def export(values: Values, shape: Shape | None) -> list[Step]:
    steps = passes.pipeline(values, "test_pipeline")
    if shape:
        for step in passes.of_type(steps, "Resize", "mmdet.Resize"):
            step.update(keep_ratio=False, scale=list(shape))
    _replace_rotated_resize(steps)
    for step in steps:
        step["type"] = step["type"].split(".", 1)[-1]
    passes.replace_centred_pad(steps)
    steps = passes.without(steps, "Random", "Annotation")
    passes.collect(steps, "PackDetInputs")
    passes.rename_scale_to_size(steps)
    return passes.with_detector_tail(steps, passes.section(values, "model.data_preprocessor"))


def export_legacy(values: Values, shape: Shape | None) -> list[Step]:
    steps = passes.pipeline(values, legacy.TEST_PIPELINE)
    if shape:
        wrapper = legacy.second_step(steps)
        wrapper["img_scale"] = list(shape)
        for pad in passes.of_type(legacy.inner(wrapper), "Pad"):
            if "size_divisor" in pad:
                pad["size_divisor"] = 1
    legacy.bundle_tensors(steps)
    _replace_rotated_resize(legacy.all_steps(steps))
    return legacy.finish(steps)


def _replace_rotated_resize(steps: Iterable[Step]) -> None:
    for step in steps:
        if step["type"] == "RResize":
            step["type"] = "Resize"
            step.setdefault("keep_ratio", True)

"""mmdetection: boxes, instances and panoptic alike."""

from fusegen.frontends.export import legacy, steps as passes
from fusegen.frontends.export.options import Shape
from fusegen.frontends.export.steps import Step, Values


def export(values: Values, shape: Shape | None) -> list[Step]:
    steps = edit_steps(values, shape)
    preprocessor = passes.section(values, "model.data_preprocessor")
    return passes.with_detector_tail(passes.without(steps, "Random", "Annotation"), preprocessor)


def edit_steps(values: Values, shape: Shape | None) -> list[Step]:
    """Translate the test pipeline to SDK transforms. Training-only steps stay as they are."""
    steps = passes.pipeline(values, "test_pipeline")
    if shape:
        _fix_shape(steps, shape)
    steps = [step for step in steps if step["type"] != "LoadAnnotations"]
    passes.replace_centred_pad(steps)

    kept = passes.without(steps, "Random", "Annotation")
    for step in kept:
        step["type"] = step["type"].removeprefix("mmdet.")
        if "PackDetInputs" in step["type"]:
            passes.collect([step], step["type"], ["pad_param"])
    passes.rename_scale_to_size(kept)
    return steps


def _fix_shape(steps: list[Step], shape: Shape) -> None:
    for step in steps:
        if step["type"] == "Resize":
            step.update(keep_ratio=False, scale=list(shape))
        elif step["type"] in ("YOLOv5KeepRatioResize", "LetterResize"):
            step["scale"] = list(shape)
        elif step["type"] == "Pad" and "size" in step:
            step["size"] = list(shape)


def export_legacy(values: Values, shape: Shape | None) -> list[Step]:
    steps = passes.pipeline(values, legacy.TEST_PIPELINE)
    if shape:
        wrapper = legacy.second_step(steps)
        wrapper["img_scale"] = list(shape)
        for step in legacy.inner(wrapper):
            if step["type"] == "Resize":
                step["keep_ratio"] = False
            elif step["type"] == "Pad" and not step.get("pad_to_square"):
                step.update({"size_divisor": 1} if "size_divisor" in step else {"size": [*shape]})
    legacy.bundle_tensors(steps)
    return legacy.finish(steps)

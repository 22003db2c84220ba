"""mmagic and mmediting: super-resolution and the other restorers."""

from fusegen.frontends.export import legacy, steps as passes
from fusegen.frontends.export.options import Shape
from fusegen.frontends.export.steps import Step, Values

_GROUND_TRUTH = ("gt", "gt_path")


def export(values: Values, shape: Shape | None) -> list[Step]:
    fall_back = "test_pipeline" not in values and "val_pipeline" in values
    steps = passes.pipeline(values, "val_pipeline" if fall_back else "test_pipeline")
    steps = _input_only(steps, shape, "img")
    preprocessor = passes.clone(passes.section(values, "model.data_preprocessor"))
    steps[1:1] = passes.checked([preprocessor, passes.image_to_tensor()], "the data preprocessor")
    passes.rename_lq_to_img(steps)
    for step in passes.of_type(steps, "DataPreprocessor"):
        step["type"] = "Normalize"
        step.setdefault("to_rgb", False)
    passes.collect(steps, "PackInputs")
    return steps


def export_legacy(values: Values, shape: Shape | None) -> list[Step]:
    steps = _input_only(passes.pipeline(values, "test_pipeline"), shape, "lq")
    for step in passes.of_type(steps, "Normalize"):
        if "std" in step:
            step["std"] = [255, 255, 255]
    return legacy.finish(steps)


def _input_only(steps: list[Step], shape: Shape | None, image_key: str) -> list[Step]:
    """Take the ground truth out of a pipeline that loads it beside the input."""
    if shape:
        steps.insert(1, {"type": "Resize", "scale": list(shape), "keys": [image_key]})
    for step in steps:
        for key in ("keys", "meta_keys"):
            # A single name passes through, unless MMDeploy would try to remove from it.
            lone = isinstance(step.get(key), str) and "gt" not in step[key]
            if key in step and not lone:
                step[key] = [name for name in passes.names(step, key) if name not in _GROUND_TRUTH]
    return [s for s in steps if s.get("key") not in _GROUND_TRUTH and s.get("keys") != []]

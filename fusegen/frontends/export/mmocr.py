"""mmocr's text detectors and recognisers."""

from fusegen.frontends.export import legacy, steps as passes
from fusegen.frontends.export.options import Shape
from fusegen.frontends.export.steps import Step, Values

_TEST_PIPELINE = "test_dataloader.dataset.pipeline"


def export_detector(values: Values, shape: Shape | None) -> list[Step]:
    steps = passes.pipeline(values, _TEST_PIPELINE)
    for step in passes.of_type(steps, "PackTextDetInputs"):
        passes.required(step, "meta_keys")
        step["meta_keys"] = [key for key in passes.names(step, "meta_keys") if key != "instances"]
    if shape:
        for step in passes.of_type(steps, "Resize", "ShortScaleAspectJitter"):
            passes.replace(step, type="Resize", scale=list(shape), keep_ratio=False)
    model = passes.section(values, "model")
    wraps = model.get("type") == "MMDetWrapper" and "data_preprocessor" not in model
    preprocessor = "model.cfg.data_preprocessor" if wraps else "model.data_preprocessor"
    return _finish(steps, "PackTextDetInputs", passes.section(values, preprocessor))


def export_recogniser(values: Values, _shape: Shape | None) -> list[Step]:
    # MMDeploy applies the input shape to this list, and then exports the other.
    passes.lookup(values, "test_pipeline")
    steps = passes.pipeline(values, _TEST_PIPELINE)
    return _finish(steps, "PackTextRecogInputs", passes.section(values, "model.data_preprocessor"))


def _finish(steps: list[Step], packer: str, preprocessor: Values) -> list[Step]:
    steps = passes.without(steps, "Random", "Annotation")
    passes.collect(steps, packer)
    passes.rename_scale_to_size(steps)
    return passes.with_detector_tail(steps, preprocessor)


def export_legacy_detector(values: Values, shape: Shape | None) -> list[Step]:
    steps = _legacy_steps(values)
    if shape:
        wrapper = legacy.second_step(steps)
        wrapper["img_scale"] = list(shape)
        legacy.inner(wrapper)[0].update(keep_ratio=False, img_scale=list(shape))
    return legacy.finish(steps)


def export_legacy_recogniser(values: Values, shape: Shape | None) -> list[Step]:
    steps = _legacy_steps(values)
    if shape:
        width, height = shape
        second = legacy.second_step(steps)
        if "transforms" not in second:
            second.update(height=height, min_width=width, max_width=width, keep_aspect_ratio=False)
        elif (first := legacy.inner(second)[0])["type"] == "ResizeOCR":
            first.update(height=height, max_width=width)
        else:
            raise passes.unexportable(
                f"{second['type']} begins with {first['type']}, not ResizeOCR"
            )
    return legacy.finish(steps)


def _legacy_steps(values: Values) -> list[Step]:
    test_set = passes.section(values, "data.test")
    members = test_set.get("datasets")
    if test_set.get("type") == "ConcatDataset" and isinstance(members, list) and members:
        steps = passes.pipeline(members[0], "pipeline")
    else:
        steps = passes.pipeline(values, legacy.TEST_PIPELINE)
    legacy.bundle_tensors(steps)
    return steps

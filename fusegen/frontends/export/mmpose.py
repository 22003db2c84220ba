"""mmpose."""

from typing import Any

from fusegen.frontends.export import legacy, steps as passes
from fusegen.frontends.export.options import Shape
from fusegen.frontends.export.steps import Step, Values

_META_KEYS = (
    *("bbox_score", "center", "img_norm_cfg", "img_shape", "ori_shape", "pad_shape", "scale"),
    "scale_factor",
)
_BOX_PADDING = 1.25


def export(values: Values, shape: Shape | None) -> list[Step]:
    steps = passes.pipeline(values, "test_dataloader.dataset.pipeline")
    passes.lookup(values, "model.test_cfg")
    codec = passes.lookup(values, "codec")
    last_codec = {"codec": codec[-1] if isinstance(codec, list) and codec else codec}
    size = shape or passes.lookup(last_codec, "codec.input_size")

    steps[0] = {"type": "LoadImageFromFile"}
    steps = [step for step in steps if step["type"] != "PackPoseInputs"]
    for step in passes.of_type(steps, "GetBBoxCenterScale"):
        step.update(type="TopDownGetBboxCenterScale", padding=_BOX_PADDING, image_size=size)
    for step in passes.of_type(steps, "TopdownAffine"):
        passes.required(step, "input_size")
        step.update(type="TopDownAffine", image_size=size)
        del step["input_size"]

    preprocessor = passes.section(values, "model.data_preprocessor")
    for key in ("mean", "std"):
        passes.required(preprocessor, key)
    collect = {"type": "Collect", "keys": ["img"], "meta_keys": list(_META_KEYS)}
    return [*steps, passes.normalize(preprocessor), passes.image_to_tensor(), collect]


def export_legacy(values: Values, shape: Shape | None) -> list[Step]:
    size = shape or passes.lookup(values, "data_cfg.image_size")
    remaining = iter(passes.pipeline(values, legacy.TEST_PIPELINE))
    steps: list[Step] = []
    channel_order = "rgb"
    for step in remaining:
        if step["type"] == "ToTensor":
            steps += [_normalize(next(remaining, None), channel_order), passes.image_to_tensor()]
            continue
        if step["type"] == "LoadImageFromFile":
            channel_order = step.get("channel_order", channel_order)
        elif step["type"] in ("TopDownAffine", "TopDownGetBboxCenterScale"):
            step["image_size"] = size
        steps.append(step)
    return legacy.finish(steps)


def _normalize(step: Step | None, channel_order: str) -> Step:
    """Fold ToTensor's division by 255 into the NormalizeTensor that follows it."""
    if step is None or step["type"] != "NormalizeTensor":
        raise passes.unexportable("ToTensor is not followed by NormalizeTensor")
    scaled = {key: _times_255(passes.required(step, key)) for key in ("mean", "std")}
    return step | {"type": "Normalize", "to_rgb": channel_order == "rgb"} | scaled


def _times_255(numbers: Any) -> list[float]:
    if not isinstance(numbers, list) or not all(isinstance(n, (int, float)) for n in numbers):
        raise passes.unexportable(f"NormalizeTensor has {numbers!r} for a list of numbers")
    return [number * 255 for number in numbers]

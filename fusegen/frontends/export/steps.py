"""Passes over a list of transforms that several codebases' exporters share."""

from collections.abc import Iterable
from typing import Any

from fusegen.errors import UnsupportedError

Step = dict[str, Any]
Values = dict[str, Any]

STANDARD_META_KEYS = (
    *("filename", "ori_filename", "ori_shape", "img_shape", "pad_shape", "scale_factor"),
    *("flip", "flip_direction", "img_norm_cfg", "valid_ratio"),
)


def unexportable(cause: str) -> UnsupportedError:
    return UnsupportedError(f"MMDeploy cannot export it: {cause}")


def lookup(values: Values, dotted: str) -> Any:
    """Return a value that the exporter requires, such as `model.data_preprocessor`."""
    value: Any = values
    for key in dotted.split("."):
        if not isinstance(value, dict) or value.get(key) is None:
            raise unexportable(f"the config has no `{dotted}`")
        value = value[key]
    return value


def section(values: Values, dotted: str) -> Values:
    value = lookup(values, dotted)
    if not isinstance(value, dict):
        raise unexportable(f"`{dotted}` is not a dict")
    return value


def pipeline(values: Values, dotted: str) -> list[Step]:
    """Return a copy of a list of transforms, for the passes to edit."""
    return checked(clone(lookup(values, dotted)), f"`{dotted}`")


def checked(steps: Any, name: str) -> list[Step]:
    if not isinstance(steps, list) or not steps:
        raise unexportable(f"{name} is not a list of transforms")
    for number, step in enumerate(steps, 1):
        if not isinstance(step, dict) or not isinstance(step.get("type"), str):
            raise unexportable(f"step {number} of {name} is not a dict with a `type`")
    return steps


def clone(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: clone(item) for key, item in value.items()}
    return [clone(item) for item in value] if isinstance(value, (list, tuple)) else value


def required(step: Step, key: str) -> Any:
    if key not in step:
        raise unexportable(f"{step.get('type', 'the data preprocessor')} has no `{key}`")
    return step[key]


def names(step: Step, key: str) -> list[str]:
    """Return `keys` or `meta_keys`, which may be absent."""
    value = step.get(key) or []
    if not isinstance(value, list) or not all(isinstance(name, str) for name in value):
        raise unexportable(f"`{key}` of {step['type']} is not a list of names")
    return value


def of_type(steps: list[Step], *types: str) -> list[Step]:
    return [step for step in steps if step["type"] in types]


def without(steps: list[Step], *fragments: str) -> list[Step]:
    """Drop each step whose type contains one of the fragments."""
    return [step for step in steps if not any(part in step["type"] for part in fragments)]


def replace(step: Step, **settings: Any) -> None:
    step.clear()
    step.update(settings)


def load_first(steps: list[Step]) -> list[Step]:
    if steps[0]["type"] == "LoadImageFromFile":
        return steps
    return [{"type": "LoadImageFromFile"}, *steps]


def add_meta_keys(step: Step, extra: Iterable[str] = ()) -> None:
    step["meta_keys"] = sorted({*STANDARD_META_KEYS, *extra, *names(step, "meta_keys")})


def collect(steps: list[Step], packer: str, extra_meta_keys: Iterable[str] = ()) -> None:
    """Turn a codebase's packing step into the SDK's Collect."""
    for step in of_type(steps, packer):
        add_meta_keys(step, extra_meta_keys)
        step.update(type="Collect", keys=["img"])


def rename_scale_to_size(steps: list[Step]) -> None:
    for step in of_type(steps, "Resize"):
        step["size"] = required(step, "scale")
        del step["scale"]


def rename_lq_to_img(steps: list[Step]) -> None:
    """The SDK's image is always `img`; restorers call theirs `lq`, for low quality."""
    for step in steps:
        if step.get("keys") == ["lq"]:
            step["keys"] = ["img"]
        if step.get("key") == "lq":
            step["key"] = "img"


def normalize(preprocessor: Values, swap_key: str = "bgr_to_rgb") -> Step:
    return {
        "type": "Normalize",
        "to_rgb": preprocessor.get(swap_key, False),
        "mean": preprocessor.get("mean", [0, 0, 0]),
        "std": preprocessor.get("std", [1, 1, 1]),
    }


def image_to_tensor() -> Step:
    return {"type": "ImageToTensor", "keys": ["img"]}


def with_detector_tail(steps: list[Step], preprocessor: Values) -> list[Step]:
    """Insert a detector's data preprocessor as transforms, before the last step."""
    pad = {"type": "Pad", "size_divisor": preprocessor.get("pad_size_divisor", 1)}
    return [*steps[:-1], normalize(preprocessor), pad, {"type": "DefaultFormatBundle"}, *steps[-1:]]


def replace_centred_pad(steps: list[Step]) -> None:
    """In test mode, CenterNet's RandomCenterCropPad only pads."""
    for step in of_type(steps, "RandomCenterCropPad"):
        mode = required(step, "test_pad_mode")
        if isinstance(mode, list) and len(mode) > 1 and mode[0] == "logical_or":
            extra = required(step, "test_pad_add_pix")
            replace(step, type="Pad", logical_or_val=mode[1], add_pix_val=extra)

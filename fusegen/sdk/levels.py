"""What a network's weights expect of each pixel, by an export's transforms or by a pipeline.

Each function returns facts by name, such as "mean", so that two sources can be compared. A fact
that a source does not settle is left out.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from fusegen.discover.identity import Generation
from fusegen.discover.nesting import inner_steps
from fusegen.frontends.sdk.stock import COLOR_TYPES
from fusegen.frontends.settings import is_number
from fusegen.ir import normalization, pipeline as ir
from fusegen.sdk.tags import TRACED

Facts = dict[str, Any]
Transforms = Sequence[Mapping[str, Any]]


def of_pipeline(pipeline: ir.Pipeline) -> Facts:
    """The tensor is `(pixel - mean) / std`, with the channels in that order."""
    mean, std = normalization.statistics(pipeline.steps, pipeline.channels)
    order = normalization.output_color(pipeline).value
    return {"mean": mean.tolist(), "std": std.tolist(), "channel order": order}


def of_export(transforms: Transforms, generation: Generation) -> Facts:
    """Read what can be read: unlike the SDK's front end, pass over the steps of a fork."""
    steps = list(flattened(transforms))
    load = next((step for name, step in steps if name.startswith("Load")), {})
    is_rgb = generation is Generation.V2 and load.get("channel_order", "bgr") != "bgr"
    is_gray = load.get("color_type", "color") not in (*COLOR_TYPES, "unchanged")
    color = ir.Color.GRAY if is_gray else ir.Color.RGB if is_rgb else ir.Color.BGR
    normalizers = [(name, step) for name, step in steps if _normalizes(name, step)]
    # The legacy mmpose and mmocr normalise a tensor that torchvision has divided by 255.
    is_unit_range = any(name.startswith("ToTensor") and "keys" not in step for name, step in steps)
    pointwise: list[ir.Step] = [ir.Normalize((0,), (255,))] if is_unit_range else []
    for name, step in normalizers:
        # mmagic's exporter copies a fork's preprocessor as it is.
        swaps = step.get("bgr_to_rgb") or step.get("rgb_to_bgr")
        if step.get("to_rgb", swaps or name.endswith("Normalize")):
            pointwise.append(ir.SwapChannels())
        mean, std = (_numbers(step.get(key), color.channels) for key in ("mean", "std"))
        if not (mean and std):
            return {}
        pointwise.append(ir.Normalize(mean, std))
    if not normalizers and any(name not in TRACED for name, _ in steps):
        return {}  # A step of the fork's may normalise.
    facts = of_pipeline(ir.Pipeline(color, tuple(pointwise)))
    if is_unit_range or load.get("color_type") == "unchanged":
        del facts["channel order"]
    return facts


def gives_floats(transforms: Transforms) -> bool:
    return any(
        step.get("to_float32")
        or (_normalizes(name, step) and step.get("to_float") is not False)
        or (name == "DefaultFormatBundle" and step.get("img_to_float") is not False)
        for name, step in flattened(transforms)
    )


def flattened(transforms: Transforms) -> Iterator[tuple[str, Mapping[str, Any]]]:
    """Yield each step with its type, less any scope. A wrapper's steps follow it."""
    for step in transforms:
        yield str(step["type"]).rpartition(".")[2], step
        yield from flattened(inner_steps(step))


def _normalizes(name: str, step: Mapping[str, Any]) -> bool:
    # CenterNet's pad takes a mean and a std for its fill.
    return name == "Normalize" or ({"mean", "std"} <= step.keys() and "Pad" not in name)


def _numbers(value: Any, channels: int) -> tuple[float, ...]:
    """A single number stands for every channel."""
    items = value if isinstance(value, list | tuple) else [value]
    return (tuple(map(float, items)) * channels)[:channels] if all(map(is_number, items)) else ()

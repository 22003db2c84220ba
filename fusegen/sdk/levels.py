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
from fusegen.ir import pipeline as ir
from fusegen.sdk.tags import TRACED

Facts = dict[str, Any]
Transforms = Sequence[Mapping[str, Any]]

_SWAPPED = {"BGR": "RGB", "RGB": "BGR"}


class _Levels:
    """The tensor is `(pixel - mean) / std`, with the channels in `order`."""

    def __init__(self, order: str) -> None:
        self.order = order
        count = 1 if order == ir.Color.GRAY.value else len(order)
        self.mean, self.std = [0.0] * count, [1.0] * count

    def swap(self) -> None:
        self.order = _SWAPPED.get(self.order, self.order)
        self.mean, self.std = self.mean[::-1], self.std[::-1]

    def normalize(self, mean: Sequence[float], std: Sequence[float]) -> None:
        """A single number stands for every channel."""
        channels = range(len(self.mean))
        self.mean = [self.mean[c] + mean[c % len(mean)] * self.std[c] for c in channels]
        self.std = [self.std[c] * std[c % len(std)] for c in channels]

    def facts(self) -> Facts:
        return {"mean": self.mean, "std": self.std, "channel order": self.order}


def of_pipeline(pipeline: ir.Pipeline) -> Facts:
    levels = _Levels(pipeline.color.value)
    for step in pipeline.steps:
        if isinstance(step, ir.SwapChannels):
            levels.swap()
        elif isinstance(step, ir.Normalize):
            levels.normalize(step.mean, step.std)
    return levels.facts()


def of_export(transforms: Transforms, generation: Generation) -> Facts:
    """Read what can be read: unlike the SDK's front end, pass over the steps of a fork."""
    steps = list(flattened(transforms))
    load = next((step for name, step in steps if name.startswith("Load")), {})
    is_rgb = generation is Generation.V2 and load.get("channel_order", "bgr") != "bgr"
    is_gray = load.get("color_type", "color") not in (*COLOR_TYPES, "unchanged")
    levels = _Levels("gray" if is_gray else "RGB" if is_rgb else "BGR")
    normalizers = [(name, step) for name, step in steps if _normalizes(name, step)]
    # The legacy mmpose and mmocr normalise a tensor that torchvision has divided by 255.
    is_unit_range = any(name.startswith("ToTensor") and "keys" not in step for name, step in steps)
    if is_unit_range:
        levels.normalize([0], [255])
    for name, step in normalizers:
        # mmagic's exporter copies a fork's preprocessor as it is.
        swaps = step.get("bgr_to_rgb") or step.get("rgb_to_bgr")
        if step.get("to_rgb", swaps or name.endswith("Normalize")):
            levels.swap()
        mean, std = _numbers(step.get("mean")), _numbers(step.get("std"))
        if not (mean and std):
            return {}
        levels.normalize(mean, std)
    if not normalizers and any(name not in TRACED for name, _ in steps):
        return {}  # A step of the fork's may normalise.
    facts = levels.facts()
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


def _numbers(value: Any) -> list[float]:
    items = value if isinstance(value, list | tuple) else [value]
    return list(map(float, items)) if all(map(is_number, items)) else []

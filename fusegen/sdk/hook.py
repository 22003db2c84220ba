"""Kernels for the SDK's 28-argument hook. The SDK passes every number; the tag says the rest."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from fusegen.discover.identity import Generation
from fusegen.errors import UnsupportedError
from fusegen.frontends.sdk import lower
from fusegen.ir.pipeline import (
    Border,
    Color,
    Crop,
    Layout,
    Normalize,
    Pad,
    Pipeline,
    Resize,
    SwapChannels,
    ToFloat,
)
from fusegen.sdk.tags import TRACED, tag_of

_LOADS = {Color.BGR: "cvtColorBGR", Color.GRAY: "cvtColorGray", Color.RGB: "LoadRGB"}
_PADS = {
    Border.CONSTANT: "Pad",
    Border.EDGE: "PadEdge",
    Border.REFLECT: "PadReflect",
    Border.SYMMETRIC: "PadSymmetric",
}
_STEPS: dict[type, str] = {
    ToFloat: "CastFloat",
    Resize: "Resize",
    Crop: "CenterCrop",
    Normalize: "Normalize",
}


@dataclass(frozen=True)
class HookKernel:
    """The source follows from the ops alone, and so does the tag.

    An op has upstream's name where it has upstream's meaning. So the tag is upstream's exactly when
    upstream's hides nothing.
    """

    ops: tuple[str, ...]

    @property
    def tag(self) -> str:
        return tag_of(self.ops)


def hook_kernel(
    transforms: Sequence[Mapping[str, Any]], generation: Generation = Generation.V2
) -> HookKernel:
    pipeline = lower(transforms, generation)
    if obstacle := hook_obstacle(transforms, pipeline):
        raise UnsupportedError(obstacle)
    return HookKernel(tuple(_ops(pipeline)))


def hook_obstacle(transforms: Sequence[Mapping[str, Any]], pipeline: Pipeline) -> str | None:
    """Say why the hook cannot carry a pipeline that the SDK can run."""
    types = [transform["type"] for transform in transforms]
    for name, count in Counter(types).items():
        if name not in TRACED:
            return f"the SDK does not tell a fused kernel the settings of {name}"
        if count > 1:
            return f"the SDK cannot pass a fused kernel more than one {name}"
    if "Collect" in types[:-1]:
        return f"the SDK fuses up to Collect, and {types[-1]} comes after it"
    if not pipeline.is_float:
        return "the SDK does not tell a fused kernel whether its 8-bit output is 8-bit"
    return None


def _ops(pipeline: Pipeline) -> Iterator[str]:
    yield _LOADS[pipeline.color]
    normalizes = any(isinstance(step, Normalize) for step in pipeline.steps)
    for step in pipeline.steps:
        if isinstance(step, SwapChannels):
            yield "cvtColorRGB" if normalizes else "SwapChannels"
        else:
            yield _PADS[step.border] if isinstance(step, Pad) else _STEPS[type(step)]
    if pipeline.layout is Layout.CHW:
        yield "HWC2CHW"

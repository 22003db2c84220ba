"""Kernels for the SDK's 28-argument hook. The SDK passes the numbers; the tag fixes the ops."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from fusegen.discover.identity import Generation
from fusegen.errors import UnsupportedError
from fusegen.frontends.sdk import lower
from fusegen.ir import pipeline as ir
from fusegen.sdk.tags import TRACED, tag_of

_LOADS = {ir.Color.BGR: "cvtColorBGR", ir.Color.GRAY: "cvtColorGray", ir.Color.RGB: "LoadRGB"}
_PADS = {
    ir.Border.CONSTANT: "Pad",
    ir.Border.EDGE: "PadEdge",
    ir.Border.REFLECT: "PadReflect",
    ir.Border.SYMMETRIC: "PadSymmetric",
}


@dataclass(frozen=True)
class HookKernel:
    """The ops determine both the source and the tag.

    An op keeps MMDeploy's name only if it computes the same, so the tag differs from MMDeploy's
    only where that one omits a setting which changes the result.
    """

    ops: tuple[str, ...]

    @classmethod
    def of(cls, pipeline: ir.Pipeline) -> "HookKernel":
        return cls(tuple(_ops(pipeline)))

    @cached_property
    def tag(self) -> str:
        return tag_of(self.ops)


def hook_kernel(
    transforms: Sequence[Mapping[str, Any]], generation: Generation = Generation.V2
) -> HookKernel:
    pipeline = lower(transforms, generation)
    if obstacle := hook_obstacle(transforms, pipeline):
        raise UnsupportedError(obstacle)
    return HookKernel.of(pipeline)


def hook_obstacle(transforms: Sequence[Mapping[str, Any]], pipeline: ir.Pipeline) -> str | None:
    """Return why the hook cannot run this SDK pipeline, or None if it can."""
    types = [transform["type"] for transform in transforms]
    for name, count in Counter(types).items():
        if name not in TRACED:
            return f"the SDK does not tell a fused kernel the settings of {name}"
        if count > 1:
            return f"the SDK cannot pass a fused kernel more than one {name}"
    if "Collect" in types[:-1]:
        return f"the SDK fuses up to Collect, and {types[-1]} comes after it"
    if not pipeline.is_float:
        return "the SDK does not pass a fused kernel the element type, which an 8-bit output needs"
    return None


def _ops(pipeline: ir.Pipeline) -> Iterator[str]:
    yield _LOADS[pipeline.color]
    normalizes = any(isinstance(step, ir.Normalize) for step in pipeline.steps)
    for step in pipeline.steps:
        match step:
            case ir.ToFloat():
                yield "CastFloat"
            case ir.SwapChannels():
                yield "cvtColorRGB" if normalizes else "SwapChannels"
            case ir.Resize() | ir.Normalize():
                yield type(step).__name__
            case ir.Crop():
                yield "CenterCrop"
            case ir.Pad():
                yield _PADS[step.border]
            case _:
                raise UnsupportedError(f"the SDK's hook has no arguments for a {step.words[0]}")
    if pipeline.layout is ir.Layout.CHW:
        yield "HWC2CHW"

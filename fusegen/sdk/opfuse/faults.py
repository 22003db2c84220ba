"""The pipelines that OpFuse gets wrong.

Models with one tag share a kernel and pass their interpolation at run time. So a fault that
depends on the order of ops counts against the tag, whatever one model's interpolation is.
"""

from collections.abc import Iterator, Sequence
from typing import Any

from fusegen.sdk.tags import upstream_ops

INEXACT = (
    "OpFuse's kernels are not exact: its bilinear Resize is off by one 8-bit level on many values, "
    "and it converts NV12 and NV21 frames wrongly; leave out --generator for exact kernels"
)
CUDA_CROP = "on CUDA, its CenterCrop after a bilinear Resize takes the top-left corner"

_INTERPOLATIONS = ("nearest", "bilinear")


def faults(transforms: list[dict[str, Any]], ops: Sequence[str]) -> Iterator[str]:
    """Yield what goes wrong on every device, for a pipeline that the SDK's hook can run."""
    traced = upstream_ops(transforms)
    if _precedes("Pad", "CastFloat", ops):
        yield "it has no Pad for 8-bit images"
    if traced != list(ops):
        unknown = [op for op in ops if op not in (traced or ops)]
        yield f"it has no {', '.join(unknown)}" if unknown else "MMDeploy's tracer misreads it"
    if "cvtColorGray" in ops:
        yield "it aborts on a LoadImageFromFile that gives gray"
    for op in ("CenterCrop", "Pad"):
        if _precedes(op, "Resize", ops):
            yield f"it computes a bilinear Resize wrongly after {op}"
    if ops[-1] != "HWC2CHW":
        yield "it needs ImageToTensor or DefaultFormatBundle as the last step"
    for step in transforms:
        yield from _setting_faults(step)


def cuda_is_wrong(ops: Sequence[str]) -> bool:
    return _precedes("Resize", "CenterCrop", ops)


def _setting_faults(step: dict[str, Any]) -> Iterator[str]:
    match step["type"]:
        case "Resize" if (name := step.get("interpolation") or "bilinear") not in _INTERPOLATIONS:
            yield f"it has no {name} Resize"
        case "Normalize" if len(step["mean"]) != 3 or len(step["std"]) != 3:
            yield "it needs three values each in Normalize's mean and std"
        case "Pad" if step.get("logical_or_val"):
            yield "on CUDA, it misplaces a resized picture in a centred Pad (logical_or_val)"


def _precedes(first: str, second: str, ops: Sequence[str]) -> bool:
    return first in ops and second in ops and ops.index(first) < ops.index(second)

"""Tags: the keys under which the SDK looks for a fused kernel."""

import hashlib
import json
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from fusegen.frontends.sdk.stock import COLOR_TYPES

# The transforms that the SDK traces, and Collect, which touches no pixel.
TRACED = frozenset(
    {
        "LoadImageFromFile",
        "Resize",
        "CenterCrop",
        "Normalize",
        "Pad",
        "ImageToTensor",
        "DefaultFormatBundle",
        "Collect",
    }
)


def static_description(ops: Iterable[str]) -> list[dict[str, str]]:
    """Return the ops in the form that MMDeploy hashes."""
    return [{"type": op} for op in ops]


def tag_of(ops: Iterable[str]) -> str:
    return hashlib.sha256(json.dumps(static_description(ops)).encode()).hexdigest()


def upstream_ops(transforms: Sequence[Mapping[str, Any]]) -> list[str] | None:
    """Return what MMDeploy's tracer makes of a pipeline, or None where it gives up."""
    types = [transform["type"] for transform in transforms]
    if not TRACED.issuperset(types) or len(set(types)) < len(types):
        return None

    ops: list[str] = []

    def cast() -> None:
        if "CastFloat" not in ops:
            ops.append("CastFloat")

    # The tracer tests two of its flags by identity, so to it a 1 is not true.
    for transform in transforms:
        match transform["type"]:
            case "LoadImageFromFile":
                is_color = transform.get("color_type", "color") in COLOR_TYPES
                ops.append("cvtColorBGR" if is_color else "cvtColorGray")
                if transform.get("to_float32") is True:
                    ops.append("CastFloat")
            case "Normalize":
                cast()
                if transform.get("to_rgb", True) is True:
                    ops.append("cvtColorRGB")
                ops.append("Normalize")
            case "DefaultFormatBundle":
                if transform.get("img_to_float", True):
                    cast()
                ops.append("HWC2CHW")
            case "ImageToTensor":
                ops.append("HWC2CHW")
            case "Pad" if "CastFloat" not in ops:
                return None
            case "Resize" | "CenterCrop" | "Pad" as name:
                ops.append(name)
    return ops if "CastFloat" in ops else None


def upstream_tag(transforms: Sequence[Mapping[str, Any]]) -> str | None:
    ops = upstream_ops(transforms)
    return None if ops is None else tag_of(ops)

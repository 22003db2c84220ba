"""A model's whole processor calls its image or video processor, at times with other settings."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from fusegen.discover.libraries.model import LibraryModel


def _arguments(whole: Mapping[str, Any], is_video: bool) -> dict[str, Any]:
    match whole.get("processor_class"), is_video:
        case "InternVLProcessor" | "AyaVisionProcessor" | "QianfanOCRProcessor", False:
            return {"crop_to_patches": True}
        case "PixtralProcessor", False:
            patch, merge = whole.get("patch_size", 16), whole.get("spatial_merge_size", 1)
            is_whole = isinstance(patch, int) and isinstance(merge, int)
            return {"patch_size": dict.fromkeys(("height", "width"), is_whole and patch * merge)}
        case "Qwen2_5OmniProcessor" | "Qwen3OmniMoeProcessor" as name, True:
            token = (28 if name.startswith("Qwen2") else 32) ** 2
            size = {"shortest_edge": 128 * token, "longest_edge": 768 * token}
            return {"size": size, "min_pixels": None, "max_pixels": None}
    return {}


def as_called(model: LibraryModel, whole: Mapping[str, Any]) -> LibraryModel:
    """Return the model as the processor with these settings runs it. With none, it runs alone."""
    named = {"processor_class": model.values.get("processor_class"), **whole}
    arguments = _arguments(named, model.is_video)
    changes = {key: value for key, value in arguments.items() if model.values.get(key) != value}
    shown = ", ".join(f"{key}={value}" for key, value in changes.items())
    caller = f"{model.path}: {named['processor_class']}"
    if whole:
        warning = f"{caller} runs it with {shown}, and so does fusegen"
        model = replace(model, values={**model.values, **changes}, processor=named)
    else:
        warning = (
            f"{caller} may change {', '.join(changes)}; load the model's whole folder for that"
        )
    return replace(model, warnings=(*model.warnings, warning)) if changes else model

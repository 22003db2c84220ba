"""Live objects as plain values. They are told by their classes' names, so nothing is imported."""

import copy
from collections.abc import Iterator
from dataclasses import replace
from enum import Enum
from pathlib import Path
from types import FunctionType
from typing import Any

from fusegen.discover.libraries.model import Library, LibraryModel
from fusegen.discover.libraries.processors import as_called
from fusegen.errors import UnsupportedError

_PACKAGES = "transformers", "torchvision", "timm"
_CONTAINERS = {"v1.Compose": "transforms", "v2.Compose": "transforms", "torch.Sequential": None}


def is_library_object(thing: object) -> bool:
    classes = type(thing).__mro__
    is_sequence = _type_of(thing) in _CONTAINERS
    return is_sequence or any(each.__module__.partition(".")[0] in _PACKAGES for each in classes)


def read_object(thing: Any, modality: str | None = None) -> LibraryModel:
    path = Path(f"<{type(thing).__name__}>")
    if isinstance(thing, Enum) and callable(getattr(thing, "transforms", None)):  # weights
        path, thing = Path(f"<{type(thing).__name__}_{thing.name}>"), thing.transforms()  # type: ignore[attr-defined]
    parts = (getattr(thing, f"{kind}_processor", None) for kind in (modality or "image", "video"))
    whole, thing = thing, next((part for part in parts if part is not None), thing)
    if _type_of(thing) == "transformers.TimmWrapperImageProcessor":
        thing = thing.val_transforms
    if any(each.__module__.startswith("transformers.") for each in type(thing).__mro__):
        return (
            _processor(path, thing) if whole is thing else _inside(whole, _processor(path, thing))
        )
    values = {"transforms": list(_transforms(thing))}
    return LibraryModel(path, Library.TORCHVISION, values, original=thing)


def _inside(whole: Any, alone: LibraryModel) -> LibraryModel:
    """The caller's object stays as it is."""
    settings = {key: each for key, each in vars(whole).items() if isinstance(each, int | str)}
    model = as_called(alone, settings | {"processor_class": type(whole).__name__})
    original = copy.copy(model.original)
    for key, value in model.values.items():
        if value is not None and value is not alone.values.get(key):
            setattr(original, key, value)
    return replace(model, original=original)


def _processor(path: Path, thing: Any) -> LibraryModel:
    name = type(thing).__name__
    if not type(thing).__module__.startswith("transformers."):
        raise UnsupportedError(
            f"{_type_of(thing)} is your own class, whose code fusegen does not run"
        )
    if not hasattr(thing, "to_dict") or not name.endswith(
        ("Processor", "Fast", "Pil", "Extractor")
    ):
        raise UnsupportedError(f"{name} is not an image processor; give the model's one")
    # to_dict leaves out the class's defaults, which are the table's, and some flags that are set.
    flags = {key: each for key, each in vars(thing).items() if isinstance(each, bool | None)}
    is_video = "VideoProcessor" in name
    key = "video_processor_type" if is_video else "image_processor_type"
    values = flags | _plain(thing.to_dict()) | {key: name, "auto_map": None}
    warnings: tuple[str, ...] = ()
    if hasattr(thing, "backend"):
        is_pillow = thing.backend == "pil"
    else:
        is_pillow = not (is_video or name.endswith("Fast"))
        warnings = (f"this {name} is from before transformers 5, whose arithmetic fusegen matches",)
    backend = "pillow" if is_pillow else "torchvision"
    return LibraryModel(
        path, Library.TRANSFORMERS, values, (), warnings, backend, thing, is_video=is_video
    )


def _transforms(thing: Any) -> Iterator[dict[str, Any]]:
    kind = _type_of(thing)
    if kind in _CONTAINERS:
        attribute = _CONTAINERS[kind]
        for each in getattr(thing, attribute) if attribute else thing:
            yield from _transforms(each)
        return
    attributes = getattr(thing, "__dict__", {}).items()
    yield {key: _plain(value) for key, value in attributes if key[0] != "_"} | {"type": kind}


def _type_of(thing: object) -> str:
    """Such as "v2.Resize". Any other class keeps its module, so it is not taken for a stock one."""
    named = thing if isinstance(thing, FunctionType) else type(thing)
    module, name = named.__module__, named.__name__
    if module.startswith("torchvision.transforms."):
        return f"{'v2' if '.v2.' in module else 'v1'}.{name}"
    package = module.partition(".")[0]
    return f"{package if package in (*_PACKAGES, 'torch') else module}.{name}"


def _plain(value: Any) -> Any:
    if isinstance(value, Enum):
        return value.value
    if isinstance(value, dict):
        return {key: _plain(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_plain, value))
    if _type_of(value) == "torch.dtype":
        return str(value).removeprefix("torch.")
    return value.tolist() if hasattr(value, "tolist") else value

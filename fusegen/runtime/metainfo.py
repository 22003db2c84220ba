"""The metadata that a front end recorded, in the keys and types of each codebase."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from fusegen.errors import UnsupportedError
from fusegen.ir.formula import evaluate
from fusegen.ir.geometry import Size
from fusegen.runtime.trace import Trace

Metainfo = dict[str, Any]
# Where a pad has moved the image, for mmyolo and for CenterNet.
_OFFSETS = "pad_param", "border"


@dataclass(frozen=True)
class _Facts:
    recorded: dict[str, tuple[float, ...]]
    channels: int
    source: Size
    content: Size
    """Before the last pads."""
    image: Size
    """After the test pipeline, but before the data preprocessor."""
    tensor: Size
    batch: Size


def metainfo(trace: Trace, batch_shape: Sequence[int] | None) -> Metainfo:
    """Return the keys of the pipeline's codebase and generation."""
    pipeline, origin = trace.pipeline, trace.pipeline.origin
    if origin is None:
        raise UnsupportedError(
            "this kernel does not record its model's codebase; load it from the config again, or "
            "map the results back with `geometry`"
        )
    values = {e.key: tuple(evaluate(v, trace.variables) for v in e.values) for e in origin.metadata}
    content, image = (Size(*map(int, values[key])) for key in ("content", "image"))
    batch = trace.batch_size(batch_shape)
    facts = _Facts(values, pipeline.channels, trace.source, content, image, trace.tensor, batch)
    if origin.codebase == "transformers":
        return {name: _extra_input(name, facts) for name in origin.extra_inputs}
    common, specific = (_legacy, _LEGACY) if origin.is_legacy else (_current, _CURRENT)
    offsets = {key: np.array(values[key], np.float32) for key in _OFFSETS if key in values}
    keys = common(facts) | offsets | specific.get(origin.codebase, lambda _: {})(facts)
    if origin.windows and not origin.is_legacy and batch == content:
        # As in mmseg, whose Mask2FormerHead would resize each window's logits to it.
        del keys["pad_shape"]
    return keys


def _extra_input(name: str, facts: _Facts) -> Any:
    """As transformers gives it for one image of a batch."""
    if name != "pixel_mask":
        size = facts.recorded["resized"] if name == "reshaped_input_sizes" else facts.source
        return np.array(size[::-1], np.int64)
    mask = np.zeros(facts.batch[::-1], np.int64)
    mask[: facts.image.height, : facts.image.width] = 1
    return mask


def _current(facts: _Facts) -> Metainfo:
    return {
        "ori_shape": facts.source[::-1],
        "img_shape": (*facts.image[::-1], *map(int, facts.recorded.get("image_channels", ()))),
        "pad_shape": facts.tensor[::-1],
        "batch_input_shape": facts.batch[::-1],
        "scale_factor": facts.recorded["scale_factor"],
    }


def _legacy(facts: _Facts) -> Metainfo:
    channels = () if facts.channels == 1 else (facts.channels,)
    return {
        "ori_shape": (*facts.source[::-1], *channels),
        "img_shape": (*facts.content[::-1], *channels),
        "pad_shape": (*facts.tensor[::-1], *channels),
        "batch_input_shape": facts.batch[::-1],
        "scale_factor": np.array(facts.recorded["scale_factor"] * 2, np.float32),
        "flip": False,
        "flip_direction": None,
    }


def _padding(facts: _Facts) -> tuple[int, int]:
    """What the data preprocessor adds, below and on the right."""
    return facts.batch.height - facts.image.height, facts.batch.width - facts.image.width


def _mmseg(facts: _Facts) -> Metainfo:
    below, right = _padding(facts)
    return {"pad_shape": facts.batch[::-1], "img_padding_size": (0, right, 0, below)}


def _mmocr(facts: _Facts) -> Metainfo:
    # In mmocr's own order of operations, since its decoders round this up.
    ratio = facts.content.width / facts.image.width
    return {"valid_ratio": ratio * facts.image.width / facts.batch.width}


def _mmpose(facts: _Facts) -> Metainfo:
    if not (numbers := facts.recorded.get("center_and_scale")):
        return {}
    center, scale = np.array(numbers, np.float32).reshape(2, 2)
    return {"input_size": tuple(facts.image), "input_center": center, "input_scale": scale}


def _mmagic(facts: _Facts) -> Metainfo:
    return {"padding_size": (0, *_padding(facts))}


def _legacy_mmocr(facts: _Facts) -> Metainfo:
    shape = _legacy(facts)["img_shape"]
    return {"resize_shape": shape, "valid_ratio": facts.content.width / facts.tensor.width}


def _legacy_mmpose(facts: _Facts) -> Metainfo:
    if not (numbers := facts.recorded.get("center_and_scale")):
        return {}
    center, scale = np.array(numbers).reshape(2, 2)
    return {"center": center, "scale": scale, "rotation": 0, "base_size": tuple(facts.tensor)}


def _legacy_mmagic(facts: _Facts) -> Metainfo:
    content, tensor = facts.content, facts.tensor
    return {"pad": (tensor.height - content.height, tensor.width - content.width)}


def _any_codebase(facts: _Facts) -> Metainfo:
    return _mmseg(facts) | _mmocr(facts) | _mmpose(facts) | _current(facts)


_Keys = dict[str | None, Callable[[_Facts], Metainfo]]
_CURRENT: _Keys = {
    "mmagic": _mmagic,
    "mmocr": _mmocr,
    "mmpose": _mmpose,
    "mmseg": _mmseg,
    None: _any_codebase,
}
_LEGACY: _Keys = {"mmagic": _legacy_mmagic, "mmocr": _legacy_mmocr, "mmpose": _legacy_mmpose}

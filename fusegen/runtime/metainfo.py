"""The metadata that each codebase's post-processing reads, computed from a pipeline's steps."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from fusegen.errors import UnsupportedError
from fusegen.ir import formula, sizes
from fusegen.ir.geometry import Placement, Size
from fusegen.ir.origin import Origin
from fusegen.ir.pipeline import Crop, Pad, Resize, Warp
from fusegen.runtime.trace import Trace

Metainfo = dict[str, Any]


@dataclass(frozen=True)
class _Facts:
    origin: Origin
    channels: int
    source: Size
    content: Size
    """Before the last pads."""
    image: Size
    """After the test pipeline, but before the data preprocessor."""
    tensor: Size
    batch: Size
    scale_factor: tuple[float, float]
    centring_pad: Placement | None
    center_and_scale: tuple[float, ...]


def metainfo(trace: Trace, batch_shape: Sequence[int] | None) -> Metainfo:
    """Return the keys of the pipeline's codebase and generation."""
    origin = trace.pipeline.origin
    if origin is None:
        raise UnsupportedError(
            "this kernel does not record its model's codebase; load it from the config again, or "
            "map the results back with `geometry`"
        )
    if origin.codebase == "transformers":
        batch = trace.batch_size(batch_shape)
        return {name: _extra_input(name, trace, batch) for name in origin.extra_inputs}
    facts = _facts(trace, origin, trace.batch_size(batch_shape))
    common, specific = (_legacy, _LEGACY) if origin.is_legacy else (_current, _CURRENT)
    keys = common(facts) | specific.get(origin.codebase, lambda _: {})(facts)
    if origin.slides and not origin.is_legacy and facts.batch == facts.content:
        # As in mmseg, whose Mask2FormerHead would resize each window's logits to it.
        del keys["pad_shape"]
    return keys


def _extra_input(name: str, trace: Trace, batch: Size) -> Any:
    """As transformers gives it for one image of a batch."""
    resized = [each.after for each in trace.placements if isinstance(each.step, Resize)]
    if name != "pixel_mask":
        size = resized[-1] if resized and name == "reshaped_input_sizes" else trace.source
        return np.array(size[::-1], np.int64)
    # A crop's pad is centred, and counts as image.
    last = trace.placements[-1] if trace.placements else None
    is_padded = last and isinstance(last.step, Pad) and last.step.corner == sizes.TOP_LEFT
    width, height = last.before if last and is_padded else trace.tensor
    mask = np.zeros(batch[::-1], np.int64)
    mask[:height, :width] = 1
    return mask


def _facts(trace: Trace, origin: Origin, batch: Size) -> _Facts:
    steps = [each for each in trace.placements if isinstance(each.step, Resize | Crop | Pad | Warp)]
    pads: list[Placement] = []
    while steps and isinstance(steps[-1].step, Pad):
        pads.insert(0, steps.pop())
    content = pads[0].before if pads else trace.tensor
    centring = [p for p in pads if isinstance(p.step, Pad) and p.step.corner != sizes.TOP_LEFT]
    if centring and origin.is_legacy and steps and isinstance(steps[-1].step, Crop):
        content = steps[-1].before  # RandomCenterCropPad does not count a line that it drops.
    is_batch_pad = origin.pads_batch and pads and pads[-1] not in centring
    return _Facts(
        origin,
        trace.pipeline.channels,
        trace.source,
        content,
        pads[-1].before if is_batch_pad else trace.tensor,
        trace.tensor,
        batch,
        _scale_factor(origin, steps, pads),
        centring[-1] if centring else None,
        _values(origin.center_and_scale, trace),
    )


def _values(formulas: Sequence[formula.Formula], trace: Trace) -> tuple[float, ...]:
    """These belong to a first step, whose input is the source."""
    names = (formula.BOX_X0, formula.BOX_Y0, formula.BOX_X1, formula.BOX_Y1)
    sides = (formula.WIDTH, formula.HEIGHT, formula.SOURCE_WIDTH, formula.SOURCE_HEIGHT)
    numbers = (*(trace.box or (0, 0, *trace.source)), *trace.source, *trace.source)
    variables = dict(zip(names + sides, numbers, strict=True))
    return tuple(formula.evaluate(each, variables) for each in formulas)


def _scale_factor(
    origin: Origin, steps: Sequence[Placement], pads: Sequence[Placement]
) -> tuple[float, float]:
    resizes = [each for each in steps if isinstance(each.step, Resize)]
    if origin.uniform_scale_factor and resizes and pads:
        canvas, image = pads[0].after, resizes[-1].before
        factor = min(canvas.width / image.width, canvas.height / image.height)
        return factor, factor
    # A second Resize overwrites the first one's factor. A letterbox multiplies it, and mmseg's
    # ResizeToMultiple leaves it alone.
    if origin.codebase and not origin.letterbox:
        resizes = resizes[:1] if origin.codebase == "mmseg" else resizes[-1:]
    return (
        math.prod((each.after.width / each.before.width for each in resizes), start=1.0),
        math.prod((each.after.height / each.before.height for each in resizes), start=1.0),
    )


def _current(facts: _Facts) -> Metainfo:
    channels = (facts.channels,) if facts.origin.letterbox and facts.channels > 1 else ()
    return {
        "ori_shape": facts.source[::-1],
        "img_shape": (*facts.image[::-1], *channels),
        "pad_shape": facts.tensor[::-1],
        "batch_input_shape": facts.batch[::-1],
        "scale_factor": facts.scale_factor,
        **_offsets(facts),
    }


def _legacy(facts: _Facts) -> Metainfo:
    channels = () if facts.channels == 1 else (facts.channels,)
    return {
        "ori_shape": (*facts.source[::-1], *channels),
        "img_shape": (*facts.content[::-1], *channels),
        "pad_shape": (*facts.tensor[::-1], *channels),
        "batch_input_shape": facts.batch[::-1],
        "scale_factor": np.array(facts.scale_factor * 2, np.float32),
        "flip": False,
        "flip_direction": None,
        **_offsets(facts),
    }


def _offsets(facts: _Facts) -> Metainfo:
    """Where a pad has moved the image: mmyolo's `pad_param`, or CenterNet's `border`."""
    pad, origin = facts.centring_pad, facts.origin
    if not pad:
        return {"pad_param": np.zeros(4, np.float32)} if origin.letterbox else {}
    (left, top), (width, height) = pad.corner, pad.before
    if origin.codebase and not origin.letterbox:
        return {"border": np.array([top, top + height, left, left + width], np.float32)}
    across, down = pad.after.width - width, pad.after.height - height
    y, x = (down / 2, across / 2) if origin.half_pad_param else (top, left)
    return {"pad_param": np.array([y, down - y, x, across - x], np.float32)}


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
    if not facts.center_and_scale:
        return {}
    center, scale = np.array(facts.center_and_scale, np.float32).reshape(2, 2)
    return {"input_size": tuple(facts.image), "input_center": center, "input_scale": scale}


def _mmagic(facts: _Facts) -> Metainfo:
    return {"padding_size": (0, *_padding(facts))}


def _legacy_mmocr(facts: _Facts) -> Metainfo:
    shape = _legacy(facts)["img_shape"]
    return {"resize_shape": shape, "valid_ratio": facts.content.width / facts.tensor.width}


def _legacy_mmpose(facts: _Facts) -> Metainfo:
    if not facts.center_and_scale:
        return {}
    center, scale = np.array(facts.center_and_scale).reshape(2, 2)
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

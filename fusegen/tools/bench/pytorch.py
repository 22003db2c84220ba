"""The path that a kernel replaces on a GPU: one PyTorch operator for each step, on a whole batch.

It is a peer for speed alone. PyTorch's resamplers are not OpenCV's or Pillow's, so its values are
only close.
"""

import math
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

from fusegen.ir.affine import IDENTITY, inverse
from fusegen.ir.encoding import Program
from fusegen.ir.formats import OPENCV_YUV
from fusegen.ir.geometry import Placement
from fusegen.ir.pipeline import (
    Border,
    Color,
    Crop,
    Filter,
    Flip,
    Layout,
    Normalize,
    Pad,
    Pointwise,
    Resize,
    SwapChannels,
    ToFloat,
)
from fusegen.ir.views import Dim
from fusegen.reference.colors import coefficients
from fusegen.tools.cases import Case
from fusegen.tools.items import Items

_Operator = Callable[[Any], Any]
# By the last word of a filter's name.
_MODES = {"nearest": "nearest-exact", "box": "area", "hamming": "bilinear", "lanczos": "bicubic"}
_OPENCV_MODES = {Filter.NEAREST: "nearest", Filter.AREA_OR_BILINEAR: "area"}


def chain(torch: Any, program: Program, case: Case, device: str) -> _Operator:
    """Return a function from a stack of such images, or of such clips' frames, to its tensor."""
    pipeline, dtype = program.pipeline, getattr(torch, program.dtype)
    items = Items(pipeline, case.size, case.box, case.frames)
    (rows, columns), shape, view = items.region.slices, items.shape, pipeline.view
    steps = items.chain(lambda _, placement, __: _step(torch, placement, device))

    def encoded(batch: Any) -> Any:
        if quantization := program.quantization:
            limits = np.iinfo(program.dtype)
            batch = (batch / quantization.scale).round_().add_(quantization.zero_point)
            batch = batch.clamp_(limits.min, limits.max)
        return batch

    def items_of(batch: Any) -> Iterator[Any]:
        return map(encoded, steps(_load(torch, batch, case, pipeline.color)[..., rows, columns]))

    def plain(batch: Any) -> Any:
        (batch,) = items_of(batch)
        batch = batch if pipeline.layout is Layout.CHW else batch.permute(0, 2, 3, 1)
        return batch.to(dtype).contiguous()

    if not view:
        return plain
    slots, values = items.slots(), math.prod(shape)
    # One copy writes an item of every group of frames, for each place in a group.
    group = view.lengths[Dim.FRAME] or 1
    has_gaps = values > len(slots) * pipeline.channels * sum(map(math.prod, items.sizes))
    repeats = torch.arange(len(slots), device=device).clamp_(max=case.frames - 1)

    def viewed(batch: Any) -> Any:
        count = len(batch) // case.frames
        out = batch.new_empty((count, *shape), dtype=dtype)
        if has_gaps:
            out.fill_(program.quantization.zero_point if program.quantization else 0)
        for item, planes in enumerate(items_of(batch)):
            frames = planes.permute(0, 2, 3, 1).unflatten(0, (count, -1))
            frames = frames[:, repeats] if len(slots) > case.frames else frames
            for first in range(group):
                slot, *later = (each[item] for each in slots[first::group])
                apart = later[0].offset - slot.offset if later else 0
                sizes = count, 1 + len(later), *slot.shape
                place = out.as_strided(sizes, (values, apart, *slot.strides), slot.offset)
                place.copy_(frames[:, first::group].reshape(sizes))
        return out if view.stacks else out.flatten(0, 1)

    return viewed


def resizer(torch: Any, placement: Placement) -> _Operator:
    assert isinstance(placement.step, Resize)
    filter = placement.step.filter
    name = filter.value.split()[-1]
    mode = _OPENCV_MODES.get(filter) or _MODES.get(name, name)
    antialias = filter.stretches and mode in ("bilinear", "bicubic")
    size = placement.after[::-1]
    return partial(torch.nn.functional.interpolate, size=size, mode=mode, antialias=antialias)


def _load(torch: Any, batch: Any, case: Case, color: Color) -> Any:
    """Return floats, [N, C, H, W]."""
    if case.format.name == color.name != "GRAY":
        return batch.permute(0, 3, 1, 2).float()
    planes = {letter: plane[:, None] for letter, plane in case.format.split(batch).items()}
    if color is Color.GRAY:
        if "Y" in planes:
            return planes["Y"].float()
        return 0.114 * planes["B"] + 0.587 * planes["G"] + 0.299 * planes["R"]
    if not case.format.is_yuv:
        return torch.cat([planes.get(c, planes.get("Y")) for c in color.value], 1).float()
    luma, blue_u, green_u, green_v, red_v = (each / 2**20 for each in coefficients(case.yuv))
    y = planes["Y"].float()
    u, v = (torch.nn.functional.interpolate(planes[c].float() - 128, y.shape[2:]) for c in "UV")
    y = y if case.yuv.full_range else y - 16
    y = (y.clamp_(min=0) if case.yuv == OPENCV_YUV else y) * luma
    planes = {"B": y + blue_u * u, "G": y + green_u * u + green_v * v, "R": y + red_v * v}
    return torch.cat([planes[c] for c in color.value], 1).clamp_(0, 255)


def _step(torch: Any, placement: Placement, device: str) -> _Operator:
    functional = torch.nn.functional
    (x, y), before, after = placement.corner, placement.before, placement.after

    def by_channel(values: tuple[float, ...]) -> Any:
        return torch.tensor(values, dtype=torch.float32, device=device).view(1, -1, 1, 1)

    match step := placement.step:
        case SwapChannels():
            return lambda batch: batch.flip(1)
        case Normalize():
            mean, std = by_channel(step.mean), by_channel(step.std)
            return lambda batch: (batch - mean).div_(std)
        case Crop():
            return lambda batch: batch[..., y : y + after.height, x : x + after.width]
        case Flip() if placement.moves != IDENTITY:
            return lambda batch: batch.flip(3)
        case Resize() if before != after:
            return resizer(torch, placement)
        case Pad(border=Border.CONSTANT, value=value) if before != after:
            fill = by_channel(value)

            def pad(batch: Any) -> Any:
                canvas = fill.expand(len(batch), -1, after.height, after.width).clone()
                canvas[..., y : y + before.height, x : x + before.width] = batch
                return canvas

            return pad
        case Pad(border=border) if before != after:
            columns, rows = (
                torch.from_numpy(np.pad(np.arange(n), (at, m - n - at), border.value)).to(device)
                for n, m, at in zip(before, after, (x, y), strict=True)
            )
            return lambda batch: batch[..., rows[:, None], columns]
        case ToFloat() | Resize() | Pad() | Flip():
            return lambda batch: batch
        case Pointwise():
            # Near enough, it is an affine map of the channels.
            probes = step(np.eye(4, 3, dtype=np.float32) * np.float32(255))
            gains = torch.from_numpy((probes[:3] - probes[3]) / 255).to(device)
            offset = by_channel(tuple(probes[3].tolist()))
            if np.count_nonzero(probes[:3] - probes[3]) == 3 == probes.shape[1]:
                return lambda batch: batch * gains[0, 0] + offset[:, : batch.shape[1]]
            return lambda batch: torch.einsum("nchw,cd->ndhw", batch, gains) + offset
        case _:
            grid = torch.from_numpy(_grid(placement)).to(device)
            return lambda batch: functional.grid_sample(
                batch, grid.expand(len(batch), -1, -1, -1), align_corners=False
            )


def _grid(placement: Placement) -> Any:
    """Where each output samples, from -1 to 1 across the source."""
    back = inverse(placement.moves)
    assert back
    # A warp's whole numbers are the centres of pixels, and any other step's their corners.
    half = 0 if placement.matrix else 0.5
    x, y = np.meshgrid(*(np.arange(n) + half for n in placement.after))
    positions = np.stack([x, y, np.ones_like(x)], axis=-1) @ np.reshape(back, (2, 3)).T
    return ((2 * (positions - half) + 1) / placement.before - 1).astype(np.float32)[None]

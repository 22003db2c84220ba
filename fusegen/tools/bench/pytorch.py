"""The path that a kernel replaces on a GPU: one PyTorch operator for each step, on a whole batch.

It is a peer for speed alone. PyTorch's resamplers are not OpenCV's or Pillow's, so its values are
only close.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from fusegen.ir.affine import inverse
from fusegen.ir.encoding import Program
from fusegen.ir.formats import OPENCV_YUV
from fusegen.ir.geometry import Placement, place, region_of
from fusegen.ir.pipeline import (
    Border,
    Color,
    Crop,
    Filter,
    Layout,
    Normalize,
    Pad,
    Pointwise,
    Resize,
    SwapChannels,
    ToFloat,
)
from fusegen.reference.colors import coefficients
from fusegen.tools.cases import Case

_Operator = Callable[[Any], Any]
# By the last word of a filter's name.
_MODES = {"nearest": "nearest-exact", "box": "area", "hamming": "bilinear", "lanczos": "bicubic"}
_OPENCV_MODES = {Filter.NEAREST: "nearest", Filter.AREA_OR_BILINEAR: "area"}


def chain(torch: Any, program: Program, case: Case, device: str) -> _Operator:
    """Return a function from a batch, each item as the case's image, to its tensor."""
    pipeline = program.pipeline
    placements = place(pipeline, case.size, case.box)
    rows, columns = region_of(pipeline, case.size, case.box).slices
    steps = [_step(torch, placement, device) for placement in placements]

    def run(batch: Any) -> Any:
        batch = _load(torch, batch, case, pipeline.color)[..., rows, columns]
        for step in steps:
            batch = step(batch)
        if quantization := program.quantization:
            limits = np.iinfo(program.dtype)
            batch = (batch / quantization.scale).round_().add_(quantization.zero_point)
            batch = batch.clamp_(limits.min, limits.max)
        batch = batch if pipeline.layout is Layout.CHW else batch.permute(0, 2, 3, 1)
        return batch.to(getattr(torch, program.dtype)).contiguous()

    return run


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
        case Resize(filter=filter) if before != after:
            name = filter.value.split()[-1]
            mode = _OPENCV_MODES.get(filter) or _MODES.get(name, name)
            antialias = filter.stretches and mode in ("bilinear", "bicubic")
            size = after.height, after.width
            return lambda batch: functional.interpolate(batch, size, mode=mode, antialias=antialias)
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
        case ToFloat() | Resize() | Pad():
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

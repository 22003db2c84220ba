"""Clips: the frames of each go through the C interface in one call."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

from fusegen.errors import InputError
from fusegen.runtime.batches import each_item, listed
from fusegen.runtime.frames import Frame, is_file, is_one_image, shape_of
from fusegen.runtime.loading.loader import Loader
from fusegen.runtime.size_queries import SizeQueries
from fusegen.runtime.units import Loaded, Unit


def load(loader: Loader, threads: int, given: Frame, rotate: bool | None) -> Loaded:
    if is_file(given.pixels) or is_one_image(given.pixels, given.format):
        raise InputError(
            "this model takes clips: an array [T, H, W, C] or a list of frames, which you have "
            "decoded and sampled. A batch is a list of those"
        )
    return Loaded.of(loader, given, rotate).decoded(loader, threads)


def load_batch(
    loader: Loader, threads: int, given: Frame, boxes: Any, rotate: bool | None
) -> tuple[list[Loaded], list[Unit]]:
    if is_file(given.pixels) or not isinstance(given.pixels, Iterable):
        raise InputError("a batch is a list of clips; give [clip]")
    # An iterator may fill one array again and again.
    held: Any = given.pixels if hasattr(given.pixels, "shape") else listed(given.pixels, "clips")
    clips = each_item(lambda clip: load(loader, threads, given._replace(pixels=clip), rotate), held)
    boxes = [None] * len(clips) if boxes is None else boxes
    if not clips or len(boxes) != len(clips):
        raise InputError("a batch needs at least one clip, and with boxes one for each")
    sizes = [clip.sizes for clip in clips]
    return clips, [Unit(each[0], box, len(each)) for each, box in zip(sizes, boxes, strict=True)]


def run_batch(
    kernel: SizeQueries,
    run: Callable[[Loaded, Any, Any], object],
    clips: Sequence[Loaded],
    units: Sequence[Unit],
    out: Any,
) -> Any:
    """Return the clips' tensors as one. `run(clip, boxes, out)` computes each."""
    shape, dtype, view = (
        kernel.batch_shape(units),
        kernel.program.dtype,
        kernel.program.pipeline.view,
    )
    if out is None:
        out = clips[0].empty(shape, dtype)
    elif shape_of(out) != shape:
        raise InputError(f"out must be {dtype} {list(shape)}")
    elif len(clips) > 1 and not hasattr(out, "__getitem__"):
        raise InputError("for several clips, out must be an array that can be sliced")
    start = 0
    for clip, unit in zip(clips, units, strict=True):
        rows = 1 if view and view.stacks else kernel.batch_shape([unit])[0]
        run(clip, [unit.box] * unit.frames, out if len(clips) == 1 else out[start : start + rows])
        start += rows
    return out

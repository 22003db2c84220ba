"""The items of a call, and the shape query and error reports that all devices share."""

import copy
from collections.abc import Callable, Sequence
from ctypes import c_int64, create_string_buffer
from functools import partial
from typing import Any, NamedTuple, NoReturn, TypeVar

from fusegen.emit.lowering import LoweredProgram
from fusegen.errors import InputError, SourceError
from fusegen.ir.formats import DEPTHS, PixelFormat
from fusegen.ir.geometry import Size, check_pixels, item_count, output_size
from fusegen.ir.pipeline import Layout
from fusegen.runtime.arrays import Image, packed, packed_regions
from fusegen.runtime.layouts import ImageLayout
from fusegen.runtime.limits import Limits
from fusegen.runtime.native import (
    IMAGE,
    ITEM,
    RESULT,
    STRUCTS,
    CpuBinary,
    Prebuilt,
    Shape,
    Status,
    packed_numbers,
)
from fusegen.runtime.saved import SavedKernel, compiling_because

Box = Sequence[float]
Item = tuple[Image, Box | None]
_Kind = tuple[Any, tuple[int, ...]]  # a dtype and a shape
_T = TypeVar("_T")
_R = TypeVar("_R")
_MAX_CACHED_SHAPES = 256


class Batch(NamedTuple):
    items: Sequence[Item]
    packed: bytes


def listed(things: Any, name: str) -> list[Any]:
    """An iterator may fill one object again and again, so its items are copied."""
    try:
        return list(things if isinstance(things, list | tuple) else map(copy.deepcopy, things))
    except TypeError:
        raise InputError(
            f"{name} must be a list or an array, not {type(things).__name__}"
        ) from None


def naming_item(error: InputError, index: int, count: int) -> InputError:
    error.cause = f"item {index}: " * (count > 1) + error.cause
    return error


def each_item(function: Callable[[_T], _R], items: Sequence[_T]) -> list[_R]:
    """Map a function over a batch. An error names the item, if there are several."""
    results: list[_R] = []
    try:
        for item in items:
            results.append(function(item))
    except InputError as error:
        naming_item(error, len(results), len(items))
        raise
    return results


def paired(images: Sequence[Image], boxes: Any) -> Batch:
    if not images:
        raise InputError("a batch needs at least one image")
    # An array gives Python's numbers far quicker at once than one by one.
    boxes = boxes.tolist() if hasattr(boxes, "tolist") else boxes
    boxes = [None] * len(images) if boxes is None else listed(boxes, "boxes")
    structs = None
    if len(images) == 1:
        structs = packed_regions(images[0], boxes)
        images = [images[0]] * len(boxes)
    if len(images) != len(boxes):
        raise InputError(f"{len(images)} images need as many boxes, not {len(boxes)}")
    items = list(zip(images, boxes, strict=True))
    return Batch(items, structs or b"".join(each_item(lambda item: packed(*item), items)))


def check_out(wanted: _Kind, given: _Kind, is_usable: bool) -> None:
    (dtype, shape), (out_dtype, out_shape) = wanted, given
    if out_dtype != dtype or out_shape not in (shape, (1, *shape)):
        raise InputError(f"out must be {dtype} {list(shape)}, not {out_dtype} {list(out_shape)}")
    if not is_usable:
        raise InputError("out must be writable, aligned and C-contiguous")


class Queries:
    def __init__(
        self,
        lowered: LoweredProgram,
        saved: SavedKernel | None,
        threads: int,
        portable: bool,
        limits: Limits,
    ) -> None:
        self.lowered, self.dtype, self._limits = lowered, lowered.program.storage, limits
        self.view = lowered.program.pipeline.view
        self._most_values = limits.result_bytes // self.dtype.itemsize
        self._load = load = partial(CpuBinary, lowered, threads=threads, portable=portable)
        self._saved = saved
        self.binary = self.load("cpu", load)
        self._is_planar = lowered.program.pipeline.layout is Layout.CHW
        self._shapes: dict[ImageLayout, tuple[int, ...]] = {}

    def load(self, device: str, load: Callable[[Prebuilt | None], _T]) -> _T:
        """Return `load` of a saved kernel's binary, or else `load(None)`, which compiles one."""
        if self._saved is None:
            return load(None)
        return self._saved.load_or_compile(device, STRUCTS, packed_numbers(self.lowered), load)

    def shape(self, items: Sequence[Item], packed: bytes) -> tuple[int, ...]:
        """Return the shape of each image's tensor. With a view only the whole has one."""
        if self.view:
            return ()
        # A video asks about the same size again and again.
        layout = items[0][0].layout if len(items) == 1 and items[0][1] is None else None
        if layout and (known := self._shapes.get(layout)):
            return known
        shape = self.largest_shape(packed, len(items), lambda: items)
        if layout:
            if len(self._shapes) >= _MAX_CACHED_SHAPES:
                self._shapes.clear()
            self._shapes[layout] = shape
        return shape

    def largest_shape(
        self, packed: bytes, count: int, items: Callable[[], Sequence[Item]]
    ) -> tuple[int, ...]:
        """The same with no cache. Only an error needs the items."""
        if self.view:
            return ()
        while (shape := self.shape_or_none(packed, count)) is None:
            self.recover(self.binary.shape(self.binary.numbers, packed, count, Shape()), items())
        return shape

    def shape_or_none(self, packed: bytes, count: int) -> tuple[int, ...] | None:
        answer, binary = Shape(), self.binary
        if binary.shape(binary.numbers, packed, count, answer):
            return None
        channels, height, width = answer[:]
        if count * channels * height * width > self._most_values:
            result = f"a {self.dtype} result of {[count, channels, height, width]}"
            raise self._limits.error("result_bytes", result)
        return (channels, height, width) if self._is_planar else (height, width, channels)

    def viewed(
        self, packed: bytes, items: Callable[[], Sequence[Item]], is_batch: bool
    ) -> tuple[tuple[int, ...], int]:
        """Return the shape of a call through a view, and how many items it has."""
        answer, binary = create_string_buffer(RESULT.size), self.binary
        if not (count := len(packed) // IMAGE.size):
            raise InputError("the shape of this model's batch follows from its images, so give one")
        while status := binary.result(binary.numbers, packed, count, None, answer):
            binary = self.recover(status, items())
        size, total, rank, *lengths = RESULT.unpack(answer)
        self._limits.check("result_bytes", size, f"a result of {lengths[:rank]}")
        assert self.view
        is_alone = self.view.stacks and (self.view.takes_clips or not is_batch)
        return tuple(lengths[is_alone:rank]), total

    def item(self, item: Item, index: int, frames: int) -> tuple[Any, ...]:
        """Return the width, the height and the twelve numbers of the maps of an image's item."""
        answer, binary = create_string_buffer(ITEM.size), self.binary
        while status := binary.item(binary.numbers, packed(*item), frames, index, answer):
            binary = self.recover(status, [item] * frames)
        return ITEM.unpack(answer)

    def measures(self, item: Item, frames: int) -> dict[str, int]:
        names = [measure.name for measure in self.lowered.program.pipeline.measures]
        answer, binary, image = (c_int64 * len(names))(), self.binary, packed(*item)
        while names and (status := binary.measures(binary.numbers, image, frames, answer)):
            binary = self.recover(status, [item] * frames)
        return dict(zip(names, answer, strict=True))

    def run(self, items: Sequence[Item], packed: bytes, tensor: bytes) -> None:
        binary = self.binary
        while status := binary.run(binary.numbers, packed, len(items), tensor, binary.options):
            binary = self.recover(status, items)

    def recover(self, status: int, items: Sequence[Item]) -> CpuBinary:
        """Raise, unless a saved binary refused good input. Then return a compiled one."""
        if not self.binary.is_saved or status == Status.NO_MEMORY:
            self.fail(status, items)
        self._check(items)
        with compiling_because(SourceError("the saved kernel's binary does not take this input")):
            self.binary = self._load(None)
        return self.binary

    def fail(self, status: int, items: Sequence[Item]) -> NoReturn:
        if status == Status.NO_MEMORY:
            raise MemoryError("the kernel could not get its scratch memory")
        # The kernel returns only a status. The same checks in Python find the item and the cause.
        self._check(items)
        words = Status(status).name.lower().replace("_", " ")
        raise InputError(f"the kernel cannot take this input ({words}): it is too extreme")

    def _check(self, items: Sequence[Item]) -> None:
        program, view = self.lowered.program, self.view
        pipeline, frames = program.pipeline, len(items) if view and view.takes_clips else 1

        def sizes_of(item: Item) -> set[Size]:
            (_, layout, _), box = item
            check_pixels(pipeline, PixelFormat(layout.format), DEPTHS[layout.depth])
            given = pipeline, (layout.width, layout.height), box
            return {output_size(*given, i, frames) for i in range(item_count(*given, frames))}

        sources = {Size(image.layout.width, image.layout.height) for image, _ in items}
        if frames > 1 and len(sources) > 1:
            shown = " and ".join(map(str, sorted(sources)[:2]))
            raise InputError(f"the frames of a clip must have one size, not {shown}")
        sizes = sorted(set().union(*each_item(sizes_of, items[:1] if frames > 1 else items)))
        if len(sizes) > 1 and not program.has_fill and (not view or view.pads_items):
            raise InputError(
                f"these give {sizes[0]} and {sizes[-1]}, and no pixel normalises to the value that "
                "the model pads its batch with; batch images of one size, or quantise with `scale`"
            )

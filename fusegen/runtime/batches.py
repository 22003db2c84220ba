"""The items of a call, and the shape query and error reports that all devices share."""

from collections.abc import Sequence
from ctypes import CDLL
from typing import Any, NamedTuple, NoReturn

from fusegen.emit.plan import Plan
from fusegen.errors import InputError
from fusegen.ir.geometry import place
from fusegen.ir.pipeline import Layout
from fusegen.runtime.arrays import Form, Image, packed
from fusegen.runtime.native import CpuLibrary, Shape, Status

Box = Sequence[float]
Item = tuple[Image, Box | None]
_Kind = tuple[Any, tuple[int, ...]]  # a dtype and a shape
_MAX_CACHED_SHAPES = 256


class Batch(NamedTuple):
    items: Sequence[Item]
    packed: bytes


def listed(things: Any, name: str) -> list[Any]:
    try:
        return list(things)
    except TypeError:
        raise InputError(
            f"{name} must be a list or an array, not {type(things).__name__}"
        ) from None


def paired(images: Sequence[Image], boxes: Any) -> Batch:
    boxes = [None] * len(images) if boxes is None else listed(boxes, "boxes")
    if len(images) == 1:
        images = [images[0]] * len(boxes)
    if len(images) != len(boxes):
        raise InputError(f"{len(images)} images need as many boxes, not {len(boxes)}")
    if not images:
        raise InputError("a batch needs at least one image or box")
    items = list(zip(images, boxes, strict=True))
    return Batch(items, b"".join([packed(image, box) for image, box in items]))


def check_out(wanted: _Kind, given: _Kind, is_usable: bool) -> None:
    (dtype, shape), (out_dtype, out_shape) = wanted, given
    if out_dtype != dtype or out_shape not in (shape, (1, *shape)):
        raise InputError(f"out must be {dtype} {list(shape)}, not {out_dtype} {list(out_shape)}")
    if not is_usable:
        raise InputError("out must be writable, aligned and C-contiguous")


class Queries:
    def __init__(self, plan: Plan, handle: CDLL | None = None) -> None:
        self.plan = plan
        self.library = CpuLibrary(plan, handle)
        self._is_planar = plan.program.pipeline.layout is Layout.CHW
        self._shapes: dict[Form, tuple[int, ...]] = {}

    def shape(self, items: Sequence[Item], packed: bytes) -> tuple[int, ...]:
        """Return the shape of each item's tensor."""
        # A video asks about the same size again and again.
        image, box = items[0]
        is_cacheable = box is None and len(items) == 1
        if is_cacheable and (known := self._shapes.get(image[2])):
            return known
        answer = Shape()
        if status := self.library.shape(self.library.numbers, packed, len(items), answer):
            self.fail(status, items)
        channels, height, width = answer[:]
        shape = (channels, height, width) if self._is_planar else (height, width, channels)
        if is_cacheable:
            if len(self._shapes) >= _MAX_CACHED_SHAPES:
                self._shapes.clear()
            self._shapes[image[2]] = shape
        return shape

    def fail(self, status: int, items: Sequence[Item]) -> NoReturn:
        if status == Status.NO_MEMORY:
            raise MemoryError("the kernel could not get its scratch memory")
        # The kernel returns only a status. The same checks in Python find the item and the cause.
        for index, ((_, _, form, _), box) in enumerate(items):
            try:
                place(self.plan.program.pipeline, (form.width, form.height), box)
            except InputError as error:
                where = f"item {index}: " if len(items) > 1 else ""
                raise InputError(where + error.cause) from None
        words = Status(status).name.lower().replace("_", " ")
        raise InputError(f"the kernel cannot take this input ({words}): it is too extreme")

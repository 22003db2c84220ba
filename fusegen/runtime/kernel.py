"""A compiled image kernel, as a Python callable."""

from collections.abc import Sequence
from typing import Any, NoReturn

import numpy as np

from fusegen.errors import InputError
from fusegen.ir.encoding import Program
from fusegen.ir.geometry import place
from fusegen.ir.pipeline import Layout
from fusegen.plan import plan
from fusegen.runtime.arrays import Format, Image, host_image
from fusegen.runtime.geometry import Geometry
from fusegen.runtime.native import OPTIONS, TENSOR, CpuLibrary, Maps, Shape, Status

Box = Sequence[float]
_Item = tuple[Image, Box | None]


class Kernel:
    """Made by `fusegen.load`. It may be called from several threads at once, and pickled."""

    def __init__(self, program: Program, threads: int = 1, portable: bool = False) -> None:
        if not isinstance(threads, int) or not 1 <= threads < 1 << 31:
            raise InputError(f"threads must be a whole number, 1 or more, not {threads!r}")
        self.program = program
        self.dtype = np.dtype(program.dtype)
        self._settings = threads, portable
        self._library = CpuLibrary(plan(program))
        self._options = OPTIONS.pack(0, 0, threads, portable, 0, 0, 0)
        self._is_planar = program.pipeline.layout is Layout.CHW

    def __reduce__(self) -> tuple[Any, ...]:
        return Kernel, (self.program, *self._settings)

    @property
    def instruction_set(self) -> str:
        """AVX2, NEON or portable."""
        return "portable" if self._settings[1] else self._library.instruction_set

    def __call__(
        self, image: Any, format: Format = None, box: Box | None = None, out: Any = None
    ) -> Any:
        """Return one image's tensor, [C, H, W] or [H, W, C].

        The format is by default BGR, BGRA or gray, as the channels say. NV12 and NV21 are
        [H * 3 // 2, W], or a tuple (luma, chroma). `box` is (x0, y0, x1, y1).
        """
        described = host_image(image, format)
        return self._run([(described, box)], described.packed(box), (), out)

    def batch(self, images: Any, format: Format = None, boxes: Any = None, out: Any = None) -> Any:
        """Return the tensors of several images as one, each padded right and below to the largest.

        `boxes` has a box for each image, or any number of them for a list of one image.
        """
        described = [host_image(image, format) for image in images]
        items = _paired(described, boxes)
        packed = b"".join(image.packed(box) for image, box in items)
        return self._run(items, packed, (len(items),), out)

    def shape(self, width: int, height: int, box: Box | None = None) -> tuple[int, ...]:
        """Return the shape of the tensor for an image of this size."""
        image = _sized(width, height)
        return self._item_shape([(image, box)], image.packed(box))

    def geometry(self, width: int, height: int, box: Box | None = None) -> Geometry:
        """Return the maps between an image of this size and its tensor."""
        image, maps = _sized(width, height), Maps()
        if status := self._library.geometry(self._library.numbers, image.packed(box), maps):
            self._fail(status, [(image, box)])
        return Geometry(*np.array(maps).reshape(2, 2, 3))

    def _item_shape(self, items: Sequence[_Item], packed: bytes) -> tuple[int, ...]:
        shape = Shape()
        if status := self._library.shape(self._library.numbers, packed, len(items), shape):
            self._fail(status, items)
        channels, height, width = shape[:]
        return (channels, height, width) if self._is_planar else (height, width, channels)

    def _run(self, items: Sequence[_Item], packed: bytes, batch: tuple[int, ...], out: Any) -> Any:
        shape = batch + self._item_shape(items, packed)
        array = np.empty(shape, self.dtype) if out is None else self._checked(out, shape, items)
        tensor = TENSOR.pack(array.ctypes.data, array.nbytes, 0, 0)
        library = self._library
        if status := library.run(library.numbers, packed, len(items), tensor, self._options):
            self._fail(status, items)
        return array if out is None else out

    def _checked(self, out: Any, shape: tuple[int, ...], items: Sequence[_Item]) -> Any:
        array = out
        if not isinstance(out, np.ndarray):
            if not hasattr(out, "__dlpack__"):
                raise InputError(f"out must be an array, not {type(out).__name__}")
            array = np.from_dlpack(out)
        if array.dtype != self.dtype or array.shape not in (shape, (1, *shape)):
            raise InputError(
                f"out must be {self.dtype} {list(shape)}, not {array.dtype} {list(array.shape)}"
            )
        if not array.flags.carray:
            raise InputError("out must be writable, aligned and C-contiguous")
        for image, _ in items:
            if isinstance(image.owner, np.ndarray) and np.may_share_memory(array, image.owner):
                raise InputError("out overlaps the image")
        return array

    def _fail(self, status: int, items: Sequence[_Item]) -> NoReturn:
        if status == Status.NO_MEMORY:
            raise MemoryError("the kernel could not get its scratch memory")
        # The kernel says only what kind of fault it met. The same rules in Python say which.
        for index, (image, box) in enumerate(items):
            try:
                place(self.program.pipeline, (image.width, image.height), box)
            except InputError as error:
                where = f"item {index}: " if len(items) > 1 else ""
                raise InputError(where + error.cause) from None
        words = Status(status).name.lower().replace("_", " ")
        raise InputError(f"the kernel cannot take this input ({words}): it is too extreme")


def _sized(width: int, height: int) -> Image:
    if not all(isinstance(n, int | np.integer) and abs(n) < 1 << 31 for n in (width, height)):
        raise InputError(f"{width!r} by {height!r} is not the size of an image")
    return Image(0, 0, 0, 0, width, height, 0, None)


def _paired(images: Sequence[Image], boxes: Any) -> list[_Item]:
    if boxes is None:
        boxes = [None] * len(images)
    if len(images) == 1:
        images = [images[0]] * len(boxes)
    if len(images) != len(boxes):
        raise InputError(f"{len(images)} images need as many boxes, not {len(boxes)}")
    if not images:
        raise InputError("a batch needs at least one image or box")
    return list(zip(images, boxes, strict=True))

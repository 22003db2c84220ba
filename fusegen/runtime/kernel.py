"""A compiled image kernel, as a Python callable."""

from collections.abc import Sequence
from ctypes import addressof, c_char
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from fusegen.emit.plan import plan
from fusegen.errors import InputError
from fusegen.ir.encoding import Program
from fusegen.runtime.arrays import (
    Form,
    Format,
    Image,
    host_array,
    host_image,
    is_on_cuda,
    packed,
)
from fusegen.runtime.batches import Box, Item, Queries, check_out, listed, paired
from fusegen.runtime.geometry import Geometry
from fusegen.runtime.native import OPTIONS, TENSOR, Maps

if TYPE_CHECKING:
    from fusegen.runtime.cuda.call import CudaCalls


class Kernel:
    """Made by `fusegen.load`. It may be called from several threads at once, and pickled."""

    def __init__(self, program: Program, threads: int = 1, portable: bool = False) -> None:
        if not isinstance(threads, int) or not 1 <= threads < 1 << 31:
            raise InputError(f"threads must be a whole number, 1 or more, not {threads!r}")
        self.program = program
        self.dtype = np.dtype(program.dtype)
        self._settings = threads, portable
        self._queries = Queries(plan(program))
        self._library = self._queries.library
        self._options = OPTIONS.pack(0, 0, threads, bool(portable), 0, 0, 0)

    def __reduce__(self) -> tuple[Any, ...]:
        return Kernel, (self.program, *self._settings)

    @property
    def instruction_set(self) -> str:
        """The instruction set in use: AVX-512, AVX2, NEON or portable."""
        return "portable" if self._settings[1] else self._library.instruction_set

    @cached_property
    def cuda(self) -> "CudaCalls":
        """The kernel for the GPU. nvcc compiles it on first use."""
        from fusegen.runtime.cuda.call import CudaCalls

        return CudaCalls(self._queries)

    def __call__(
        self,
        image: Any,
        format: Format = None,
        box: Box | None = None,
        out: Any = None,
        *,
        stream: Any = None,
    ) -> Any:
        """Return one image's tensor, [C, H, W] or [H, W, C], on the image's device.

        The format is by default BGR, BGRA or gray, as the channels say. NV12 and NV21 are
        [H * 3 // 2, W], or a tuple (luma, chroma). `box` is (x0, y0, x1, y1). `stream` is the
        CUDA stream to queue on, by default the current one of the image's library.
        """
        if _runs_on_cuda(image, stream):
            return self.cuda.run([image], format, [box], out, stream, axis=False)
        described = host_image(image, format)
        return self._run([(described, box)], packed(described, box), (), out)

    def batch(
        self,
        images: Any,
        format: Format = None,
        boxes: Any = None,
        out: Any = None,
        *,
        stream: Any = None,
    ) -> Any:
        """Return the tensors of several images as one, each padded right and below to the largest.

        `boxes` has a box for each image, or any number of them for a list of one image.
        """
        images = listed(images, "images")
        if images and _runs_on_cuda(images[0], stream):
            return self.cuda.run(images, format, boxes, out, stream, axis=True)
        items, structs = paired([host_image(image, format) for image in images], boxes)
        return self._run(items, structs, (len(items),), out)

    def shape(self, width: int, height: int, box: Box | None = None) -> tuple[int, ...]:
        """Return the shape of the tensor for an image of this size."""
        return self._queries.shape(*paired([_image_of_size(width, height)], [box]))

    def geometry(self, width: int, height: int, box: Box | None = None) -> Geometry:
        """Return the maps between an image of this size and its tensor."""
        image, maps = _image_of_size(width, height), Maps()
        if status := self._library.geometry(self._library.numbers, packed(image, box), maps):
            self._queries.fail(status, [(image, box)])
        return Geometry(*np.array(maps).reshape(2, 2, 3))

    def _run(self, items: Sequence[Item], structs: bytes, batch: tuple[int, ...], out: Any) -> Any:
        shape = batch + self._queries.shape(items, structs)
        array: Any
        if out is None:
            out = array = np.empty(shape, self.dtype)
        else:
            array = out if type(out) is np.ndarray else _host_out(out)
            check_out((self.dtype, shape), (array.dtype, array.shape), array.flags.carray)
            for image, _ in items:
                for plane in image[3]:
                    if np.may_share_memory(array, plane):
                        raise InputError("out overlaps the image")
        tensor = TENSOR.pack(addressof(c_char.from_buffer(array)), array.nbytes, 0, 0)
        library = self._library
        if status := library.run(library.numbers, structs, len(items), tensor, self._options):
            self._queries.fail(status, items)
        return out


def _runs_on_cuda(image: Any, stream: Any) -> bool:
    first = image[0] if isinstance(image, tuple) and image else image
    if type(first) is not np.ndarray and is_on_cuda(first):
        return True
    if stream is not None:
        raise InputError("stream is only for images on a GPU, and these are on the CPU")
    return False


def _host_out(out: Any) -> Any:
    # `__array__` may return a copy, and writes to that would be lost.
    if not (isinstance(out, np.ndarray) or hasattr(out, "__dlpack__") or is_on_cuda(out)):
        raise InputError(f"out must be an array, not {type(out).__name__}")
    return host_array(out, "out")


def _image_of_size(width: int, height: int) -> Image:
    if not all(isinstance(n, int | np.integer) and abs(int(n)) < 1 << 31 for n in (width, height)):
        raise InputError(f"{width!r} by {height!r} is not the size of an image")
    return 0, 0, Form(0, 0, width, height, 0), ()

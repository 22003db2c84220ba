"""A compiled image kernel, as a Python callable."""

from collections.abc import Sequence
from ctypes import addressof, c_char
from functools import cached_property, partial
from os import PathLike
from typing import TYPE_CHECKING, Any

import numpy as np

from fusegen.emit.library import loadable_source
from fusegen.emit.plan import plan
from fusegen.errors import InputError
from fusegen.ir.encoding import Program
from fusegen.ir.geometry import Size, checked_box
from fusegen.runtime.arrays import Image, host_array, host_image, is_on_cuda, packed
from fusegen.runtime.batches import Batch, Box, Item, Queries, check_out, each_item, paired
from fusegen.runtime.contiguous import ContiguousCalls
from fusegen.runtime.frames import Frame, as_frame, as_frames
from fusegen.runtime.geometry import Geometry
from fusegen.runtime.layouts import Format, ImageLayout, pixel_format
from fusegen.runtime.metainfo import metainfo
from fusegen.runtime.native import STRUCTS, TENSOR, Maps, packed_numbers
from fusegen.runtime.saved import Recipe, SavedKernel, checked_path, needing_dependencies
from fusegen.runtime.torch_compile import eager
from fusegen.runtime.trace import Trace

if TYPE_CHECKING:
    from fusegen.runtime.cuda.call import CudaCalls


class Kernel:
    """Made by `fusegen.load`. It may be called from several threads at once, and pickled."""

    def __init__(
        self,
        program: Program,
        threads: int = 1,
        portable: bool = False,
        saved: SavedKernel | None = None,
    ) -> None:
        if not isinstance(threads, int) or not 1 <= threads < 1 << 31:
            raise InputError(f"threads must be a whole number, 1 or more, not {threads!r}")
        self.program = program
        self.dtype = np.dtype(program.dtype)
        self._settings, self._saved = (threads, portable), saved
        self._queries = Queries(plan(program), saved, threads, portable)
        self._contiguous = ContiguousCalls(self._queries).call

    def __reduce__(self) -> tuple[Any, ...]:
        saved = self._saved or SavedKernel.without_libraries(self.program)
        return unpickle, (saved.manifest, saved.libraries, *self._settings)

    def __repr__(self) -> str:
        pipeline = self.program.pipeline
        steps = [pipeline.color.name, *(type(step).__name__ for step in pipeline.steps)]
        return f"<fusegen.Kernel: {', '.join(steps)}, to {self.dtype} {pipeline.layout.name}>"

    def save(self, path: str | PathLike[str], *, cuda: bool = False) -> None:
        """Write a .fusegen file, which `fusegen.load` runs with NumPy alone. It holds native code.

        With `cuda`, it holds the kernel for the GPU too, which nvcc compiles now.
        """
        target = checked_path(path)
        saved = self._saved
        if not (
            saved and self._queries.library.is_saved and ("cuda" in saved.libraries or not cuda)
        ):
            with needing_dependencies():
                saved = recipe(self.program, cuda).compile()
        saved.write(target)

    @property
    def instruction_set(self) -> str:
        """The instruction set in use: AVX-512, AVX2, NEON or portable."""
        return "portable" if self._settings[1] else self._queries.library.instruction_set

    @cached_property
    def cuda(self) -> "CudaCalls":
        """The kernel for the GPU. nvcc compiles it on first use."""
        from fusegen.runtime.cuda.call import CudaCalls

        return self._queries.load("cuda", partial(CudaCalls, self._queries))

    @eager
    def __call__(
        self,
        image: Any,
        format: Format = None,
        box: Box | None = None,
        out: Any = None,
        *,
        stream: Any = None,
        matrix: str | None = None,
        full_range: bool | None = None,
    ) -> Any:
        """Return one image's tensor, [C, H, W] or [H, W, C], on the image's device.

        The format is by default BGR, BGRA or gray, as the channels say. 4:2:0 formats are
        [H * 3 // 2, W] or a tuple of planes, and 4:2:2 formats [H, W, 2]. YUV is BT.601 in limited
        range, unless `matrix` is "bt709" or `full_range` is set. `box` is (x0, y0, x1, y1): the
        region to crop, or what a top-down pose model looks at. `stream` is the CUDA stream to queue
        on, by default the current one of the arrays' library. An image on the CPU may have its
        `out` on a GPU.
        """
        if type(image) is not np.ndarray:
            frame = Frame(image, format, matrix, full_range)
            if _is_on_cuda(image):
                return self.cuda.single(frame, box, out, stream)
            image, format, matrix, full_range = as_frame(frame, self.program.pipeline.origin)
        if type(image) is np.ndarray and stream is None and matrix is None and full_range is None:
            result = self._contiguous(image, format, box, out)
            if result is not None:
                return result
        described = host_image(image, format, matrix, full_range)
        return self._run([(described, box)], packed(described, box), (), out, stream)

    @eager
    def batch(
        self,
        images: Any,
        format: Format = None,
        boxes: Any = None,
        out: Any = None,
        *,
        stream: Any = None,
        matrix: str | None = None,
        full_range: bool | None = None,
    ) -> Any:
        """Return the tensors of several images as one, each padded right and below to the largest.

        `boxes` has a box for each image, or any number of them for a list of one image. With
        none the batch is empty, and a side that depends on the input is 0.
        """
        if type(images) is list and images and _is_on_cuda(images[0]):
            listed = [Frame(image, format, matrix, full_range) for image in images]
            return self.cuda.listed(listed, boxes, out, stream)
        given = Frame(images, format, matrix, full_range)
        if type(images) is not list and is_on_cuda(images):
            return self.cuda.stacked(given, boxes, out, stream)
        frames = as_frames(given, self.program.pipeline.origin, self._settings[0])
        if frames and _is_on_cuda(frames[0].pixels):
            return self.cuda.listed(frames, boxes, out, stream)
        items, structs = paired(each_item(lambda frame: host_image(*frame), frames), boxes)
        return self._run(items, structs, (len(items),), out, stream)

    @eager
    def shape(self, width: int, height: int, box: Box | None = None) -> tuple[int, ...]:
        """Return the shape of the tensor for an image of this size."""
        return self._queries.shape(*paired([self._image_of_size(width, height)], [box]))

    @eager
    def geometry(self, width: int, height: int, box: Box | None = None) -> Geometry:
        """Return the maps between an image of this size and its tensor."""
        image, maps = self._image_of_size(width, height), Maps()
        library = self._queries.library
        while status := library.geometry(library.numbers, packed(image, box), maps):
            library = self._queries.recover(status, [(image, box)])
        to_source, from_source = np.array(maps).reshape(2, 2, 3)
        return Geometry(to_source, from_source, self._trace(width, height, box))

    @eager
    def metainfo(
        self,
        width: int,
        height: int,
        box: Box | None = None,
        *,
        batch_shape: Sequence[int] | None = None,
    ) -> dict[str, Any]:
        """Return what the codebase's own post-processing reads about an image of this size.

        `batch_shape` is the (height, width) of a batch in which the tensor was padded further.
        """
        self._image_of_size(width, height)
        return metainfo(self._trace(width, height, box), batch_shape)

    def _image_of_size(self, width: int, height: int) -> Image:
        sides = width, height
        if not all(isinstance(n, int | np.integer) and abs(int(n)) < 1 << 31 for n in sides):
            raise InputError(f"{width!r} by {height!r} is not the size of an image")
        format = pixel_format(None, (height, width, self.program.pipeline.channels))
        return Image((0, 0, 0), ImageLayout(0, 0, width, height, format.value))

    def _trace(self, width: int, height: int, box: Box | None) -> Trace:
        corners = None if box is None else checked_box(box)
        return Trace(self.program.pipeline, Size(int(width), int(height)), corners)

    def _run(
        self, items: Sequence[Item], structs: bytes, batch: tuple[int, ...], out: Any, stream: Any
    ) -> Any:
        if out is not None and type(out) is not np.ndarray and is_on_cuda(out):
            return self.cuda.from_host(Batch(items, structs), batch, out, stream)
        if stream is not None:
            raise InputError("stream is only for arrays on a GPU, and these are on the CPU")
        shape = batch + self._queries.shape(items, structs)
        array: Any
        if out is None:
            out = array = np.empty(shape, self.dtype)
        else:
            array = out if type(out) is np.ndarray else _host_out(out)
            check_out((self.dtype, shape), (array.dtype, array.shape), array.flags.carray)
            checked = None
            for image, _ in items:
                for plane in () if image is checked else image.arrays:
                    if np.may_share_memory(array, plane):
                        raise InputError("out overlaps the image")
                checked = image
        if not items:
            return out
        tensor = TENSOR.pack(addressof(c_char.from_buffer(array)), array.nbytes, 0, 0)
        self._queries.run(items, structs, tensor)
        return out


def recipe(program: Program, cuda: bool) -> Recipe:
    """Return what a saved kernel of this program is made from."""
    from fusegen.runtime.cuda.library import source_for

    planned = plan(program)
    sources = {"cpu": loadable_source(planned, "cpu")}
    if cuda:
        sources["cuda"] = source_for(planned)
    return Recipe(program, packed_numbers(planned), STRUCTS, sources)


def unpickle(manifest: dict[str, Any], libraries: dict[str, bytes], *settings: Any) -> Kernel:
    """Pickles name this function. They hold what a saved kernel holds, and so name no IR class."""
    saved = SavedKernel(manifest, libraries)
    threads, portable = settings
    return Kernel(saved.program(Program), threads, portable, saved if libraries else None)


def _is_on_cuda(image: Any) -> bool:
    return is_on_cuda(image[0] if isinstance(image, tuple) and image else image)


def _host_out(out: Any) -> Any:
    # `__array__` may return a copy, and writes to that would be lost.
    if not (isinstance(out, np.ndarray) or hasattr(out, "__dlpack__")):
        raise InputError(f"out must be an array, not {type(out).__name__}")
    return host_array(out, "out")

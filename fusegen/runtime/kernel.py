"""A compiled image kernel, as a Python callable."""

import math
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import astuple, replace
from functools import cached_property, partial
from os import PathLike
from typing import TYPE_CHECKING, Any, overload

import numpy as np

from fusegen.emit.library import loadable_source
from fusegen.emit.plan import plan
from fusegen.errors import InputError, SourceError
from fusegen.ir.encoding import Program
from fusegen.ir.geometry import Size, checked_box
from fusegen.ir.planes import with_one_plane
from fusegen.runtime import host, rect
from fusegen.runtime.arrays import Image, host_image, is_on_cuda, packed
from fusegen.runtime.batches import Batch, Box, Queries, each_item, listed, paired
from fusegen.runtime.contiguous import ContiguousCalls
from fusegen.runtime.frames import Frame, is_file
from fusegen.runtime.geometry import Geometry
from fusegen.runtime.layouts import Format, ImageLayout, pixel_format
from fusegen.runtime.limits import Limits
from fusegen.runtime.loading.batch import decoded, gathered
from fusegen.runtime.loading.loader import Loader, is_gray
from fusegen.runtime.metainfo import metainfo
from fusegen.runtime.native import STRUCTS, Maps, packed_numbers
from fusegen.runtime.saved import (
    Recipe,
    SavedKernel,
    checked_path,
    compiling_because,
    needing_dependencies,
)
from fusegen.runtime.torch_compile import eager
from fusegen.runtime.trace import Trace

if TYPE_CHECKING:
    from numpy.typing import NDArray
    from typing_extensions import Unpack

    from fusegen.runtime.cuda.call import CudaCalls
    from fusegen.runtime.signatures import CallKeywords, HostImage, HostImages, Out


class Kernel:
    """Made by `fusegen.load`. It may be called from several threads at once, and pickled."""

    def __init__(
        self,
        program: Program,
        threads: int = 1,
        portable: bool = False,
        saved: SavedKernel | None = None,
        loader: Loader | None = None,
    ) -> None:
        if not isinstance(threads, int) or not 1 <= threads < 1 << 31:
            raise InputError(f"threads must be a whole number, 1 or more, not {threads!r}")
        self.program = program
        self.dtype = np.dtype(program.dtype)
        self._settings, self._saved = (threads, portable), saved
        self._loader = loader = loader or Loader()
        self._queries = Queries(plan(program), saved, threads, portable, loader.limits)
        self._contiguous = ContiguousCalls(self._queries, loader).call
        self._keeps_gray = bool(loader.origin and loader.origin.keeps_gray)
        self._is_rect = loader.origin is not None and rect.is_rect(program.pipeline)

    def __reduce__(self) -> tuple[Any, ...]:
        saved = self._saved or SavedKernel.without_libraries(self.program)
        manifest, limits = saved.with_format(self._loader.format).manifest, self._loader.limits
        return unpickle, (manifest, saved.libraries, *self._settings, *astuple(limits))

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
        saved.with_format(self._loader.format).write(target)

    @property
    def instruction_set(self) -> str:
        """The instruction set in use: AVX-512, AVX2, NEON or portable."""
        return "portable" if self._settings[1] else self._queries.library.instruction_set

    @cached_property
    def cuda(self) -> "CudaCalls":
        """The kernel for the GPU. nvcc compiles it on first use."""
        from fusegen.runtime.cuda.call import CudaCalls

        return self._queries.load("cuda", partial(CudaCalls, self._queries))

    @overload
    def __call__(
        self,
        image: "HostImage",
        format: Format = None,
        box: Box | None = None,
        out: None = None,
        **keywords: "Unpack[CallKeywords]",
    ) -> "NDArray[Any]": ...
    @overload
    def __call__(
        self,
        image: Any,
        format: Format = None,
        box: Box | None = None,
        out: None = None,
        **keywords: "Unpack[CallKeywords]",
    ) -> Any: ...
    @overload
    def __call__(
        self,
        image: Any,
        format: Format = None,
        box: Box | None = None,
        *,
        out: "Out",
        **keywords: "Unpack[CallKeywords]",
    ) -> "Out": ...
    @overload
    def __call__(
        self,
        image: Any,
        format: Format,
        box: Box | None,
        out: "Out",
        **keywords: "Unpack[CallKeywords]",
    ) -> "Out": ...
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
        rotate: bool | None = None,
    ) -> Any:
        """Return one image's tensor, [C, H, W] or [H, W, C], on the image's device.

        A colour array with no format has the order that `load` was given, or else is BGR if the
        model's library says so. 4:2:0 formats are [H * 3 // 2, W] or a tuple of planes, and 4:2:2
        formats [H, W, 2]. YUV is BT.601 in limited range, unless `matrix` is "bt709" or
        `full_range` is set. `rotate` says whether to turn a PyAV frame as it is to be shown. `box`
        is (x0, y0, x1, y1): the region to crop, or what a top-down pose model looks at. `stream` is
        the CUDA stream to queue on, by default the current one of the arrays' library. An image on
        the CPU may have its `out` on a GPU.
        """
        is_plain = stream is None and matrix is None and full_range is None and rotate is None
        if is_plain and type(image) is np.ndarray:
            result = self._contiguous(image, format, box, out)
            if result is not None:
                return result
        frame = self._loader.frame(Frame(image, format, matrix, full_range), rotate)
        kernel = self._with_one_plane if self._keeps_gray and is_gray(frame) else self
        if _is_on_cuda(frame.pixels):
            return kernel.cuda.single(frame, box, out, stream)
        return kernel._single(frame, box, out, stream)

    @overload
    def batch(
        self,
        images: "HostImages",
        format: Format = None,
        boxes: Any = None,
        out: None = None,
        **keywords: "Unpack[CallKeywords]",
    ) -> "NDArray[Any]": ...
    @overload
    def batch(
        self,
        images: Any,
        format: Format = None,
        boxes: Any = None,
        out: None = None,
        **keywords: "Unpack[CallKeywords]",
    ) -> Any: ...
    @overload
    def batch(
        self,
        images: Any,
        format: Format = None,
        boxes: Any = None,
        *,
        out: "Out",
        **keywords: "Unpack[CallKeywords]",
    ) -> "Out": ...
    @overload
    def batch(
        self,
        images: Any,
        format: Format,
        boxes: Any,
        out: "Out",
        **keywords: "Unpack[CallKeywords]",
    ) -> "Out": ...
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
        rotate: bool | None = None,
    ) -> Any:
        """Return the tensors of several images as one, each padded right and below to the largest.

        `boxes` has a box for each image, or any number of them for a list of one image. With
        none the batch is empty, and a side that depends on the input is 0.
        """
        loader, given = self._loader, Frame(images, format, matrix, full_range)
        if self._is_rect and boxes is not None and not hasattr(boxes, "tolist"):
            boxes = listed(boxes, "boxes")  # They are read twice.
        if type(images) is not list and is_on_cuda(images):
            frame = loader.stacked(given, rotate)
            return self._variant([frame], boxes, axes=1).cuda.stacked(frame, boxes, out, stream)
        frames = gathered(loader, given, rotate)
        if any(is_file(frame.pixels) for frame in frames):
            if boxes is None and stream is None and self._has_one_shape and not is_on_cuda(out):
                return self._one_by_one(frames, out)
            frames = decoded(loader, frames, self._settings[0], lambda _, frame: frame)
        kernel = self._variant(frames, boxes)
        if frames and _is_on_cuda(frames[0].pixels):
            return kernel.cuda.listed(frames, boxes, out, stream)
        batch = paired(each_item(lambda frame: host_image(*frame), frames), boxes)
        return kernel._run(batch, (len(batch.items),), out, stream)

    @eager
    def size_of(
        self, image: Any, format: Format = None, *, rotate: bool | None = None
    ) -> tuple[int, int]:
        """Return an image's (width, height) after any turn, as `geometry` and `metainfo` need."""
        width, height = self._loader.size(Frame(image, format), rotate)
        return width, height

    @eager
    def shape(self, width: int, height: int, box: Box | None = None) -> tuple[int, ...]:
        """Return the shape of the tensor for an image of this size."""
        return self._queries.shape(*paired([self._image_of_size(width, height)], [box]))

    @eager
    def geometry(
        self,
        width: int,
        height: int,
        box: Box | None = None,
        *,
        batch_shape: Sequence[int] | None = None,
    ) -> Geometry:
        """Return the maps between an image of this size and its tensor.

        `batch_shape` is the (height, width) of its batch, which tells whether that gave up `rect`.
        """
        if self._gave_up_rect(batch_shape):
            return self._without_rect.geometry(width, height, box)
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
        kernel = self._without_rect if self._gave_up_rect(batch_shape) else self
        return metainfo(kernel._trace(width, height, box), batch_shape)

    def _image_of_size(self, width: int, height: int) -> Image:
        sides = width, height
        if not all(isinstance(n, int | np.integer) and abs(int(n)) < 1 << 31 for n in sides):
            raise InputError(f"{width!r} by {height!r} is not the size of an image")
        format = pixel_format(None, (height, width, self.program.pipeline.channels))
        return Image((0, 0, 0), ImageLayout(0, 0, width, height, format.value))

    def _trace(self, width: int, height: int, box: Box | None) -> Trace:
        corners = None if box is None else checked_box(box)
        return Trace(self.program.pipeline, Size(int(width), int(height)), corners)

    def _single(self, frame: Frame, box: Box | None, out: Any, stream: Any) -> Any:
        pixels, format, matrix, full_range = frame
        if type(pixels) is np.ndarray and stream is None and matrix is None and full_range is None:
            result = self._contiguous(pixels, format, box, out)
            if result is not None:
                return result
        image = host_image(*frame)
        return self._run(Batch([(image, box)], packed(image, box)), (), out, stream)

    def _run(self, batch: Batch, axes: tuple[int, ...], out: Any, stream: Any) -> Any:
        if out is not None and type(out) is not np.ndarray and is_on_cuda(out):
            return self.cuda.from_host(batch, axes, out, stream)
        if stream is not None:
            raise InputError("stream is only for arrays on a GPU, and these are on the CPU")
        return host.run(self._queries, batch, axes, out)

    @cached_property
    def _has_one_shape(self) -> bool:
        return all(self._queries.shape([], b""))

    def _one_by_one(self, frames: Sequence[Frame], out: Any) -> Any:
        """Each thread decodes a file and runs the kernel on it, and then reuses its memory."""
        shape = len(frames), *self._queries.shape([], b"")
        target = None if out is None else host.checked_out(out, self.dtype, shape)
        # A bad file must leave `out` as it was.
        size = math.prod(shape) * self.dtype.itemsize
        self._loader.limits.check("result_bytes", size, f"a {self.dtype} result of {list(shape)}")
        result = np.empty(shape, self.dtype)

        def run(index: int, frame: Frame) -> None:
            self._single(frame, None, result[index], None)

        decoded(self._loader, frames, self._settings[0], run)
        if target is None:
            return result
        target[...] = result
        return out

    def _variant(self, frames: Sequence[Frame], boxes: Any, axes: int = 0) -> "Kernel":
        if self._keeps_gray and frames and all(is_gray(frame, axes) for frame in frames):
            return self._with_one_plane
        if self._is_rect and rect.are_mixed(self.program.pipeline, frames, boxes, axes):
            return self._without_rect
        return self

    def _gave_up_rect(self, batch_shape: Sequence[int] | None) -> bool:
        if batch_shape is None or not self._is_rect:
            return False
        return np.array_equal(batch_shape, rect.whole_canvas(self.program.pipeline)[::-1])

    @cached_property
    def _without_rect(self) -> "Kernel":
        program = rect.without_rect(self.program)
        numbers = packed_numbers(self._queries.plan), packed_numbers(plan(program))
        return self._sibling(program, self._saved and self._saved.with_numbers(*numbers))

    @cached_property
    def _with_one_plane(self) -> "Kernel":
        pipeline = with_one_plane(self.program.pipeline)
        return self._sibling(replace(self.program, pipeline=pipeline), None)

    def _sibling(self, program: Program, saved: SavedKernel | None) -> "Kernel":
        """It is given only frames that this kernel has loaded."""
        why = SourceError("the saved kernel's library does not take this input")
        with compiling_because(why) if self._saved else nullcontext():
            return Kernel(program, *self._settings, saved, Loader(limits=self._loader.limits))


def recipe(program: Program, cuda: bool, format: str | None = None) -> Recipe:
    """Return what a saved kernel of this program is made from."""
    from fusegen.runtime.cuda.library import source_for

    planned = plan(program)
    sources = {"cpu": loadable_source(planned, "cpu")}
    if cuda:
        sources["cuda"] = source_for(planned)
    return Recipe(program, packed_numbers(planned), STRUCTS, sources, format)


def unpickle(manifest: dict[str, Any], libraries: dict[str, bytes], *settings: Any) -> Kernel:
    """Pickles name this function. They hold what a saved kernel holds, and so name no IR class."""
    saved = SavedKernel(manifest, libraries)
    (threads, portable, *limits), program = settings, saved.program(Program)
    loader = Loader(program.pipeline, saved.format, Limits(*limits))
    return Kernel(program, threads, portable, saved if libraries else None, loader)


def _is_on_cuda(image: Any) -> bool:
    return is_on_cuda(image[0] if isinstance(image, tuple) and image else image)

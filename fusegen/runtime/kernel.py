"""A compiled image kernel, as a Python callable."""

import math
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from dataclasses import astuple, replace
from functools import cached_property, partial
from os import PathLike
from typing import TYPE_CHECKING, Any, overload

import numpy as np

from fusegen.emit.c_api import loadable_source
from fusegen.emit.lowering import lower_program
from fusegen.errors import InputError, SourceError, UnsupportedError
from fusegen.ir.encoding import Program
from fusegen.ir.geometry import Size
from fusegen.ir.planes import changes_gray, with_one_plane
from fusegen.ir.serialization import from_json, parameters_of, to_json, upgraded
from fusegen.ir.windows import windows_of
from fusegen.runtime import clips, host, model_inputs, rect, samples
from fusegen.runtime.arrays import host_image, is_on_cuda, packed
from fusegen.runtime.batches import Batch, Box, Queries, each_item, listed, paired
from fusegen.runtime.contiguous import ContiguousCalls
from fusegen.runtime.frames import Frame
from fusegen.runtime.layouts import Format
from fusegen.runtime.limits import Limits
from fusegen.runtime.loading.batch import decoded
from fusegen.runtime.loading.loader import Loader, is_gray
from fusegen.runtime.native import STRUCTS, packed_numbers
from fusegen.runtime.saved import (
    Recipe,
    SavedKernel,
    checked_path,
    compiling_because,
    needing_dependencies,
)
from fusegen.runtime.size_queries import SizeQueries
from fusegen.runtime.torch_compile import eager
from fusegen.runtime.units import Loaded, Unit

if TYPE_CHECKING:
    from numpy.typing import NDArray
    from typing_extensions import Unpack

    from fusegen.runtime.cuda.call import CudaCalls
    from fusegen.runtime.signatures import CallKeywords, HostImage, HostImages, Out

_MAX_VARIANTS = 32


class Kernel(SizeQueries):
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
        if (origin := program.pipeline.origin) and not origin.metadata:
            # A pickle of release 0.2.0 holds the IR's objects, with their fields of that time.
            program = replace(program, pipeline=upgraded(program.pipeline, vars(origin)))
            loader = Loader(program.pipeline) if "slides" in vars(origin) else loader
        self.program = program
        self.dtype: np.dtype[Any] = host.element_type(program.dtype)
        self._settings, self._saved = (threads, portable), saved
        self._loader = loader = loader or Loader()
        self._loading = loader, threads
        self._queries = Queries(lower_program(program), saved, threads, portable, loader.limits)
        self._contiguous = ContiguousCalls(self._queries, loader).call
        self._keeps_gray = bool(loader.origin and loader.origin.keeps_gray)
        self._is_rect = loader.origin is not None and rect.is_rect(program.pipeline)
        self._takes_clips = program.pipeline.takes_clips
        self._variants: dict[tuple[tuple[str, float], ...], Kernel] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        saved = self._saved or SavedKernel.without_libraries(self.program)
        manifest, limits = saved.with_format(self._loader.format).manifest, self._loader.limits
        return unpickle, (manifest, saved.libraries, *self._settings, *astuple(limits))

    def __repr__(self) -> str:
        pipeline = self.program.pipeline
        steps = [pipeline.color.name, *(type(step).__name__ for step in pipeline.steps)]
        layout = "in its own layout" if pipeline.view else pipeline.layout.name
        return f"<fusegen.Kernel: {', '.join(steps)}, to {self.program.dtype} {layout}>"

    def save(self, path: str | PathLike[str], *, cuda: bool = False) -> None:
        """Write a .fusegen file, which `fusegen.load` runs with NumPy alone. It holds native code.

        With `cuda`, it holds the kernel for the GPU too, which nvcc compiles now.
        """
        target = checked_path(path)
        saved = self._saved
        if not (
            saved and self._queries.binary.is_saved and ("cuda" in saved.libraries or not cuda)
        ):
            with needing_dependencies():
                saved = recipe(self.program, cuda).compile()
        saved.with_format(self._loader.format).write(target)

    @property
    def instruction_set(self) -> str:
        """The instruction set in use: AVX-512, AVX2, NEON or portable."""
        return "portable" if self._settings[1] else self._queries.binary.instruction_set

    @property
    def torch(self) -> Any:
        """The kernel as a torch operator. It is not cached here, since Dynamo traces it."""
        from fusegen.runtime.torch_operator import operator_of

        return operator_of(self)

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
        out: "Out" = ...,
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

        A model of patches or tiles has its own shape. One of clips takes a clip as its `image`: an
        array [T, H, W, C], or a list of frames.
        """
        if type(image) is np.ndarray and matrix is stream is full_range is rotate is None:
            result = self._contiguous(image, format, box, out)
            if result is not None:
                return result
        frame = Frame(image, format, matrix, full_range)
        if self._takes_clips:
            clip = clips.load(*self._loading, frame, rotate)
            return self._run_loaded(clip, [box] * len(clip.sizes), out, stream)
        if (is_on_gpu := is_on_cuda(image)) or type(image) is np.ndarray:
            frame = self._loader.array(frame, rotate)
        else:
            frame = self._loader.frame(frame, rotate)
            is_on_gpu = _is_on_cuda(frame.pixels)
        kernel = self._with_one_plane if self._keeps_gray and is_gray(frame) else self
        if is_on_gpu:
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
        out: "Out" = ...,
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
        none the batch is empty, and a side that depends on the input is 0. Patches, tiles and
        clips are joined as their library joins them.
        """
        pipeline = self.program.pipeline
        if model_inputs.has_sample_axis(pipeline):
            yuv: dict[str, Any] = {"matrix": matrix, "full_range": full_range}
            only = model_inputs.OnlyPixels(pixel_values=out)
            inputs = self.model_inputs(
                images, format, boxes, only, stream=stream, rotate=rotate, **yuv
            )
            return inputs["pixel_values"]
        given, _ = samples.flattened(pipeline, Frame(images, format, matrix, full_range), boxes)
        if boxes is not None and not hasattr(boxes, "tolist"):
            boxes = listed(boxes, "boxes")  # They are read twice.
        if self._takes_clips:
            return self._run_clips(
                *clips.load_batch(*self._loading, given, boxes, rotate), out, stream
            )
        loaded = Loaded.of(self._loader, given, rotate)
        if loaded.has_files:
            if boxes is None and stream is None and self._has_one_shape and not is_on_cuda(out):
                return self._one_by_one(loaded.frames, out)
            loaded = loaded.decoded(*self._loading)
        return self._variant(loaded, boxes)._run_loaded(loaded, boxes, out, stream)

    @eager
    def model_inputs(
        self,
        images: Any,
        format: Format = None,
        boxes: Any = None,
        out: Mapping[str, Any] | None = None,
        *,
        stream: Any = None,
        matrix: str | None = None,
        full_range: bool | None = None,
        rotate: bool | None = None,
        **parameters: float,
    ) -> dict[str, Any]:
        """Return all that the library gives its model for these images or clips, by its keys.

        The arguments are those of `batch`. `out` has buffers to reuse, by key: each of its input's
        shape, or flat and long enough. `parameters` are those of `with_parameters`.
        """
        kernel = self.with_parameters(**parameters)._fed
        given = Frame(images, format, matrix, full_range)
        if boxes is not None:
            boxes = boxes.tolist() if hasattr(boxes, "tolist") else listed(boxes, "boxes")
        if self._takes_clips:
            videos, units = clips.load_batch(*self._loading, given, boxes, rotate)
            run = partial(kernel._run_clips, videos, units, stream=stream)
            return model_inputs.compute(kernel, units, run, out)
        given, counts = samples.flattened(self.program.pipeline, given, boxes)
        loaded = Loaded.of(self._loader, given, rotate).decoded(*self._loading)
        kernel, sizes = kernel._variant(loaded, boxes), loaded.sizes
        items, _ = paired([kernel._image_of_size(*size) for size in sizes], boxes)
        units = [Unit(Size(image.layout.width, image.layout.height), box) for image, box in items]
        if self._fed is not self:
            kernel._require_one_window_size(units)
        if counts:
            return samples.compute(kernel, loaded, units, counts, kernel._run_loaded, out, stream)
        run = partial(kernel._run_loaded, loaded, boxes, stream=stream)
        return model_inputs.compute(kernel, units, run, out)

    @cached_property
    def parameters(self) -> Mapping[str, float]:
        """The settings that `with_parameters` can change, such as `max_pixels`."""
        return parameters_of(self.program)

    def with_parameters(self, **parameters: float) -> "Kernel":
        """Return this kernel with other values of its `parameters`. It compiles nothing."""
        for name, value in parameters.items():
            if name not in self.parameters:
                known = ", ".join(self.parameters) or "none"
                raise InputError(f"this kernel has no parameter {name!r}; it has {known}")
            if not isinstance(value, int | float | np.number) or not 0 <= value < 1 << 53:
                raise InputError(f"{name} must be a number, 0 or more, not {value!r}")
        if not (changes := tuple((name, float(value)) for name, value in parameters.items())):
            return self
        if (variant := self._variants.get(changes)) is None:
            program = from_json(Program, to_json(self.program), dict(changes))
            variant = self._with_numbers_of(program, self._loader)
            self._variants = dict(list(self._variants.items())[-_MAX_VARIANTS:]) | {
                changes: variant
            }
        return variant

    @eager
    def size_of(
        self, image: Any, format: Format = None, *, rotate: bool | None = None
    ) -> tuple[int, int]:
        """Return an image's (width, height) after any turn, as `geometry` and `metainfo` need."""
        width, height = self._loader.size(Frame(image, format), rotate)
        return width, height

    def _run_clips(
        self, videos: Sequence[Loaded], units: Sequence[Unit], out: Any, stream: Any
    ) -> Any:
        self._check_size(self.batch_shape(units))
        return clips.run_batch(self, partial(self._run_loaded, stream=stream), videos, units, out)

    def _check_size(self, shape: tuple[int, ...]) -> None:
        size, dtype = math.prod(shape) * self._queries.dtype.itemsize, self.program.dtype
        self._loader.limits.check("result_bytes", size, f"a {dtype} result of {list(shape)}")

    def _run_loaded(self, loaded: Loaded, boxes: Any, out: Any, stream: Any) -> Any:
        frames = loaded.frames
        if loaded.axes:
            return self.cuda.stacked(frames[0], boxes, out, stream)
        if frames and _is_on_cuda(frames[0].pixels):
            return self.cuda.listed(frames, boxes, out, stream)
        batch = paired(each_item(lambda frame: host_image(*frame), frames), boxes)
        return self._run(batch, (len(batch.items),), out, stream)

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
        is_plain = not self._queries.view and self.program.dtype != "bfloat16"
        return is_plain and all(self._queries.shape([], b""))

    def _one_by_one(self, frames: Sequence[Frame], out: Any) -> Any:
        """Each thread decodes a file and runs the kernel on it, and then reuses its memory."""
        shape = len(frames), *self._queries.shape([], b"")
        target = None if out is None else host.checked_out(out, self.program.dtype, shape)
        self._check_size(shape)
        # A bad file must leave `out` as it was.
        result = np.empty(shape, self.dtype)

        def run(index: int, frame: Frame) -> None:
            self._single(frame, None, result[index], None)

        decoded(self._loader, frames, self._settings[0], run)
        if target is None:
            return result
        target[...] = result
        return out

    def _variant(self, loaded: Loaded, boxes: Any) -> "Kernel":
        frames, axes, _ = loaded
        grays = {is_gray(frame, axes) for frame in frames} if self._keeps_gray else ()
        if grays == {True}:
            return self._with_one_plane
        if len(grays) == 2 and changes_gray(self.program.pipeline):
            raise InputError(
                "torchvision's Grayscale leaves a gray tensor as it is, which one kernel cannot do "
                "beside colour images; give the gray ones in a batch of their own"
            )
        if self._is_rect and rect.are_mixed(self.program.pipeline, frames, boxes, axes):
            return self._without_rect
        return self

    @cached_property
    def _windows(self) -> "Kernel | None":
        origin = self.program.pipeline.origin
        if not (origin and origin.windows):
            return None
        if (program := windows_of(self.program)) is None:
            raise UnsupportedError(
                "this model runs on sliding windows that this kernel does not know; load it from "
                "a config whose test_cfg has a crop_size and a stride"
            )
        return self._sibling(program, self._saved and self._saved.for_windows(), self._loader)

    @property
    def _fed(self) -> "Kernel":
        return self._windows or self

    def _require_one_window_size(self, units: Sequence[Unit]) -> None:
        """A batch would pad the smaller windows, and the network never sees such a one."""
        shapes = sorted({self.shape(*unit.size, unit.box)[1:] for unit in units})
        if len(shapes) > 1:
            raise InputError(
                f"these images give windows of {list(shapes[0])} and {list(shapes[-1])}, since "
                "one is smaller than a window; give them one at a time"
            )

    def _in_batch(self, batch_shape: Sequence[int] | None) -> "Kernel":
        if batch_shape is None or not self._is_rect:
            return self
        is_whole = np.array_equal(batch_shape, rect.whole_canvas(self.program.pipeline)[::-1])
        return self._without_rect if is_whole else self

    @cached_property
    def _without_rect(self) -> "Kernel":
        return self._with_numbers_of(
            rect.without_rect(self.program), Loader(limits=self._loader.limits)
        )

    def _with_numbers_of(self, program: Program, loader: Loader) -> "Kernel":
        numbers = packed_numbers(self._queries.lowered), packed_numbers(lower_program(program))
        saved = self._saved and self._saved.with_numbers(*numbers, program)
        return self._sibling(program, saved, loader)

    @cached_property
    def _with_one_plane(self) -> "Kernel":
        pipeline = with_one_plane(self.program.pipeline)
        return self._sibling(
            replace(self.program, pipeline=pipeline), None, Loader(limits=self._loader.limits)
        )

    def _sibling(self, program: Program, saved: SavedKernel | None, loader: Loader) -> "Kernel":
        why = SourceError("the saved kernel's binary does not take this input")
        with compiling_because(why) if self._saved else nullcontext():
            return Kernel(program, *self._settings, saved, loader)


def recipe(program: Program, cuda: bool, format: str | None = None) -> Recipe:
    """Return what a saved kernel of this program is made from."""
    from fusegen.runtime.cuda.binary import source_for

    lowered, windows = lower_program(program), windows_of(program)
    sources = {"cpu": loadable_source(lowered, "cpu")}
    if cuda:
        sources["cuda"] = source_for(lowered)
    second = recipe(windows, cuda) if windows else None
    return Recipe(program, packed_numbers(lowered), STRUCTS, sources, format, second)


def unpickle(manifest: dict[str, Any], libraries: dict[str, bytes], *settings: Any) -> Kernel:
    """Pickles name this function. They hold what a saved kernel holds, and so name no IR class."""
    saved = SavedKernel(manifest, libraries)
    (threads, portable, *limits), program = settings, saved.program(Program)
    loader = Loader(program.pipeline, saved.format, Limits(*limits))
    return Kernel(program, threads, portable, saved if libraries else None, loader)


def _is_on_cuda(image: Any) -> bool:
    return is_on_cuda(image[0] if isinstance(image, tuple) and image else image)

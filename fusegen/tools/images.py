"""An image kernel as the subject of the tools."""

import importlib
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from types import SimpleNamespace
from typing import Any

import numpy as np

from fusegen.discover.libraries.model import LibraryModel
from fusegen.emit.c_api import c_api_files
from fusegen.emit.lowering import lower_program
from fusegen.emit.render import SUFFIXES, headers_of, render
from fusegen.errors import InputError, blaming
from fusegen.ir.formats import PixelFormat
from fusegen.ir.geometry import Size, check_pixels
from fusegen.reference.encoding import store, store_batch
from fusegen.reference.pixels import Pixels
from fusegen.resolve import ImageJob
from fusegen.runtime.arrays import address_of, host_image
from fusegen.runtime.cuda.device_array import DeviceArray
from fusegen.runtime.kernel import Kernel
from fusegen.runtime.layouts import yuv_coding
from fusegen.tools import cases as make, counts
from fusegen.tools.bench import pytorch
from fusegen.tools.bench.timer import Action
from fusegen.tools.bench.unfused import unfused_path
from fusegen.tools.cases import Case, View
from fusegen.tools.explain import Explanation, explain, picture
from fusegen.tools.explain.samples import Sample
from fusegen.tools.subject import (
    BUILD_LINES,
    BackEnd,
    Call,
    Inputs,
    Peer,
    Reference,
    Trial,
    Workload,
)
from fusegen.tools.verify import openmmlab, references

BENCH_SIZES = Size(640, 480), Size(1920, 1080)
COST_SIZE, EXPLAIN_SIZE = Size(1920, 1080), Size(500, 375)
_MIXED_BATCH = 3
_THREADS = 3  # They split most heights unevenly.
_MAX_BATCH_BYTES = 8 << 30


class ImageSubject:
    unit = "image"

    def __init__(self, job: ImageJob, inputs: Inputs) -> None:
        self.inputs, self._job, self._program = inputs, job, job.program

    def reference(self) -> Reference:
        if self.inputs.reference == "original" and isinstance(self._job.model, LibraryModel):
            from fusegen.tools.verify.originals import in_original

            return in_original(self._job)
        if self.inputs.reference in ("mmcv", "original"):
            return openmmlab.in_mmcv(self._job)
        table = {"numpy": references.in_numpy, "libraries": references.in_libraries}
        return table[self.inputs.reference](self._program.pipeline)

    def given_cases(self) -> list[Case]:
        pipeline, seed = self._program.pipeline, self.inputs.seed
        photos = map(picture.read_photo, self.inputs.image)
        cases = [case for photo in photos for case in make.of_photo(pipeline, photo, seed)]
        return cases + make.of_sizes(pipeline, self.inputs.sizes, seed)

    def synthetic_cases(self, count: int) -> list[Case]:
        return make.synthetic(self._program.pipeline, count, self.inputs.seed)

    def trials(self, cases: Sequence[Case], reference: Reference) -> Iterator[Trial]:
        """Yield each case alone, and then the first few of the first format as one batch."""
        batch: dict[Case, Pixels] = {}
        for case in cases:
            make.require_room(self._program.pipeline, case)
            try:
                tensor = reference.run(case.image(), case.format, case.box, case.yuv)
            except InputError as error:
                yield Trial((case,), error, 0)
                continue
            yield Trial((case,), store(self._program, tensor)[None], tensor.size)
            first = next(iter(batch), case)
            if len(batch) < _MIXED_BATCH and (case.format, case.yuv) == (first.format, first.yuv):
                batch[case] = tensor
        if len(batch) > 1:
            expected = store_batch(self._program, list(batch.values()))
            yield Trial(tuple(batch), expected, expected.size)

    def describe(self, cases: Sequence[Case]) -> dict[str, str]:
        sizes = sorted((case.size for case in cases), key=lambda size: size.width * size.height)
        span = str(sizes[0]) if sizes[0] == sizes[-1] else f"from {sizes[0]} to {sizes[-1]}"
        boxes, used = sum(case.box is not None for case in cases), {case.format for case in cases}
        varied = [case.view.value for case in cases] + [case.depth for case in cases]
        varied += [str(case.yuv) for case in cases if case.format.is_yuv]
        return {
            "Sizes": span + (f", {boxes} with a box" if boxes else ""),
            "Formats": ", ".join(format.name for format in PixelFormat if format in used),
            "Pixels": ", ".join(dict.fromkeys(varied)),
        }

    @staticmethod
    def difference(found: Pixels, expected: Pixels) -> str | None:
        """The sign of a zero does not count."""
        if (found.dtype, found.shape) != (expected.dtype, expected.shape):
            return (
                f"the kernel gives {found.dtype} {list(found.shape)}, "
                f"the reference {expected.dtype} {list(expected.shape)}"
            )
        unequal = found != expected
        if not unequal.any():
            return None
        first = np.unravel_index(unequal.argmax(), unequal.shape)
        return (
            f"{unequal.sum():,} of {unequal.size:,} values differ; at {list(map(int, first))} "
            f"the kernel gives {found[first]!s}, the reference {expected[first]!s}"
        )

    def back_ends(self, device: str) -> Iterator[BackEnd]:
        threads = self.inputs.threads
        kernel_with = partial(Kernel, self._program, saved=self._job.saved)
        kernel = kernel_with(threads)
        if device == "cuda":
            cuda = kernel.cuda.binary
            yield BackEnd(f"CUDA on {cuda.device_name()}", partial(_on_cuda, kernel), cuda)
            return
        name = kernel.instruction_set + (f", {threads} threads" if threads > 1 else "")
        yield BackEnd(name, partial(_on_cpu, kernel))
        yield BackEnd("portable", partial(_on_cpu, kernel_with(portable=True)))
        yield BackEnd(f"{_THREADS} threads", partial(_on_cpu, kernel_with(_THREADS)))

    def workloads(self, batch_sizes: Sequence[int]) -> list[Workload]:
        """Each item of a batch is a copy of one image, in memory of its own."""
        program, found = self._program, []
        for case in map(self._centred_case, self.inputs.sizes or BENCH_SIZES):
            image, reference = case.image(), references.in_numpy(program.pipeline)
            with blaming(self._job.model.path):
                tensor = store(program, reference.run(image, case.format, case.box, case.yuv))
            work = counts.count(program, case.size, case.format, case.box, case.depth).fused
            for count in self.inputs.batch_sizes or batch_sizes:
                if count * (image.nbytes + tensor.nbytes) > _MAX_BATCH_BYTES:
                    raise InputError(
                        f"a batch of {count} {case.size} images needs over "
                        f"{_MAX_BATCH_BYTES >> 30} GiB; give a smaller one"
                    )
                expected = np.broadcast_to(tensor, (count, *tensor.shape))
                trial = Trial((case,) * count, expected, expected.size)
                details = case.report() | {"shape": expected.shape}
                found.append(Workload(trial, work, case.label, details))
        return found

    @contextmanager
    def peer(self, device: str) -> Iterator[Peer | None]:
        def on_cpu(trial: Trial) -> Action:
            chain, out = chain_for(trial.cases[0]), np.zeros_like(trial.expected, order="C")
            images = [case.image() for case in trial.cases]
            return lambda: list(map(chain, images, out))

        def on_cuda(trial: Trial) -> Action:
            batch = torch.from_numpy(np.stack([case.image() for case in trial.cases])).cuda()
            return partial(pytorch.chain(torch, self._program, trial.cases[0], "cuda"), batch)

        torch: Any = None
        if device == "cpu":
            with unfused_path(self._program) as (name, chain_for):
                yield Peer(name, on_cpu)
            return
        with suppress(ImportError):
            torch = importlib.import_module("torch")
        name = torch and f"PyTorch {torch.__version__}, an operator a step; not exact"
        has_gpu = torch and torch.cuda.is_available()
        yield Peer(name, on_cuda, torch.cuda.synchronize) if has_gpu else None

    def harness(
        self, reference: Reference, trials: Iterable[Trial], workloads: Sequence[Workload]
    ) -> dict[str, str]:
        """The program makes each image from its seed, and knows the right tensor by a digest."""
        main = render(
            "harness/harness.jinja",
            checks=list(map(_harness_row, trials)),
            loads=[_harness_row(load.trial) | {"workload": load} for load in workloads],
            threads=self.inputs.threads,
            is_float=self._program.dtype.startswith("float"),
            reference=reference.name,
            build_lines=BUILD_LINES.values(),
        )
        library = c_api_files(lower_program(self._program), "kernel", SUFFIXES)
        return {"harness.cpp": main} | headers_of(main) | library

    def cost(self) -> dict[str, Any]:
        case = self._centred_case(self.inputs.size or COST_SIZE)
        steps = counts.count(self._program, case.size, case.format, case.box).steps
        box = f", with the box {list(case.box)}" if case.box else ""
        input = f"a {case.size} {case.format.name} image{box}"
        return {
            "input": input,
            "preprocessing": counts.report_steps(steps),
            "layers": [],
            "notes": [],
        }

    def explain(self) -> Explanation:
        photo = picture.read_photo(self.inputs.image[0]) if self.inputs.image else None
        size = self.inputs.size or EXPLAIN_SIZE if photo is None else Size(*photo.shape[1::-1])
        return explain(self._job, Sample(size, self.inputs.box, photo))

    def _centred_case(self, size: Size) -> Case:
        """A pose model's default box is the middle of the image: a third wide, two thirds high."""
        inputs, pipeline, (width, height) = self.inputs, self._program.pipeline, size
        middle = width // 3, height // 6, width - width // 3, height - height // 6
        box = inputs.box or (middle if pipeline.uses_box else None)
        format, view = PixelFormat[inputs.format.upper()], View(inputs.view)
        if format is PixelFormat.BGR:  # the default, which not every kernel takes
            format = make.formats_of(pipeline)[0]
        with blaming(self._job.model.path):
            if not format.can_hold(width, height):
                sides = "width and height" if format.subsampling == (2, 2) else "width"
                raise InputError(f"{format.name} needs an even {sides}, not {size}")
            if not view.suits(format):
                raise InputError(f"{format.name} has no {view.value} view; give another --view")
            check_pixels(pipeline, format, inputs.depth)
            yuv = yuv_coding(format, inputs.matrix, inputs.full_range)
            case = Case(size, format, box, yuv=yuv, depth=inputs.depth, view=view)
            make.require_room(pipeline, case)
        return case


def _on_cpu(kernel: Kernel, trial: Trial) -> Call:
    images, out = [case.planes(case.memory()) for case in trial.cases], _unwritten(kernel, trial)
    return Call(_batch_call(kernel, trial, images, out), lambda: out)


def _on_cuda(kernel: Kernel, trial: Trial) -> Call:
    arrays = *(case.memory() for case in trial.cases), _unwritten(kernel, trial)
    *uploaded, out = (DeviceArray.upload(kernel.cuda.binary, array) for array in arrays)
    images = [
        tuple(_device_view(plane, host, device) for plane in case.planes(host))
        for case, host, device in zip(trial.cases, arrays, uploaded, strict=False)
    ]
    # As a view it remembers no stream, which a graph's timer destroys after use.
    call = _batch_call(kernel, trial, images, _device_view(arrays[-1], arrays[-1], out))
    return Call(call, out.numpy, uploaded)


def _device_view(view: Pixels, host: Pixels, device: DeviceArray) -> object:
    """Return the same view of the uploaded copy, which its method keeps alive."""
    address = device.memory.address + address_of(view) - address_of(host)
    interface = view.__array_interface__ | {"data": (address, False), "strides": view.strides}
    return SimpleNamespace(
        __cuda_array_interface__=interface, __dlpack_device__=device.__dlpack_device__
    )


def _batch_call(kernel: Kernel, trial: Trial, planes: Sequence[Any], out: Any) -> Any:
    format, keywords = trial.cases[0].format, trial.cases[0].keywords()
    images = [each[0] if len(each) == 1 else each for each in planes]
    boxes = [case.box for case in trial.cases]
    return lambda stream: kernel.batch(images, format, boxes, out, stream=stream, **keywords)


def _unwritten(kernel: Kernel, trial: Trial) -> Pixels:
    """Fresh memory often holds the last right answer, which would hide a value left out."""
    shape = np.max(
        [kernel.shape(case.size.width, case.size.height, case.box) for case in trial.cases], axis=0
    )
    out = np.empty((len(trial.cases), *shape), kernel.dtype)
    out.view(np.uint8).fill(0xA5)
    return out


def _harness_row(trial: Trial) -> dict[str, Any]:
    # Adding zero takes the sign from a zero.
    tensor = (trial.expected[0] + 0).tobytes() if trial.values else b""
    case = trial.cases[0]
    memory = case.memory()
    image = host_image(case.image(memory), case.format, **case.keywords())
    return {
        "case": case,
        "layout": image.layout,
        "offset": image.addresses[0] - address_of(memory),
        "image_bytes": memory.nbytes,
        "bytes": len(tensor),
        "digest": zlib.crc32(tensor),
    }

"""An image kernel as the subject of the tools."""

import importlib
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any

import numpy as np

from fusegen.emit.library import library_files
from fusegen.emit.plan import plan
from fusegen.emit.render import SUFFIXES, headers_of, render
from fusegen.errors import InputError, blaming
from fusegen.ir.formats import PixelFormat
from fusegen.ir.geometry import Size
from fusegen.reference.encoding import store, store_batch
from fusegen.reference.pixels import Pixels
from fusegen.resolve import ImageJob
from fusegen.runtime.cuda.device_array import DeviceArray
from fusegen.runtime.kernel import Kernel
from fusegen.tools import cases as make, counts
from fusegen.tools.bench import pytorch
from fusegen.tools.bench.timer import Action
from fusegen.tools.bench.unfused import unfused_path
from fusegen.tools.cases import Case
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
        self._format = PixelFormat[inputs.format.upper()]

    def reference(self) -> Reference:
        if self.inputs.reference == "mmcv":
            return openmmlab.in_mmcv(self._job)
        table = {"numpy": references.in_numpy, "libraries": references.in_libraries}
        return table[self.inputs.reference](self._program.pipeline)

    def given_cases(self) -> list[Case]:
        planned, seed = plan(self._program), self.inputs.seed
        photos = map(picture.read_photo, self.inputs.image)
        cases = [case for photo in photos for case in make.of_photo(planned, photo, seed)]
        return cases + make.of_sizes(planned, self.inputs.sizes, seed)

    def synthetic_cases(self, count: int) -> list[Case]:
        return make.synthetic(plan(self._program), count, self.inputs.seed)

    def trials(self, cases: Sequence[Case], reference: Reference) -> Iterator[Trial]:
        """Yield each case alone, and then the first few of the first format as one batch."""
        batch: dict[Case, Pixels] = {}
        for case in cases:
            make.require_room(self._program.pipeline, case)
            try:
                tensor = reference.run(case.image(), case.format, case.box)
            except InputError as error:
                yield Trial((case,), error, 0)
                continue
            yield Trial((case,), store(self._program, tensor)[None], tensor.size)
            if len(batch) < _MIXED_BATCH and case.format is next(iter(batch), case).format:
                batch[case] = tensor
        if len(batch) > 1:
            expected = store_batch(self._program, list(batch.values()))
            yield Trial(tuple(batch), expected, expected.size)

    def describe(self, cases: Sequence[Case]) -> dict[str, str]:
        sizes = sorted((case.size for case in cases), key=lambda size: size.width * size.height)
        span = str(sizes[0]) if sizes[0] == sizes[-1] else f"from {sizes[0]} to {sizes[-1]}"
        boxes, used = sum(case.box is not None for case in cases), {case.format for case in cases}
        return {
            "Sizes": span + (f", {boxes} with a box" if boxes else ""),
            "Formats": ", ".join(format.name for format in PixelFormat if format in used),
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
        kernel = Kernel(self._program, threads)
        if device == "cuda":
            cuda = kernel.cuda.library
            yield BackEnd(f"CUDA on {cuda.device_name()}", partial(_on_cuda, kernel), cuda)
            return
        name = kernel.instruction_set + (f", {threads} threads" if threads > 1 else "")
        yield BackEnd(name, partial(_on_cpu, kernel))
        yield BackEnd("portable", partial(_on_cpu, Kernel(self._program, portable=True)))
        yield BackEnd(f"{_THREADS} threads", partial(_on_cpu, Kernel(self._program, _THREADS)))

    def workloads(self, batch_sizes: Sequence[int]) -> list[Workload]:
        """Each item of a batch is a copy of one image, in memory of its own."""
        program, found = self._program, []
        for case in map(self._centred_case, self.inputs.sizes or BENCH_SIZES):
            image, reference = case.image(), references.in_numpy(program.pipeline)
            with blaming(self._job.model.path):
                tensor = store(program, reference.run(image, case.format, case.box))
            work = counts.count(program, case.size, case.format, case.box).fused
            for count in self.inputs.batch_sizes or batch_sizes:
                if count * (image.nbytes + tensor.nbytes) > _MAX_BATCH_BYTES:
                    raise InputError(
                        f"a batch of {count} {case.size} images needs over "
                        f"{_MAX_BATCH_BYTES >> 30} GiB; give a smaller one"
                    )
                expected = np.broadcast_to(tensor, (count, *tensor.shape))
                trial = Trial((case,) * count, expected, expected.size)
                details = case.report() | {"shape": expected.shape}
                found.append(Workload(trial, work, f"{case.size} {case.format.name}", details))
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
        library = library_files(plan(self._program), "kernel", SUFFIXES)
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
        """A pipeline that takes a box gets the middle of the image: a third across, two down."""
        width, height = size
        box = width // 3, height // 6, width - width // 3, height - height // 6
        with blaming(self._job.model.path):
            if not self._format.can_hold(width, height):
                raise InputError(f"{self._format.name} needs an even width and height, not {size}")
            case = Case(size, self._format, box if make.takes_box(plan(self._program)) else None)
            make.require_room(self._program.pipeline, case)
        return case


def _on_cpu(kernel: Kernel, trial: Trial) -> Call:
    images, out = [case.image() for case in trial.cases], _unwritten(kernel, trial)
    return Call(_batch_call(kernel, trial, images, out), lambda: out)


def _on_cuda(kernel: Kernel, trial: Trial) -> Call:
    arrays = *(case.image() for case in trial.cases), _unwritten(kernel, trial)
    *images, out = (DeviceArray.upload(kernel.cuda.library, array) for array in arrays)
    return Call(_batch_call(kernel, trial, images, out), out.numpy, images)


def _batch_call(kernel: Kernel, trial: Trial, images: Sequence[Any], out: Any) -> Any:
    format, boxes = trial.cases[0].format, [case.box for case in trial.cases]
    return lambda stream: kernel.batch(images, format, boxes, out, stream=stream)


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
    return {"case": trial.cases[0], "bytes": len(tensor), "digest": zlib.crc32(tensor)}

"""An image kernel as the subject of the tools."""

import importlib
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from fusegen.discover.libraries.model import LibraryModel
from fusegen.emit.c_api import c_api_files
from fusegen.emit.lowering import lower_program
from fusegen.emit.render import SUFFIXES, headers_of, render
from fusegen.errors import InputError, OptionError, blaming
from fusegen.ir.encoding import Program
from fusegen.ir.formats import PixelFormat
from fusegen.ir.geometry import Size, check_pixels
from fusegen.ir.windows import windows_of
from fusegen.reference.encoding import store
from fusegen.resolve import ImageJob
from fusegen.runtime.arrays import address_of, host_image
from fusegen.runtime.layouts import yuv_coding
from fusegen.tools import calls, cases as make, counts
from fusegen.tools.bench import pytorch
from fusegen.tools.bench.timer import Action
from fusegen.tools.bench.unfused import unfused_path
from fusegen.tools.bfloat16 import stored_as, values_of
from fusegen.tools.cases import Case, View
from fusegen.tools.explain import Explanation, explain, picture
from fusegen.tools.explain.samples import Sample
from fusegen.tools.items import frames_for
from fusegen.tools.subject import BUILD_LINES, BackEnd, Inputs, Peer, Reference, Trial, Workload
from fusegen.tools.verify import openmmlab, references, windows

BENCH_SIZES = Size(640, 480), Size(1920, 1080)
COST_SIZE, EXPLAIN_SIZE = Size(1920, 1080), Size(500, 375)
_MIXED_BATCH = 3
_MAX_BATCH_BYTES = 8 << 30


class ImageSubject:
    def __init__(self, job: ImageJob, inputs: Inputs) -> None:
        self.inputs, self._job, self._windows = inputs, job, windows_of(job.program)
        self._program = self._windows or job.program
        """That of what the network sees."""
        self._takes_clips = job.program.pipeline.takes_clips
        if inputs.frames and not self._takes_clips:
            raise OptionError("this model takes images, not clips; leave `frames` out")
        self.unit = "clip" if self._takes_clips else "image"
        self._frames = inputs.frames or frames_for(job.program.pipeline)

    def reference(self) -> Reference:
        whole = self._chosen_reference()
        return windows.reference_with_windows(self._job.program, whole) if self._windows else whole

    def _chosen_reference(self) -> Reference:
        if self.inputs.reference == "original" and isinstance(self._job.model, LibraryModel):
            from fusegen.tools.verify.originals import in_original

            return in_original(self._job)
        if self.inputs.reference in ("mmcv", "original"):
            return openmmlab.in_mmcv(self._job)
        table = {"numpy": references.in_numpy, "libraries": references.in_libraries}
        return table[self.inputs.reference](self._job.program)

    def given_cases(self) -> list[Case]:
        pipeline, seed = self._program.pipeline, self.inputs.seed
        photos = map(picture.read_photo, self.inputs.image)
        cases = [case for photo in photos for case in make.of_photo(pipeline, photo, seed)]
        cases += make.of_sizes(pipeline, self.inputs.sizes, seed)
        return [replace(case, frames=self._frames) for case in cases]

    def synthetic_cases(self, count: int) -> list[Case]:
        return make.synthetic(self._program.pipeline, count, self.inputs.seed, self.inputs.frames)

    def trials(self, cases: Sequence[Case], reference: Reference) -> Iterator[Trial]:
        """Yield each case alone, and then a few as one batch."""
        by_shape: dict[tuple[int, ...], list[Case]] = {}
        for case in cases:
            make.require_room(self._program.pipeline, case)
            yield (trial := self._trial([case], reference))
            if trial.values:
                by_shape.setdefault(trial.expected.shape, []).append(case)
        largest = max((shape[1:] for shape in by_shape), default=())
        # An image that is smaller than a window cannot join the others.
        groups = [g for shape, g in by_shape.items() if not self._windows or shape[1:] == largest]
        if len(batch := self._batch_of(groups)) > 1:
            yield self._trial(batch, reference)

    def _trial(self, cases: Sequence[Case], reference: Reference) -> Trial:
        try:
            stored, others = reference.run(cases)
        except InputError as error:
            return Trial(tuple(cases), error, 0)
        return Trial(tuple(cases), values_of(self._program, stored), stored.size, others)

    def _batch_of(self, groups: Sequence[Sequence[Case]]) -> list[Case]:
        """Results of several shapes if there are such, in one format; but clips of one size."""
        cases = [group[0] for group in groups] + [case for group in groups for case in group[1:]]
        if self._takes_clips:
            clips = sorted(cases, key=lambda case: min(case.size) < 16)[:1]
            return [replace(case, seed=case.seed + 100 * i) for case in clips for i in range(2)]
        format = make.formats_of(self._program.pipeline)[0]
        return [
            Case(case.size, format, case.box, case.seed, photo=case.photo)
            for case in cases[:_MIXED_BATCH]
        ]

    def describe(self, cases: Sequence[Case]) -> dict[str, str]:
        sizes = sorted((case.size for case in cases), key=lambda size: size.width * size.height)
        span = str(sizes[0]) if sizes[0] == sizes[-1] else f"from {sizes[0]} to {sizes[-1]}"
        boxes, used = sum(case.box is not None for case in cases), {case.format for case in cases}
        varied = [case.view.value for case in cases] + [case.depth for case in cases]
        varied += [str(case.yuv) for case in cases if case.format.is_yuv]
        lengths = ", ".join(map(str, sorted({case.frames for case in cases})))
        return {
            "Sizes": span + (f", {boxes} with a box" if boxes else ""),
            **({"Frames": lengths} if self._takes_clips else {}),
            "Formats": ", ".join(format.name for format in PixelFormat if format in used),
            "Pixels": ", ".join(dict.fromkeys(varied)),
        }

    @staticmethod
    def difference(found: Any, expected: Any) -> str | None:
        """The sign of a zero does not count. A model's other inputs may be lists."""
        if isinstance(expected, list):
            ours, theirs = _as_lists(found), _as_lists(expected)
            return None if ours == theirs else f"the kernel gives {ours}, the reference {theirs}"
        found, expected = np.asarray(found), np.asarray(expected)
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
        job, threads = self._job, self.inputs.threads
        wholes = calls.back_ends(job.program, job.saved, device, threads)
        if not self._windows:
            return wholes
        cut = calls.back_ends(self._windows, job.saved and job.saved.for_windows(), device, threads)
        return map(windows.back_end_with_whole, cut, (each.prepare for each in wholes))

    def workloads(self, batch_sizes: Sequence[int]) -> list[Workload]:
        """Each item of a batch is a copy of one image, in memory of its own."""
        program, found = self._program, []
        for case in map(self._centred_case, self.inputs.sizes or BENCH_SIZES):
            with blaming(self._job.model.path):
                one = values_of(program, references.in_numpy(program).run([case]).stored)
            work, size = self._counts(case).fused, case.memory().nbytes * case.frames + one.nbytes
            for count in self.inputs.batch_sizes or ((1,) if self._takes_clips else batch_sizes):
                if count * size > _MAX_BATCH_BYTES:
                    raise InputError(
                        f"a batch of {count} {case.size} {self.unit}s needs over "
                        f"{_MAX_BATCH_BYTES >> 30} GiB; give a smaller one"
                    )
                expected = np.broadcast_to(one, (count, *one.shape)).reshape(-1, *one.shape[1:])
                trial = Trial((case,) * count, expected, expected.size)
                details = case.report() | {"shape": expected.shape}
                found.append(Workload(trial, work, case.label, details))
        return found

    @contextmanager
    def peer(self, device: str) -> Iterator[Peer | None]:
        def on_cpu(trial: Trial) -> Action:
            chain, out = chain_for(trial.cases[0]), np.full(trial.expected.shape, zero)
            clips = [[frame.image() for frame in case.clip()] for case in trial.cases]
            parts = np.split(out, len(clips))
            return lambda: list(map(chain, clips, parts))

        def on_cuda(trial: Trial) -> Action:
            frames = [frame.image() for case in trial.cases for frame in case.clip()]
            batch = torch.from_numpy(np.stack(frames)).cuda()
            return partial(pytorch.chain(torch, self._program, trial.cases[0], "cuda"), batch)

        zero = store(self._program, np.zeros(1, np.float32))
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
        if self._takes_clips and any(load.trial.cases[1:] for load in workloads):
            raise OptionError("a call in C takes one clip; leave `batch_sizes` out")
        program, row = self._program, partial(_harness_row, self._program)
        main = render(
            "harness/harness.jinja",
            checks=list(map(row, trials)),
            loads=[row(load.trial) | {"workload": load} for load in workloads],
            threads=self.inputs.threads,
            is_float="float" in program.dtype,
            mixes=program.has_fill and not self._takes_clips,
            unit=self.unit,
            reference=reference.name,
            build_lines=BUILD_LINES.values(),
        )
        sources = c_api_files(lower_program(self._program), "kernel", SUFFIXES)
        return {"harness.cpp": main} | headers_of(main) | sources

    def cost(self) -> dict[str, Any]:
        case = self._centred_case(self.inputs.size or COST_SIZE)
        with blaming(self._job.model.path):
            steps = self._counts(case).steps
        box = f", with the box {list(case.box)}" if case.box else ""
        frames = f" of {case.frames} frames" * self._takes_clips
        input = f"a {case.size} {case.format.name} {self.unit}{frames}{box}"
        return {
            "input": input,
            "preprocessing": counts.report_steps(steps),
            "layers": [],
            "notes": [],
        }

    def explain(self) -> Explanation:
        photo = picture.read_photo(self.inputs.image[0]) if self.inputs.image else None
        size = self.inputs.size or EXPLAIN_SIZE if photo is None else Size(*photo.shape[1::-1])
        return explain(self._job, Sample(size, self.inputs.box, photo, frames=self._frames))

    def _counts(self, case: Case) -> counts.Counts:
        return counts.count(
            self._program, case.size, case.format, case.box, case.depth, case.frames
        )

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
            case = Case(
                size, format, box, yuv=yuv, depth=inputs.depth, view=view, frames=self._frames
            )
            make.require_room(pipeline, case)
        return case


def _as_lists(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return list(map(_as_lists, value))
    return value.tolist() if hasattr(value, "tolist") else value


def _harness_row(program: Program, trial: Trial) -> dict[str, Any]:
    case, tensor = trial.cases[0], b""
    if trial.values:
        # Adding zero takes the sign from a zero.
        first = trial.expected[: len(trial.expected) // len(trial.cases)] + 0
        tensor = stored_as(program, first).tobytes()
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

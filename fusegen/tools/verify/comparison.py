"""Run cases through a reference and through each back end, and say where they differ."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from fusegen.errors import InputError
from fusegen.ir.encoding import Program
from fusegen.reference.encoding import store, store_batch
from fusegen.reference.pixels import Pixels
from fusegen.runtime.cuda.device_array import DeviceArray
from fusegen.runtime.kernel import Kernel
from fusegen.tools.verify.cases import Case, require_room
from fusegen.tools.verify.references import Reference

# Takes cases of one format with their images, and returns the batch's tensor.
BackEnd = Callable[[Sequence[Case], Sequence[Pixels]], Pixels]
_Answer = Pixels | InputError
_BATCH = 3
_THREADS = 3  # They split most heights unevenly.


@dataclass(frozen=True)
class Difference:
    back_end: str
    cases: tuple[Case, ...]
    words: str

    def __str__(self) -> str:
        batch = "a batch of " if len(self.cases) > 1 else ""
        return f"{self.back_end}, on {batch}{'; '.join(map(str, self.cases))}: {self.words}"

    def report(self) -> dict[str, Any]:
        cases = [case.report() for case in self.cases]
        return {"back_end": self.back_end, "inputs": cases, "difference": self.words}


@dataclass
class Verdict:
    back_ends: list[str]
    compared: list[Case] = field(default_factory=list)
    refused: list[tuple[Case, str]] = field(default_factory=list)
    """By the reference, and why."""
    batches: int = 0
    values: int = 0
    """Compared, for each back end."""
    differences: list[Difference] = field(default_factory=list)

    @property
    def passed(self) -> bool:
        return bool(self.compared) and not self.differences

    def report(self) -> dict[str, Any]:
        return {
            "passed": self.passed,
            "back_ends": self.back_ends,
            "values": self.values,
            "batches": self.batches,
            "compared": [case.report() for case in self.compared],
            "refused": [case.report() | {"reason": why} for case, why in self.refused],
            "differences": [difference.report() for difference in self.differences],
        }


def back_ends(program: Program, device: str) -> dict[str, BackEnd]:
    kernel = Kernel(program)
    if device == "cuda":
        return {f"CUDA on {kernel.cuda.library.device_name()}": _on_cuda(kernel)}
    return {
        kernel.instruction_set: _on_cpu(kernel),
        "portable": _on_cpu(Kernel(program, portable=True)),
        f"{_THREADS} threads": _on_cpu(Kernel(program, _THREADS)),
    }


def _on_cpu(kernel: Kernel) -> BackEnd:
    def run(cases: Sequence[Case], images: Sequence[Pixels]) -> Pixels:
        out = _unwritten(kernel, cases)
        kernel.batch(images, cases[0].format, [case.box for case in cases], out)
        return out

    return run


def _on_cuda(kernel: Kernel) -> BackEnd:
    def run(cases: Sequence[Case], images: Sequence[Pixels]) -> Pixels:
        arrays = *images, _unwritten(kernel, cases)
        *uploaded, out = (DeviceArray.upload(kernel.cuda.library, array) for array in arrays)
        kernel.batch(uploaded, cases[0].format, [case.box for case in cases], out)
        return out.numpy()

    return run


def _unwritten(kernel: Kernel, cases: Sequence[Case]) -> Pixels:
    """Fresh memory often holds the last right answer, which would hide a value left out."""
    shape = np.max([kernel.shape(*case.size, case.box) for case in cases], axis=0)
    out = np.empty((len(cases), *shape), kernel.dtype)
    out.view(np.uint8).fill(0xA5)
    return out


def verify(
    program: Program,
    cases: Sequence[Case],
    reference: Reference,
    ends: Mapping[str, BackEnd],
    progress: Callable[[int, int], None] | None = None,
) -> Verdict:
    """Try each case alone, and the first few of the first format as one batch too."""
    verdict = Verdict(list(ends))
    batch: list[tuple[Case, Pixels, Pixels]] = []

    def hold(group: Sequence[Case], images: Sequence[Pixels], wanted: _Answer) -> None:
        verdict.values += 0 if isinstance(wanted, InputError) else wanted.size
        for name, run in ends.items():
            if words := how_they_differ(_answer(run, group, images), wanted):
                verdict.differences.append(Difference(name, tuple(group), words))

    for done, case in enumerate(cases, 1):
        require_room(program.pipeline, case)
        image = case.image()
        tensor = _answer(reference.run, image, case.format, case.box)
        if isinstance(tensor, InputError):
            verdict.refused.append((case, tensor.cause))
            hold([case], [image], tensor)
        else:
            verdict.compared.append(case)
            hold([case], [image], store(program, tensor)[None])
            if len(batch) < _BATCH and case.format is verdict.compared[0].format:
                batch.append((case, image, tensor))
        if progress:
            progress(done, len(cases))
    if len(batch) > 1:
        group, images, tensors = zip(*batch, strict=True)
        verdict.batches += 1
        hold(group, images, store_batch(program, tensors))
    return verdict


def _answer(run: Callable[..., Pixels], *arguments: Any) -> _Answer:
    try:
        return run(*arguments)
    except InputError as error:
        return error


def how_they_differ(found: _Answer, wanted: _Answer) -> str | None:
    """Return None if both are refusals, or the same bits. The sign of a zero does not count."""
    if isinstance(wanted, InputError):
        refuses = isinstance(found, InputError)
        return None if refuses else f"the reference refuses it ({wanted}), but the kernel does not"
    if isinstance(found, InputError):
        return f"the kernel refuses it ({found}), but the reference does not"
    if (found.dtype, found.shape) != (wanted.dtype, wanted.shape):
        return (
            f"the kernel gives {found.dtype} {list(found.shape)}, "
            f"the reference {wanted.dtype} {list(wanted.shape)}"
        )
    unequal = found != wanted
    if not unequal.any():
        return None
    first = np.unravel_index(unequal.argmax(), unequal.shape)
    return (
        f"{unequal.sum():,} of {unequal.size:,} values differ; at {list(map(int, first))} "
        f"the kernel gives {found[first]!s}, the reference {wanted[first]!s}"
    )

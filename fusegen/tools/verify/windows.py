"""Sliding windows: cut from any reference's whole tensor, which is compared as well."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from fusegen.ir.encoding import Program
from fusegen.ir.pipeline import Layout
from fusegen.reference.pixels import Pixels
from fusegen.tools.bfloat16 import values_of
from fusegen.tools.cases import Case
from fusegen.tools.subject import BackEnd, Call, Reference, Trial
from fusegen.tools.verify.references import Answer

WHOLE = "the whole tensor"


def reference_with_windows(program: Program, whole: Reference) -> Reference:
    """The windows of a call's images must have one size."""

    def run(cases: Sequence[Case]) -> Answer:
        tensors = [whole.run([case]).stored for case in cases]
        batch = whole.run(cases).stored if cases[1:] else tensors[0]
        windows = np.concatenate([_cut(program, tensor[0]) for tensor in tensors])
        return Answer(windows, {WHOLE: values_of(program, batch)})

    return replace(whole, run=run)


def back_end_with_whole(windows: BackEnd, whole: Callable[[Trial], Call]) -> BackEnd:
    def others(trial: Trial) -> dict[str, Any]:
        call = whole(trial)
        call.run(None)
        return {WHOLE: call.result()}

    return replace(
        windows, prepare=lambda trial: windows.prepare(trial)._replace(others=lambda: others(trial))
    )


def _cut(program: Program, tensor: Pixels) -> Pixels:
    """Row by row, a stride apart. The last of each side lies flush with the edge."""
    origin, is_planar = program.pipeline.origin, program.pipeline.layout is Layout.CHW
    assert origin and origin.windows and origin.windows.size
    sides = tensor.shape[:0:-1] if is_planar else tensor.shape[1::-1]
    columns, rows = (
        [
            slice(start, start + size)
            for start in (*range(0, side - size, step), max(side - size, 0))
        ]
        for side, size, step in zip(sides, origin.windows.size, origin.windows.stride, strict=True)
    )
    return np.stack([tensor[:, y, x] if is_planar else tensor[y, x] for y in rows for x in columns])

"""A bfloat16 kernel without torch. Its results are held as bits, and shown as float32."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property, partial
from itertools import starmap
from typing import Any

import numpy as np

from fusegen.emit.lowering import lower_program
from fusegen.ir.encoding import Program
from fusegen.reference.pixels import Pixels
from fusegen.runtime.arrays import Image, address_of, host_image, packed
from fusegen.runtime.batches import Queries, paired
from fusegen.runtime.cuda.call import CudaCalls
from fusegen.runtime.frames import Frame
from fusegen.runtime.layouts import ImageLayout, pixel_format
from fusegen.runtime.limits import Limits
from fusegen.runtime.native import TENSOR, Prebuilt
from fusegen.runtime.saved import SavedKernel
from fusegen.runtime.units import Unit


def values_of(program: Program, stored: Pixels) -> Pixels:
    if program.dtype != "bfloat16":
        return stored
    values: Pixels = (stored.astype(np.uint32) << 16).view(np.float32)
    return values


def stored_as(program: Program, values: Pixels) -> Pixels:
    """Undo `values_of`."""
    if program.dtype != "bfloat16":
        return values
    bits: Pixels = (values.view(np.uint32) >> 16).astype(np.uint16)
    return bits


def for_python(program: Program) -> Program:
    """Return the program whose `model_inputs` are compared: in float32 where NumPy has no type."""
    return replace(program, dtype="float32") if program.dtype == "bfloat16" else program


class _CudaBits(CudaCalls):
    def __init__(self, queries: Queries, built: Prebuilt | None) -> None:
        super().__init__(queries, built)
        self._dtype = "uint16"  # type: ignore[assignment]


class BitsKernel:
    """What the tools need of a `Kernel`, with an `out` of uint16."""

    def __init__(
        self,
        program: Program,
        threads: int = 1,
        portable: bool = False,
        saved: SavedKernel | None = None,
    ) -> None:
        self.program = program
        self._queries = Queries(lower_program(program), saved, threads, portable, Limits())
        self.instruction_set = self._queries.binary.instruction_set

    @cached_property
    def cuda(self) -> CudaCalls:
        return self._queries.load("cuda", partial(_CudaBits, self._queries))

    def batch_shape(self, units: Sequence[Unit]) -> tuple[int, ...]:
        queries, channels = self._queries, self.program.pipeline.color.channels
        if self.program.pipeline.takes_clips and units[1:]:  # The tools repeat one size.
            rows, *others = self.batch_shape(units[:1])
            return rows * len(units), *others
        format = pixel_format(None, (1, 1, channels)).value
        items = [
            (Image((0, 0, 0), ImageLayout(0, 0, *size, format)), box)
            for size, box, frames in units
            for _ in range(frames)
        ]
        structs = b"".join(starmap(packed, items))
        if not (view := queries.view):
            return len(units), *queries.shape(items, structs)
        is_stacked = view.stacks and view.takes_clips
        return (1,) * is_stacked + queries.viewed(structs, lambda: items, True)[0]

    def batch(
        self,
        images: Sequence[Any],
        format: Any,
        boxes: Sequence[Any],
        out: Any,
        *,
        stream: int | None,
        matrix: str,
        full_range: bool,
    ) -> None:
        """It takes some images, or a list of one clip."""
        if self.program.pipeline.takes_clips:
            (images,), boxes = images, list(boxes) * len(images[0])
        frames = [Frame(image, format, matrix, full_range) for image in images]
        if not isinstance(out, np.ndarray):
            self.cuda.listed(frames, boxes, out, stream)
            return
        batch = paired([host_image(*frame) for frame in frames], boxes)
        self._queries.run(*batch, TENSOR.pack(address_of(out), out.nbytes, 0, 0))

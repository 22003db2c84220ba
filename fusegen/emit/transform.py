"""Kernels that enter the SDK as a Transform of fusegen's own, in place of the stock ones.

This route runs any pipeline. Its constants are read from pipeline.json, so models that differ only
in those share one kernel.
"""

import hashlib
import json
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import takewhile

from fusegen.emit.lowering import Block, LoweredProgram, Term, block_of, lower_program
from fusegen.errors import UnsupportedError
from fusegen.ir import pipeline as ir
from fusegen.ir.encoding import encode
from fusegen.ir.formats import PixelFormat
from fusegen.ir.formula import BOX_X0
from fusegen.ir.metadata import Annotated, Metadatum


@dataclass(frozen=True, eq=False)
class TransformKernel:
    lowered: LoweredProgram
    metadata: dict[str, Metadatum]
    metadata_block: Block
    """The terms of all the metadata, in order."""
    numbers: tuple[float, ...]
    is_evaluated: bool
    """Whether it equals the evaluated tensor, not the unfused SDK's. The metadata's keys differ
    between the two, so the tag does."""

    @cached_property
    def ops(self) -> tuple[str, ...]:
        pipeline = self.lowered.program.pipeline
        steps = map(_op, pipeline.steps)
        store = "FormatShape" if pipeline.takes_clips else pipeline.layout.name
        return f"Load({pipeline.color.value})", *steps, store

    @cached_property
    def tag(self) -> str:
        """A digest of the ops and the formula trees, without their constants."""
        blocks = [*(step.block for step in self.lowered.steps), self.metadata_block]
        blocks += filter(None, [self.lowered.count, self.lowered.view] * self.takes_clips)
        entries = [
            (key, entry.kind.__name__, entry.is_list, len(entry.values))
            for key, entry in self.metadata.items()
        ]
        structure = [self.ops, entries, [list(_structure(block)) for block in blocks]]
        return hashlib.sha256(json.dumps(structure).encode()).hexdigest()

    @property
    def takes_clips(self) -> bool:
        return self.lowered.program.pipeline.takes_clips

    @property
    def uses_box(self) -> bool:
        """Whether it is top-down pose, whose `center` and `scale` follow from the box."""

        def names_box(term: Term) -> bool:
            return term.name == BOX_X0.name or any(map(names_box, term.operands))

        block = self.metadata_block
        return any(map(names_box, [*block.terms, *(term for _, term in block.locals)]))

    @property
    def tensor_format(self) -> PixelFormat:
        """How to read a colour Tensor. PoseTracker's is BGR, and the SDK then skips its load step.

        So `channel_order` has no effect there. The evaluated tensor keeps its own order.
        """
        is_unswapped = self.lowered.program.pipeline.color is ir.Color.RGB and not self.is_evaluated
        return PixelFormat.RGB if is_unswapped else PixelFormat.BGR

    @cached_property
    def for_tensor(self) -> LoweredProgram:
        """The program for a Tensor. `to_float32` is skipped, so the cast waits for Normalize."""
        steps = self.lowered.steps
        if (
            self.is_evaluated
            or self.takes_clips
            or not steps
            or not isinstance(steps[0].step, ir.ToFloat)
        ):
            return self.lowered
        cast, *rest = steps
        before = list(takewhile(lambda each: not isinstance(each.step, ir.Normalize), rest))
        if not any(isinstance(each.step, ir.Resize | ir.Pad) for each in before):
            return self.lowered
        # A cast has no numbers, so the other steps keep their slots.
        return replace(self.lowered, steps=(*before, cast, *rest[len(before) :]))


def transform_kernel(annotated: Annotated, *, is_evaluated: bool = False) -> TransformKernel:
    if annotated.pipeline.view and not annotated.pipeline.takes_clips:
        raise UnsupportedError("no task of the SDK takes patches or tiles")
    lowered = lower_program(encode(annotated.pipeline))
    numbers = list(lowered.numbers)
    formulas = (value for entry in annotated.metadata.values() for value in entry.values)
    block = block_of(formulas, numbers)
    return TransformKernel(lowered, annotated.metadata, block, tuple(numbers), is_evaluated)


def _op(step: ir.Step) -> str:
    """Name the step, with each setting that is compiled into the source."""
    return type(step).__name__ + (step.variant and f"({step.variant})")


def _structure(block: Block) -> Iterator[object]:
    def tree(term: Term) -> object:
        return [term.kind, term.name, term.slot, *map(tree, term.operands)]

    yield from (tree(term) for _, term in block.locals)
    yield from map(tree, block.terms)

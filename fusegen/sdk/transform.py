"""Kernels that enter the SDK as a Transform of fusegen's own, in place of the stock ones.

This route runs any pipeline. Its constants are read from pipeline.json, so models that differ only
in those share one kernel.
"""

import hashlib
import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from fusegen.emit.plan import Block, Plan, Term, block_of, plan
from fusegen.errors import assert_never
from fusegen.ir import pipeline as ir
from fusegen.ir.encoding import encode
from fusegen.ir.metadata import Annotated, Metadatum

TYPE_PREFIX = "Fusegen_"
# Post-processing reads these, so they are collected even if the export omits them.
_NEEDED_KEYS = ("ori_shape", "img_shape", "scale_factor", "pad_param", "center", "scale")


@dataclass(frozen=True, eq=False)
class TransformKernel:
    plan: Plan
    metadata: dict[str, Metadatum]
    metadata_block: Block
    """The terms of all the metadata, in order."""
    numbers: tuple[float, ...]

    @cached_property
    def ops(self) -> tuple[str, ...]:
        pipeline = self.plan.program.pipeline
        steps = map(_op, pipeline.steps)
        return f"Load({pipeline.color.value})", *steps, pipeline.layout.name

    @cached_property
    def tag(self) -> str:
        """A digest of the ops and the formula trees, without their constants."""
        blocks = [*(step.block for step in self.plan.steps), self.metadata_block]
        entries = [
            (key, entry.kind.__name__, entry.is_list, len(entry.values))
            for key, entry in self.metadata.items()
        ]
        structure = [self.ops, entries, [list(_structure(block)) for block in blocks]]
        return hashlib.sha256(json.dumps(structure).encode()).hexdigest()

    @property
    def type_name(self) -> str:
        return TYPE_PREFIX + self.tag

    def in_place_of(self, transforms: Sequence[Mapping[str, Any]]) -> list[dict[str, Any]]:
        """Return the `transforms` that run this kernel, and collect what the given ones did."""
        collect = next((step for step in transforms if step["type"] == "Collect"), None)
        steps: list[dict[str, Any]] = [{"type": self.type_name, "numbers": list(self.numbers)}]
        if collect is not None:
            keys = collect.get("meta_keys")
            keys = keys if isinstance(keys, list) else []
            known = {"ori_shape", *self.metadata}
            more = [key for key in _NEEDED_KEYS if key in known and key not in keys]
            steps.append({**collect, "meta_keys": [*keys, *more]})
        return steps


def transform_kernel(annotated: Annotated) -> TransformKernel:
    planned = plan(encode(annotated.pipeline))
    numbers = list(planned.numbers)
    formulas = (value for entry in annotated.metadata.values() for value in entry.values)
    block = block_of(formulas, numbers)
    return TransformKernel(planned, annotated.metadata, block, tuple(numbers))


def _op(step: ir.Step) -> str:
    """Name the step, with each setting that is compiled into the source."""
    match step:
        case ir.Resize():
            variant = step.filter.value
        case ir.Pad():
            variant = "" if step.border is ir.Border.CONSTANT else step.border.value
        case ir.Normalize():
            variant = "" if step.reciprocal else "divide"
        case ir.Warp():
            variant = "" if isinstance(step.mapping, ir.Triangles) else "UDP"
        case ir.ToFloat() | ir.SwapChannels() | ir.Crop():
            variant = ""
        case _:
            assert_never(step)
    return type(step).__name__ + (variant and f"({variant})")


def _structure(block: Block) -> Iterator[object]:
    def tree(term: Term) -> object:
        return [term.kind, term.name, term.slot, *map(tree, term.operands)]

    yield from (tree(term) for _, term in block.locals)
    yield from map(tree, block.terms)

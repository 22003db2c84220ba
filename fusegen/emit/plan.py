"""The plan: a program as straight-line code, ready for a template to write.

Each constant gets a slot. Code that reads its constants from the slots serves every program that
differs from this one only in its numbers.
"""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

from fusegen.errors import UnsupportedError, assert_never
from fusegen.ir import pipeline as ir
from fusegen.ir.encoding import Program
from fusegen.ir.formula import Constant, Formula, Operand, Operation, Variable, formula
from fusegen.ir.pipeline import Resize, Step, Warp, makes_float


@dataclass(frozen=True)
class Term:
    """A formula as a tree. `kind` is an operation's name, or number, variable or local."""

    kind: str
    operands: tuple["Term", ...] = ()
    name: str = ""
    slot: int = 0
    value: float = 0.0


@dataclass
class Block:
    """Terms for some formulas, after the locals that hold the parts which they share."""

    locals: list[tuple[str, Term]] = field(default_factory=list)
    terms: list[Term] = field(default_factory=list)


@dataclass(frozen=True)
class PlannedStep:
    step: Step
    macro: str  # of templates/library/stages.jinja
    block: Block


@dataclass(frozen=True)
class Plan:
    program: Program
    steps: tuple[PlannedStep, ...]
    ending: Block
    """The batch's fill, then the quantisation's scale and zero point."""
    numbers: tuple[float, ...]


def plan(program: Program) -> Plan:
    _check(program.pipeline)
    numbers: list[float] = []
    stages = [(step, *_stage(step)) for step in program.pipeline.steps]
    steps = tuple(PlannedStep(step, macro, block_of(args, numbers)) for step, macro, args in stages)
    ending = [program.pipeline.batch_fill]
    if program.quantization:
        ending += [program.quantization.scale, program.quantization.zero_point]
    return Plan(program, steps, block_of(ending, numbers), tuple(numbers))


def _check(pipeline: ir.Pipeline) -> None:
    steps = pipeline.steps
    if pipeline.keeps_depth and steps[:1] != (ir.ToFloat(),):
        raise UnsupportedError("pixels of more than 8 bits must be converted to float first")
    if pipeline.channels == 4 and (not pipeline.keeps_depth or ir.SwapChannels() in steps):
        raise UnsupportedError("four bands must be converted to float first, and keep their order")
    if any(isinstance(step, Warp) for step in steps[1:]):
        raise UnsupportedError("a warp can be fused only as the first step after loading")
    is_float = False
    for step in steps:
        is_float |= makes_float(step)
        if is_float and isinstance(step, Resize) and not step.filter.takes_floats:
            library = "Pillow" if step.filter.is_pillow else step.filter.value
            raise UnsupportedError(f"{library} cannot resize a float image")


def _per_channel(channels: tuple[float, ...]) -> tuple[float, ...]:
    return channels * 3 if len(channels) == 1 else channels


def _stage(step: Step) -> tuple[str, list[Operand]]:
    """Return the macro that writes a step, and its numbers in the order of stages.h."""
    match step:
        case ir.ToFloat():
            return "to_float", []
        case ir.SwapChannels():
            return "swap_channels", []
        case ir.Normalize(mean, std):
            return "normalize", [*_per_channel(mean), *_per_channel(std)]
        case ir.Scale(factor):
            return "scale", [factor]
        case ir.Resize():
            return "resize", [*ir.formulas_of(step)]
        case ir.Crop():
            return "crop", [*ir.formulas_of(step)]
        case ir.Pad(value=value):
            return "pad", [*ir.formulas_of(step), *_per_channel(value)]
        case ir.Warp(_, mapping, value):
            macro = "warp_by_matrix" if isinstance(mapping, ir.Matrix) else "warp_by_triangles"
            return macro, [*ir.formulas_of(step), *_per_channel(value)]
    assert_never(step)


def block_of(values: Iterable[Operand], numbers: list[float]) -> Block:
    """Turn formulas into terms, and add their constants to `numbers`.

    Parts are shared by identity, never by value, so equal numbers do not change the code's shape.
    """
    roots = [formula(value) for value in values]
    uses: Counter[int] = Counter()

    def count(node: Formula) -> None:
        uses[id(node)] += 1
        if isinstance(node, Operation) and uses[id(node)] == 1:
            for operand in node.operands:
                count(operand)

    block = Block()
    known: dict[int, Term] = {}

    def term(node: Formula) -> Term:
        if isinstance(node, Variable):
            return Term("variable", name=node.name)
        if isinstance(node, Constant):
            numbers.append(node.value)
            return Term("number", slot=len(numbers) - 1, value=node.value)
        assert isinstance(node, Operation)
        if id(node) not in known:
            result = Term(node.name, tuple(map(term, node.operands)))
            if uses[id(node)] > 1:
                name = f"t{len(block.locals)}"
                block.locals.append((name, result))
                result = Term("local", name=name)
            known[id(node)] = result
        return known[id(node)]

    for root in roots:
        count(root)
    block.terms = [term(root) for root in roots]
    return block

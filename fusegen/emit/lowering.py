"""Lowering: a program as straight-line code, ready for a template to write.

Each constant gets a slot. Code that reads its constants from the slots serves every program that
differs from this one only in its numbers.
"""

from collections import Counter
from collections.abc import Iterable
from dataclasses import astuple, dataclass, field
from enum import Enum
from functools import partial
from itertools import takewhile

from fusegen.errors import UnsupportedError
from fusegen.ir import pipeline as ir
from fusegen.ir.encoding import Program
from fusegen.ir.formula import (
    Constant,
    Formula,
    Operand,
    Operation,
    Table,
    Variable,
    formula,
    if_less,
    parts_of_fold,
)
from fusegen.ir.pipeline import Filter, Resize, Step, Warp
from fusegen.ir.views import Dim

_ALWAYS_LINKED = {Filter.NEAREST, Filter.BILINEAR, *(f for f in Filter if not f.takes_floats)}


@dataclass(frozen=True)
class Term:
    """A formula as a tree. `kind` is an operation's name, or number, table, variable or local."""

    kind: str
    operands: tuple["Term", ...] = ()
    name: str = ""
    slot: int = 0
    value: float = 0.0
    rows: tuple[tuple[float, ...], ...] = ()
    """Of a table. Its two slots say where in the numbers they start, and how many there are."""
    update: "Block | None" = None
    """Of a fold."""


@dataclass
class Block:
    """Terms for some formulas, after the locals that hold the parts which they share."""

    locals: list[tuple[str, Term]] = field(default_factory=list)
    terms: list[Term] = field(default_factory=list)


@dataclass(frozen=True)
class LoweredStep:
    step: Step
    block: Block


@dataclass(frozen=True)
class LoweredProgram:
    program: Program
    steps: tuple[LoweredStep, ...]
    ending: Block
    """The batch's fill, then the quantisation's scale and zero point."""
    numbers: tuple[float, ...]
    count: Block | None = None
    """How many items an image gives: 0 if it fails a requirement."""
    view: Block | None = None
    """The axes' lengths, the axes, the room, the least number of rows, and the shape of a row."""
    measures: Block | None = None
    patch: Block | None = None
    """Its width and height, if the view stores each as one run."""

    @property
    def head(self) -> int:
        """How many steps run once for all the items, into an 8-bit image. 0 if none resizes."""
        pipeline = self.program.pipeline
        shared = pipeline.steps[: pipeline.shared_steps] if pipeline.count else ()
        in_bytes = takewhile(lambda step: not step.makes_float, shared)
        return max(
            (i + 1 for i, s in enumerate(in_bytes) if isinstance(s, Resize | Warp)), default=0
        )

    @property
    def factories(self) -> list[str]:
        """The structs of cpu/factories.h that its kernel needs, beside those that all link."""
        names, is_float = set(), False
        # A Transform's program for a Tensor has these steps in another order than its pipeline.
        for step in (each.step for each in self.steps):
            is_float |= step.makes_float
            if isinstance(step, Resize) and (is_float or step.filter not in _ALWAYS_LINKED):
                kind = "Float" if is_float else "Byte"
                names.add(f"{kind}Resize<Filter::{enumerator(step.filter)}>")
        return sorted(names)

    @property
    def last_move(self) -> int:
        """How many steps there are before only pointwise ones are left."""
        steps = self.program.pipeline.steps
        return max((i + 1 for i, s in enumerate(steps) if isinstance(s, ir.Geometric)), default=0)


def enumerator(member: Enum) -> str:
    return "k" + member.name.title().replace("_", "")


def lower_program(program: Program) -> LoweredProgram:
    pipeline = program.pipeline
    _check(pipeline)
    numbers: list[float] = []
    tables: list[Term] = []
    block = partial(block_of, numbers=numbers, tables=tables)
    steps = tuple(LoweredStep(step, block(step.operands)) for step in pipeline.steps)
    fill = (program.pixel_fill * 3)[:3] if program.pixel_fill else (pipeline.batch_fill,)
    quantization = astuple(program.quantization) if program.quantization else ()
    ending = block([*fill, *quantization])

    count = view = patch = None
    if pipeline.count or pipeline.requirements:
        items = pipeline.count or formula(1)
        for each in pipeline.requirements:
            items = if_less(each.high, each.low, 0, items)
        count = block([items])
    if given := pipeline.view:
        lengths, dims = given.lengths.values(), map(list(Dim).index, given.lengths)
        view = block([*lengths, *dims, given.room or 0, given.min_rows or 0, *given.row_shape])
        patch = block(given.patch) if given.patch else None
    measures = block(each.value for each in pipeline.measures)

    # Tables come last, so that their lengths move no slot.
    starts: dict[object, int] = {}
    for table in tables:
        if table.rows not in starts:
            starts[table.rows] = len(numbers)
            numbers += (number for row in table.rows for number in row)
        numbers[table.slot] = starts[table.rows]
    return LoweredProgram(program, steps, ending, tuple(numbers), count, view, measures, patch)


def _check(pipeline: ir.Pipeline) -> None:
    steps = pipeline.steps
    if pipeline.keeps_depth and steps[:1] != (ir.ToFloat(),):
        raise UnsupportedError("pixels of more than 8 bits must be converted to float first")
    if pipeline.color.channels == 4 and (not pipeline.keeps_depth or ir.SwapChannels() in steps):
        raise UnsupportedError("four bands must be converted to float first, and keep their order")
    if any(isinstance(step, Warp) for step in steps[1:]):
        raise UnsupportedError("a warp can be fused only as the first step after loading")
    if not pipeline.view and (pipeline.count or pipeline.shared_steps < len(steps)):
        raise UnsupportedError("several items need a view to be stored through")
    is_float, channels = False, pipeline.color.channels
    for step in steps:
        is_float |= step.makes_float
        if is_float and isinstance(step, Resize) and not step.filter.takes_floats:
            library = "Pillow" if step.filter.is_pillow else step.filter.value
            raise UnsupportedError(f"{library} cannot resize a float image")
        if isinstance(step, ir.ToGray):
            if (
                channels != 3
                or step.channels not in (1, 3)
                or (is_float and step.luma is ir.Luma.PILLOW)
            ):
                raise UnsupportedError(f"{step.luma.value} cannot turn such an image to gray")
            channels = step.channels


def block_of(
    values: Iterable[Operand],
    numbers: list[float],
    tables: list[Term] | None = None,
    local: str = "t",
) -> Block:
    """Turn formulas into terms, and add their constants to `numbers`.

    Parts are shared by identity, never by value, so equal numbers do not change the code's shape.
    """
    roots = [formula(value) for value in values]
    uses: Counter[int] = Counter()

    def count(node: Formula) -> None:
        uses[id(node)] += 1
        if isinstance(node, Operation) and uses[id(node)] == 1:
            for operand in parts_of_fold(node)[1] if node.name == "fold" else node.operands:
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
            is_fold = node.name == "fold"
            result = (
                fold(*parts_of_fold(node))
                if is_fold
                else Term(node.name, tuple(map(term, node.operands)))
            )
            if uses[id(node)] > 1:
                name = f"{local}{len(block.locals)}"
                block.locals.append((name, result))
                result = Term("local", name=name)
            known[id(node)] = result
        return known[id(node)]

    def fold(table: Table, start: Iterable[Formula], update: Iterable[Formula]) -> Term:
        assert tables is not None
        tables.append(rows := Term("table", slot=len(numbers), rows=table.rows))
        numbers.extend((0, len(table.rows)))
        operands = rows, *map(term, start)
        return Term("fold", operands, update=block_of(update, numbers, tables, local + "t"))

    for root in roots:
        count(root)
    block.terms = [term(root) for root in roots]
    return block

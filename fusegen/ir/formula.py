"""Formulas: how a size, an offset or a matrix follows from the image that enters a step.

A formula is data. `evaluate` computes it and the templates write it as C++, so a size rule is
stated once. Every operation is in float64; `float32(...)` marks each rounding to single precision.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

import numpy as np


class Formula:
    """A number that is known once the image is. Arithmetic on formulas builds larger ones."""

    def __add__(self, other: Operand) -> Formula:
        return _apply("add", self, other)

    def __radd__(self, other: Operand) -> Formula:
        return _apply("add", other, self)

    def __sub__(self, other: Operand) -> Formula:
        return _apply("subtract", self, other)

    def __rsub__(self, other: Operand) -> Formula:
        return _apply("subtract", other, self)

    def __mul__(self, other: Operand) -> Formula:
        return _apply("multiply", self, other)

    def __rmul__(self, other: Operand) -> Formula:
        return _apply("multiply", other, self)

    def __truediv__(self, other: Operand) -> Formula:
        return _apply("divide", self, other)

    def __rtruediv__(self, other: Operand) -> Formula:
        return _apply("divide", other, self)


Operand = Formula | float


@dataclass(frozen=True)
class Constant(Formula):
    value: float


@dataclass(frozen=True)
class Parameter(Constant):
    """A constant that a caller may change by its name, without compiling."""

    name: str


@dataclass(frozen=True)
class Table(Formula):
    """The first operand of a fold. Kernels that differ only in its rows share their code."""

    rows: tuple[tuple[float, ...], ...]


@dataclass(frozen=True)
class Variable(Formula):
    name: str


@dataclass(frozen=True)
class Operation(Formula):
    name: str
    operands: tuple[Formula, ...]


# The image that enters the step.
WIDTH, HEIGHT = Variable("width"), Variable("height")
# The caller's image.
SOURCE_WIDTH, SOURCE_HEIGHT = Variable("source_width"), Variable("source_height")
# The caller's box in that image; the whole image if there is none.
BOX_X0, BOX_Y0, BOX_X1, BOX_Y1 = (Variable(f"box_{name}") for name in ("x0", "y0", "x1", "y1"))
BOX = BOX_X0, BOX_Y0, BOX_X1, BOX_Y1
# The index of the item, of those that one image gives; and how many frames its clip has.
ITEM, FRAMES = Variable("item"), Variable("frames")
# Inside a fold: its state, and the entries of the table's row.
_STATE, _ROW = (tuple(Variable(f"{name}[{i}]") for i in range(4)) for name in ("state", "row"))
VARIABLES = (WIDTH, HEIGHT, SOURCE_WIDTH, SOURCE_HEIGHT, *BOX, ITEM, FRAMES, *_STATE, *_ROW)
_is_folding = ContextVar("is_folding", default=False)


def formula(value: Operand) -> Formula:
    return value if isinstance(value, Formula) else Constant(float(value))


def _apply(name: str, *operands: Operand) -> Formula:
    return Operation(name, tuple(map(formula, operands)))


def minimum(a: Operand, b: Operand) -> Formula:
    return _apply("minimum", a, b)


def maximum(a: Operand, b: Operand) -> Formula:
    return _apply("maximum", a, b)


def if_less(a: Operand, b: Operand, then: Operand, otherwise: Operand) -> Formula:
    return _apply("if_less", a, b, then, otherwise)


def if_equal(a: Operand, b: Operand, then: Operand, otherwise: Operand) -> Formula:
    return if_less(a, b, otherwise, if_less(b, a, otherwise, then))


def square_root(x: Operand) -> Formula:
    return _apply("square_root", x)


def quotient_and_remainder(a: Operand, b: Operand) -> tuple[Formula, Formula]:
    """Python's `divmod`, of whole numbers."""
    quotient = round_down(formula(a) / b)
    return quotient, a - quotient * b


def fold(
    rows: Iterable[Sequence[float]],
    start: Sequence[Operand],
    update: Callable[[tuple[Formula, ...], tuple[Formula, ...]], Sequence[Operand]],
) -> tuple[Formula, ...]:
    """Return the state after `state = update(state, row)` for each row. Both have 1 to 4 numbers.

    This finds the best of a list or, with a row for each turn, bisects.
    """
    table = Table(tuple(tuple(map(float, row)) for row in rows))
    if _is_folding.get():
        raise ValueError("one fold cannot read the state of another")
    token = _is_folding.set(True)
    try:
        # An operation has one value, so each number of the state takes a turn as the first.
        results = []
        for first in range(count := len(start)):
            state = tuple(_STATE[(i - first) % count] for i in range(count))
            after = update(state, _ROW[: len(table.rows[0])])
            turned = (*start[first:], *start[:first], *after[first:], *after[:first])
            results.append(_apply("fold", table, *turned))
    finally:
        _is_folding.reset(token)
    return tuple(results)


def parts_of_fold(node: Operation) -> tuple[Table, tuple[Formula, ...], tuple[Formula, ...]]:
    """Return its table, its first state and the formulas of each next one."""
    table, middle = node.operands[0], (len(node.operands) + 1) // 2
    assert isinstance(table, Table)
    return table, node.operands[1:middle], node.operands[middle:]


def bit_or(a: Operand, b: Operand) -> Formula:
    """Both operands must be whole numbers from 0 to 2**31."""
    return _apply("bit_or", a, b)


def float32(x: Operand) -> Formula:
    """Round to single precision. Around one operation on singles, this is float32 arithmetic."""
    return _apply("float32", x)


def round_down(x: Operand) -> Formula:
    return _apply("round_down", x)


def round_up(x: Operand) -> Formula:
    return _apply("round_up", x)


def round_half_even(x: Operand) -> Formula:
    """Python's `round`."""
    return _apply("round_half_even", x)


def round_half_up(x: Operand) -> Formula:
    """`int(x + 0.5)`, and C's `round` for a float32 or a half, where they are not negative."""
    return round_down(formula(x) + 0.5)


_OPERATIONS: dict[str, Callable[..., np.float64]] = {
    "add": operator.add,
    "subtract": operator.sub,
    "multiply": operator.mul,
    "divide": operator.truediv,
    "minimum": lambda a, b: b if b < a else a,
    "maximum": lambda a, b: b if a < b else a,
    "if_less": lambda a, b, then, otherwise: then if a < b else otherwise,
    "bit_or": lambda a, b: np.float64(int(a) | int(b) if math.isfinite(a + b) else math.nan),
    "square_root": np.sqrt,
    "float32": lambda x: np.float64(np.float32(x)),
    "round_down": np.floor,
    "round_up": np.ceil,
    "round_half_even": np.rint,
}
_UNARY = "float32", "round_down", "round_up", "round_half_even", "square_root"


def is_well_formed(node: Operation) -> bool:
    """Whether the operation exists, and takes such operands."""
    count, tables = len(node.operands), [isinstance(each, Table) for each in node.operands]
    if node.name == "fold":
        if count not in (3, 5, 7, 9) or tables != [True] + [False] * (count - 1):
            return False
        return {len(row) for row in parts_of_fold(node)[0].rows} in ({1}, {2}, {3}, {4})
    arity = 4 if node.name == "if_less" else 1 if node.name in _UNARY else 2
    return node.name in _OPERATIONS and count == arity and not any(tables)


def evaluate(node: Formula, variables: Mapping[Variable, float]) -> float:
    """Return the value of a formula. As in C++, a division by zero gives an infinity or NaN."""
    with np.errstate(all="ignore"):
        return float(_evaluate([node], variables)[0])


def _evaluate(nodes: Iterable[Formula], variables: Mapping[Variable, Any]) -> list[np.float64]:
    # Rules reuse their parts, so a walk without a memo would take exponential time.
    known: dict[int, np.float64] = {}

    def value(part: Formula) -> np.float64:
        if isinstance(part, Constant):
            return np.float64(part.value)
        if isinstance(part, Variable):
            return np.float64(variables[part])
        assert isinstance(part, Operation)
        if id(part) not in known:
            is_fold = part.name == "fold"
            known[id(part)] = (
                folded(part) if is_fold else _OPERATIONS[part.name](*map(value, part.operands))
            )
        return known[id(part)]

    def folded(part: Operation) -> np.float64:
        table, start, update = parts_of_fold(part)
        state = list(map(value, start))
        for row in table.rows:
            bound = *zip(_STATE, state, strict=False), *zip(_ROW, row, strict=False)
            state = _evaluate(update, {**variables, **dict(bound)})
        return state[0]

    return list(map(value, nodes))


def substitute(node: Formula, replacements: Mapping[Variable, Formula]) -> Formula:
    """Return the formula with other formulas in place of some variables."""
    rebuilt: dict[int, Formula] = {}

    def rebuild(part: Formula) -> Formula:
        if not isinstance(part, Operation):
            return replacements.get(part, part) if isinstance(part, Variable) else part
        if (known := rebuilt.get(id(part))) is None:
            operands = tuple(map(rebuild, part.operands))
            is_same = all(map(operator.is_, operands, part.operands))
            known = rebuilt[id(part)] = part if is_same else Operation(part.name, operands)
        return known

    return rebuild(node)


def variables_in(nodes: Iterable[Formula]) -> set[Variable]:
    found, seen, pending = set(), set(), list(nodes)
    while pending:
        if isinstance(node := pending.pop(), Variable):
            found.add(node)
        elif isinstance(node, Operation) and id(node) not in seen:
            seen.add(id(node))
            pending += node.operands
    return found

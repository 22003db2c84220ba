"""Formulas: how a size, an offset or a matrix follows from the image that enters a step.

A formula is data. `evaluate` computes it and the templates write it as C++, so a size rule is
stated once. Every operation is in float64; `float32(...)` marks each rounding to single precision.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass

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
VARIABLES = (WIDTH, HEIGHT, SOURCE_WIDTH, SOURCE_HEIGHT, BOX_X0, BOX_Y0, BOX_X1, BOX_Y1)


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
    "float32": lambda x: np.float64(np.float32(x)),
    "round_down": np.floor,
    "round_up": np.ceil,
    "round_half_even": np.rint,
}
# How many operands each operation takes.
ARITY = {
    **dict.fromkeys(_OPERATIONS, 2),
    **dict.fromkeys(("float32", "round_down", "round_up", "round_half_even"), 1),
    "if_less": 4,
}


def evaluate(node: Formula, variables: Mapping[Variable, float]) -> float:
    """Return the value of a formula. As in C++, a division by zero gives an infinity or NaN."""
    # Rules reuse their parts, so a walk without a memo would take exponential time.
    known: dict[int, np.float64] = {}

    def value(part: Formula) -> np.float64:
        if isinstance(part, Constant):
            return np.float64(part.value)
        if isinstance(part, Variable):
            return np.float64(variables[part])
        assert isinstance(part, Operation)
        if id(part) not in known:
            known[id(part)] = _OPERATIONS[part.name](*map(value, part.operands))
        return known[id(part)]

    with np.errstate(all="ignore"):
        return float(value(node))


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

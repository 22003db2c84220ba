"""Compile-time bounds on an image's size."""

from dataclasses import dataclass

from fusegen.errors import UnsupportedError
from fusegen.ir.formula import HEIGHT, WIDTH, evaluate
from fusegen.ir.geometry import Size
from fusegen.ir.pipeline import MAX_SIDE, SizeRule

_MIN_SIZE, _MAX_SIZE = Size(1, 1), Size(MAX_SIDE, MAX_SIDE)


@dataclass(frozen=True)
class SizeBounds:
    """Bounds that hold for every image. They let steps that are always no-ops be dropped."""

    smallest: Size = _MIN_SIZE
    largest: Size = _MAX_SIZE
    divisor: int = 1  # of both sides
    long_side: int | None = None

    def __post_init__(self) -> None:
        if max(self.smallest) > MAX_SIDE:
            raise UnsupportedError(f"it asks for {self.smallest} pixels; the limit is {MAX_SIDE}")

    @property
    def fixed(self) -> Size | None:
        return self.smallest if self.smallest == self.largest else None

    def is_multiple_of(self, divisor: int) -> bool:
        return all(side % divisor == 0 for side in self.fixed or (self.divisor,))

    def after(self, rule: SizeRule) -> "SizeBounds":
        """Return the bounds after a monotonic size rule."""
        return SizeBounds(_size(rule, self.smallest), _size(rule, self.largest))


ANY_SIZE = SizeBounds()


def _size(rule: SizeRule, size: Size) -> Size:
    variables = {WIDTH: size.width, HEIGHT: size.height}
    return Size(int(evaluate(rule.width, variables)), int(evaluate(rule.height, variables)))

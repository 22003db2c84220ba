"""What is known of an image's size before any image is seen."""

from dataclasses import dataclass

from fusegen.errors import UnsupportedError
from fusegen.ir.formula import HEIGHT, WIDTH, evaluate
from fusegen.ir.geometry import Size
from fusegen.ir.pipeline import MAX_SIDE, SizeRule

_ONE_PIXEL, _THE_LIMIT = Size(1, 1), Size(MAX_SIDE, MAX_SIDE)


@dataclass(frozen=True)
class Extent:
    """Bounds that hold for every image. They show which steps can never do anything."""

    smallest: Size = _ONE_PIXEL
    largest: Size = _THE_LIMIT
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

    def through(self, rule: SizeRule) -> "Extent":
        """The extent after a rule that never gives a larger image a smaller size."""
        return Extent(_size(rule, self.smallest), _size(rule, self.largest))


ANY_SIZE = Extent()


def _size(rule: SizeRule, size: Size) -> Size:
    variables = {WIDTH: size.width, HEIGHT: size.height}
    return Size(int(evaluate(rule.width, variables)), int(evaluate(rule.height, variables)))

"""Size rules that several front ends share."""

from collections.abc import Callable, Iterable

from fusegen.ir.formula import (
    HEIGHT,
    SOURCE_HEIGHT,
    SOURCE_WIDTH,
    WIDTH,
    Formula,
    Operand,
    bit_or,
    float32,
    formula,
    if_less,
    maximum,
    minimum,
    round_down,
    round_half_up,
    round_up,
    substitute,
)
from fusegen.ir.pipeline import Crop, Point, SizeRule, Step

Rounding = Callable[[Operand], Formula]

SHORT_SIDE, LONG_SIDE = minimum(WIDTH, HEIGHT), maximum(WIDTH, HEIGHT)
TOP_LEFT = Point(formula(0), formula(0))
MINI_PAD_STRIDE = 32


def up_to_multiple(x: Operand, divisor: Operand) -> Formula:
    return round_up(formula(x) / divisor) * divisor


def after(steps: Iterable[Step]) -> tuple[Formula, Formula]:
    """Return the width and height that leave these steps, from the source's."""
    width: Formula = SOURCE_WIDTH
    height: Formula = SOURCE_HEIGHT
    for step in steps:
        if isinstance(size := getattr(step, "size", None), SizeRule):
            entering = {WIDTH: width, HEIGHT: height}
            width, height = substitute(size.width, entering), substitute(size.height, entering)
    return width, height


def fixed(width: int, height: int) -> SizeRule:
    return SizeRule(formula(width), formula(height), f"{width}x{height}")


def short_edge(length: int) -> SizeRule:
    """The shorter side becomes `length`; the longer one follows, truncated."""
    longer = round_down(length * LONG_SIDE / SHORT_SIDE)
    return SizeRule(
        if_less(WIDTH, HEIGHT, length, longer),
        if_less(WIDTH, HEIGHT, longer, length),
        f"short edge {length}",
    )


def scaled(factor: Formula, rounding: Rounding, words: str, *, single: bool = False) -> SizeRule:
    """Both sides times `factor`. With `single`, the factor and the products are float32."""
    if single:
        factor = float32(factor)
    width, height = (
        rounding(float32(side * factor) if single else side * factor) for side in (WIDTH, HEIGHT)
    )
    return SizeRule(width, height, words)


def keep_ratio(
    bounds: SizeRule, rounding: Rounding = round_half_up, *, single: bool = False
) -> SizeRule:
    """The largest size of the same shape that fits `bounds`, turned whichever way suits."""
    factor = minimum(
        maximum(bounds.width, bounds.height) / LONG_SIDE,
        minimum(bounds.width, bounds.height) / SHORT_SIDE,
    )
    return scaled(factor, rounding, f"{bounds.words}, keeping the ratio", single=single)


def multiple_of(divisor: int) -> SizeRule:
    width, height = (up_to_multiple(side, divisor) for side in (WIDTH, HEIGHT))
    return SizeRule(width, height, f"a multiple of {divisor}")


def square() -> SizeRule:
    return SizeRule(LONG_SIDE, LONG_SIDE, "a square")


def at_least(size: SizeRule) -> SizeRule:
    """`size`, but no side below the image's own."""
    return SizeRule(maximum(size.width, WIDTH), maximum(size.height, HEIGHT), size.words)


def bits_set(mask: int, extra: int) -> SizeRule:
    width, height = (bit_or(side, mask) + extra for side in (WIDTH, HEIGHT))
    return SizeRule(width, height, f"(side | {mask}) + {extra}")


def mini_pad(width: int, height: int, stride: int = MINI_PAD_STRIDE) -> SizeRule:
    """A letterbox's canvas, less as many whole strides as the image leaves spare."""
    columns, rows = (
        full - round_down((full - side) / stride) * stride
        for full, side in ((width, WIDTH), (height, HEIGHT))
    )
    return SizeRule(columns, rows, f"{width}x{height}, less whole strides of {stride}")


def centre_on_centre(canvas: SizeRule) -> Point:
    """The corner that puts the image's middle pixel on the canvas's middle pixel."""
    return Point(
        round_down(canvas.width / 2) - round_down(WIDTH / 2),
        round_down(canvas.height / 2) - round_down(HEIGHT / 2),
    )


def centred_corner(canvas: SizeRule, rounding: Rounding = round_down) -> Point:
    """The corner that shares the spare room evenly. By default an odd pixel goes right or below."""
    return Point(rounding((canvas.width - WIDTH) / 2), rounding((canvas.height - HEIGHT) / 2))


def centre_crop(width: int, height: int, rounding: Rounding) -> Crop:
    """The middle of the image. A smaller image is not padded."""
    size = SizeRule(minimum(WIDTH, width), minimum(HEIGHT, height), f"the middle {width}x{height}")
    corner = Point(rounding((WIDTH - size.width) / 2), rounding((HEIGHT - size.height) / 2))
    return Crop(size, corner)

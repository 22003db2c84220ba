"""How the classes that cut tiles choose their grid. Each is the best of a list, by its own key."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from fusegen.ir.formula import (
    SOURCE_HEIGHT as H,
    SOURCE_WIDTH as W,
    Formula,
    Operand,
    fold,
    if_less,
    maximum,
    minimum,
    quotient_and_remainder,
    round_down,
)

MAX_TILES = 1024
MAX_SIDE = (1 << 16) - 1
_RADIX = MAX_SIDE + 1
_WORST = 1e300

Choices = Sequence[tuple[int, int]]
"""Columns and rows."""


class Grid(NamedTuple):
    columns: Formula
    rows: Formula
    place: Operand = 0
    """In the list that it was chosen from."""

    @property
    def tiles(self) -> Formula:
        return self.columns * self.rows


def up_to(most: int) -> list[tuple[int, int]]:
    """Return the pairs whose product is at most `most`, in order."""
    return [(a, b) for a in range(1, most + 1) for b in range(1, most // a + 1)]


def by_count(choices: Choices) -> Choices:
    return sorted(choices, key=lambda grid: grid[0] * grid[1])


def _best(choices: Choices, key: Callable[[Grid], tuple[Operand, Operand]]) -> Grid:
    """Return the first grid with the least key. One number holds a grid, so that one fold does."""

    def better(best: tuple[Formula, ...], row: tuple[Formula, ...]) -> list[Formula]:
        first, second = key(Grid(*row[:3]))
        wins = if_less(
            first, best[1], 1, if_less(best[1], first, 0, if_less(second, best[2], 1, 0))
        )
        return [if_less(0, wins, *pair) for pair in zip((row[3], first, second), best, strict=True)]

    table = [(x, y, i, (i * _RADIX + x) * _RADIX + y) for i, (x, y) in enumerate(choices)]
    rest, rows = quotient_and_remainder(
        fold(table, (_RADIX + 1, _WORST, _WORST), better)[0], _RADIX
    )
    place, columns = quotient_and_remainder(rest, _RADIX)
    return Grid(columns, rows, place)


def closest_ratio(choices: Choices, tile_area: int, least: Operand, most: Operand) -> Grid:
    """InternVL's. Of equally close grids, a later one wins if the image fills over half of it."""

    def key(grid: Grid) -> tuple[Operand, Operand]:
        gap, tiles = W / H - grid.columns / grid.rows, grid.tiles
        gap = if_less(
            tiles, least, 2 * _WORST, if_less(most, tiles, 2 * _WORST, maximum(gap, 0 - gap))
        )
        return gap, if_less(0.5 * tile_area * tiles, W * H, 0 - grid.place, _WORST)

    return _best(choices, key)


def least_scaling(choices: Choices, tile: int, most: Operand) -> Grid:
    """Mllama's: the least enlargement, or else the least reduction, and then the fewest tiles."""

    def key(grid: Grid) -> tuple[Operand, Operand]:
        factor = minimum(grid.columns * tile / W, grid.rows * tile / H)
        return if_less(most, grid.tiles, 2 * _WORST, if_less(factor, 1, 1, -1) / factor), grid.tiles

    return _best(choices, key)


def most_pixels(sizes: Choices) -> tuple[Formula, Formula]:
    """LLaVA's: the smallest of the canvases that keep most of the image's pixels."""

    def key(canvas: Grid) -> tuple[Operand, Operand]:
        factor = minimum(canvas.columns / W, canvas.rows / H)
        return 0 - minimum(round_down(W * factor) * round_down(H * factor), W * H), canvas.tiles

    return _best(sizes, key)[:2]


def roomiest(most: int, tile: int) -> Grid:
    """PerceptionLM's: of the grids that hold the image, the last that enlarges it most.

    If none does, it is the largest grid of the closest shape, on the side of the squarer ones.
    """
    by_ratio: dict[float, list[tuple[int, int]]] = {}
    for columns, rows in sorted(up_to(most), key=lambda grid: -grid[0] * grid[1]):
        by_ratio.setdefault(columns / rows, []).append((columns, rows))

    def key(grid: Grid) -> tuple[Operand, Operand]:
        own, ratio = W / H, grid.columns / grid.rows
        factor = minimum(grid.columns * tile / W, grid.rows * tile / H)
        short = if_less(W, H, round_down(factor * H * own), factor * H)
        short = if_less(H, W, round_down(factor * W / own), short)
        if_upright = if_less(own, ratio, 1 / own - 1 / ratio, _WORST)
        gap = if_less(W, H, if_upright, if_less(own, ratio, _WORST, own - ratio))
        return if_less(factor, 1, gap, -1 - short), if_less(factor, 1, 1, -1) * grid.place

    return _best([grid for grids in by_ratio.values() for grid in grids], key)

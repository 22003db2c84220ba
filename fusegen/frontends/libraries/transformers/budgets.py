"""The sizes at which an image is whole patches, and within a budget of pixels or of patches.

Each rule keeps the library's order of operations, since the results are rounded.
"""

from collections.abc import Callable

from fusegen.frontends.libraries.transformers.stages import Run
from fusegen.frontends.settings import Settings
from fusegen.ir.formula import (
    FRAMES,
    SOURCE_HEIGHT as H,
    SOURCE_WIDTH as W,
    Formula,
    Operand,
    fold,
    formula,
    if_less,
    maximum,
    minimum,
    round_down,
    round_half_even,
    round_up,
    square_root,
)
from fusegen.ir.sizes import up_to_multiple

Sides = tuple[Formula, Formula]
"""A width and a height."""
Budget = Callable[[Run, int], Sides]
"""Its second argument is what both sides must be multiples of."""

SOURCE: Sides = W, H
SHORT, LONG = minimum(W, H), maximum(W, H)


def each(rule: Callable[[Formula], Formula], sides: Sides = SOURCE) -> Sides:
    return rule(sides[0]), rule(sides[1])


def pixel_limits(run: Run) -> tuple[Formula, Formula]:
    """These classes keep counts of pixels under the names of edges."""
    size = run.args.require("size")
    if not isinstance(size, dict):
        raise run.args.invalid("size", "a size with a shortest_edge and a longest_edge")
    edges = Settings(size, f"{run.args.name}: size")
    least, most = edges.integer("shortest_edge"), edges.integer("longest_edge")
    return run.limit("min_pixels", least), run.limit("max_pixels", most)


def within_pixels(
    sides: Sides,
    unit: int,
    limits: tuple[Operand, Operand],
    *,
    frames: Operand = 1,
    least_rounded: int = 0,
    least_shrunk: int = 1,
) -> Sides:
    """The `smart_resize` of many classes. The least sides are in units."""

    def rounded(side: Formula) -> Formula:
        return maximum(round_half_even(side / unit), least_rounded) * unit

    (least, most), area = limits, frames * sides[0] * sides[1]
    near = frames * rounded(sides[0]) * rounded(sides[1])
    excess, lack = square_root(area / most), square_root(least / area)

    def fitted(side: Formula) -> Formula:
        shrunk = maximum(round_down(side / excess / unit), least_shrunk) * unit
        grown = up_to_multiple(side * lack, unit)
        return if_less(most, near, shrunk, if_less(near, least, grown, rounded(side)))

    return each(fitted, sides)


def _not_too_long(run: Run, sides: Sides, ratio: int = 200) -> Sides:
    words = f"its aspect ratio must be at most {ratio}"
    run.require(maximum(*sides) / minimum(*sides), ratio, words)
    return sides


def qwen2(run: Run, unit: int) -> Sides:
    least, most = pixel_limits(run)
    if run.is_video and run.args.flag("cap_pixels_per_frame", False):
        total = round_down(run.limit("max_video_tokens") * unit * unit * 0.9)
        share = round_down(total * run.args.integer("temporal_patch_size") / FRAMES)
        most = maximum(minimum(most, share), round_down(least * 1.05))
    return within_pixels(_not_too_long(run, SOURCE), unit, (least, most))


def glm4v(run: Run, unit: int, *, may_cap: bool = False) -> Sides:
    """The budget is for all frames, and an image counts as a whole group of them."""
    (least, most), group = pixel_limits(run), run.args.integer("temporal_patch_size")
    if run.is_video:
        run.require(group, FRAMES, f"it needs at least {group} frames")
    if may_cap and run.args.flag("cap_pixels_per_frame", False):
        share = minimum(run.limit("max_video_tokens") * unit * unit, round_down(most / FRAMES))
        most = maximum(share, round_down(least * 1.05)) * FRAMES
    factor = maximum(unit / SHORT, 1)
    sides = _not_too_long(run, each(lambda side: round_down(side * factor)))
    return within_pixels(sides, unit, (least, most), frames=up_to_multiple(FRAMES, group))


def qwen3_video(run: Run, unit: int) -> Sides:
    return glm4v(run, unit, may_cap=True)


def glmga(run: Run, unit: int) -> Sides:
    return glm4v(run, unit * (1 if run.is_pillow else run.args.integer("patch_expand_factor")))


def paddle(run: Run, unit: int) -> Sides:
    def at_least_unit(side: Formula, other: Formula) -> Sides:
        return maximum(side, unit), if_less(side, unit, round_half_even(other * unit / side), other)

    height, width = at_least_unit(H, W)
    return within_pixels(_not_too_long(run, at_least_unit(width, height)), unit, pixel_limits(run))


def ovis2_5(run: Run, unit: int) -> Sides:
    """A long image is squeezed, not refused."""
    sides = each(
        lambda side: if_less(
            SHORT, unit, round_half_even(unit / SHORT * side), minimum(side, 200 * SHORT)
        )
    )
    return within_pixels(sides, unit, pixel_limits(run), least_shrunk=0)


def glm_image(run: Run, unit: int) -> Sides:
    """The limits are those of the sides, squared. The image is then halved."""
    run.require(unit, SHORT, f"each side must be at least {unit} pixels")
    least, most = each(lambda limit: round_half_even(square_root(limit)), pixel_limits(run))
    factor = maximum(least / SHORT, 1)
    factor = if_less(most, LONG * factor, most / LONG, factor)
    halved = each(
        lambda side: maximum(round_half_even(round_down(side / 2) * factor / unit), 1) * unit,
        _not_too_long(run, SOURCE, 4),
    )
    excess = maximum(maximum(*halved) / most, 1)
    return each(lambda side: maximum(round_down(side / excess / unit), 1) * unit, halved)


def glm5_next(run: Run, unit: int) -> tuple[Sides, Sides]:
    """Return the size of the picture, and that of its canvas."""
    least, most = (run.limit(f"{end}_image_tokens") * unit * unit for end in ("min", "max"))

    def whole(sides: Sides) -> Sides:
        return each(lambda side: up_to_multiple(maximum(side, 1), unit), sides)

    def area(sides: Sides) -> Formula:
        return sides[0] * sides[1]

    def at_height(height: Formula) -> Sides:
        return whole((round_down(W * height / H), height))

    def with_bit(state: tuple[Formula, ...], row: tuple[Formula, ...]) -> list[Formula]:
        taller = state[0] + row[0]
        fitting = if_less(most, area(at_height(taller)), state[0], taller)
        return [if_less(H, taller, state[0], fitting)]

    lack = if_less(area(whole(SOURCE)), least, square_root(least / (W * H)), 1)
    grown = whole(each(lambda side: round_up(side * lack)))
    (tallest,) = fold([[1 << bit] for bit in reversed(range(21))], [0], with_bit)
    shrunk = at_height(tallest)
    width, height = (if_less(most, area(grown), shrunk[i], grown[i]) for i in range(2))
    factor = minimum(height / H, width / W)
    factor = if_less(W * H, least, factor, minimum(factor, 1))
    picture = minimum(width, round_down(W * factor)), minimum(height, round_down(H * factor))
    return each(lambda side: maximum(side, 1), picture), (width, height)


def kimi(run: Run, unit: int) -> tuple[Sides, Sides]:
    """Return the size of the picture, and that of its canvas. `size` counts patches."""
    size, patch = run.args.require("size"), run.args.integer("patch_size")
    if not isinstance(size, dict) or size.get("max_height") != size.get("max_width"):
        raise run.args.invalid("size", "a size with a max_height that equals its max_width")
    longest = Settings(size, f"{run.args.name}: size").integer("max_height") * patch
    columns, rows = each(lambda side: maximum(round_down(side / patch), 1))
    factor = minimum(square_root(run.limit("max_patches") / (columns * rows)), longest / LONG)
    picture = each(lambda side: minimum(maximum(round_down(side * minimum(factor, 1)), 1), longest))
    return picture, each(lambda side: up_to_multiple(side, unit), picture)


def siglip2(patch: int, most: Formula) -> Sides:
    """The library bisects factors up to 100, until it knows one to 1e-5. That takes 24 turns."""

    def grid(factor: Formula) -> Sides:
        return each(lambda side: maximum(round_up(side * factor / patch), 1))

    def halved(bounds: tuple[Formula, ...], _: tuple[Formula, ...]) -> list[Formula]:
        (low, high), middle = bounds, (bounds[0] + bounds[1]) / 2
        columns, rows = grid(middle)
        count = columns * rows
        return [if_less(most, count, low, middle), if_less(most, count, middle, high)]

    factor, _ = fold([[turn] for turn in range(24)], (1e-5 / 10, 100), halved)
    return each(lambda cells: cells * patch, grid(factor))


def gemma4(unit: int, tokens: Formula) -> Sides:
    """A token is a square of `unit` pixels. An image too thin for one gets one line of them."""
    factor = square_root(tokens * unit * unit / (W * H))
    columns, rows = each(lambda side: round_down(factor * side / unit))
    line = minimum(round_down(LONG / SHORT), tokens)
    return (
        if_less(rows, 1, line, maximum(columns, 1)) * unit,
        if_less(rows, 1, formula(1), if_less(columns, 1, line, rows)) * unit,
    )

"""How each class reads `size`: functions from its settings to the size that it resizes to."""

from collections.abc import Mapping
from dataclasses import replace

from fusegen.frontends.libraries import chain as common
from fusegen.frontends.libraries.chain import Resized
from fusegen.frontends.settings import Settings, is_number
from fusegen.ir import sizes
from fusegen.ir.formula import (
    HEIGHT,
    WIDTH,
    Formula,
    if_less,
    maximum,
    minimum,
    round_down,
    round_half_even,
    round_half_up,
    round_up,
)
from fusegen.ir.pipeline import SizeRule
from fusegen.ir.sizes import LONG_SIDE, SHORT_SIDE

_FORMS = (
    ("height", "width"),
    ("shortest_edge",),
    ("longest_edge", "shortest_edge"),
    ("longest_edge",),
    ("max_height", "max_width"),
)


def size_of(args: Settings, key: str = "size") -> dict[str, int]:
    value = args.require(key)
    if is_number(value):
        is_square = key != "size" or args.flag("default_to_square", False)
        value = [value, value] if is_square else {"shortest_edge": value}
    if isinstance(value, list | tuple) and len(value) == 2:
        value = {"height": value[0], "width": value[1]}
    sides = {k: n for k, n in value.items() if n is not None} if isinstance(value, Mapping) else {}
    if tuple(sorted(sides)) not in _FORMS:
        raise args.invalid(key, "a number, or hold " + ", or ".join(map(" and ".join, _FORMS)))
    settings = Settings(sides, f"{args.name}: {key}")
    return {name: settings.integer(name) for name in sides}


def side_of(args: Settings, name: str, key: str = "size") -> int:
    if name not in (size := size_of(args, key)):
        raise args.invalid(key, f"a size with a {name}")
    return size[name]


def width_and_height(args: Settings, key: str = "size") -> tuple[int, int]:
    return side_of(args, "width", key), side_of(args, "height", key)


def standard(args: Settings) -> Resized:
    match size_of(args):
        case {"shortest_edge": short, "longest_edge": long}:
            return Resized(_bounded(short, long))
        case {"shortest_edge": short}:
            return common.short_edge(short)
        case {"max_height": height, "max_width": width}:
            factor = common.fit_factor(width, height)
            return Resized(sizes.scaled(factor, round_down, f"fit {width}x{height}"))
    return common.exactly(*width_and_height(args))


def _bounded(short: int, limit: int, *, keeps_portraits: bool = True) -> SizeRule:
    """An image whose short side is right already keeps its long side, too."""
    exact = if_less(limit, LONG_SIDE / SHORT_SIDE * short, limit * SHORT_SIDE / LONG_SIDE, short)
    shorter, longer = round_half_even(exact), round_down(exact * LONG_SIDE / SHORT_SIDE)
    kept = if_less(0, _distance(shorter, SHORT_SIDE), longer, LONG_SIDE)
    longer = kept if keeps_portraits else if_less(WIDTH, HEIGHT, longer, kept)
    return common.oriented(shorter, longer, f"short edge {short}, long edge at most {limit}")


def _distance(a: Formula, b: Formula | float) -> Formula:
    return maximum(a - b, b - a)


def _to_multiple(size: SizeRule, divisor: int, rounding: sizes.Rounding) -> Resized:
    width, height = (rounding(side / divisor) * divisor for side in (size.width, size.height))
    return Resized(SizeRule(width, height, f"{size.words}, in multiples of {divisor}"))


def detr(args: Settings) -> Resized:
    if list(size_of(args)) == ["shortest_edge"]:
        raise args.invalid("size", "a size with a longest_edge too")
    return standard(args)


def yolos(args: Settings) -> Resized:
    match size_of(args):
        case {"shortest_edge": short, "longest_edge": long}:
            return _to_multiple(_bounded(short, long, keeps_portraits=False), 16, round_down)
    return detr(args)


def maskformer(args: Settings) -> Resized:
    divisor = args.integer("size_divisor", least=0)
    return _to_multiple(detr(args).rule, divisor, round_up) if divisor else detr(args)


def sam(args: Settings) -> Resized:
    long = side_of(args, "longest_edge")
    return Resized(sizes.scaled(long / LONG_SIDE, round_half_up, f"long edge {long}"))


def dpt(args: Settings) -> Resized:
    width, height = width_and_height(args)
    x, y, words = width / WIDTH, height / HEIGHT, f"{width}x{height}"
    if args.flag("keep_aspect_ratio", False):
        x = y = if_less(_distance(x, 1), _distance(y, 1), x, y)
        words += " on the side that changes less"
    divisor = args.integer("ensure_multiple_of")
    return _to_multiple(SizeRule(x * WIDTH, y * HEIGHT, words), divisor, round_half_even)


def levit(args: Settings) -> Resized:
    if "shortest_edge" in (size := size_of(args)):
        return common.short_edge(int(256 / 224 * size["shortest_edge"]))
    return common.exactly(*width_and_height(args))


def before_crop(args: Settings, side: int) -> int:
    return common.whole_side(side / common.fraction(args, "crop_pct"), f"{args.name}: crop_pct")


def poolformer(args: Settings) -> Resized:
    if not args.has("crop_pct"):
        return standard(args)
    short = size_of(args).get("shortest_edge")
    width, height = (short, short) if short else width_and_height(args)
    if width == height:
        return common.short_edge(before_crop(args, width))
    return common.exactly(before_crop(args, width), before_crop(args, height))


def textnet(args: Settings) -> Resized:
    size = common.short_edge(side_of(args, "shortest_edge"))
    rounded = _to_multiple(size.rule, args.integer("size_divisor"), round_up)
    return replace(rounded, least=size.least)


def glpn(args: Settings) -> Resized:
    own = SizeRule(WIDTH, HEIGHT, "its own size")
    return _to_multiple(own, args.integer("size_divisor"), round_down)


def janus(args: Settings) -> Resized:
    width, height = width_and_height(args)
    if width != height:
        raise args.invalid("size", "a square")
    size = sizes.scaled(width / LONG_SIDE, round_half_even, f"long edge {width}")
    return Resized(common.no_less_than(size, args.integer("min_size", least=0)))


def vilt(args: Settings) -> Resized:
    short = side_of(args, "shortest_edge")
    limit, long = int(1333 / 800 * short), short / SHORT_SIDE * LONG_SIDE
    factor = minimum(limit / maximum(long, short), 1)
    shorter, longer = round_half_up(factor * short), round_half_up(factor * long)
    words = f"short edge {short}, long edge at most {limit}"
    size = SizeRule(
        if_less(HEIGHT, WIDTH, longer, shorter), if_less(HEIGHT, WIDTH, shorter, longer), words
    )
    return _to_multiple(size, args.integer("size_divisor"), round_down)


def pp_lcnet(args: Settings) -> Resized:
    if not args.has("resize_short"):
        return standard(args)
    short = args.integer("resize_short")
    size = sizes.scaled(short / SHORT_SIDE, round_half_even, f"short edge {short}")
    return replace(
        _to_multiple(size, args.integer("size_divisor", 1), round_up), least=(short, short)
    )


def donut(args: Settings) -> Resized:
    return common.short_edge(min(width_and_height(args)))


def thumbnail(args: Settings) -> Resized:
    """Shrink the longer side to its bound. An image within both bounds stays as it is."""
    bounds = width_and_height(args)
    width, height = minimum(WIDTH, bounds[0]), minimum(HEIGHT, bounds[1])
    across = if_less(WIDTH, HEIGHT, round_down(WIDTH * height / HEIGHT), width)
    down = if_less(HEIGHT, WIDTH, round_down(HEIGHT * width / WIDTH), height)
    return Resized(SizeRule(across, down, "at most {}x{}".format(*bounds)))

"""The stages of the classes that cut an image into tiles, most with a thumbnail of the whole."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from fusegen.frontends.libraries import chain as common
from fusegen.frontends.libraries.chain import Resized
from fusegen.frontends.libraries.transformers import budgets, grids, sizes as rules, tokens
from fusegen.frontends.libraries.transformers.budgets import LONG, SHORT, Sides, each
from fusegen.frontends.libraries.transformers.grids import MAX_TILES, Grid
from fusegen.frontends.libraries.transformers.patches import OF_PIXELS
from fusegen.frontends.libraries.transformers.stages import (
    Run,
    Stage,
    crop,
    resize,
    scale,
    to_float,
)
from fusegen.frontends.settings import Settings, is_integer
from fusegen.ir import pipeline as ir
from fusegen.ir.formula import (
    HEIGHT,
    ITEM,
    SOURCE_HEIGHT as H,
    SOURCE_WIDTH as W,
    WIDTH,
    Formula,
    Operand,
    fold,
    formula,
    if_less,
    maximum,
    minimum,
    quotient_and_remainder,
    round_down,
    round_half_even,
    round_half_up,
    round_up,
    substitute,
)
from fusegen.ir.inputs import Extra
from fusegen.ir.pipeline import Point, SizeRule
from fusegen.ir.sizes import Rounding, up_to_multiple
from fusegen.ir.views import view

Pair = tuple[Operand, Operand]
_ONE_TILE = Grid(formula(1), formula(1))
_USUAL_TILES = 12
_LONGEST_EDGE = 4096


def _either(condition: Formula, then: Pair, otherwise: Pair) -> Sides:
    across, down = (if_less(0, condition, *sides) for sides in zip(then, otherwise, strict=True))
    return across, down


def _resize(run: Run, sides: Sides, words: str) -> None:
    run.chain.resize(Resized(SizeRule(*sides, words)), run.filter)


def _canvas(grid: Grid, tile: Pair) -> Sides:
    return grid.columns * tile[0], grid.rows * tile[1]


def _cut(run: Run, grid: Grid, tile: Pair, is_tile: Formula, index: Formula = ITEM) -> None:
    """Keep tile `index` of the canvas. An item that is no tile stays whole."""
    row, column = quotient_and_remainder(index, grid.columns)
    x, y = _either(is_tile, (column * tile[0], row * tile[1]), (0, 0))
    inside = minimum(tile[0], WIDTH - x), minimum(tile[1], HEIGHT - y)
    size = SizeRule(*_either(is_tile, inside, (WIDTH, HEIGHT)), "a tile")
    run.chain.steps.append(ir.Crop(size, Point(x, y)))
    run.measure(rows=grid.rows, columns=grid.columns)


def _store(run: Run, *, stacks: bool = False, min_rows: int | None = None) -> None:
    scale(run)
    run.view = view("item channel y x", (3, HEIGHT, WIDTH), stacks=stacks, min_rows=min_rows)


def _with_thumbnail(grid: Grid) -> Formula:
    """Return the count of items. A single tile is its own thumbnail."""
    return grid.tiles + minimum(grid.tiles - 1, 1)


def _fitted(canvas: Pair, rounding: Rounding) -> Sides:
    """The image fills one side of the canvas."""
    x, y = canvas[0] / W, canvas[1] / H
    width = if_less(x, y, canvas[0], minimum(rounding(W * y), canvas[0]))
    return width, if_less(x, y, minimum(rounding(H * x), canvas[1]), canvas[1])


def _most_tiles(args: Settings, key: str) -> int:
    if (most := args.integer(key)) > MAX_TILES:
        raise args.invalid(key, f"at most {MAX_TILES}")
    return most


def _max_patches(run: Run) -> tuple[Formula, grids.Choices]:
    """The kernel holds the grids, so a caller can raise the limit only as far as they go."""
    room, most = max(_most_tiles(run.args, "max_patches"), _USUAL_TILES), run.limit("max_patches")
    run.require(most, room, f"for a max_patches above {room}, load it with that in cfg_options")
    return most, grids.by_count(grids.up_to(room))


def internvl_grid(run: Run, tile: tuple[int, int]) -> Grid:
    most, choices = _max_patches(run)
    return grids.closest_ratio(choices, tile[0] * tile[1], run.limit("min_patches"), most)


def cohere_grid(run: Run, tile: tuple[int, int]) -> Grid:
    most, choices = _max_patches(run)
    return grids.least_scaling(choices, tile[1], most)


def stretched(choose: Callable[[Run, tuple[int, int]], Grid]) -> Stage:
    """The image is stretched over the grid. The thumbnail comes last."""

    def stage(run: Run) -> None:
        run.give(Extra("num_patches", ("items",)))
        is_cut = run.args.flag("crop_to_patches", False)
        is_single = run.is_pillow and run.args.get("max_patches") == 1
        if not is_cut or is_single:
            resize(run)
            scale(run)
            return
        _stretch(run, choose(run, rules.width_and_height(run.args)))

    return stage


def _stretch(run: Run, grid: Grid) -> None:
    tile, is_tile = rules.width_and_height(run.args), if_less(ITEM, grid.tiles, 1, 0)
    _resize(run, _either(is_tile, _canvas(grid, tile), tile), "the grid, or a thumbnail")
    _cut(run, grid, tile, is_tile)
    run.count = _with_thumbnail(grid)
    _store(run)


def granite_docling(run: Run) -> None:
    """InternVL's grid, with at most 16 tiles a side, in padded samples."""
    if run.args.get("dense_max_patches"):
        raise run.args.unsupported("dense_max_patches", "fusegen has one limit for all pages")
    width, height = rules.width_and_height(run.args)
    grid = _ONE_TILE
    if run.args.flag("crop_to_patches", False):
        most, choices = _max_patches(run)
        choices = [each for each in choices if max(each) <= 16]
        least = minimum(run.limit("min_patches"), most)
        grid = grids.closest_ratio(choices, width * height, least, most)
    _stretch(run, grid)
    if run.is_pillow:
        to_float(run)
    run.inputs = replace(run.inputs, samples="padded")
    run.measure(present=1)
    run.give(Extra("pixel_attention_mask", ("present",), dtype="bool", tiles=("present",)))
    run.give(Extra("rows", ("rows",), dtype="list"), Extra("cols", ("columns",), dtype="list"))


def _pinpoints(args: Settings) -> grids.Choices:
    def is_size(size: object) -> bool:
        sides = size if isinstance(size, list | tuple) and len(size) == 2 else [None]
        return all(is_integer(side) and 0 < side <= grids.MAX_SIDE for side in sides)

    sizes = args.require("image_grid_pinpoints")
    if not (isinstance(sizes, list) and 0 < len(sizes) <= MAX_TILES and all(map(is_size, sizes))):
        raise args.invalid("image_grid_pinpoints", f"a list of 1 to {MAX_TILES} [height, width]")
    return [(width, height) for height, width in sizes]


def llava(run: Run) -> None:
    """The thumbnail comes first. The image keeps its shape, in the middle of the grid."""
    short = rules.size_of(run.args).get("shortest_edge")
    thumbnail = (short, short) if short else rules.width_and_height(run.args)
    has_crop = run.args.has("crop_size")
    cropped = rules.width_and_height(run.args, "crop_size") if has_crop else thumbnail
    tile = cropped[1], cropped[1]
    canvas = grids.most_pixels(sizes := _pinpoints(run.args))
    grid = Grid(*each(lambda side: round_up(side / tile[0]), canvas))
    run.count = grid.tiles + 1
    _resize(
        run, _either(ITEM, _fitted(canvas, round_up), thumbnail), "a thumbnail, or fit the grid"
    )
    run.chain.centre_on(SizeRule(*_either(ITEM, canvas, thumbnail), "the grid"), common.ZEROS)
    _cut(run, grid, tile, ITEM, ITEM - 1)
    is_ragged = any(side % tile[0] for size in sizes for side in size)
    if is_ragged or not thumbnail == tile == cropped or "longest_edge" in rules.size_of(run.args):
        resize(run)
        crop(run)
    _store(run, stacks=True)
    run.measure(height=H, width=W)
    tokens.of_llava(run, canvas, tile[0])
    run.give(Extra("image_sizes", ("height", "width")))


def perception_lm(run: Run) -> None:
    """The image is stretched over the grid. The thumbnail comes first, always."""
    side = run.args.integer("tile_size")
    tile = side, side
    if run.does("resize") and run.args.get("vision_input_type") == "thumb+tile":
        grid = grids.roomiest(_most_tiles(run.args, "max_num_tiles"), side)
        _resize(run, _either(ITEM, _canvas(grid, tile), tile), "a thumbnail, or the grid")
        _cut(run, grid, tile, ITEM, ITEM - 1)
        run.count = grid.tiles + 1
    elif run.does("resize"):
        run.chain.resize(common.exactly(side, side), run.filter)
    _store(run, stacks=True)


def one_image_a_sample(run: Run) -> None:
    run.measure(images=1)
    run.give(Extra("batch_num_images", ("images",)))
    run.inputs = replace(run.inputs, samples="single")


def _with_long_edge(sides: Sides, long: Formula, rounding: Callable[[Formula], Formula]) -> Sides:
    ratio = sides[0] / sides[1]
    width = if_less(*sides, rounding(round_down(long * ratio)), long)
    return width, if_less(*sides, long, rounding(round_down(long / ratio)))


def _even_sides(long: Formula) -> Sides:
    return _with_long_edge((W, H), long, lambda n: maximum(up_to_multiple(n, 2), 1))


def _whole_tiles(sides: Sides, tile: int) -> Sides:
    long = up_to_multiple(maximum(*sides), tile)
    return _with_long_edge(sides, long, lambda n: up_to_multiple(n, tile))


def _within_tiles(long: Formula, tile: int, most: Formula) -> Formula:
    """Take a tile off the long edge until there are few enough."""

    def shorter(state: tuple[Formula, ...], _: tuple[Formula, ...]) -> list[Formula]:
        width, height = _whole_tiles(_even_sides(edge := state[0]), tile)
        is_over = if_less(tile, edge, width * height - most * tile * tile, 0)
        return [if_less(0, is_over, edge - tile, edge)]

    return fold([[turn] for turn in range(_LONGEST_EDGE // tile + 1)], [long], shorter)[0]


def idefics2(run: Run) -> None:
    """The quarters of the image come before the whole. Smaller items are padded."""
    run.count = formula(5 if run.does("image_splitting") else 1)
    if run.does("image_splitting"):
        halves = quotient_and_remainder(ITEM, 2)[::-1]
        starts = [half * round_down(side / 2) for half, side in zip(halves, (W, H), strict=True)]
        x, y = _either(4 - ITEM, (starts[0], starts[1]), (0, 0))
        part = (if_less(0, x, W - x, round_down(W / 2)), if_less(0, y, H - y, round_down(H / 2)))
        size = SizeRule(*_either(4 - ITEM, part, (W, H)), "a quarter, or the whole")
        run.chain.steps.append(ir.Crop(size, Point(x, y)))
    if run.does("resize") and len(bounds := rules.size_of(run.args).keys() - {"width", "height"}):
        if len(bounds) < 2:
            raise run.args.invalid("size", "a size with a shortest_edge and a longest_edge")
        least, most = (rules.side_of(run.args, f"{end}_edge") for end in ("shortest", "longest"))
        shrunk = _with_long_edge((WIDTH, HEIGHT), formula(most), formula)
        sides = _either(maximum(WIDTH, HEIGHT) - most, shrunk, (WIDTH, HEIGHT))
        _resize(run, each(lambda n: maximum(n, least), sides), f"sides from {least} to {most}")
    else:
        resize(run)
    _store(run)
    run.inputs = replace(run.inputs, samples="padded")
    if not run.does("pad"):
        return
    if not run.is_pillow:
        to_float(run)
    names: list[str] = []
    for item in range(5 if run.does("image_splitting") else 1):
        names += f"height_{item}", f"width_{item}"
        sides = each(partial(substitute, replacements={ITEM: formula(item)}), run.chain.size)
        run.measure(**dict(zip(names[-2:], sides[::-1], strict=True)))
    run.give(Extra("pixel_attention_mask", tuple(names[-2:]), "mask", tiles=tuple(names[:-2])))


def idefics3(run: Run, *, caps_tiles: bool = False) -> None:
    """The image is resized twice. Its thumbnail comes from the grid, and last."""
    side = rules.side_of(run.args, "longest_edge", "max_image_size")
    if run.does("resize") and (longest := rules.size_of(run.args).get("longest_edge")):
        long = run.limit("longest_edge", longest)
        if longest > _LONGEST_EDGE:
            raise run.args.unsupported("size", f"it is cut to {_LONGEST_EDGE}; set that")
        run.require(long, _LONGEST_EDGE, f"longest_edge must be at most {_LONGEST_EDGE}")
        if caps_tiles and run.does("image_splitting"):
            long = _within_tiles(long, side, run.limit("max_image_tiles"))
        _resize(run, _even_sides(long), "the model's long edge")
    elif run.does("resize"):
        run.chain.resize(common.exactly(*rules.width_and_height(run.args)), run.filter)
    grid = _ONE_TILE
    if run.does("image_splitting"):
        canvas = _whole_tiles(run.chain.size, side)
        grid = Grid(*each(lambda length: length / side, canvas))
        _resize(run, canvas, f"whole tiles of {side}")
        _cut(run, grid, (side, side), if_less(ITEM, grid.tiles, 1, 0))
        run.count = _with_thumbnail(grid)
    run.chain.resize(common.exactly(side, side), run.filter)
    _store(run)
    run.inputs = replace(run.inputs, samples="padded")
    if run.does("pad"):
        if not run.is_pillow:
            to_float(run)
        run.measure(tile_size=side)
        square = "tile_size", "tile_size"
        run.give(Extra("pixel_attention_mask", square, "mask", tiles=square))
    if run.args.flag("return_row_col_info", False):
        columns, rows = _either(grid.tiles - 1, grid[:2], (0, 0))
        run.measure(split_rows=rows, split_columns=columns)
        run.give(Extra("rows", ("split_rows",), dtype="list"))
        run.give(Extra("cols", ("split_columns",), dtype="list"))


def mllama(run: Run) -> None:
    """An image is enlarged only to the size of one tile. There is no thumbnail."""
    tile, most = rules.width_and_height(run.args), _most_tiles(run.args, "max_image_tiles")
    if tile[0] != tile[1]:
        raise run.args.invalid("size", "a square")
    if off := [action for action in ("resize", "pad") if not run.does(action)]:
        raise run.args.invalid(f"do_{off[0]}", "true")
    grid = grids.least_scaling([pair[::-1] for pair in grids.up_to(most)], tile[0], most)
    canvas, run.count = _canvas(grid, tile), grid.tiles
    bounds = minimum(maximum(W, tile[0]), canvas[0]), minimum(maximum(H, tile[1]), canvas[1])
    _resize(run, _fitted(bounds, lambda n: maximum(round_down(n), 1)), "fit the grid")
    run.chain.pad_right_and_below(SizeRule(*canvas, "the grid"))
    _cut(run, grid, tile, formula(1))
    _store(run, stacks=True, min_rows=most)
    to_float(run)
    run.inputs = replace(run.inputs, samples="padded")
    run.measure(aspect_ratio_id=grid.place + 1, max_tiles=most)
    run.give(
        Extra("aspect_ratio_ids", ("aspect_ratio_id",)),
        Extra("aspect_ratio_mask", ("items",), "mask", ("max_tiles",), absent=1),
        Extra("num_tiles", ("items",), dtype="list"),
    )


def pan_and_scan(run: Run) -> None:
    """The whole image comes first, and then its parts along the longer side."""
    crops = formula(0)
    if run.does("pan_and_scan"):
        if run.is_pillow and not run.does("resize"):
            raise run.args.unsupported("do_resize", "the crops would differ in size")
        least, most = (
            run.limit(f"pan_and_scan_{key}") for key in ("min_crop_size", "max_num_crops")
        )
        parts = minimum(round_down(LONG / least), round_half_up(LONG / SHORT))
        parts = minimum(maximum(parts, 2), most)
        step, ratio = round_up(LONG / parts), run.args.number("pan_and_scan_min_ratio_to_activate")
        crops = if_less(LONG / SHORT, ratio, 0, if_less(minimum(step, SHORT), least, 0, parts))
        start = maximum(ITEM - 1, 0) * step
        length = if_less(0, ITEM, minimum(step, LONG - start), LONG)
        size = SizeRule(*_either(H - W, (W, length), (length, H)), "the whole, or a part")
        run.chain.steps.append(ir.Crop(size, Point(*_either(H - W, (0, start), (start, 0)))))
        run.chain.resize(rules.standard(run.args), run.filter)
        run.count = crops + 1
        _store(run)
    else:
        resize(run)
        scale(run)
    run.measure(crops=crops)
    run.give(Extra("num_crops", ("crops",)))


def _lfm2_grid(run: Run, tile: int, unit: int, most: Formula) -> tuple[Grid, Formula]:
    """Return the grid, and whether the image is large enough to be cut by it."""
    args = run.args
    fewest, limit = args.integer("min_tiles"), _most_tiles(args, "max_tiles")
    if not run.does("image_splitting") or fewest == limit == 1:
        return _ONE_TILE, formula(0)
    if fewest > limit:
        raise args.invalid("min_tiles", "at most max_tiles")
    # The library breaks some ties by the order of a set, which it fills in this order.
    choices = [pair for pair in grids.up_to(limit) if pair[0] * pair[1] >= fewest]
    choices = list(set(sorted(choices, key=lambda pair: max(*pair, fewest))))  # noqa: C414
    grid = grids.closest_ratio(grids.by_count(choices), tile * tile, fewest, limit)
    patch = args.integer("encoder_patch_size")
    width, height = each(lambda side: maximum(round_half_even(side / unit) * unit, patch))
    is_large = if_less(most * args.number("max_pixels_tolerance"), width * height, 1, 0)
    return Grid(*_either(is_large, grid[:2], (1, 1))), is_large


def lfm2(run: Run) -> None:
    """Tiles, and a thumbnail of the image's own shape. Each is a padded list of patches."""
    args = run.args
    patch, merge, side = map(args.integer, ("encoder_patch_size", "downsample_factor", "tile_size"))
    if not run.does("pad"):
        raise args.unsupported("do_pad", "the tiles and the thumbnail would differ in size")
    unit, least, most = patch * merge, run.limit("min_image_tokens"), run.limit("max_image_tokens")
    limits = least * unit * unit, most * unit * unit
    whole = budgets.within_pixels((W, H), unit, limits, least_rounded=1)
    grid, is_cut = _lfm2_grid(run, side, unit, limits[1])
    run.count = _with_thumbnail(grid) if args.flag("use_thumbnail", False) else grid.tiles
    tiles, tile = grid.tiles * is_cut, (side, side)
    is_tile = if_less(ITEM, tiles, 1, 0)
    _resize(run, _either(is_tile, _canvas(grid, tile), whole), "the grid, or the model's budget")
    _cut(run, grid, tile, is_tile)
    scale(run)

    across, values = side // patch, 3 * patch * patch
    room = maximum(most * merge * merge, across**2 * run.does("image_splitting"))
    run.view = view(OF_PIXELS, (room, values), room=room * values, y=patch, x=patch)
    columns, rows = each(lambda n: n / patch, _either(run.count - tiles, whole, tile))
    run.require(columns * rows, room, "it is so long that it has more patches than the model takes")
    tokens = (run.count - 1) * (-(-across // merge)) ** 2
    run.measure(grid_h=rows, grid_w=columns, patches=columns * rows, max_patches=room)
    run.measure(tile_grid=across, tile_patches=across**2)
    run.measure(tokens=tokens + round_up(columns / merge) * round_up(rows / merge))
    run.give(
        Extra(
            "pixel_attention_mask",
            ("patches",),
            "mask",
            ("max_patches",),
            "int32",
            ("tile_patches",),
        ),
        Extra("spatial_shapes", ("grid_h", "grid_w"), tiles=("tile_grid", "tile_grid")),
    )
    if args.flag("return_row_col_info", False):
        run.measure(height=whole[1], width=whole[0])
        run.give(Extra("image_rows", ("rows",)), Extra("image_cols", ("columns",)))
        run.give(Extra("image_sizes", ("height", "width")))

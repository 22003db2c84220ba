"""The stages of the classes that cut one resized image into patches."""

from collections.abc import Callable
from functools import reduce

from fusegen.frontends.libraries.chain import Resized
from fusegen.frontends.libraries.transformers import budgets, sizes as rules
from fusegen.frontends.libraries.transformers.budgets import Budget, Sides, each
from fusegen.frontends.libraries.transformers.stages import Run, Stage, scale, to_float
from fusegen.ir.formula import (
    FRAMES,
    SOURCE_HEIGHT,
    SOURCE_WIDTH,
    Formula,
    maximum,
    minimum,
    round_down,
    round_up,
)
from fusegen.ir.inputs import Extra
from fusegen.ir.pipeline import Filter, SizeRule
from fusegen.ir.sizes import up_to_multiple
from fusegen.ir.views import view

# The patches that one token merges lie together.
IN_BLOCKS = "group block_y block_x patch_y patch_x channel frame y x"
IN_BLOCKS_OF_PIXELS = "group block_y block_x patch_y patch_x y x channel frame"
IN_LINES = "group block_y patch_y block_x patch_x channel frame y x"
OF_PIXELS = "patch_y patch_x y x channel"
_SOFT_TOKENS = 70, 140, 280, 560, 1120


def _resize(run: Run, sides: Sides, unit: int) -> None:
    words = f"a multiple of {unit} within the model's budget"
    run.chain.resize(Resized(SizeRule(*sides, words)), run.filter)


def _unit(run: Run) -> int:
    return run.args.integer("patch_size") * run.args.integer("merge_size")


def resize_within(budget: Budget) -> Stage:
    def stage(run: Run) -> None:
        if run.does("resize"):
            _resize(run, budget(run, _unit(run)), _unit(run))

    return stage


def pad_within(
    budget: Callable[[Run, int], tuple[Sides, Sides]], *, expands: bool = False
) -> Stage:
    """With `expands`, torchvision's backend follows `patch_expand_factor`."""

    def stage(run: Run) -> None:
        if run.does("resize"):
            unit = _unit(run)
            unit *= run.args.integer("patch_expand_factor") if expands and not run.is_pillow else 1
            picture, canvas = budget(run, unit)
            run.chain.resize(Resized(SizeRule(*picture, "fit the model's budget")), run.filter)
            run.chain.pad_right_and_below(SizeRule(*canvas, f"a multiple of {unit}"))

    return stage


def _grid(run: Run, patch: int) -> Sides:
    columns, rows = each(lambda side: round_down(side / patch), run.chain.size)
    run.measure(grid_h=rows, grid_w=columns)
    return columns, rows


def as_rows(order: str = IN_BLOCKS, *, is_flat: bool = True, line_ends: int = 0) -> Stage:
    """A row for each patch, and the grid. Unless it `is_flat`, a row keeps its three axes.

    `line_ends` is how many tokens end each line of the grid.
    """

    def stage(run: Run) -> None:
        scale(run)
        if run.is_pillow:
            to_float(run)
        keys = "patch_size", "merge_size", "temporal_patch_size"
        patch, merge, group = map(run.args.integer, keys)
        block = merge if is_flat else 1
        lengths = {"frame": group, "patch_y": block, "patch_x": block, "y": patch, "x": patch}
        row = (3 * group * patch * patch,) if is_flat else (3 * group, patch, patch)
        run.view = view(order, row, stacks=False, takes_clips=run.is_video, **lengths)
        groups = round_up(FRAMES / group)
        run.measure(grid_t=groups)
        columns, rows = each(lambda cells: round_down(cells / merge), _grid(run, patch))
        run.measure(tokens=groups * rows * (columns + line_ends))
        key = "video_grid_thw" if run.is_video else "image_grid_thw"
        run.give(Extra(key, ("grid_t", "grid_h", "grid_w")))

    return stage


def merge_sizes(run: Run) -> None:
    run.measure(merge_size=run.args.integer("merge_size"))
    run.give(Extra("image_merge_sizes", ("merge_size",)))


def _padded_rows(run: Run, patch: int, most: Formula) -> Formula:
    """Each image or frame has `most` rows, a patch in each. Return how many it fills."""
    scale(run)
    values, lengths = 3 * patch * patch, {"y": patch, "x": patch}
    run.view = (
        view(
            OF_PIXELS, (most, values), stacks=False, takes_clips=True, room=most * values, **lengths
        )
        if run.is_video
        else view(OF_PIXELS, (values,), stacks=True, takes_clips=False, min_rows=most, **lengths)
    )
    columns, rows = _grid(run, patch)
    patches = columns * rows
    run.require(patches, most, "it has more patches than the model takes")
    run.measure(patches=patches, max_patches=most)
    return patches


def siglip2(run: Run) -> None:
    patch, most = run.args.integer("patch_size"), run.limit("max_num_patches")
    if run.does("resize"):
        _resize(run, budgets.siglip2(patch, most), patch)
    run.measure(tokens=_padded_rows(run, patch, most))
    run.give(
        Extra("pixel_attention_mask", ("patches",), "mask", ("max_patches",), "int32"),
        Extra("spatial_shapes", ("grid_h", "grid_w")),
    )


def gemma4(*, merges: bool) -> Stage:
    """If it `merges`, a row holds all the pixels of a token."""

    def stage(run: Run) -> None:
        patch, pooling = map(run.args.integer, ("patch_size", "pooling_kernel_size"))
        choices = f"one of {', '.join(map(str, _SOFT_TOKENS))}"
        if run.args.integer("max_soft_tokens") not in _SOFT_TOKENS:
            raise run.args.invalid("max_soft_tokens", choices)
        tokens, unit = run.limit("max_soft_tokens"), patch * pooling
        miss = reduce(minimum, (maximum(tokens - n, n - tokens) for n in _SOFT_TOKENS))
        run.require(miss, 0, f"max_soft_tokens must be {choices}")
        if run.does("resize"):
            if run.filter is Filter.TORCH_NEAREST:
                raise run.args.unsupported("resample", "this class takes torch's older nearest")
            _resize(run, budgets.gemma4(unit, tokens), unit)
        patch, pooled = (unit, 1) if merges else (patch, pooling * pooling)
        used = round_down(_padded_rows(run, patch, tokens * pooled) / pooled)
        run.measure(frame_tokens=used, frames=FRAMES, tokens=used * FRAMES)
        kind, grid = "video" if run.is_video else "image", ("grid_w", "grid_h")
        run.give(Extra(f"{kind}_position_ids", grid, "positions", ("max_patches",), tiles=grid))
        if run.is_video:
            run.give(Extra("num_frames_per_video", ("frames",)))
        run.give(Extra(f"num_soft_tokens_per_{kind}", ("frame_tokens",)))

    return stage


def pixtral(run: Run) -> None:
    """The model cuts the patches itself."""
    patch = rules.width_and_height(run.args, "patch_size")
    if run.does("center_crop"):
        raise run.args.unsupported("do_center_crop", "`image_sizes` would not be the tensor's")
    if run.does("resize"):
        longest = rules.size_of(run.args).get("longest_edge")
        bounds = [run.limit("longest_edge", longest)] * 2 if longest else None
        across, down = bounds or rules.width_and_height(run.args)
        excess = maximum(maximum(SOURCE_HEIGHT / down, SOURCE_WIDTH / across), 1)
        width, height = each(lambda side: round_down(side / excess))
        _resize(run, (up_to_multiple(width, patch[0]), up_to_multiple(height, patch[1])), patch[0])
    scale(run)
    width, height = run.chain.size
    columns, rows = round_down(width / patch[0]), round_down(height / patch[1])
    run.measure(height=height, width=width, grid_h=rows, grid_w=columns)
    run.measure(tokens=rows * columns)
    run.give(Extra("image_sizes", ("height", "width")))

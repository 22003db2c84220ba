"""Counts of tokens that follow from the whole processor's settings, where a model has them."""

import math
import re

from fusegen.frontends.libraries.transformers.stages import Run
from fusegen.ir.formula import (
    SOURCE_HEIGHT as H,
    SOURCE_WIDTH as W,
    Formula,
    float32,
    if_less,
    round_down,
    square_root,
)


def for_each_item(run: Run) -> None:
    for key in "image_seq_length", "image_seq_len":
        if run.processor.has(key):
            run.measure(tokens=(run.count or 1) * run.processor.integer(key))


def of_llava(run: Run, canvas: tuple[Formula, Formula], tile: int) -> None:
    """The thumbnail's, those of the grid less its padding, and one that ends each line."""
    whole, budget = run.processor, None
    match whole.get("processor_class"):
        case "LlavaNextProcessor" | "LlavaNextVideoProcessor" if whole.has("patch_size"):
            side = tile // whole.integer("patch_size")
            first = side * side + whole.integer("num_additional_image_tokens", 0, least=0)
        case "LlavaOnevisionProcessor" if whole.has("num_image_tokens"):
            side = math.isqrt(first := whole.integer("num_image_tokens"))
            written = whole.text("vision_aspect_ratio", "anyres_max_9")
            if not (budget := re.fullmatch(r"anyres_max_([1-9][0-9]{0,5})", written)):
                return
        case _:
            return
    across, down = (round_down(length / tile) * side for length in canvas)
    columns = if_less(across / down, W / H, across, _unpadded(across, W * (down / H)))
    rows = if_less(across / down, W / H, _unpadded(down, H * (across / W)), down)
    if budget:
        excess = square_root(rows * columns / (int(budget[1]) * side * side))
        columns, rows = (if_less(1.1, excess, _floored(n, excess), n) for n in (columns, rows))
    drops_first = whole.get("vision_feature_select_strategy") == "default"
    run.measure(tokens=rows * (columns + 1) + (first - drops_first))


def _unpadded(length: Formula, picture: Formula) -> Formula:
    """The library rounds the picture's length to 7 places before it truncates."""
    return length - round_down((length - round_down(picture + 5e-8)) / 2) * 2


def _floored(whole: Formula, divisor: Formula) -> Formula:
    """Python's `//`, which floors the exact quotient. Both products below are exact."""
    quotient, high = round_down(whole / divisor), float32(divisor)
    return if_less(whole - quotient * high, quotient * (divisor - high), quotient - 1, quotient)

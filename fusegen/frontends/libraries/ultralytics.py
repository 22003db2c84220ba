"""What Ultralytics' predictor does to an image, from an export's metadata."""

import re
import sys
from collections.abc import Mapping
from typing import Any

from fusegen.errors import OptionError
from fusegen.frontends.libraries import chain as common
from fusegen.frontends.libraries.chain import Chain, Resized
from fusegen.frontends.settings import Settings
from fusegen.ir import sizes
from fusegen.ir.formula import HEIGHT, WIDTH, round_down, round_half_even
from fusegen.ir.metadata import Conventions
from fusegen.ir.origin import Origin
from fusegen.ir.pipeline import Color, Crop, Filter, Pipeline, Point, SizeRule

_BORDER = 114.0
_DEFAULT_SIZE = 640
# The first releases that classify through Pillow, and that give a dynamic export `rect`.
PILLOW_CROP, _DYNAMIC_RECT = (8, 0, 233), (8, 3, 35)
_TASKS = {
    **dict.fromkeys(("detect", "segment", "pose", "obb", "semantic"), "letterbox"),
    "depth": "stretch",
    "classify": "crop",
}


def lower(
    metadata: Mapping[str, Any], shape: tuple[int, int] | None, rect: bool | None, match: str | None
) -> Pipeline:
    args = Settings(metadata, "the metadata")
    export = common.section(args.get("args", {}), "args")
    if (channels := args.integer("channels", 3)) not in (1, 3):
        raise args.unsupported("channels", "fusegen gives this library's models 1 or 3")
    args.require("task")
    method, chain = args.choice("task", _TASKS, "detect"), Chain(Color.RGB)
    # Exports from before `head` was recorded name the model only in their description.
    name = args.text("head", "") or str(args.get("description", "")).partition(" trained on ")[0]
    if "rtdetr" in name.lower().replace("-", ""):
        method = "stretch"
        if not args.has("head"):
            chain.assume("the metadata has no `head`; by its description, this is RT-DETR")
    if rect and method != "letterbox":
        raise OptionError("this model takes no letterbox, so it has no `rect`")
    if match == "eval" and (method == "letterbox" or args.get("task") == "depth"):
        raise OptionError(
            "this is the tensor of Ultralytics' predictor, and its validator resizes otherwise; "
            "leave `match` out"
        )

    is_dynamic, stride = export.flag("dynamic", False), args.integer("stride", 32)
    height, width = args.pair("imgsz")
    if shape:
        width, height = shape
    elif is_dynamic and (width, height) != (_DEFAULT_SIZE,) * 2:
        chain.assume(
            f"Ultralytics runs a dynamic export at {_DEFAULT_SIZE}, not at its {width}x{height};"
            " give the size that you predict with as --input-shape or input_shape="
        )
        width = height = _DEFAULT_SIZE
    width, height = (-(-side // stride) * stride for side in (width, height))

    if method == "crop" and release_of(metadata) < PILLOW_CROP:
        side = sizes.SHORT_SIDE
        corner = Point(round_down((WIDTH - side) / 2), round_down((HEIGHT - side) / 2))
        chain.steps.append(Crop(SizeRule(side, side, "the middle square"), corner))
        chain.resize(common.exactly(width, height), Filter.BILINEAR)
    elif method == "crop":
        size = common.short_edge(height) if width == height else common.exactly(width, height)
        chain.resize(size, Filter.PILLOW_BILINEAR)
        chain.centre_crop(width, height, round_half_even)
    elif method == "stretch":
        chain.resize(common.exactly(width, height), Filter.BILINEAR)
    else:
        is_rect = takes_rect(metadata) if rect is None else rect
        words = f"fit {width}x{height}"
        fitted = sizes.scaled(common.fit_factor(width, height), round_half_even, words)
        chain.resize(Resized(common.no_less_than(fitted, 1)), Filter.BILINEAR)
        canvas = sizes.mini_pad(width, height, stride) if is_rect else sizes.fixed(width, height)
        chain.centre_on(canvas, (_BORDER,) * 3)
    chain.divide(255)
    if method == "crop" and release_of(metadata) < (8,):
        chain.normalize(common.IMAGENET_MEAN, common.IMAGENET_STD)
    if export.get("half") or export.get("quantize") == 16:
        chain.notes.append("the export is in half precision; if its input is, add --dtype float16")
    color_type = "grayscale" if channels == 1 else "color"
    origin = Origin("ultralytics", color_type=color_type, letterbox=method == "letterbox")
    chain.conventions = Conventions(letterbox=origin.letterbox)
    return chain.pipeline(origin, gray=channels == 1, batch_fill=_BORDER / 255)


def release_of(metadata: Mapping[str, Any]) -> tuple[int, ...]:
    """Return the release that made the export. Without a `version`, it counts as the newest."""
    numbers = re.findall(r"\d{1,9}", str(metadata.get("version")))
    return tuple(map(int, numbers[:3])) or (sys.maxsize,)


def takes_rect(metadata: Mapping[str, Any]) -> bool:
    is_dynamic = bool((metadata.get("args") or {}).get("dynamic"))
    return is_dynamic and release_of(metadata) >= _DYNAMIC_RECT

"""What Ultralytics' predictor does to an image, from an export's metadata."""

from collections.abc import Mapping
from typing import Any

from fusegen.errors import OptionError
from fusegen.frontends.libraries import chain as common
from fusegen.frontends.libraries.chain import Chain, Resized
from fusegen.frontends.libraries.options import LibraryOptions
from fusegen.frontends.settings import Settings
from fusegen.ir import sizes
from fusegen.ir.formula import round_half_even
from fusegen.ir.origin import Origin
from fusegen.ir.pipeline import Color, Filter, Pipeline

_BORDER = 114.0
_DEFAULT_SIZE = 640
_TASKS = {
    **dict.fromkeys(("detect", "segment", "pose", "obb", "semantic"), "letterbox"),
    "depth": "stretch",
    "classify": "crop",
}


def lower(metadata: Mapping[str, Any], options: LibraryOptions) -> Pipeline:
    args = Settings(metadata, "the metadata")
    export = common.section(args.get("args", {}), "args")
    if args.integer("channels", 3) != 3:
        raise args.unsupported("channels", "fusegen gives this library's models RGB")
    args.require("task")
    method, chain = args.choice("task", _TASKS, "detect"), Chain(Color.RGB)
    # Exports from before `head` was recorded name the model only in their description.
    name = args.text("head", "") or str(args.get("description", "")).partition(" trained on ")[0]
    if "rtdetr" in name.lower().replace("-", ""):
        method = "stretch"
        if not args.has("head"):
            chain.assume("the metadata has no `head`; by its description, this is RT-DETR")
    if options.rect and method != "letterbox":
        raise OptionError("this model takes no letterbox, so it has no `rect`")

    is_dynamic, stride = export.flag("dynamic", False), args.integer("stride", 32)
    height, width = args.pair("imgsz")
    if options.input_shape:
        width, height = options.input_shape
    elif is_dynamic and (width, height) != (_DEFAULT_SIZE,) * 2:
        chain.assume(
            f"Ultralytics runs a dynamic export at {_DEFAULT_SIZE}, not at its {width}x{height};"
            " give the size that you predict with as --input-shape or input_shape="
        )
        width = height = _DEFAULT_SIZE
    width, height = (-(-side // stride) * stride for side in (width, height))

    if method == "crop":
        size = common.short_edge(height) if width == height else common.exactly(width, height)
        chain.resize(size, Filter.PILLOW_BILINEAR)
        chain.centre_crop(width, height, round_half_even)
    elif method == "stretch":
        chain.resize(common.exactly(width, height), Filter.BILINEAR)
    else:
        is_rect = is_dynamic if options.rect is None else options.rect
        words = f"fit {width}x{height}"
        fitted = sizes.scaled(common.fit_factor(width, height), round_half_even, words)
        chain.resize(Resized(common.no_less_than(fitted, 1)), Filter.BILINEAR)
        canvas = sizes.mini_pad(width, height, stride) if is_rect else sizes.fixed(width, height)
        chain.centre_on(canvas, (_BORDER,) * 3)
    chain.divide(255)
    if export.get("half") or export.get("quantize") == 16:
        chain.notes.append("the export is in half precision; if its input is, add --dtype float16")
    origin = Origin("ultralytics", letterbox=method == "letterbox")
    return chain.pipeline(origin, batch_fill=_BORDER / 255)

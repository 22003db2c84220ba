"""timm's evaluation transform, from a model's config.json."""

import math
from collections.abc import Callable, Mapping
from typing import Any

from fusegen.errors import UnsupportedError
from fusegen.frontends.libraries import chain as common
from fusegen.frontends.libraries.chain import Chain, Resized
from fusegen.frontends.settings import Settings, is_integer
from fusegen.ir.formula import HEIGHT, WIDTH, Formula, maximum, minimum, round_half_even
from fusegen.ir.pipeline import Pipeline, SizeRule

_CROP_MODES = {name: name for name in ("center", "squash", "border")}


def lower(config: Mapping[str, Any], shape: tuple[int, int] | None, test_size: bool) -> Pipeline:
    args = common.section(config.get("pretrained_cfg", config), "pretrained_cfg")
    channels, *own_size = _input_size(config, args, test_size)
    width, height = shape or own_size
    key = "test_crop_pct" if test_size and args.get("test_crop_pct") else "crop_pct"
    crop_pct = common.fraction(args, key) if args.get(key) else 0.875
    across, down = (common.whole_side(math.floor(n / crop_pct), key) for n in (width, height))
    mean = common.per_channel(args, "mean", common.IMAGENET_MEAN)

    chain, fill = Chain(), common.ZEROS
    mode = args.choice("crop_mode", _CROP_MODES, "center")
    if mode == "squash":
        size = common.exactly(across, down)
    elif mode == "border":
        if not all(0 <= n <= 1 for n in mean):
            raise args.invalid("mean", "from 0 to 1, since it colours the border")
        size, fill = keep_ratio(across, down, maximum), tuple(float(round(255 * n)) for n in mean)
    else:
        size = common.short_edge(down) if across == down else keep_ratio(across, down, minimum)
    chain.resize(size, args.choice("interpolation", common.PILLOW_FILTERS, "bicubic"))
    chain.centre_crop(width, height, round_half_even, fill=fill)
    chain.divide(255)
    chain.normalize(mean, common.divisors(args, "std", common.IMAGENET_STD))
    if not test_size and (args.get("test_input_size") or args.get("test_crop_pct")):
        chain.notes.append("timm also gives this model a test size; --test-size chooses it")
    if channels == 3:
        return chain.pipeline(common.pillow_origin("timm"))
    for key, default in ("mean", common.IMAGENET_MEAN), ("std", common.IMAGENET_STD):
        if len(set(common.per_channel(args, key, default))) > 1:
            raise UnsupportedError(
                f"this timm model takes one channel, but its {key} is for three; set the one that "
                f"it was trained with, as in --cfg-options pretrained_cfg.{key}=[0.5]"
            )
    return chain.pipeline(common.pillow_origin("timm", "L"), gray=True, keeps_channels=True)


def keep_ratio(width: int, height: int, pick: Callable[[Formula, Formula], Formula]) -> Resized:
    """With `maximum` the result fits within the size, and with `minimum` it covers it."""
    ratio = pick(HEIGHT / height, WIDTH / width)
    words = f"{'fit' if pick is maximum else 'cover'} {width}x{height}"
    return Resized(SizeRule(round_half_even(WIDTH / ratio), round_half_even(HEIGHT / ratio), words))


def _input_size(config: Mapping[str, Any], args: Settings, test_size: bool) -> tuple[int, ...]:
    """Return the channels, the width and the height."""
    key = "test_input_size" if test_size and args.has("test_input_size") else "input_size"
    model = common.section(config.get("model_args") or {}, "model_args")
    match args.get(key, (3, 224, 224)):
        case [int(channels), height, width] if all(
            is_integer(n) and n > 0 for n in (height, width)
        ):
            channels = model.integer("in_chans") if model.has("in_chans") else channels
        case _:
            raise args.invalid(key, "[channels, height, width]")
    if channels not in (1, 3):
        raise UnsupportedError(f"this timm model takes {channels} channels; fusegen gives 1 or 3")
    is_flexible = model.flag("dynamic_img_size", False) or model.flag("use_naflex", False)
    is_fixed = args.flag("fixed_input_size", False) and model.flag("strict_img_size", True)
    if is_fixed and not is_flexible and model.has("img_size") and key == "input_size":
        height, width = model.pair("img_size")
    return channels, width, height

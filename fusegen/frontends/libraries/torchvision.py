"""torchvision's transforms of v1 and v2, its weights' presets, and timm's additions to them.

Each transform comes as a dict of its attributes, with a `type` such as "v2.Resize". Which resampler
runs depends on what reaches it: a Pillow image, a uint8 tensor or a float one.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import takewhile
from typing import Any

from fusegen.errors import SourceError, UnsupportedError
from fusegen.frontends.libraries import chain as common, timm
from fusegen.frontends.libraries.chain import Chain, Resized
from fusegen.frontends.settings import Settings, is_integer
from fusegen.ir import pipeline as ir
from fusegen.ir.formula import (
    HEIGHT,
    WIDTH,
    formula,
    if_less,
    maximum,
    minimum,
    round_down,
    round_half_even,
)
from fusegen.ir.pipeline import Border, Filter, Pipeline, Point, SizeRule
from fusegen.ir.planes import for_one_plane
from fusegen.ir.sizes import LONG_SIDE, SHORT_SIDE

_BORDERS = {border.value: border for border in Border}


@dataclass
class _State:
    chain: Chain
    is_tensor: bool


def lower(transforms: Sequence[Mapping[str, Any]], backend: str | None) -> tuple[Pipeline, str]:
    """Also return the backend: "pillow" gives them a Pillow image, the other a uint8 tensor."""
    found, errors = {}, []
    for each in [backend] if backend else ["pillow", "torchvision"]:
        try:
            found[each] = _run(transforms, is_tensor=each == "torchvision")
        except (SourceError, UnsupportedError) as error:
            errors.append(error)
    if not found:
        raise next((e for e in errors if isinstance(e, UnsupportedError)), errors[0])
    chain, *others = found.values()
    # timm's own loaders always give Pillow images.
    is_timm = any(each["type"].startswith("timm.") for each in transforms)
    if others and others[0].steps != chain.steps and not is_timm:
        chain.assume(
            "these transforms resize a Pillow image and a tensor differently. This kernel matches "
            'the former, as backend="pillow" does; backend="torchvision" matches the latter'
        )
    origin = common.pillow_origin("torchvision", keeps_gray=_keeps_gray(transforms))
    return chain.pipeline(origin), next(iter(found))


def _keeps_gray(transforms: Sequence[Mapping[str, Any]]) -> bool:
    """Whether a gray image stays one plane, to the end or up to a Grayscale."""
    before = takewhile(lambda each: not each["type"].endswith(".Grayscale"), transforms)
    return not any(map(_needs_colour, before))


def _needs_colour(transform: Mapping[str, Any]) -> bool:
    settings = (transform.get(key) for key in ("mean", "std", "fill"))
    return transform["type"] == "v2.RGB" or any(map(common.is_per_colour, settings))


def _run(transforms: Sequence[Mapping[str, Any]], *, is_tensor: bool) -> Chain:
    state = _State(Chain(), is_tensor)
    for transform in transforms:
        args = Settings(transform)
        if args.name not in _TRANSFORMS:
            known = sorted({name.partition(".")[2] for name in _TRANSFORMS})
            raise UnsupportedError(f"{args.name} is not supported; these are: {', '.join(known)}")
        steps = state.chain.steps
        is_gray = any(isinstance(step, ir.ToGray) and step.channels == 1 for step in steps)
        if is_gray and _needs_colour(transform):
            raise UnsupportedError(
                f"{args.name} is for three channels, and Grayscale leaves one; give that "
                "num_output_channels=3"
            )
        count = len(steps)
        _TRANSFORMS[args.name](args, state)
        if is_gray:
            steps[count:] = map(for_one_plane, steps[count:])
    if not state.is_tensor:
        raise SourceError("these transforms end with a Pillow image; add ToTensor")
    return state.chain


def _filter(args: Settings, state: _State) -> Filter:
    if not state.is_tensor:
        names = common.PILLOW_FILTERS | {"nearest-exact": Filter.PILLOW_NEAREST}
        return args.choice("interpolation", names, "bilinear")
    # v1 resizes even a uint8 tensor in floats.
    is_native = args.name.startswith("v2.") and not state.chain.is_float
    names = common.TORCH_FILTERS if is_native else common.TORCH_FLOAT_FILTERS
    filter = args.choice("interpolation", names, "bilinear")
    if args.get("antialias") is True:
        return filter
    if filter not in common.WITHOUT_ANTIALIASING:
        raise args.unsupported("antialias", "torch has this filter only with antialiasing")
    return common.WITHOUT_ANTIALIASING[filter]


def _size(args: Settings, key: str) -> tuple[int, ...]:
    value = args.require(key)
    sides = tuple(value) if isinstance(value, list | tuple) else (value,)
    if len(sides) not in (1, 2) or not all(is_integer(side) and side > 0 for side in sides):
        raise args.invalid(key, "one or two positive whole numbers")
    return sides


def _resize(args: Settings, state: _State, key: str = "size") -> None:
    limit = args.integer("max_size") if args.has("max_size") else None
    if limit and not args.has(key):
        shorter = round_down(limit * SHORT_SIDE / LONG_SIDE)
        size = Resized(common.oriented(shorter, limit, f"long edge {limit}"))
    elif len(sides := _size(args, key)) == 2:
        size = common.exactly(sides[1], sides[0])
    elif limit:
        long = round_down(sides[0] * LONG_SIDE / SHORT_SIDE)
        short = if_less(limit, long, round_down(limit * sides[0] / long), sides[0])
        words = f"short edge {sides[0]}, long edge at most {limit}"
        size = Resized(common.oriented(short, minimum(long, limit), words))
    else:
        size = common.short_edge(sides[0])
    state.chain.resize(size, _filter(args, state))


def _resize_keep_ratio(args: Settings, state: _State) -> None:
    for key in "random_scale_prob", "random_aspect_prob":
        if args.get(key):
            raise args.unsupported(key, "it is random; give the transform for evaluation")
    if args.number("longest", 0) not in (0, 1):
        raise args.unsupported("longest", "fusegen knows 0 and 1")
    height, width = args.pair("size")
    size = timm.keep_ratio(width, height, maximum if args.get("longest") else minimum)
    settings = {"interpolation": args.get("interpolation"), "antialias": True}
    state.chain.resize(size, _filter(Settings(settings, args.name), state))


def _centre_crop(args: Settings, state: _State, key: str = "size") -> None:
    if args.get("padding_mode", "constant") != "constant":
        raise args.unsupported("padding_mode", "a crop pads with a constant")
    sides = _size(args, key)
    state.chain.centre_crop(sides[-1], sides[0], round_half_even, fill=_fill(args, state))


def _fill(args: Settings, state: _State) -> common.Triple:
    fill = common.per_channel(args, "fill", [0])
    if not state.chain.is_float and not all(n in range(256) for n in fill):
        raise args.unsupported("fill", "an 8-bit image takes whole numbers from 0 to 255")
    return fill


def _pad(args: Settings, state: _State) -> None:
    value = args.require("padding")
    margins = list(value) if isinstance(value, list | tuple) else [value]
    if len(margins) not in (1, 2, 4) or not all(is_integer(n) and n >= 0 for n in margins):
        raise args.unsupported("padding", "it must be 1, 2 or 4 whole numbers, 0 or more")
    left, top, right, bottom = margins * (4 // len(margins))
    canvas = SizeRule(WIDTH + (left + right), HEIGHT + (top + bottom), f"a margin of {value}")
    border = args.choice("padding_mode", _BORDERS, "constant")
    corner = Point(formula(left), formula(top))
    state.chain.steps.append(ir.Pad(canvas, corner, _fill(args, state), border))


def _require(args: Settings, state: _State, *, tensor: bool) -> None:
    if state.is_tensor != tensor:
        wanted = "a tensor" if tensor else "a Pillow image"
        raise SourceError(f"{args.name} takes {wanted}, and does not get one")


def _to_image(_: Settings, state: _State) -> None:
    state.is_tensor = True


def _pil_to_tensor(args: Settings, state: _State) -> None:
    if args.name.startswith("v1."):
        _require(args, state, tensor=False)
    state.is_tensor = True


def _to_tensor(args: Settings, state: _State) -> None:
    """Only v1's fails on a tensor. The others pass it on unscaled, which no model wants."""
    if not (state.is_tensor and state.chain.is_float):
        _require(args, state, tensor=False)
        state.chain.divide(255)
    state.is_tensor = True


def _to_pil_image(args: Settings, state: _State) -> None:
    if state.chain.is_float:
        raise UnsupportedError(f"{args.name} after a cast to float is not supported")
    if args.get("mode", "RGB") != "RGB":
        raise args.unsupported("mode", "the image is RGB")
    state.is_tensor = False


def _to_dtype(args: Settings, state: _State) -> None:
    """v2's transforms pass over a Pillow image."""
    dtype, chain = args.get("dtype"), state.chain
    if dtype == "uint8" and not chain.is_float:
        return
    if dtype != "float32":
        raise args.unsupported("dtype", "compute in float32, and give fusegen the output's dtype")
    _require(args, state, tensor=True)
    if chain.is_float:
        return
    if args.name.startswith("v1."):
        chain.divide(255)
    else:
        chain.steps.append(ir.Scale(1 / 255) if args.flag("scale", True) else ir.ToFloat())


def _normalize(args: Settings, state: _State) -> None:
    if not state.chain.is_float:
        raise SourceError(f"{args.name} takes a float tensor, and does not get one")
    state.chain.normalize(common.per_channel(args, "mean"), common.divisors(args, "std"))


def _grayscale(args: Settings, state: _State) -> None:
    if (channels := args.integer("num_output_channels", 1)) not in (1, 3):
        raise args.invalid("num_output_channels", "1 or 3")
    if any(isinstance(step, ir.ToGray) for step in state.chain.steps):
        raise UnsupportedError("a second Grayscale is not supported; remove it")
    on_tensors = ir.Luma.TORCH_FUSED if args.name.startswith("v2.") else ir.Luma.TORCH
    state.chain.steps.append(ir.ToGray(on_tensors if state.is_tensor else ir.Luma.PILLOW, channels))


def _preset(args: Settings, state: _State) -> None:
    if args.has("resize_size"):
        _resize(args, state, "resize_size")
    if args.has("crop_size"):
        _centre_crop(args, state, "crop_size")
    state.is_tensor = True
    if not state.chain.is_float:
        state.chain.divide(255)
    if args.has("mean"):
        _normalize(args, state)


def _nothing(_: Settings, __: _State) -> None:
    pass


_IN_BOTH: dict[str, Callable[[Settings, _State], None]] = {
    "CenterCrop": _centre_crop,
    "ConvertImageDtype": _to_dtype,
    "Grayscale": _grayscale,
    "Normalize": _normalize,
    "Pad": _pad,
    "PILToTensor": _pil_to_tensor,
    "Resize": _resize,
    "ToPILImage": _to_pil_image,
    "ToTensor": _to_tensor,
}
_TRANSFORMS = {
    **{f"{v}.{name}": function for name, function in _IN_BOTH.items() for v in ("v1", "v2")},
    "v1.ImageClassification": _preset,
    "v1.ObjectDetection": _preset,
    "v1.SemanticSegmentation": _preset,
    "v2.Identity": _nothing,
    "v2.RGB": _nothing,
    "v2.ToDtype": _to_dtype,
    "v2.ToImage": _to_image,
    "v2.ToPureTensor": _nothing,
    "torch.Identity": _nothing,
    "timm.CenterCropOrPad": _centre_crop,
    "timm.MaybePILToTensor": _to_image,
    "timm.MaybeToTensor": _to_tensor,
    "timm.ResizeKeepRatio": _resize_keep_ratio,
}

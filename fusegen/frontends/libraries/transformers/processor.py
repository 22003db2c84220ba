"""A row of the tables of processors, and the defaults that many rows share."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from fusegen.frontends.libraries.chain import IMAGENET_MEAN, IMAGENET_STD
from fusegen.frontends.libraries.transformers.stages import Stage, crop, pad, resize, scale

Values = dict[str, Any]


@dataclass(frozen=True)
class Processor:
    model_types: str
    """Those that use this class when their file names none."""
    defaults: Values
    stages: tuple[Stage, ...] = (resize, crop, scale, pad)
    upgrade: Callable[[Values], Values] = dict
    """Rewrites the keys of older files, as the class's constructor does."""
    has_pillow: bool = True


LANCZOS, BILINEAR, BICUBIC = 1, 2, 3
HALF = {"image_mean": 0.5, "image_std": 0.5}
IMAGENET = {"image_mean": IMAGENET_MEAN, "image_std": IMAGENET_STD}
CLIP = {
    "image_mean": (0.48145466, 0.4578275, 0.40821073),
    "image_std": (0.26862954, 0.26130258, 0.27577711),
}
RAW = {"do_normalize": False}
RGB = {"do_convert_rgb": True}
PADS = {"do_pad": True}
ONLY_SHORT = {"default_to_square": False}


def defaults(size: object, resample: int, *others: Values, **keys: Any) -> Values:
    values = {"do_resize": True, "do_rescale": True, "do_normalize": True, "size": size}
    values |= {"resample": resample, "rescale_factor": 1 / 255, "default_to_square": True}
    for each in (*others, keys):
        values |= each
    return values


def square(side: int, resample: int, *others: Values, **keys: Any) -> Values:
    return defaults((side, side), resample, *others, **keys)


def short(side: int, resample: int, *others: Values, **keys: Any) -> Values:
    return defaults({"shortest_edge": side}, resample, ONLY_SHORT, *others, **keys)


def crops(size: object) -> Values:
    return {"do_center_crop": True, "crop_size": size}

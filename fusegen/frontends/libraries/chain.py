"""Collects a pipeline's steps. It has the operations that the libraries share."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from fusegen.errors import SourceError
from fusegen.frontends.draft import Draft
from fusegen.frontends.settings import Settings, is_number
from fusegen.ir import pipeline as ir, sizes
from fusegen.ir.formula import (
    HEIGHT,
    WIDTH,
    Formula,
    Operand,
    if_less,
    maximum,
    minimum,
    round_down,
)
from fusegen.ir.origin import Origin
from fusegen.ir.pipeline import Border, Filter, Pipeline, SizeRule
from fusegen.ir.planes import with_one_plane

Triple = tuple[float, ...]

ZEROS: Triple = 0.0, 0.0, 0.0
ONES: Triple = 1.0, 1.0, 1.0
IMAGENET_MEAN, IMAGENET_STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
PILLOW_FILTERS = {
    "nearest": Filter.PILLOW_NEAREST,
    "lanczos": Filter.PILLOW_LANCZOS,
    "bilinear": Filter.PILLOW_BILINEAR,
    "bicubic": Filter.PILLOW_BICUBIC,
    "box": Filter.PILLOW_BOX,
    "hamming": Filter.PILLOW_HAMMING,
}
"""In the order of Pillow's integer codes."""
TORCH_FILTERS = {
    "nearest-exact": Filter.TORCH_NEAREST,
    "lanczos": Filter.TORCH_LANCZOS,
    "bilinear": Filter.TORCH_BILINEAR,
    "bicubic": Filter.TORCH_BICUBIC,
}
TORCH_FLOAT_FILTERS = {
    "nearest-exact": Filter.TORCH_NEAREST,
    "bilinear": Filter.TORCH_FLOAT_BILINEAR,
    "bicubic": Filter.TORCH_FLOAT_BICUBIC,
}
WITHOUT_ANTIALIASING = {
    Filter.TORCH_NEAREST: Filter.TORCH_NEAREST,
    Filter.TORCH_BILINEAR: Filter.TORCH_ALIASED_BILINEAR,
    Filter.TORCH_BICUBIC: Filter.TORCH_ALIASED_BICUBIC,
    Filter.TORCH_FLOAT_BILINEAR: Filter.TORCH_SERIAL_ALIASED_BILINEAR,
    Filter.TORCH_FLOAT_BICUBIC: Filter.TORCH_FLOAT_ALIASED_BICUBIC,
}
"""As on one thread, which is how a DataLoader's workers run torch."""


@dataclass(frozen=True)
class Resized:
    """A size rule, and a (width, height) that its result is known to reach."""

    rule: SizeRule
    least: tuple[int, int] = (1, 1)


def exactly(width: int, height: int) -> Resized:
    return Resized(sizes.fixed(width, height), (width, height))


def short_edge(length: int) -> Resized:
    return Resized(sizes.short_edge(length), (length, length))


@dataclass
class Chain(Draft):
    _least: tuple[int, int] = (1, 1)

    @property
    def size(self) -> tuple[Formula, Formula]:
        """The width and height after these steps, from the source's."""
        return sizes.after(self.steps)

    def resize(self, size: Resized, filter: Filter) -> None:
        at = len(self.steps)
        # Nearest only picks pixels, so it can pick them before they are scaled.
        while filter is Filter.TORCH_NEAREST and at and self.steps[at - 1].makes_float:
            at -= 1
        self.steps.insert(at, ir.Resize(size.rule, filter))
        self._least = size.least

    def centre_crop(
        self,
        width: int,
        height: int,
        rounding: sizes.Rounding,
        *,
        pad_rounding: sizes.Rounding = round_down,
        fill: Triple = ZEROS,
    ) -> None:
        """Crop a side that is too long, and pad one that is too short."""
        self.steps.append(sizes.centre_crop(width, height, rounding))
        if width > self._least[0] or height > self._least[1]:
            self.centre_on(sizes.fixed(width, height), fill, pad_rounding)
        self._least = width, height

    def centre_on(
        self, canvas: SizeRule, fill: Triple, rounding: sizes.Rounding = round_down
    ) -> None:
        self.steps.append(ir.Pad(canvas, sizes.centred_corner(canvas, rounding), fill))

    def pad_right_and_below(self, canvas: SizeRule, border: Border = Border.CONSTANT) -> None:
        self.steps.append(ir.Pad(canvas, sizes.TOP_LEFT, ZEROS, border))

    def normalize(self, mean: Triple, std: Triple) -> None:
        if (mean, std) != (ZEROS, ONES) or not self.is_float:
            self.steps.append(ir.Normalize(mean, std))

    def divide(self, divisor: float) -> None:
        self.normalize(ZEROS, (divisor,) * 3)

    def pipeline(self, origin: Origin, *, gray: bool = False, **fields: Any) -> Pipeline:
        """With `gray`, the image is loaded as one plane."""
        pipeline = self.finish(origin, **fields)
        return with_one_plane(pipeline) if gray else pipeline


def pillow_origin(library: str, mode: str = "RGB", *, keeps_gray: bool = False) -> Origin:
    """Files are read as by `Image.open(file).convert(mode)`, which does not turn them."""
    flag = f"{'grayscale' if mode == 'L' else 'color'}_ignore_orientation"
    return Origin(library, decoder="pillow", color_type=flag, keeps_gray=keeps_gray)


def is_per_colour(value: object) -> bool:
    """Whether a setting has a number for each of three channels, which fixes their count."""
    return isinstance(value, list | tuple) and len(value) == 3


def oriented(short: Operand, long: Operand, words: str) -> SizeRule:
    """The size with these sides that lies as the image does."""
    return SizeRule(if_less(WIDTH, HEIGHT, short, long), if_less(WIDTH, HEIGHT, long, short), words)


def fit_factor(width: int, height: int) -> Formula:
    """The largest factor that keeps the image within these bounds."""
    return minimum(height / HEIGHT, width / WIDTH)


def no_less_than(size: SizeRule, side: int) -> SizeRule:
    return SizeRule(maximum(size.width, side), maximum(size.height, side), size.words)


def section(values: object, name: str) -> Settings:
    if not isinstance(values, Mapping):
        raise SourceError(f"`{name}` must hold keys and values, not {values!r:.60}")
    return Settings(values, name)


def per_channel(args: Settings, key: str, default: Sequence[float] | None = None) -> Triple:
    """Read one number for all channels, or one for each."""
    value = args.require(key, default)
    values = list(value) if isinstance(value, list | tuple) else [value]
    if len(values) not in (1, 3) or not all(is_number(n) and abs(n) < 1e30 for n in values):
        raise args.invalid(key, "one number, or one for each of red, green and blue")
    return tuple(map(float, values * (3 // len(values))))


def divisors(args: Settings, key: str, default: Sequence[float] | None = None) -> Triple:
    values = per_channel(args, key, default)
    if min(map(abs, values)) < 1e-30:
        raise args.invalid(key, "other than zero")
    return values


def fraction(args: Settings, key: str, default: float | None = None) -> float:
    value = args.number(key, default)
    if not 1e-12 < value < 1e12:
        raise args.invalid(key, "a positive number")
    return value


def whole_side(length: float, cause: str) -> int:
    if length < 1:
        raise SourceError(f"{cause} leaves no pixels")
    return int(length)

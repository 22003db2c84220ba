"""What an image pipeline computes. Each step stores its result before the next one reads it.

A step is pointwise or geometric, and most code needs to know no more of it than those classes say.
"""

import re
from dataclasses import dataclass, field
from enum import Enum
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from fusegen.ir.arithmetic import fused_multiply_add
from fusegen.ir.filters import Filter as Filter
from fusegen.ir.formats import PixelFormat as PixelFormat
from fusegen.ir.formula import BOX, ITEM, Formula, Operand, Variable, variables_in
from fusegen.ir.origin import Origin
from fusegen.ir.views import View

Values = NDArray[Any]

# No side of a source, an intermediate image or an output may be longer.
MAX_SIDE = 1 << 20


class Color(Enum):
    """What the caller's image becomes when it is loaded."""

    BGR = "BGR"
    RGB = "RGB"
    GRAY = "gray"
    BGRA = "BGRA"  # four bands, as OpenCV reads them; only with `keeps_depth`

    @property
    def channels(self) -> int:
        return 1 if self is Color.GRAY else len(self.value)


class Border(Enum):
    CONSTANT = "constant"
    EDGE = "edge"
    REFLECT = "reflect"  # the edge pixel is not repeated
    SYMMETRIC = "symmetric"  # the edge pixel is repeated


class Layout(Enum):
    CHW = "chw"
    HWC = "hwc"


@dataclass(frozen=True)
class SizeRule:
    """A size in whole pixels, and the rule in words, such as "short edge 256"."""

    width: Formula
    height: Formula
    words: str


@dataclass(frozen=True)
class Point:
    x: Formula
    y: Formula


class _Step:
    makes_float: ClassVar[bool] = False

    @property
    def operands(self) -> tuple[Operand, ...]:
        """Its formulas and numbers, in the order that kernels read them. Tags freeze that order."""
        return ()

    @property
    def variant(self) -> str:
        """Names the settings that are compiled in. Tags hash it."""
        return ""

    @property
    def words(self) -> tuple[str, str]:
        """A verb, and the rest of a line that says what the step does."""
        raise NotImplementedError


class Pointwise(_Step):
    """A step that computes each pixel from that pixel alone. Call it with values [..., C]."""

    makes_float = True
    operations: ClassVar[int] = 0
    """For one value."""

    def __call__(self, values: Values) -> Values:
        raise NotImplementedError


class Geometric(_Step):
    """A step that moves pixels. ir/geometry.py gives its size and its affine map for an image."""


def numbers_in_words(values: Any, *, collapse: bool = True) -> str:
    """One number stands for a row of equal ones."""
    shown = [f"{round(value, 6) + 0:g}" for value in values]
    return shown[0] if collapse and len(set(shown)) == 1 else f"({', '.join(shown)})"


def _per_channel(numbers: tuple[float, ...]) -> tuple[float, ...]:
    """A kernel reads three numbers for a gray image too."""
    return numbers * 3 if len(numbers) == 1 else numbers


@dataclass(frozen=True)
class ToFloat(Pointwise):
    """Cast 8-bit values to float32. Later resizes and pads then work on floats."""

    words = "cast", "to float32"

    def __call__(self, values: Values) -> Values:
        return values.astype(np.float32)


@dataclass(frozen=True)
class SwapChannels(Pointwise):
    """Exchange the first channel and the third. A gray image stays as it is."""

    makes_float: ClassVar[bool] = False
    words = "swap", "red and blue"

    def __call__(self, values: Values) -> Values:
        return values[..., ::-1]


@dataclass(frozen=True)
class Normalize(Pointwise):
    """In float32, `(x - mean) / std`, or with `reciprocal`, `(x - mean) * (1 / std)`.

    `mean` and `std` have one number a channel. An 8-bit image is cast first.
    """

    mean: tuple[float, ...]
    std: tuple[float, ...]
    reciprocal: bool = False
    operations: ClassVar[int] = 2

    def __call__(self, values: Values) -> Values:
        mean, std = np.array(self.mean, np.float32), np.array(self.std, np.float32)
        centred = values.astype(np.float32) - mean
        result: Values = centred * (np.float32(1) / std) if self.reciprocal else centred / std
        return result

    @property
    def operands(self) -> tuple[Operand, ...]:
        return *_per_channel(self.mean), *_per_channel(self.std)

    @property
    def variant(self) -> str:
        return "" if self.reciprocal else "divide"

    @property
    def words(self) -> tuple[str, str]:
        mean, std = map(numbers_in_words, (self.mean, self.std))
        return "normalize", f"(x - {mean}) " + (f"* (1 / {std})" if self.reciprocal else f"/ {std}")


@dataclass(frozen=True)
class Scale(Pointwise):
    """Multiply by `factor`, rounded to float32. With `in_float64`, only the product is rounded."""

    factor: float
    in_float64: bool = False
    operations: ClassVar[int] = 1

    def __call__(self, values: Values) -> Values:
        exact: Values = values.astype(np.float64 if self.in_float64 else np.float32)
        result: Values = (exact * self.factor).astype(np.float32)
        return result

    @property
    def operands(self) -> tuple[Operand, ...]:
        return (self.factor,)

    @property
    def variant(self) -> str:
        return "float64" * self.in_float64

    @property
    def words(self) -> tuple[str, str]:
        return "scale", f"x * {self.factor:.9g}{', in float64' * self.in_float64}"


class Luma(Enum):
    PILLOW = "Pillow"  # of bytes only
    TORCH = "torchvision"
    TORCH_FUSED = "torchvision v2"  # whose sums are fused multiply-adds


@dataclass(frozen=True)
class ToGray(Pointwise):
    """From R, G and B to their luma, as one channel or as three equal ones. The type is kept."""

    luma: Luma
    channels: int = 1
    makes_float: ClassVar[bool] = False
    operations: ClassVar[int] = 5

    def __call__(self, values: Values) -> Values:
        if self.luma is Luma.PILLOW:
            gray = (values.astype(np.int32) @ [19595, 38470, 7471] + 0x8000) // 0x10000
        else:
            r, g, b = np.moveaxis(values.astype(np.float32), -1, 0)
            gray, weights = r * np.float32(0.2989), np.array([0.587, 0.114], np.float32)
            for plane, weight in zip((g, b), weights, strict=True):
                is_fused = self.luma is Luma.TORCH_FUSED
                gray = (
                    fused_multiply_add(plane, weight, gray) if is_fused else gray + plane * weight
                )
        result: Values = gray.astype(values.dtype)[..., None].repeat(self.channels, axis=-1)
        return result

    @property
    def variant(self) -> str:
        return f"{self.luma.value}, {self.channels}"

    @property
    def words(self) -> tuple[str, str]:
        return "gray", f"as {self.luma.value} has it" + ", three times" * (self.channels == 3)


@dataclass(frozen=True)
class Resize(Geometric):
    """Resample. An image that already has the size is left as it is."""

    size: SizeRule
    filter: Filter

    @property
    def operands(self) -> tuple[Operand, ...]:
        return self.size.width, self.size.height

    @property
    def variant(self) -> str:
        return str(self.filter.value)

    @property
    def words(self) -> tuple[str, str]:
        return "resize", f"to {self.size.words}, with {self.filter.words}"


@dataclass(frozen=True)
class Crop(Geometric):
    """Keep `size` pixels from `corner` on. They must lie inside the image."""

    size: SizeRule
    corner: Point

    @property
    def operands(self) -> tuple[Operand, ...]:
        return self.size.width, self.size.height, self.corner.x, self.corner.y

    @property
    def words(self) -> tuple[str, str]:
        return "crop", f"to {self.size.words}"


@dataclass(frozen=True)
class Pad(Geometric):
    """Place the image at `corner` of a canvas, which must hold it whole.

    `value` has one number a channel. On an 8-bit image it is rounded half to even and clamped.
    """

    size: SizeRule
    corner: Point
    value: tuple[float, ...]
    border: Border = Border.CONSTANT

    @property
    def operands(self) -> tuple[Operand, ...]:
        size, corner = self.size, self.corner
        return size.width, size.height, corner.x, corner.y, *_per_channel(self.value)

    @property
    def variant(self) -> str:
        return "" if self.border is Border.CONSTANT else self.border.value

    @property
    def filling(self) -> str:
        return {
            Border.CONSTANT: numbers_in_words(self.value),
            Border.EDGE: "the edge pixel",
            Border.REFLECT: "its reflection",
            Border.SYMMETRIC: "its reflection, edge included",
        }[self.border]

    @property
    def words(self) -> tuple[str, str]:
        return "pad", f"to {self.size.words}, with {self.filling}"


@dataclass(frozen=True)
class Flip(Geometric):
    """Exchange left and right, unless `when` is 0."""

    when: Formula

    @property
    def operands(self) -> tuple[Operand, ...]:
        return (self.when,)

    @property
    def words(self) -> tuple[str, str]:
        return "flip", "left and right" + ", for some items" * (ITEM in variables_in([self.when]))


@dataclass(frozen=True)
class Matrix:
    """The affine map from the source to the output: x' = a x + b y + c, y' = d x + e y + f."""

    entries: tuple[Formula, Formula, Formula, Formula, Formula, Formula]


@dataclass(frozen=True)
class Triangles:
    """The affine map that takes three points to three others, as `cv2.getAffineTransform` finds it.

    The coordinates must already be rounded to float32.
    """

    source: tuple[Point, Point, Point]
    target: tuple[Point, Point, Point]

    @property
    def entries(self) -> list[Formula]:
        return [n for point in (*self.source, *self.target) for n in (point.x, point.y)]


@dataclass(frozen=True)
class Warp(Geometric):
    """OpenCV's bilinear `warpAffine` of an 8-bit image, with a constant `value` outside it.

    With `scipy` it is SciPy's `affine_transform`, for a Matrix that only scales and shifts, and a
    `value` of zeros.
    """

    size: SizeRule
    mapping: Matrix | Triangles
    value: tuple[float, ...]
    scipy: bool = False

    @property
    def operands(self) -> tuple[Operand, ...]:
        return self.size.width, self.size.height, *self.mapping.entries, *_per_channel(self.value)

    @property
    def variant(self) -> str:
        return "SciPy" if self.scipy else "" if isinstance(self.mapping, Triangles) else "UDP"

    @property
    def words(self) -> tuple[str, str]:
        return "warp", f"to {self.size.words}"


Step = ToFloat | SwapChannels | Normalize | Scale | ToGray | Resize | Crop | Pad | Flip | Warp


def variables_of(step: Step) -> set[Variable]:
    return variables_in(each for each in step.operands if isinstance(each, Formula))


@dataclass(frozen=True)
class Requirement:
    """The model takes an image only if `low` <= `high`. `words` say what it needs."""

    low: Formula
    high: Formula
    words: str


@dataclass(frozen=True)
class Measure:
    """A whole number that the model takes beside its pixels, such as the columns of its grid."""

    name: str
    value: Formula

    def __post_init__(self) -> None:
        if not re.fullmatch("[a-z][a-z0-9_]*", self.name):  # It becomes a name in C.
            raise ValueError(f"{self.name!r:.40} cannot name a measure")


@dataclass(frozen=True)
class Pipeline:
    """Load as `color`, run `steps`, store as `layout`.

    The result is float32 if a step makes it so, else uint8. In a batch, `batch_fill` (one number,
    in the result's units) surrounds the results that are smaller than the largest. `notes` say in
    plain words what the original did besides, such as sliding windows or flips.

    With `keeps_depth`, loading does not reduce to 8 bits, so uint16 and float32 pixels are taken
    too. The first step must then be ToFloat. With `keeps_channels`, loading adds and drops no
    channel, so an image with another number of them is refused. With `alpha_over_white`, loading
    blends an image that has alpha over white, instead of dropping the alpha.

    With a `view`, which takes the place of `layout`, an image gives `count` items, and steps may
    read ITEM. In `count`, `requirements` and `measures`, the size is the source's.
    """

    color: Color
    steps: tuple[Step, ...]
    layout: Layout = Layout.CHW
    batch_fill: float = 0.0
    notes: tuple[str, ...] = field(default=(), compare=False)
    keeps_depth: bool = False
    assumptions: tuple[str, ...] = field(default=(), compare=False, kw_only=True)
    """The notes that affect the tensor: where it may differ from the evaluated one."""
    keeps_channels: bool = False
    alpha_over_white: bool = field(default=False, kw_only=True)
    origin: Origin | None = field(default=None, compare=False)
    view: View | None = field(default=None, kw_only=True)
    count: Formula | None = field(default=None, kw_only=True)
    requirements: tuple[Requirement, ...] = field(default=(), kw_only=True)
    measures: tuple[Measure, ...] = field(default=(), kw_only=True)

    @property
    def channels(self) -> int:
        """Of the result. `color` has those that are loaded."""
        grays = [step.channels for step in self.steps if isinstance(step, ToGray)]
        return grays[-1] if grays else self.color.channels

    @property
    def is_float(self) -> bool:
        return any(step.makes_float for step in self.steps)

    @property
    def takes_clips(self) -> bool:
        return self.view is not None and self.view.takes_clips

    @property
    def uses_box(self) -> bool:
        """Whether the steps read the box, as top-down pose does. If not, it is a region to crop."""
        return any(not variables_of(step).isdisjoint(BOX) for step in self.steps)

    @property
    def shared_steps(self) -> int:
        """How many steps, from the first on, are the same for all the items of an image."""
        reads_item = [ITEM in variables_of(step) for step in self.steps]
        return [*reads_item, True].index(True)

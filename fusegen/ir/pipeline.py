"""What an image pipeline computes. Each step stores its result before the next one reads it."""

from dataclasses import dataclass, field
from enum import Enum

from fusegen.errors import assert_never
from fusegen.ir.formats import PixelFormat as PixelFormat
from fusegen.ir.formula import BOX_X0, BOX_X1, BOX_Y0, BOX_Y1, Formula, variables_in
from fusegen.ir.origin import Origin

# No side of a source, an intermediate image or an output may be longer.
MAX_SIDE = 1 << 20


class Color(Enum):
    """What the caller's image becomes when it is loaded."""

    BGR = "BGR"
    RGB = "RGB"
    GRAY = "gray"
    BGRA = "BGRA"  # four bands, as OpenCV reads them; only with `keeps_depth`


class Filter(Enum):
    """A resampling filter. The arithmetic is OpenCV's, unless the name says Pillow or torch."""

    NEAREST = "nearest"
    BILINEAR = "bilinear"
    BICUBIC = "bicubic"
    AREA = "area"
    LANCZOS = "lanczos"
    AREA_OR_BILINEAR = "area or bilinear"  # bilinear if a side grows
    PILLOW_NEAREST = "Pillow nearest"
    PILLOW_BOX = "Pillow box"
    PILLOW_BILINEAR = "Pillow bilinear"
    PILLOW_HAMMING = "Pillow hamming"
    PILLOW_BICUBIC = "Pillow bicubic"
    PILLOW_LANCZOS = "Pillow lanczos"
    TORCH_NEAREST = "torch nearest"  # its "nearest-exact"
    TORCH_BILINEAR = "torch bilinear"
    TORCH_BICUBIC = "torch bicubic"
    TORCH_LANCZOS = "torch lanczos"
    # These round an 8-bit image only at the end.
    TORCH_FLOAT_BILINEAR = "torch float bilinear"
    TORCH_FLOAT_BICUBIC = "torch float bicubic"

    @property
    def is_pillow(self) -> bool:
        return self.name.startswith("PILLOW")

    @property
    def is_torch(self) -> bool:
        return self.name.startswith("TORCH")

    @property
    def stretches(self) -> bool:
        """Whether it widens as it shrinks, which antialiases, and drops taps outside the image."""
        return self.is_pillow or self.is_torch

    @property
    def takes_floats(self) -> bool:
        return not self.stretches or self.name.startswith("TORCH_FLOAT")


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


@dataclass(frozen=True)
class ToFloat:
    """Cast 8-bit values to float32. Later resizes and pads then work on floats."""


@dataclass(frozen=True)
class SwapChannels:
    """Exchange the first channel and the third. A gray image stays as it is."""


@dataclass(frozen=True)
class Resize:
    """Resample. An image that already has the size is left as it is."""

    size: SizeRule
    filter: Filter


@dataclass(frozen=True)
class Crop:
    """Keep `size` pixels from `corner` on. They must lie inside the image."""

    size: SizeRule
    corner: Point


@dataclass(frozen=True)
class Pad:
    """Place the image at `corner` of a canvas, which must hold it whole.

    `value` has one number a channel. On an 8-bit image it is rounded half to even and clamped.
    """

    size: SizeRule
    corner: Point
    value: tuple[float, ...]
    border: Border = Border.CONSTANT


@dataclass(frozen=True)
class Normalize:
    """In float32, `(x - mean) / std`, or with `reciprocal`, `(x - mean) * (1 / std)`.

    `mean` and `std` have one number a channel. An 8-bit image is cast first.
    """

    mean: tuple[float, ...]
    std: tuple[float, ...]
    reciprocal: bool = False


@dataclass(frozen=True)
class Scale:
    """Multiply by `factor`, rounded to float32. With `in_float64`, only the product is rounded."""

    factor: float
    in_float64: bool = False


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
class Warp:
    """OpenCV's bilinear `warpAffine` of an 8-bit image, with a constant `value` outside it.

    With `scipy` it is SciPy's `affine_transform`, for a Matrix that only scales and shifts, and a
    `value` of zeros.
    """

    size: SizeRule
    mapping: Matrix | Triangles
    value: tuple[float, ...]
    scipy: bool = False


Step = ToFloat | SwapChannels | Resize | Crop | Pad | Normalize | Scale | Warp


def formulas_of(step: Step) -> tuple[Formula, ...]:
    match step:
        case ToFloat() | SwapChannels() | Normalize() | Scale():
            return ()
        case Resize(size):
            return size.width, size.height
        case Crop(size, corner) | Pad(size, corner):
            return size.width, size.height, corner.x, corner.y
        case Warp(size, mapping):
            return size.width, size.height, *mapping.entries
    assert_never(step)


def makes_float(step: Step) -> bool:
    if isinstance(step, SwapChannels | Resize | Crop | Pad | Warp):
        return False
    return True if isinstance(step, ToFloat | Normalize | Scale) else assert_never(step)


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

    @property
    def channels(self) -> int:
        return 1 if self.color is Color.GRAY else len(self.color.value)

    @property
    def is_float(self) -> bool:
        return any(map(makes_float, self.steps))

    @property
    def uses_box(self) -> bool:
        """Whether the steps read the box, as top-down pose does. If not, it is a region to crop."""
        used = variables_in(each for step in self.steps for each in formulas_of(step))
        return not used.isdisjoint((BOX_X0, BOX_Y0, BOX_X1, BOX_Y1))

"""Programs that between them use every stage, each as a function of a target size and a number."""

import math

from fusegen.ir import sizes
from fusegen.ir.encoding import encode
from fusegen.ir.formula import (
    BOX_X0,
    BOX_X1,
    BOX_Y0,
    BOX_Y1,
    HEIGHT,
    WIDTH,
    float32,
    formula,
    round_half_even,
)
from fusegen.ir.pipeline import (
    Border,
    Color,
    Filter,
    Flip,
    Luma,
    Matrix,
    Normalize,
    Pad,
    Pipeline,
    Point,
    Resize,
    Scale,
    SizeRule,
    SwapChannels,
    ToFloat,
    ToGray,
    Triangles,
    Warp,
)

IMAGENET = Normalize((123.675, 116.28, 103.53), (58.395, 57.12, 57.375))


def _resized(filter):
    def program(target, n):
        crop = sizes.centre_crop(1 + 7 * n, 1 + 5 * n, round_half_even)
        return encode(Pipeline(Color.BGR, (Resize(sizes.fixed(*target), filter), crop)))

    return program


def _margin(n, value, border=Border.CONSTANT):
    canvas = SizeRule(WIDTH + n, HEIGHT + n // 2, "a margin")
    return Pad(canvas, sizes.centred_corner(canvas), value, border)


def _letterbox(target, n):
    steps = (
        Resize(sizes.fixed(*target), Filter.AREA_OR_BILINEAR),
        Resize(sizes.fixed(target[0] + n % 3 * n, target[1]), Filter.BILINEAR),
        _margin(n, (114, 3, 250)),
        SwapChannels(),
        Normalize((0, n, n / 7), (255, 1 + n / 3, 0.1 + n)),
        _margin(n % 5, (1.5, -2, 0)),
    )
    return encode(Pipeline(Color.BGR, steps, batch_fill=-1.0))


def _reframed(target, n):
    """Crops and pads on both sides of a resize. At n = 45, no multiplication can divide."""
    steps = (
        sizes.centre_crop(300 - 6 * n, 40 + n, round_half_even),
        SwapChannels(),
        _margin(2 * (n % 7 == 1), (9, 8, 7)),
        Resize(sizes.fixed(*target), Filter.BILINEAR),
        _margin(n, (114, 3, 250)),
        sizes.centre_crop(70 + n, 3 + 2 * n, round_half_even),
        Normalize((0, n, n / 7), (255, 1 + n / 3, 1e-38 if n == 45 else 57.375)),
        _margin(n % 4, (1.5, -2, 0)),
    )
    return encode(Pipeline(Color.RGB, steps, batch_fill=3.0), "float16")


def _twice_normalized(target, n):
    steps = (_margin(n, (0, 0, 0), Border.EDGE), Normalize((0,) * 3, (255,) * 3), IMAGENET)
    return encode(Pipeline(Color.RGB, steps), layout="NHWC")


def _halves(target, n):
    # From subnormal to infinite.
    steps = (Normalize((100.5, 3, 0), (1.7**n, 1.3**-n, 58.395)),)
    return encode(Pipeline(Color.BGR, steps), "float16", "NHWC")


def _quantized(target, n):
    steps = (Resize(sizes.fixed(*target), Filter.BILINEAR), IMAGENET)
    return encode(Pipeline(Color.RGB, steps), "int8", "NHWC", 0.002 * (n + 1), 3 * n - 60)


def _gray_quantized(target, n):
    steps = (Resize(sizes.fixed(*target), Filter.PILLOW_BILINEAR), ToFloat())
    return encode(Pipeline(Color.GRAY, steps), "uint8", None, 2.0, n)


def _box_warp(target, n):
    width, height = target
    corners = (BOX_X0, BOX_Y0), (BOX_X1, BOX_Y0), (BOX_X0, BOX_Y1)
    # A hair's skew makes some rows inseparable, as rounding does for real boxes.
    skew = n % 3 * 0.004
    mapping = Triangles(
        tuple(Point(float32(x), float32(y)) for x, y in corners),
        tuple(Point(float32(x), float32(y)) for x, y in ((0, 0), (width, skew), (skew, height))),
    )
    warp = Warp(sizes.fixed(*target), mapping, (n % 2 * 114, 0, n))
    return encode(Pipeline(Color.RGB, (warp, _margin(n, (1, 2, 3)), IMAGENET)))


def _turned(target, n):
    cos, sin = math.cos(n // 2) * 1.3, math.sin(n // 2) * 1.3
    mapping = Matrix(tuple(map(formula, (cos, sin, n / 3, -sin, cos, 9.25 - n))))
    crop = sizes.centre_crop(50, 50, round_half_even)
    return encode(Pipeline(Color.GRAY, (Warp(sizes.fixed(*target), mapping, (n,)), crop)))


def _deep(color, filter, **encoding):
    def program(target, n):
        channels = Pipeline(color, ()).channels
        mean, std, fill = (tuple(c * k + 1.5 for c in range(channels)) for k in (n, 40, -3))
        steps = ToFloat(), Resize(sizes.fixed(*target), filter), _margin(n % 7, fill)
        pipeline = Pipeline(color, (*steps, Normalize(mean, std)), batch_fill=2.0, keeps_depth=True)
        return encode(pipeline, **encoding)

    return program


def _scaled_first(target, n):
    resize = Resize(sizes.fixed(*target), Filter.TORCH_FLOAT_BILINEAR)
    steps = Scale(1 / (200 + n)), resize, sizes.centre_crop(1 + 7 * n, 40, round_half_even)
    return encode(Pipeline(Color.RGB, steps, alpha_over_white=True))


def _aliased(target, n):
    """A wider result takes the float resize past the size at which it changes its arithmetic."""
    steps = (
        Resize(sizes.fixed(*target), Filter.TORCH_ALIASED_BILINEAR),
        Scale(1 / 255),
        Resize(sizes.fixed(5 + 4 * n, 3 + n % 7), Filter.TORCH_FLOAT_ALIASED_BILINEAR),
    )
    return encode(Pipeline(Color.RGB, steps))


def _scipy_warp(target, n):
    x, y = target[0] / (BOX_X1 - BOX_X0), target[1] / (BOX_Y1 - BOX_Y0)
    mapping = Matrix(tuple(map(float32, (x, 0, 0 - x * BOX_X0, 0, y, 0 - y * BOX_Y0))))
    warp = Warp(sizes.fixed(*target), mapping, (0, 0, 0), scipy=True)
    return encode(Pipeline(Color.RGB, (warp, Scale(0.0078 + n / 9999, in_float64=True))))


def _flipped(target, n):
    """Flips of bytes and of floats, on each side of a resize, a crop and a pad."""
    first, second, third = (Flip(formula(n >> bit & 1)) for bit in (2, 0, 1))
    resize, corner = (
        Resize(sizes.fixed(*target), Filter.BILINEAR),
        Point(formula(n % 5), formula(0)),
    )
    pad = Pad(SizeRule(WIDTH + n, HEIGHT, "a margin"), corner, (7, 8, 9))
    crop = sizes.centre_crop(9 + 3 * n, 50, round_half_even)
    steps = (
        first,
        resize,
        pad,
        second,
        crop,
        Normalize((100.5, 3, 0), (1.7**n, 3e-5, 58.395)),
        third,
    )
    return encode(Pipeline(Color.RGB, steps), "bfloat16")


def _grays(target, n):
    steps = ToGray(Luma.TORCH, 3), _margin(n, (n, 200, 7)), Scale(1 / 255)
    steps += _margin(2, (0.1, 0.7, n)), ToGray(Luma.TORCH_FUSED)
    return encode(Pipeline(Color.RGB, steps))


# In the programs below.
_CHAINED = Filter.BILINEAR, Filter.AREA_OR_BILINEAR, Filter.TORCH_FLOAT_BILINEAR
_CHAINED += Filter.TORCH_ALIASED_BILINEAR, Filter.TORCH_FLOAT_ALIASED_BILINEAR
# These differ from torch's bicubic only in the kernel, which they share with Pillow's filters.
_ALIKE = Filter.TORCH_BILINEAR, Filter.TORCH_LANCZOS
# The serial filter runs a part of the other's code.
_ALIKE += (Filter.TORCH_SERIAL_ALIASED_BILINEAR,)
PROGRAMS = {
    "deep": _deep(Color.RGB, Filter.BILINEAR, dtype="float16"),
    "deep_gray": _deep(Color.GRAY, Filter.BICUBIC, dtype="int8", scale=9.0),
    "four_bands": _deep(Color.BGRA, Filter.AREA_OR_BILINEAR, layout="NHWC"),
    **{
        filter.name.lower(): _resized(filter)
        for filter in Filter
        if filter not in _CHAINED + _ALIKE
    },
    "aliased": _aliased,
    "letterbox": _letterbox,
    "reframed": _reframed,
    "twice_normalized": _twice_normalized,
    "halves": _halves,
    "quantized": _quantized,
    "gray_quantized": _gray_quantized,
    "box_warp": _box_warp,
    "flipped": _flipped,
    "grays": _grays,
    "turned": _turned,
    "scaled_first": _scaled_first,
    "scipy_warp": _scipy_warp,
}

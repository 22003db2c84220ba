"""The stages that image processors are made of. Each reads its flag, and adds steps if it is on."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np

from fusegen.frontends.libraries import chain as common
from fusegen.frontends.libraries.chain import ONES, ZEROS, Chain, Resized, Triple
from fusegen.frontends.libraries.transformers import sizes as rules
from fusegen.frontends.settings import Settings, is_integer
from fusegen.ir import pipeline as ir, sizes
from fusegen.ir.formula import (
    BOX_X0,
    BOX_X1,
    BOX_Y0,
    BOX_Y1,
    HEIGHT,
    WIDTH,
    Formula,
    Operand,
    Parameter,
    float32,
    formula,
    if_less,
    maximum,
    round_down,
    round_up,
)
from fusegen.ir.inputs import Extra, ModelInputs
from fusegen.ir.pipeline import Border, Color, Filter, Point, SizeRule
from fusegen.ir.views import View


@dataclass
class Run:
    """One processor on one backend."""

    args: Settings
    chain: Chain
    is_pillow: bool
    inputs: ModelInputs
    is_video: bool
    processor: Settings
    """The whole processor's."""
    extra_inputs: list[str] = field(default_factory=list)
    needs_colour: bool = False
    """A stage makes three channels of a gray image, or fails on one."""
    view: View | None = None
    count: Formula | None = None
    requirements: list[ir.Requirement] = field(default_factory=list)
    measures: dict[str, Formula] = field(default_factory=dict)

    def measure(self, **values: Operand) -> None:
        self.measures |= {name: formula(value) for name, value in values.items()}

    def give(self, *extras: Extra) -> None:
        self.inputs = replace(self.inputs, extras=self.inputs.extras + extras)

    def require(self, low: Operand, high: Operand, words: str) -> None:
        self.requirements.append(ir.Requirement(formula(low), formula(high), words))

    def limit(self, name: str, value: int | None = None) -> Formula:
        """Return a setting that callers can change. By default it is the file's, of that name."""
        limit = Parameter(float(self.args.integer(name) if value is None else value), name)
        self.require(maximum(limit, 1), round_down(limit), f"{name} must be a whole number above 0")
        return limit

    def does(self, action: str) -> bool:
        return self.args.flag(f"do_{action}", False)

    @property
    def mean(self) -> Triple:
        return common.per_channel(self.args, "image_mean")

    @property
    def std(self) -> Triple:
        return common.divisors(self.args, "image_std")

    @property
    def filter(self) -> Filter:
        code, names = self.args.require("resample"), list(common.PILLOW_FILTERS)
        if not is_integer(code) or code not in range(len(names)):
            raise self.args.invalid("resample", "one of Pillow's codes, from 0 to 5")
        if self.is_pillow:
            return common.PILLOW_FILTERS[names[code]]
        known = common.TORCH_FLOAT_FILTERS if self.chain.is_float else common.TORCH_FILTERS
        name = names[code] if code else "nearest-exact"
        if name not in known:
            why = "for floats in fusegen" if self.chain.is_float else 'in torch; use "pillow"'
            raise self.args.unsupported("resample", f"this backend has no {name} filter {why}")
        return known[name]

    def crop(self, width: int, height: int) -> None:
        pad_rounding = round_up if self.is_pillow else round_down
        self.chain.centre_crop(width, height, round_down, pad_rounding=pad_rounding)


Stage = Callable[[Run], None]


def resize_to(rule: Callable[[Settings], Resized]) -> Stage:
    def stage(run: Run) -> None:
        if run.does("resize"):
            run.chain.resize(rule(run.args), run.filter)

    return stage


def gives(*names: str) -> Stage:
    """The model takes these besides `pixel_values`."""
    return lambda run: run.extra_inputs.extend(names)


def refuses(action: str, why: str) -> Stage:
    def stage(run: Run) -> None:
        if run.does(action):
            raise run.args.unsupported(f"do_{action}", why)

    return stage


resize = resize_to(rules.standard)


def crop(run: Run) -> None:
    if run.does("center_crop"):
        run.crop(*rules.width_and_height(run.args, "crop_size"))


def rescale(run: Run) -> None:
    if not run.does("rescale"):
        return
    factor, levels = common.fraction(run.args, "rescale_factor"), np.arange(256, dtype=np.float32)
    products = (levels.astype(np.float64) * factor).astype(np.float32)
    # For 1/255 the Pillow backend's product equals a division, which has the faster kernels.
    if run.is_pillow and np.array_equal(products, levels / np.float32(1 / factor)):
        run.chain.divide(1 / factor)
    else:
        run.chain.steps.append(ir.Scale(factor, in_float64=run.is_pillow))


def normalize(run: Run) -> None:
    if run.does("normalize"):
        run.chain.normalize(run.mean, run.std)


def scale(run: Run) -> None:
    """Rescale and normalise. The torchvision backend folds the two into one."""
    if run.is_pillow or not (run.does("rescale") and run.does("normalize")):
        rescale(run)
        normalize(run)
        return
    gain = np.float32(1 / common.fraction(run.args, "rescale_factor"))
    mean, std = (tuple(float(np.float32(n) * gain) for n in each) for each in (run.mean, run.std))
    run.chain.normalize(mean, std)


def to_float(run: Run) -> None:
    """Pixels that were neither rescaled nor normalised still come as floats."""
    if not run.chain.is_float:
        run.chain.steps.append(ir.ToFloat())


def pad_to_size(run: Run) -> None:
    """Without `pad_size`, only a batch is padded."""
    if run.args.has("pad_size"):
        run.chain.pad_right_and_below(sizes.fixed(*rules.width_and_height(run.args, "pad_size")))


def pad(run: Run) -> None:
    if run.does("pad"):
        pad_to_size(run)


def mask_if_padded(run: Run) -> None:
    run.extra_inputs += ["pixel_mask"] * run.does("pad")


def aliased_resize_to(rule: Callable[[Settings], Resized], *, in_floats: bool = False) -> Stage:
    """With `in_floats`, 8-bit pixels are resized as floats, and rounded."""

    def stage(run: Run) -> None:
        if not run.does("resize"):
            return
        if (filter := common.WITHOUT_ANTIALIASING.get(run.filter)) is None:
            raise run.args.unsupported("resample", "torch has this filter only with antialiasing")
        if in_floats and filter is not Filter.TORCH_NEAREST:
            is_cubic = filter is Filter.TORCH_ALIASED_BICUBIC
            floats = common.TORCH_FLOAT_FILTERS["bicubic" if is_cubic else "bilinear"]
            filter = common.WITHOUT_ANTIALIASING[floats]
        run.chain.resize(rule(run.args), filter)

    return stage


def swap_channels(run: Run) -> None:
    run.chain.steps.append(ir.SwapChannels())
    run.needs_colour = True


def convnext_resize(run: Run) -> None:
    if not run.does("resize"):
        return
    side = rules.side_of(run.args, "shortest_edge")
    if side < 384:
        run.chain.resize(common.short_edge(rules.before_crop(run.args, side)), run.filter)
        run.crop(side, side)
    else:
        run.chain.resize(common.exactly(side, side), run.filter)


def efficientnet_scale(run: Run) -> None:
    if run.does("rescale") and run.args.flag("rescale_offset", False):
        rescale(run)
        run.chain.normalize(ONES, ONES)
        normalize(run)
    else:
        scale(run)
    if run.args.flag("include_top", False):
        run.chain.normalize(ZEROS, run.std)
        run.needs_colour |= not run.does("normalize")


def dpt_crop(run: Run) -> None:
    if not run.is_pillow:
        crop(run)


def dpt_pad(run: Run) -> None:
    if run.does("pad") and (run.args.has("size_divisor") or not run.is_pillow):
        run.chain.centre_on(sizes.multiple_of(run.args.integer("size_divisor")), ZEROS)


def to_bgr(run: Run) -> None:
    """No earlier stage of these classes treats a channel differently."""
    run.chain.color = Color.BGR


def mobilevit_flip(run: Run) -> None:
    if run.does("flip_channel_order"):
        to_bgr(run)
        run.needs_colour = True


def perceiver_crop(run: Run) -> None:
    if not run.does("center_crop"):
        return
    wanted, whole = (rules.width_and_height(run.args, key) for key in ("size", "crop_size"))
    if wanted[0] > whole[0] or wanted[1] > whole[1]:
        raise run.args.unsupported("crop_size", "it is smaller than `size`, so the crop would pad")
    width, height = (
        round_down(a / b * sizes.SHORT_SIDE) for a, b in zip(wanted, whole, strict=True)
    )
    corner = Point(round_down((WIDTH - width) / 2), round_down((HEIGHT - height) / 2))
    run.chain.steps.append(ir.Crop(SizeRule(width, height, "a share of the short edge"), corner))


def pad_to_square(run: Run) -> None:
    if run.does("pad"):
        if not all(0 <= n <= 1 for n in run.mean):
            raise run.args.invalid("image_mean", "from 0 to 1, since it colours the pad")
        run.chain.centre_on(sizes.square(), tuple(float(int(n * 255)) for n in run.mean))
        run.needs_colour |= not run.does("normalize")


def bridgetower_crop(run: Run) -> None:
    if run.does("center_crop"):
        side = rules.side_of(run.args, "shortest_edge", "crop_size")
        run.crop(side, side)


def swin2sr_pad(run: Run) -> None:
    if run.does("pad"):
        divisor = run.args.integer("size_divisor")
        width, height = ((round_down(side / divisor) + 1) * divisor for side in (WIDTH, HEIGHT))
        canvas = SizeRule(width, height, f"the next multiple of {divisor}")
        run.chain.pad_right_and_below(canvas, Border.SYMMETRIC)


def donut_fit(run: Run) -> None:
    if run.does("thumbnail"):
        # The Pillow class takes the code 0 for none.
        is_nearest = run.filter is Filter.PILLOW_NEAREST
        filter = Filter.PILLOW_BICUBIC if is_nearest else run.filter
        run.chain.resize(rules.thumbnail(run.args), filter)
    if run.does("pad"):
        run.chain.centre_on(sizes.fixed(*rules.width_and_height(run.args)), ZEROS)


def vitpose_warp(run: Run) -> None:
    """Grow the box to the output's shape, and by a quarter. Its edges go on the outer pixels."""
    if not run.does("affine_transform"):
        return
    size, unit = rules.width_and_height(run.args), common.fraction(run.args, "normalize_factor")
    aspect, width, height = size[0] / size[1], BOX_X1 - BOX_X0, BOX_Y1 - BOX_Y0
    grown = (
        if_less(width, aspect * height, height * aspect, width),
        if_less(aspect * height, width, width / aspect, height),
    )
    centre = float32(BOX_X0 + width * 0.5), float32(BOX_Y0 + height * 0.5)
    axes = []
    for pixels, side, middle in zip(size, grown, centre, strict=True):
        extent = float32(float32(float32(side / unit) * 1.25) * 200)
        factor = (pixels - 1) / extent
        axes.append((float32(factor), float32(factor * float32(extent * 0.5 - middle))))
    (a, c), (e, f) = axes
    matrix = ir.Matrix((a, formula(0), c, formula(0), e, f))
    run.chain.steps.append(ir.Warp(sizes.fixed(*size), matrix, ZEROS, scipy=True))
    run.chain.notes.append("a box is (x0, y0, x1, y1) here, where transformers takes (x, y, w, h)")

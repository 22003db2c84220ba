"""What post-processing is told about an image, beside its tensor, as formulas."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from operator import mul
from typing import NamedTuple

from fusegen.ir.formula import Formula, Operand, Variable, formula, minimum
from fusegen.ir.origin import Origin, Recorded
from fusegen.ir.pipeline import Crop, Geometric, Pad, Pipeline, Resize, Step
from fusegen.ir.sizes import TOP_LEFT

# What every origin records, each for x and y.
PAIRS = "content", "resized", "image", "scale_factor"


def size_after(steps: int) -> tuple[Variable, Variable]:
    """The image's width and height once that many steps have run."""
    return Variable(f"width {steps}"), Variable(f"height {steps}")


@dataclass(frozen=True)
class Metadatum:
    """One entry of the SDK's `img_metas`. Its formulas use the box and `size_after`, not WIDTH."""

    values: tuple[Formula, ...]
    kind: type[int] | type[float] | type[bool]
    is_list: bool = True


@dataclass(frozen=True)
class Annotated:
    """A pipeline and its metadata. A key such as `img_norm_cfg.mean` names an entry of an entry."""

    pipeline: Pipeline
    metadata: dict[str, Metadatum]


def marks(count: int) -> tuple[Variable, ...]:
    """The width and height after that many geometric steps, and the corner of the last one.

    Pointwise steps do not count, since an output's type adds and drops them.
    """
    return tuple(Variable(f"{name}@{count}") for name in ("width", "height", "x", "y"))


@dataclass(frozen=True)
class Conventions:
    """What a model's transforms record, where that is not what most do."""

    pads_batch: bool = False
    """A last pad on the right and below is the data preprocessor's, not a transform's."""
    letterbox: bool = False
    half_pad_param: bool = False
    uniform_scale_factor: bool = False
    """`scale_factor` is the factor that was aimed at, not the ratio of the rounded sizes."""
    center_and_scale: tuple[Formula, ...] = ()
    """A pose model's x, y, width and height, in the units of its codebase."""


class _Move(NamedTuple):
    step: Step
    before: tuple[Variable, ...]
    after: tuple[Variable, ...]
    corner: tuple[Variable, ...]


def with_metadata(pipeline: Pipeline, origin: Origin, conventions: Conventions) -> Pipeline:
    """Return the pipeline with an origin that holds what its transforms record."""
    entries = _entries(pipeline, origin, conventions)
    metadata = tuple(Recorded(key, tuple(map(formula, values))) for key, values in entries)
    return replace(pipeline, origin=replace(origin, metadata=metadata))


def _entries(
    pipeline: Pipeline, origin: Origin, conventions: Conventions
) -> Iterator[tuple[str, Sequence[Operand]]]:
    """A size is (width, height). Any other key is as its codebase has it."""
    steps = enumerate(step for step in pipeline.steps if isinstance(step, Geometric))
    moves = [_Move(step, marks(i)[:2], marks(i + 1)[:2], marks(i + 1)[2:]) for i, step in steps]
    tensor, pads = marks(len(moves))[:2], list[_Move]()
    while moves and isinstance(moves[-1].step, Pad):
        pads.insert(0, moves.pop())
    centring = [p for p in pads if isinstance(p.step, Pad) and p.step.corner != TOP_LEFT]
    resizes = [each for each in moves if isinstance(each.step, Resize)]
    # transformers' mask leaves out any last pad but a crop's, which is centred.
    pads_batch = conventions.pads_batch or origin.codebase == "transformers"
    image = pads[-1].before if pads_batch and pads and pads[-1] not in centring else tensor
    # RandomCenterCropPad does not count a line that it drops.
    drops_line = centring and origin.is_legacy and moves and isinstance(moves[-1].step, Crop)
    yield "content", moves[-1].before if drops_line else marks(len(moves))[:2]
    yield "resized", resizes[-1].after if resizes else marks(0)[:2]
    yield "image", image
    if conventions.center_and_scale:
        yield "center_and_scale", conventions.center_and_scale
    if conventions.letterbox and pipeline.channels > 1:
        yield "image_channels", [pipeline.channels]

    if conventions.uniform_scale_factor and resizes and pads:
        (width, height), canvas = resizes[-1].before, pads[0].after
        yield "scale_factor", [minimum(canvas[0] / width, canvas[1] / height)] * 2
    else:
        # A second Resize overwrites the first one's factor. A letterbox multiplies it, and
        # mmseg's ResizeToMultiple leaves it alone.
        if origin.codebase and not conventions.letterbox:
            resizes = resizes[:1] if origin.codebase == "mmseg" else resizes[-1:]
        ratios = ([each.after[axis] / each.before[axis] for each in resizes] for axis in (0, 1))
        yield "scale_factor", [reduce(mul, each) if each else 1 for each in ratios]

    if centring:
        _, (width, height), canvas, (x, y) = centring[-1]
        across, down = canvas[0] - width, canvas[1] - height
        top, left = (down / 2, across / 2) if conventions.half_pad_param else (y, x)
        if origin.codebase and not conventions.letterbox:
            yield "border", (y, y + height, x, x + width)
        else:
            yield "pad_param", (top, down - top, left, across - left)
    elif conventions.letterbox:
        yield "pad_param", (0, 0, 0, 0)

"""Build an IR pipeline from a config's transforms, one transform at a time."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from fusegen.errors import SourceError, UnsupportedError
from fusegen.frontends.datasets import Dataset
from fusegen.frontends.evaluation.arguments import Arguments
from fusegen.frontends.evaluation.bounds import ANY_SIZE, SizeBounds
from fusegen.frontends.evaluation.channels import Channels
from fusegen.ir.geometry import Size
from fusegen.ir.origin import Origin
from fusegen.ir.pipeline import (
    Color,
    Crop,
    Normalize,
    Pad,
    Pipeline,
    Resize,
    Step,
    SwapChannels,
    ToFloat,
    Warp,
)

Transform = Callable[[Arguments, "Builder"], None]
Lookup = Callable[[Arguments], Transform]
# Gives the step that replaces a resize or a warp under a static input shape.
Refit = Callable[[Size], Resize | Warp]

# These data sets hold arrays, so their pipelines load nothing.
_ARRAY_DATASETS = {
    "CIFAR10": Color.RGB,
    "CIFAR100": Color.RGB,
    "MNIST": Color.GRAY,
    "FashionMNIST": Color.GRAY,
}


@dataclass(frozen=True)
class Entry:
    """A step, and what `static.fit` needs to know of it."""

    step: Step
    refit: Refit | None = None
    crop_size: Size | None = None  # of a centre crop


@dataclass(frozen=True)
class NoOp:
    """A transform that does not change the image, whatever its settings."""

    note: str | None = None

    def __call__(self, args: Arguments, builder: Builder) -> None:
        if self.note:
            builder.note(self.note)


def no_ops(names: str, note: str | None = None) -> dict[str, Transform]:
    return dict.fromkeys(names.split(), NoOp(note))


def unsupported(names: str, why: str) -> dict[str, Transform]:
    """Return table entries that refuse these transforms, with the reason."""

    def refuse(args: Arguments, builder: Builder) -> None:
        raise UnsupportedError(f"{args.name} is not supported: {why}")

    return dict.fromkeys(names.split(), refuse)


class Builder:
    def __init__(self, lookup: Lookup, dataset: Dataset, expected: Channels | None = None) -> None:
        self._lookup = lookup
        self._position: list[int] = []
        self._assumptions: dict[str, None] = {}
        self.expected = expected or Channels()
        self._color = _ARRAY_DATASETS.get(dataset.name)
        self._notes: dict[str, None] = {}
        self.dataset = dataset
        self.entries: list[Entry] = []
        self.bounds = ANY_SIZE
        self.batch_fill = 0.0
        self.is_normalized = False  # also by a mean of 0 and a std of 1, which adds no step
        self._keeps_depth = self._keeps_channels = False
        self.origin = Origin()
        # State passed from one transform to a later one, like the codebases' `results`.
        self.results: dict[str, Any] = {}

    def for_other_image(self) -> Builder:
        """Return an empty builder for another image of the same sample."""
        return Builder(self._lookup, self.dataset, self.expected)

    def run(self, transforms: object) -> None:
        """Apply a list of transforms. After an error, `position` is still that of its step."""
        for number, values in enumerate(
            transforms if isinstance(transforms, list) else [transforms], 1
        ):
            self._position.append(number)
            self.apply(values, self._lookup)
            self._position.pop()

    @property
    def position(self) -> str:
        """Such as "2.1", for the first step inside the second."""
        return ".".join(map(str, self._position))

    def apply(self, values: object, lookup: Lookup) -> None:
        args = Arguments(values)
        transform = lookup(args)
        transform(args, self)
        if not isinstance(transform, NoOp):
            args.refuse_unread()
        elif inner := args.inner_types():
            raise UnsupportedError(
                f"{args.name} runs no steps, but this one holds {', '.join(inner)}; if it is a "
                "wrapper that only runs them in order, alias it to Compose"
            )

    @property
    def is_loaded(self) -> bool:
        return self._color is not None

    @property
    def geometric_steps(self) -> int:
        return sum(isinstance(entry.step, Resize | Crop | Pad | Warp) for entry in self.entries)

    @property
    def color(self) -> Color:
        if self._color is None:
            raise UnsupportedError("its test pipeline loads no image for the model")
        return self._color

    @property
    def channels(self) -> int:
        return self.pipeline().channels

    @property
    def is_float(self) -> bool:
        return self.pipeline().is_float

    def load(
        self, color: Color, *, keeps_depth: bool = False, keeps_channels: bool = False
    ) -> None:
        """Start from the caller's image, and drop the earlier steps, which only produced it."""
        self._color, self.entries, self.bounds = color, [], ANY_SIZE
        self._keeps_depth, self._keeps_channels = keeps_depth, keeps_channels
        self.is_normalized = False
        if keeps_depth:
            self.to_float()

    def to_float(self) -> None:
        if not self.is_float:
            self.entries.append(Entry(ToFloat()))

    def swap_channels(self) -> None:
        if self.channels == 4:
            raise UnsupportedError("no kernel swaps the channels of a four-channel image")
        if self.channels == 3:
            self.entries.append(Entry(SwapChannels()))

    def normalize(self, mean: tuple[float, ...], std: tuple[float, ...]) -> None:
        self.is_normalized = True
        if set(mean) == {0} and set(std) == {1}:
            self.to_float()
            return
        unswapped = [entry.step for entry in self.entries if entry.step != SwapChannels()]
        if unswapped[-1:] == [ToFloat()] and not self._keeps_depth:  # Normalize casts by itself.
            self.entries = [entry for entry in self.entries if entry.step != ToFloat()]
        self.entries.append(Entry(Normalize(mean, std)))

    def add_step(
        self,
        step: Resize | Crop | Pad | Warp,
        bounds: SizeBounds,
        *,
        refit: Refit | None = None,
        crop_size: Size | None = None,
    ) -> None:
        """Add a step after which the image has `bounds`, unless it is a no-op for every image."""
        eight_bit = isinstance(step, Warp) or (isinstance(step, Resize) and step.filter.is_pillow)
        if self.is_float and eight_bit:
            what = f"a {step.filter.value} resize" if isinstance(step, Resize) else "a warp"
            raise UnsupportedError(
                f"{what} takes 8-bit images, but this pipeline has cast to float32 before it; "
                "leave out `to_float32`, or normalise later"
            )
        if isinstance(step, Warp) or not bounds.fixed or bounds.fixed != self.bounds.fixed:
            self.entries.append(Entry(step, refit, crop_size))
        self.bounds = bounds

    def record(self, **facts: Any) -> None:
        """Set fields of the pipeline's `Origin`."""
        self.origin = replace(self.origin, **facts)

    def note(self, text: str) -> None:
        """Say what evaluation did besides making this tensor."""
        self._notes[text] = None

    def assume(self, *texts: str) -> None:
        """Say where this tensor may differ from the evaluated one. `load` warns of these."""
        self._notes |= dict.fromkeys(texts)
        self._assumptions |= dict.fromkeys(texts)

    def pipeline(self) -> Pipeline:
        steps = tuple(entry.step for entry in self.entries)
        return Pipeline(
            self.color,
            steps,
            batch_fill=self.batch_fill,
            notes=tuple(self._notes),
            keeps_depth=self._keeps_depth,
            keeps_channels=self._keeps_channels,
            assumptions=tuple(self._assumptions),
        )


def per_channel(
    args: Arguments, key: str, values: tuple[float, ...], builder: Builder
) -> tuple[float, ...]:
    """Return one value for each channel. A single value is broadcast."""
    if len(values) not in (1, builder.channels):
        raise SourceError(
            f"{args.name}: {key} has {len(values)} values, but the image is {builder.color.value}"
        )
    return values * builder.channels if len(values) == 1 else values

"""Build an IR pipeline from a config's transforms, one transform at a time."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from fusegen.errors import SourceError, UnsupportedError
from fusegen.frontends.datasets import Dataset
from fusegen.frontends.draft import Draft
from fusegen.frontends.evaluation.arguments import Arguments
from fusegen.frontends.evaluation.bounds import ANY_SIZE, SizeBounds
from fusegen.frontends.evaluation.channels import Channels
from fusegen.ir.geometry import Size
from fusegen.ir.origin import Origin
from fusegen.ir.pipeline import (
    Color,
    Geometric,
    Normalize,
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


class Builder(Draft):
    def __init__(self, lookup: Lookup, dataset: Dataset, expected: Channels | None = None) -> None:
        super().__init__(_ARRAY_DATASETS.get(dataset.name, Color.BGR))
        self.is_loaded = dataset.name in _ARRAY_DATASETS
        self._lookup, self.dataset, self.expected = lookup, dataset, expected or Channels()
        self._position: list[int] = []
        self.sizing: dict[int, Refit | Size] = {}
        """For `static.fit`, by a step's `id`: its replacement, or the size of a centre crop."""
        self.bounds = ANY_SIZE
        self.batch_fill = 0.0
        self.is_normalized = False  # also by a mean of 0 and a std of 1, which adds no step
        self.origin = Origin()
        self.fields: dict[str, Any] = {}
        """Further fields of the pipeline."""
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
    def geometric_steps(self) -> int:
        return sum(isinstance(step, Geometric) for step in self.steps)

    def load(self, color: Color, **keeps: bool) -> None:
        """Start from the caller's image, and drop the earlier steps, which only produced it."""
        self.color, self.steps, self.sizing, self.bounds = color, [], {}, ANY_SIZE
        self.fields, self.is_loaded, self.is_normalized = dict(keeps), True, False
        if keeps.get("keeps_depth"):
            self.to_float()

    def require_image(self) -> None:
        if not self.is_loaded:
            raise UnsupportedError("its test pipeline loads no image for the model")

    def add(self, step: Step) -> None:
        self.require_image()
        if "view" in self.fields and isinstance(step, Geometric):
            raise UnsupportedError(f"a {step.words[0]} cannot come after FormatShape")
        self.steps.append(step)

    def to_float(self) -> None:
        if not self.is_float:
            self.add(ToFloat())

    def swap_channels(self) -> None:
        if self.channels == 4:
            raise UnsupportedError("no kernel swaps the channels of a four-channel image")
        if self.channels == 3:
            self.add(SwapChannels())

    def normalize(self, mean: tuple[float, ...], std: tuple[float, ...]) -> None:
        self.is_normalized = True
        if set(mean) == {0} and set(std) == {1}:
            self.to_float()
            return
        unswapped = [step for step in self.steps if step != SwapChannels()]
        if unswapped[-1:] == [ToFloat()] and not self.fields.get("keeps_depth"):
            self.steps.remove(ToFloat())  # Normalize casts by itself.
        self.add(Normalize(mean, std))

    def add_step(self, step: Step, bounds: SizeBounds, refit: Refit | Size | None = None) -> None:
        """Add a step after which the image has `bounds`, unless it is a no-op for every image."""
        eight_bit = isinstance(step, Warp) or (isinstance(step, Resize) and step.filter.is_pillow)
        if self.is_float and eight_bit:
            what = f"a {step.filter.value} resize" if isinstance(step, Resize) else "a warp"
            raise UnsupportedError(
                f"{what} takes 8-bit images, but this pipeline has cast to float32 before it; "
                "leave out `to_float32`, or normalise later"
            )
        if isinstance(step, Warp) or not bounds.fixed or bounds.fixed != self.bounds.fixed:
            self.add(step)
            self.sizing |= {id(step): refit} if refit else {}
        self.bounds = bounds

    def record(self, **conventions: Any) -> None:
        self.conventions = replace(self.conventions, **conventions)

    def pipeline(self) -> Pipeline:
        self.require_image()
        return self.finish(self.origin, batch_fill=self.batch_fill, **self.fields)


def per_channel(
    args: Arguments, key: str, values: tuple[float, ...], builder: Builder
) -> tuple[float, ...]:
    """Return one value for each channel. A single value is broadcast."""
    if len(values) not in (1, builder.channels):
        raise SourceError(
            f"{args.name}: {key} has {len(values)} values, but the image is {builder.color.value}"
        )
    return values * builder.channels if len(values) == 1 else values

"""A pipeline while its transforms are being read."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from fusegen.errors import SourceError, UnsupportedError
from fusegen.frontends.datasets import Dataset
from fusegen.frontends.evaluation.arguments import Arguments
from fusegen.frontends.evaluation.extent import ANY_SIZE, Extent
from fusegen.ir.geometry import Size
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

Transform = Callable[[Arguments, "Draft"], None]
Lookup = Callable[[Arguments], Transform]
# The step that stands in for a resize or a warp when the output must fit a given size.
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
    window: Size | None = None  # of a centre crop


@dataclass(frozen=True)
class Bystander:
    """A transform that leaves the image alone, whatever its settings."""

    note: str | None = None

    def __call__(self, settings: Arguments, draft: Draft) -> None:
        if self.note:
            draft.note(self.note)


def bystanders(names: str, note: str | None = None) -> dict[str, Transform]:
    return dict.fromkeys(names.split(), Bystander(note))


def refusals(names: str, why: str) -> dict[str, Transform]:
    """Transforms that are understood well enough to say why no kernel can stand in for them."""

    def refuse(settings: Arguments, draft: Draft) -> None:
        raise UnsupportedError(f"{settings.name} is not supported: {why}")

    return dict.fromkeys(names.split(), refuse)


class Draft:
    def __init__(self, lookup: Lookup, dataset: Dataset) -> None:
        self._lookup = lookup
        self._color = _ARRAY_DATASETS.get(dataset.name)
        self._notes: dict[str, None] = {}
        self.dataset = dataset
        self.entries: list[Entry] = []
        self.extent = ANY_SIZE
        self.batch_fill = 0.0
        # What a transform leaves for a later one, as the codebases do in their `results`.
        self.results: dict[str, Any] = {}

    def sibling(self) -> Draft:
        """Return an empty draft for another image of the same sample."""
        return Draft(self._lookup, self.dataset)

    def run(self, transforms: object) -> None:
        for values in transforms if isinstance(transforms, list) else [transforms]:
            self.apply(values, self._lookup)

    def apply(self, values: object, lookup: Lookup) -> None:
        settings = Arguments(values)
        transform = lookup(settings)
        transform(settings, self)
        if not isinstance(transform, Bystander):
            settings.refuse_unread()

    @property
    def color(self) -> Color:
        if self._color is None:
            raise UnsupportedError("its test pipeline loads no image for the model")
        return self._color

    @property
    def channels(self) -> int:
        return 1 if self.color is Color.GRAY else 3

    @property
    def is_float(self) -> bool:
        return self.pipeline().is_float

    def load(self, color: Color) -> None:
        """Start from the caller's image. Whatever was done before made that image."""
        self._color, self.entries, self.extent = color, [], ANY_SIZE

    def to_float(self) -> None:
        if not self.is_float:
            self.entries.append(Entry(ToFloat()))

    def swap_channels(self) -> None:
        if self.channels == 3:
            self.entries.append(Entry(SwapChannels()))

    def normalize(self, mean: tuple[float, ...], std: tuple[float, ...]) -> None:
        if set(mean) == {0} and set(std) == {1}:
            self.to_float()
            return
        unswapped = [entry.step for entry in self.entries if entry.step != SwapChannels()]
        if unswapped[-1:] == [ToFloat()]:  # Normalize casts by itself.
            self.entries = [entry for entry in self.entries if entry.step != ToFloat()]
        self.entries.append(Entry(Normalize(mean, std)))

    def reshape(
        self,
        step: Resize | Crop | Pad | Warp,
        extent: Extent,
        *,
        refit: Refit | None = None,
        window: Size | None = None,
    ) -> None:
        """Add a step after which the image has `extent`, unless it can never do anything."""
        eight_bit = isinstance(step, Warp) or (isinstance(step, Resize) and step.filter.is_pillow)
        if self.is_float and eight_bit:
            what = f"a {step.filter.value} resize" if isinstance(step, Resize) else "a warp"
            raise UnsupportedError(
                f"{what} takes 8-bit images, but this pipeline has cast to float32 before it; "
                "leave out `to_float32`, or normalise later"
            )
        if isinstance(step, Warp) or not extent.fixed or extent.fixed != self.extent.fixed:
            self.entries.append(Entry(step, refit, window))
        self.extent = extent

    def note(self, words: str) -> None:
        self._notes[words] = None

    def pipeline(self) -> Pipeline:
        steps = tuple(entry.step for entry in self.entries)
        return Pipeline(self.color, steps, batch_fill=self.batch_fill, notes=tuple(self._notes))


def per_channel(
    settings: Arguments, key: str, values: tuple[float, ...], draft: Draft
) -> tuple[float, ...]:
    """One value stands for every channel."""
    if len(values) not in (1, draft.channels):
        raise SourceError(
            f"{settings.name}: {key} has {len(values)} values, but the image is {draft.color.value}"
        )
    return values * draft.channels if len(values) == 1 else values

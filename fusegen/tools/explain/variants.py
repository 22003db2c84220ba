"""Split what separates the SDK's pipeline from the evaluated one into single changes.

Each change is the evaluated pipeline with one thing done the SDK's way, so that its effect can be
measured alone.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from fusegen.errors import InputError
from fusegen.ir import normalization
from fusegen.ir.affine import IDENTITY
from fusegen.ir.geometry import Placement
from fusegen.ir.pipeline import (
    Border,
    Crop,
    Geometric,
    Normalize,
    Pad,
    Pipeline,
    Resize,
    Step,
    ToFloat,
    numbers_in_words as numbers,
)
from fusegen.tools.explain.samples import Sample

_Indexed = tuple[int, Step]


@dataclass(frozen=True)
class Variant:
    words: str | Callable[[Sample], str]
    pipeline: Pipeline | None = None
    """None for a change that cannot be made alone."""

    is_geometric: bool = False
    """It changes sizes and corners, and no arithmetic."""

    def describe(self, sample: Sample) -> str:
        return self.words if isinstance(self.words, str) else self.words(sample)


def variants(evaluated: Pipeline, sdk: Pipeline, samples: Sequence[Sample]) -> Iterator[Variant]:
    """Some may change nothing. Steps that do nothing to any of `samples` are left out."""
    ours, theirs = normalization.output_color(evaluated), normalization.output_color(sdk)
    if ours is not theirs:
        words = f"The SDK gives the model {theirs.value}; evaluation gave it {ours.value}."
        if evaluated.channels != sdk.channels:
            yield Variant(words)
            return
        yield Variant(words, replace(evaluated, color=normalization.OPPOSITE[evaluated.color]))
    if evaluated.layout is not sdk.layout and not (evaluated.view or sdk.view):
        yield Variant(
            f"The SDK stores {sdk.layout.name}; evaluation stored {evaluated.layout.name}."
        )
    if evaluated.is_float != sdk.is_float:
        kinds = ("float32", "uint8") if sdk.is_float else ("uint8", "float32")
        yield Variant("The SDK stores {}; evaluation stored {}.".format(*kinds))
    pair = _Pair(evaluated, sdk)
    yield from pair.geometric(_active(evaluated, samples), _active(sdk, samples))
    yield from pair.normalizing()


def _rule(step: Step) -> str:
    return step.size.words if hasattr(step, "size") else step.words[1]


def _active(pipeline: Pipeline, samples: Sequence[Sample]) -> list[_Indexed]:
    placements: list[tuple[int, Placement]] = []
    for sample in samples:
        try:
            placements += enumerate(sample.place(pipeline))
        except InputError:
            continue
    moving = {i for i, p in placements if p.before != p.after or p.moves != IDENTITY}
    steps = enumerate(pipeline.steps)
    return [(i, step) for i, step in steps if i in moving and isinstance(step, Geometric)]


@dataclass(frozen=True)
class _Pair:
    evaluated: Pipeline
    sdk: Pipeline

    def geometric(self, ours: list[_Indexed], theirs: list[_Indexed]) -> list[Variant]:
        """Pair off steps of one kind from both ends. What is left between is one change."""
        shorter = min(len(ours), len(theirs))
        head = _common(ours, theirs)
        tail = _common(ours[::-1], theirs[::-1])
        # Of two resizes against one, either could be the pair: take the closer.
        splits = dict.fromkeys(
            [(head, min(tail, shorter - head)), (min(head, shorter - tail), tail)]
        )
        return min((list(self._aligned(ours, theirs, *split)) for split in splits), key=len)

    def _aligned(
        self, ours: list[_Indexed], theirs: list[_Indexed], head: int, tail: int
    ) -> Iterator[Variant]:
        our_end, their_end = len(ours) - tail, len(theirs) - tail
        for one, other in zip(ours[:head], theirs[:head], strict=True):
            yield from self._same_kind(*one, *other)
        if ours[head:our_end] or theirs[head:their_end]:
            at = ours[head][0] if head < len(ours) else len(self.evaluated.steps)
            yield self._other_steps(at, ours[head:our_end], theirs[head:their_end])
        for one, other in zip(ours[our_end:], theirs[their_end:], strict=True):
            yield from self._same_kind(*one, *other)

    def _other_steps(self, at: int, ours: list[_Indexed], theirs: list[_Indexed]) -> Variant:
        def listed(steps: list[_Indexed]) -> str:
            return ", then ".join(" ".join(("a", *step.words)) for _, step in steps)

        if not theirs:
            words = f"The SDK leaves out {listed(ours)}."
        elif not ours:
            words = f"The SDK adds {listed(theirs)}."
        else:
            words = f"The SDK does {listed(theirs)}. Evaluation did {listed(ours)}."
        steps, dropped = self.evaluated.steps, {i for i, _ in ours}
        later = [step for i, step in enumerate(steps) if i >= at and i not in dropped]
        added = [
            replace(step, value=self._their_fill(j, step, later)) if isinstance(step, Pad) else step
            for j, step in theirs
        ]
        return Variant(words, replace(self.evaluated, steps=(*steps[:at], *added, *later)))

    def _same_kind(self, i: int, ours: Step, j: int, theirs: Step) -> Iterator[Variant]:
        def with_step(step: Step) -> Pipeline:
            steps = self.evaluated.steps
            return replace(self.evaluated, steps=(*steps[:i], step, *steps[i + 1 :]))

        if isinstance(ours, Resize) and isinstance(theirs, Resize):
            if ours.filter is not theirs.filter:
                yield Variant(
                    f"The SDK resizes with {theirs.filter.words}; evaluation used "
                    f"{ours.filter.words}.",
                    with_step(replace(ours, filter=theirs.filter)),
                )
            yield from self._resized_type(i, j)
            moved = with_step(replace(ours, size=theirs.size))
        elif isinstance(ours, Pad) and isinstance(theirs, Pad):
            fill = self._their_fill(j, theirs, self.evaluated.steps[i + 1 :])
            filled = replace(ours, value=fill, border=theirs.border)
            if ours.border is not theirs.border or (
                ours.border is Border.CONSTANT and not np.allclose(fill, ours.value, atol=1e-4)
            ):
                yield Variant(
                    f"The SDK pads with what amounts to {filled.filling}; evaluation used "
                    f"{ours.filling}.",
                    with_step(filled),
                )
            moved = with_step(replace(ours, size=theirs.size, corner=theirs.corner))
        else:
            moved = with_step(theirs)
        if moved != self.evaluated:
            yield Variant(partial(self._describe_placement, moved, i), moved, is_geometric=True)

    def _describe_placement(self, moved: Pipeline, i: int, sample: Sample) -> str:
        def outcome(placement: Placement) -> str:
            placed = isinstance(placement.step, Crop | Pad)
            corner = f" at {numbers(placement.corner, collapse=False)}" if placed else ""
            return f"{placement.after}{corner}"

        ours, theirs = sample.place(self.evaluated)[i], sample.place(moved)[i]
        action, our_rule, their_rule = ours.step.words[0], _rule(ours.step), _rule(theirs.step)
        if our_rule == their_rule:
            return (
                f"The SDK rounds the {action} to {our_rule} differently: {outcome(theirs)}, where "
                f"evaluation had {outcome(ours)}."
            )
        return (
            f"The SDK's {action} is to {their_rule}, which gives {outcome(theirs)}. Evaluation's "
            f"was to {our_rule}, which gives {outcome(ours)}."
        )

    def _resized_type(self, i: int, j: int) -> Iterator[Variant]:
        ours = replace(self.evaluated, steps=self.evaluated.steps[:i]).is_float
        theirs = replace(self.sdk, steps=self.sdk.steps[:j]).is_float
        if ours != theirs:
            steps = list(self.evaluated.steps)
            steps.insert(i if theirs else i + 1, ToFloat())
            if ours:  # Cast after the resize instead.
                steps[:i] = [step for step in steps[:i] if step != ToFloat()]
            kinds = ("floats", "8-bit values") if theirs else ("8-bit values", "floats")
            words = "The SDK resizes {}; evaluation resized {}.".format(*kinds)
            yield Variant(words, replace(self.evaluated, steps=tuple(steps)))

    def _their_fill(self, j: int, pad: Pad, later: Sequence[Step]) -> tuple[float, ...]:
        """The value that looks, after our later steps, as their pad does after theirs."""
        return normalization.from_output(
            normalization.to_output(pad.value, self.sdk.steps[j + 1 :]), later
        )

    def normalizing(self) -> Iterator[Variant]:
        steps, channels = self.evaluated.steps, self.evaluated.channels
        ours, theirs = (
            normalization.normalizations(steps),
            normalization.normalizations(self.sdk.steps),
        )
        if ours == theirs:
            return
        mean, std = normalization.statistics(steps, channels)
        their_mean, their_std = normalization.statistics(self.sdk.steps, channels)
        if not np.allclose([mean, std], [their_mean, their_std], rtol=1e-6):
            words = (
                f"The SDK normalises with mean {numbers(their_mean)} and std {numbers(their_std)}; "
                f"evaluation used {numbers(mean)} and {numbers(std)}."
            )
        elif len(ours) > len(theirs):
            words = "The SDK normalises in one step; evaluation rounded between two."
        else:
            words = "The SDK multiplies by 1 / std; evaluation divided. They round differently."
        casts = [i for i, step in enumerate(steps) if isinstance(step, Normalize)]
        at = casts[-1] if casts else len(steps)
        earlier = [ToFloat() if isinstance(step, Normalize) else step for step in steps[:at]]
        later = steps[at + 1 :]
        added = [normalization.in_output_order(step, later) for step in theirs]
        yield Variant(words, replace(self.evaluated, steps=(*earlier, ToFloat(), *added, *later)))


def _common(ours: list[_Indexed], theirs: list[_Indexed]) -> int:
    """How many steps, from the first on, are of one kind."""
    alike = [type(a) is type(b) for (_, a), (_, b) in zip(ours, theirs, strict=False)]
    return [*alike, False].index(False)

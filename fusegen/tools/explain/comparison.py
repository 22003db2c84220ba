"""Measure how far the SDK's tensor is from the evaluated one, as a whole and change by change."""

from dataclasses import dataclass, replace
from functools import cache, partial

import numpy as np

from fusegen.errors import InputError, UnsupportedError
from fusegen.ir import normalization
from fusegen.ir.geometry import Size
from fusegen.ir.pipeline import Pipeline
from fusegen.reference.pixels import Pixels
from fusegen.reference.views import padded
from fusegen.tools.explain.samples import Sample, probes, size_probes
from fusegen.tools.explain.variants import Variant, variants


@dataclass(frozen=True)
class Measurement:
    """Where two tensors overlap from their top left corner, in levels of the 8-bit source."""

    source: Size
    evaluated: Size
    result: Size
    largest: float
    mean: float
    share: float
    """Of the values that are not equal."""

    @property
    def differs(self) -> bool:
        return self.share > 0 or self.evaluated != self.result


@dataclass(frozen=True)
class Difference:
    words: str
    effect: Measurement | None
    """Of this change alone, on the sample or else on the first other image that shows it."""


@dataclass(frozen=True)
class Comparison:
    differences: list[Difference]
    total: Measurement


def tensor(pipeline: Pipeline, sample: Sample) -> Pixels:
    """Return the items one below another, as [H, W, C]."""
    items = sample.run(pipeline)
    width = max(item.shape[1] for item in items)
    return np.vstack([padded(item, (len(item), width, item.shape[2]), 0) for item in items])


def level_differences(evaluated: Pipeline, expected: Pixels, result: Pixels) -> Pixels:
    """The absolute differences of two HWC tensors where they overlap, in 8-bit levels."""
    height, width = np.minimum(expected.shape[:2], result.shape[:2])
    _, std = normalization.statistics(evaluated.steps, evaluated.channels)
    gap = np.subtract(expected[:height, :width], result[:height, :width], dtype=np.float32)
    levels: Pixels = abs(gap * std.astype(np.float32))
    return levels


def measure(evaluated: Pipeline, expected: Pixels, other: Pipeline, sample: Sample) -> Measurement:
    result = tensor(other, sample)
    levels = level_differences(evaluated, expected, result)
    return Measurement(
        sample.size,
        Size(*expected.shape[1::-1]),
        Size(*result.shape[1::-1]),
        float(levels.max()),
        float(levels.mean(dtype=np.float64)),
        np.count_nonzero(levels) / levels.size,
    )


def compare(evaluated: Pipeline, sdk: Pipeline, sample: Sample) -> Comparison:
    expected = cache(partial(tensor, evaluated))

    def isolate(variant: Variant) -> Difference | None:
        if variant.pipeline is None:
            return Difference(variant.describe(sample), None)
        for candidate in samples + more if variant.is_geometric else samples:
            try:
                # Sizes and corners cost nothing to compare, so they go first.
                if variant.is_geometric and _layout(variant.pipeline, candidate) == _layout(
                    evaluated, candidate
                ):
                    continue
                effect = measure(evaluated, expected(candidate), variant.pipeline, candidate)
            except InputError:
                continue
            except UnsupportedError:  # such as Pillow's resize of the SDK's floats
                return Difference(variant.describe(candidate), None)
            if effect.differs:
                return Difference(variant.describe(candidate), effect)
        return None

    others, more = (
        [replace(each, frames=sample.frames) for each in made()] for made in (probes, size_probes)
    )
    total, samples = measure(evaluated, expected(sample), sdk, sample), [sample, *others]
    differences = [found for v in variants(evaluated, sdk, samples) if (found := isolate(v))]
    if total.differs and not differences:
        differences = [Difference("The SDK does the same steps in another order.", total)]
    return Comparison(differences, total)


def _layout(pipeline: Pipeline, sample: Sample) -> list[object]:
    placements = sample.place(pipeline)
    return [(p.after, p.corner, p.matrix) for p in placements if p.before != p.after or p.matrix]

"""What a pipeline does to a pixel's values: channel swaps and normalisation."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from fusegen.ir.pipeline import Color, Normalize, Pipeline, Scale, Step, SwapChannels

Channels = NDArray[np.float64]

OPPOSITE = {color: color for color in Color} | {Color.BGR: Color.RGB, Color.RGB: Color.BGR}


def swaps(steps: Sequence[Step]) -> bool:
    return steps.count(SwapChannels()) % 2 == 1


def output_color(pipeline: Pipeline) -> Color:
    if pipeline.channels == 1:
        return Color.GRAY
    return OPPOSITE[pipeline.color] if swaps(pipeline.steps) else pipeline.color


def in_output_order(step: Normalize, later: Sequence[Step]) -> Normalize:
    """The same step, for the channel order that the later steps leave."""
    return replace(step, mean=step.mean[::-1], std=step.std[::-1]) if swaps(later) else step


def normalizations(steps: Sequence[Step]) -> list[Normalize]:
    """The Normalize steps, in the output's channel order."""
    return [
        in_output_order(step, steps[i + 1 :])
        for i, step in enumerate(steps)
        if isinstance(step, Normalize)
    ]


def statistics(steps: Sequence[Step], channels: int) -> tuple[Channels, Channels]:
    """The one mean and std, in the output's channel order, that the steps amount to."""
    mean, std = np.zeros(channels), np.ones(channels)
    for i, step in enumerate(steps):
        if isinstance(step, Normalize):
            step = in_output_order(step, steps[i + 1 :])
            mean, std = mean + std * step.mean, std * step.std
        elif isinstance(step, Scale):
            std = std / step.factor
    if len(mean) > channels:  # They were mixed into one.
        return mean.mean(keepdims=True), std.mean(keepdims=True)
    return mean, std


def to_output(value: Sequence[float], later: Sequence[Step]) -> Channels:
    """What the later steps make of a pixel."""
    mean, std = statistics(later, len(value))
    pixel: Channels = np.array(value[::-1] if swaps(later) else value)
    return (pixel - mean) / std


def from_output(value: Channels, later: Sequence[Step]) -> tuple[float, ...]:
    """The pixel that the later steps make this of."""
    mean, std = statistics(later, len(value))
    pixel = tuple((value * std + mean).tolist())
    return pixel[::-1] if swaps(later) else pixel

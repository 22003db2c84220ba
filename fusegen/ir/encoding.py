"""How a pipeline's result is stored: its element type and layout."""

import math
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from fusegen.errors import InputError, UnsupportedError, assert_never
from fusegen.ir import pipeline as ir
from fusegen.ir.pipeline import Border, Layout, Normalize, Pad, Pipeline, Resize, Step, ToFloat

DType = Literal["float32", "float16", "uint8", "int8"]
DTYPES: tuple[DType, ...] = ("float32", "float16", "uint8", "int8")


@dataclass(frozen=True)
class Quantization:
    """As ONNX's QuantizeLinear: `round(x / scale) + zero_point` in float32, saturated."""

    scale: float
    zero_point: int = 0


@dataclass(frozen=True)
class Program:
    """All that a kernel computes."""

    pipeline: Pipeline
    dtype: DType
    quantization: Quantization | None = None


def encode(
    pipeline: Pipeline,
    dtype: str | None = None,
    layout: str | None = None,
    scale: float | None = None,
    zero_point: int = 0,
) -> Program:
    """Fit a pipeline to an output. What is None stays as the pipeline has it.

    uint8 without a scale means the pixels before normalisation, for engines that normalise.
    """
    if layout is not None:
        pipeline = replace(pipeline, layout=_layout(layout))
    name = dtype or ("float32" if pipeline.is_float else "uint8")
    if name not in DTYPES:
        raise InputError(f"the dtype must be one of {', '.join(DTYPES)}, not {dtype!r}")
    if name == "int8" or (name == "uint8" and scale is not None):
        return Program(pipeline, name, _quantization(name, scale, zero_point))
    if scale is not None or zero_point:
        raise InputError("a scale and zero point go together, and only with int8 or uint8")
    if name == "uint8":
        return Program(_without_normalization(pipeline), name)
    if not pipeline.is_float:
        pipeline = replace(pipeline, steps=(*pipeline.steps, ToFloat()))
    return Program(pipeline, name)


def _layout(name: str) -> Layout:
    try:
        return Layout(name.lower().removeprefix("n"))
    except (ValueError, AttributeError):
        raise InputError(f"the layout must be NCHW or NHWC, not {name!r}") from None


def _quantization(dtype: DType, scale: float | None, zero_point: int) -> Quantization:
    if scale is None:
        raise InputError(
            "int8 output needs the scale of the engine's input; give --scale or scale="
        )
    if not (math.isfinite(scale) and 1e-30 < scale < 1e30):
        raise InputError(f"the scale must be a positive number, not {scale}")
    limits = np.iinfo(dtype)
    if zero_point not in range(limits.min, limits.max + 1):
        raise InputError(f"{zero_point} is no zero point for {dtype}")
    return Quantization(float(scale), int(zero_point))


def _without_normalization(pipeline: Pipeline) -> Pipeline:
    """Return the 8-bit pipeline that, cast and normalised, equals this one."""
    if pipeline.channels == 4:
        raise _no_bytes("it has four bands")
    steps: list[Step] = []
    # What each of the 256 levels of each channel has become; None while the image is 8-bit.
    levels = None
    for step in pipeline.steps:
        if levels is None and ir.makes_float(step):
            levels = np.tile(np.arange(256, dtype=np.float32), (pipeline.channels, 1))
        if levels is None:
            steps.append(step)
        elif isinstance(step, Normalize):
            mean, std = (np.array(n, np.float32)[:, None] for n in (step.mean, step.std))
            levels = (levels - mean) * (1 / std) if step.reciprocal else (levels - mean) / std
        elif isinstance(step, ir.Scale):
            exact: Any = levels.astype(np.float64 if step.in_float64 else np.float32)
            levels = (exact * step.factor).astype(np.float32)
        elif isinstance(step, Resize):
            raise _no_bytes("it resizes floats")
        elif isinstance(step, Pad) and step.border is Border.CONSTANT:
            matches = levels == np.array(step.value, np.float32)[:, None]
            if not matches.any(axis=1).all():
                raise _no_bytes(f"its pad to {step.size.words} has a value that no pixel gives")
            steps.append(replace(step, value=tuple(map(float, matches.argmax(axis=1)))))
        elif isinstance(step, ir.SwapChannels | ir.Crop | Pad | ir.Warp):
            levels = levels[::-1] if isinstance(step, ir.SwapChannels) else levels
            steps.append(step)
        elif not isinstance(step, ToFloat):
            assert_never(step)
    fill = pipeline.batch_fill if levels is None else 0.0
    return replace(pipeline, steps=tuple(steps), batch_fill=fill, keeps_depth=False)


def _no_bytes(why: str) -> UnsupportedError:
    return UnsupportedError(
        f"no 8-bit image normalises to this pipeline's tensor, because {why}; "
        "give a scale to quantise the tensor instead"
    )

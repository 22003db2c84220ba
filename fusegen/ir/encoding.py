"""How a pipeline's result is stored: its element type and layout."""

import math
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from fusegen.errors import InputError, OptionError, UnsupportedError
from fusegen.ir import pipeline as ir
from fusegen.ir.pipeline import Border, Layout, Pad, Pipeline, Resize, Step, ToFloat

# uint16 is for the tools alone: the bits of bfloat16, which they compare without torch.
DType = Literal["float32", "float16", "bfloat16", "uint8", "int8", "uint16"]
DTYPES: tuple[DType, ...] = ("float32", "float16", "bfloat16", "uint8", "int8")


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
    pixel_fill: tuple[float, ...] | None = None
    """For pixels before normalisation: the one that becomes `batch_fill`, or () if none does."""

    @property
    def storage(self) -> np.dtype[Any]:
        """NumPy has no bfloat16, so its bits are held as integers."""
        return np.dtype("uint16" if self.dtype == "bfloat16" else self.dtype)

    @property
    def has_fill(self) -> bool:
        """Whether a smaller result can be padded to the size of a batch."""
        return self.pixel_fill != ()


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
        if pipeline.view:
            raise OptionError("this model has a layout of its own, so leave `layout` out")
        pipeline = replace(pipeline, layout=_layout(layout))
    name = dtype or ("float32" if pipeline.is_float else "uint8")
    if name not in DTYPES:
        raise InputError(f"the dtype must be one of {', '.join(DTYPES)}, not {dtype!r}")
    if name == "int8" or (name == "uint8" and scale is not None):
        return Program(pipeline, name, _quantization(name, scale, zero_point))
    if scale is not None or zero_point:
        raise InputError("a scale and zero point go together, and only with int8 or uint8")
    if name == "uint8":
        return _without_normalization(pipeline)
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


def _without_normalization(pipeline: Pipeline) -> Program:
    """Return the 8-bit program that, cast and normalised, equals this pipeline."""
    if pipeline.channels == 4:
        raise _no_bytes("it has four bands")
    steps: list[Step] = []
    # What each of the 256 levels of each channel has become; None while the image is 8-bit.
    levels = None
    for step in pipeline.steps:
        if levels is None and step.makes_float:
            levels = np.tile(np.arange(256, dtype=np.float32)[:, None], pipeline.channels)
        if levels is None:
            steps.append(step)
        elif isinstance(step, Resize | ir.ToGray):
            raise _no_bytes(f"it {'resizes' if isinstance(step, Resize) else 'mixes'} floats")
        elif isinstance(step, Pad) and step.border is Border.CONSTANT:
            if not (pixel := _pixel_for(step.value, levels)):
                raise _no_bytes(f"its pad to {step.size.words} has a value that no pixel gives")
            steps.append(replace(step, value=pixel))
        else:
            levels = step(levels) if isinstance(step, ir.Pointwise) else levels
            steps += [] if step.makes_float else [step]
    fill = None if levels is None else _pixel_for((pipeline.batch_fill,), levels)
    return Program(replace(pipeline, steps=tuple(steps), keeps_depth=False), "uint8", None, fill)


def _pixel_for(value: tuple[float, ...], levels: ir.Values) -> tuple[float, ...]:
    """Return the pixel that has become this value, or () if there is none."""
    matches = levels == np.array(value, np.float32)
    return tuple(map(float, matches.argmax(axis=0))) if matches.any(axis=0).all() else ()


def _no_bytes(why: str) -> UnsupportedError:
    return UnsupportedError(
        f"no 8-bit image normalises to this pipeline's tensor, because {why}; "
        "give a scale to quantise the tensor instead"
    )

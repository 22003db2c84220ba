"""`fusegen.load`."""

from collections.abc import Sequence

from fusegen.errors import InputError, blaming
from fusegen.frontends.export import ExportOptions
from fusegen.frontends.settings import is_integer
from fusegen.ir.encoding import encode
from fusegen.lowering import Source, lower_source
from fusegen.runtime.kernel import Kernel


def load(
    source: Source,
    match: str | None = None,
    *,
    input_shape: Sequence[int] | None = None,
    dtype: str | None = None,
    layout: str | None = None,
    scale: float | None = None,
    zero_point: int = 0,
    threads: int = 1,
    portable: bool = False,
) -> Kernel:
    """Return the kernel for a model's preprocessing. The first use compiles it.

    Args:
        source: A model config, `package::config`, an exported model's folder or pipeline.json, or
            a list of MMDeploy 1.x transforms.
        match: "eval" for the tensor that the model was evaluated with, "sdk" for that of the
            unfused MMDeploy SDK. A config's default is "eval"; an export has only "sdk".
        input_shape: (width, height) of a static engine's input.
        dtype: "float32", "float16", "int8" or "uint8". The last two are quantised by `scale` and
            `zero_point`; "uint8" without a scale gives the pixels before normalisation.
        layout: "NCHW" or "NHWC".
        threads: How many threads may share one call.
        portable: Use no SIMD. The result is the same.
    """
    lowered = lower_source(source, match, ExportOptions(input_shape=_checked(input_shape)))
    with blaming(lowered.path):
        program = encode(lowered.pipeline, dtype, layout, scale, zero_point)
        return Kernel(program, threads, portable)


def _checked(shape: Sequence[int] | None) -> tuple[int, int] | None:
    match shape:
        case None:
            return None
        case (width, height) if all(is_integer(side) and side > 0 for side in shape):
            return width, height
    raise InputError(f"input_shape must be (width, height) in pixels, not {shape!r}")

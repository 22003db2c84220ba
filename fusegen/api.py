"""`fusegen.load`."""

from collections.abc import Sequence
from os import PathLike
from typing import Any

from fusegen.discover.sources import ModelConfig, read_source
from fusegen.errors import InputError, blaming
from fusegen.frontends.export import ExportOptions
from fusegen.frontends.settings import is_integer
from fusegen.ir.encoding import encode
from fusegen.lidar.lowering import lower_cloud, refuse_options
from fusegen.lidar.mmdet3d import takes_points
from fusegen.lidar.native import Device
from fusegen.lidar.voxelizer import Voxelizer
from fusegen.resolve import Source, lower_source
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
    output: str | None = None,
    order: str | None = None,
    max_voxels: int | None = None,
) -> Any:
    """Return the kernel for a model's preprocessing. The first use compiles it.

    That is a `Kernel` for images, or a `Voxelizer` for point clouds: the source decides.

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
        output: For point clouds: "voxels", "mean" or "pillars".
        order: For point clouds: "zyx" or "xyz", the order of a cell's coordinates.
        max_voxels: For point clouds: replaces the config's cap.
    """
    model = read_source(source) if isinstance(source, str | PathLike) else source
    if isinstance(model, ModelConfig) and takes_points(model):
        for_images = {
            f"match={match!r}": match not in (None, "eval"),
            "input_shape": input_shape,
            "layout": layout,
            "scale": scale,
            "zero_point": zero_point != 0,
            "threads": threads != 1,
        }
        refuse_options(for_images, "a point cloud")
        return Voxelizer(lower_cloud(model, output, order, dtype, max_voxels), Device(portable))
    refuse_options({"output": output, "order": order, "max_voxels": max_voxels}, "images")
    lowered = lower_source(model, match, ExportOptions(input_shape=_checked(input_shape)))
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

"""The IR of point cloud pipelines. Every triple is (x, y, z)."""

import math
import struct
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from fusegen.errors import InputError, UnsupportedError

Triple = tuple[float, float, float]

OUTPUTS = ("voxels", "mean", "pillars")
ORDERS = ("zyx", "xyz")
DTYPES = ("float32", "float16")
MAX_COLUMNS = 16
MAX_CELLS = 1 << 21
"""Along one axis."""
MAX_ROWS = (1 << 30) - 1


def to_float32(value: float) -> float:
    """Return the nearest float32."""
    try:
        return float(struct.unpack("<f", struct.pack("<f", value))[0])
    except OverflowError:
        return math.copysign(math.inf, value)


@dataclass(frozen=True)
class Rows:
    """A scan has `width` floats to a point, of which `columns` are used."""

    width: int
    columns: tuple[int, ...]


@dataclass(frozen=True)
class Sweeps:
    """Up to `count` earlier scans follow the key frame."""

    count: int
    rows: Rows
    time_column: int | None
    """Which of the used columns becomes the time lag."""
    remove_close: bool = False
    pad_empty: bool = False
    """If no sweeps are given, the key frame is repeated `count` times."""


@dataclass(frozen=True)
class Range:
    low: Triple
    high: Triple


@dataclass(frozen=True)
class Grid:
    range: Range
    size: Triple

    def __post_init__(self) -> None:
        if not all(to_float32(size) > 0 for size in self.size) or not all(
            0.5 <= count <= MAX_CELLS for count in self._quotients()
        ):
            raise UnsupportedError(
                f"voxel_size {list(self.size)} must cut each axis of point_cloud_range "
                f"{[*self.range.low, *self.range.high]} into 1 to {MAX_CELLS:,} cells"
            )

    def _quotients(self) -> list[float]:
        return [
            to_float32(to_float32(to_float32(high) - to_float32(low)) / to_float32(size))
            for low, high, size in zip(self.range.low, self.range.high, self.size, strict=True)
        ]

    @property
    def cells(self) -> tuple[int, ...]:
        """The cells along each axis, as mmcv computes them: in float32, rounding half up."""
        return tuple(math.floor(count + 0.5) for count in self._quotients())


@dataclass(frozen=True)
class Caps:
    points: int
    voxels: int


@dataclass(frozen=True)
class Mean:
    """The average of a voxel's first `features` columns."""

    features: int


@dataclass(frozen=True)
class Pillars:
    """The features that a pillar encoder appends to each point, from its own grid settings."""

    size: Triple
    low: Triple
    cluster: bool = True
    center: bool = True
    distance: bool = False
    legacy: bool = False
    """The offsets from the centre also overwrite x, y and z."""


@dataclass(frozen=True)
class PointPipeline:
    key: Rows
    grid: Grid
    caps: Caps | None
    """None is dynamic voxelization."""
    sweeps: Sweeps | None = None
    filter: Range | None = None
    encoder: Mean | Pillars | None = None
    sparse_encoder: Mapping[str, Any] | None = field(default=None, hash=False)
    """The config's own dict for the network that takes the voxels, if that is a sparse one."""
    pools_rois: bool = False


@dataclass(frozen=True)
class VoxelProgram:
    """A pipeline and its output options."""

    pipeline: PointPipeline
    encoder: Mean | Pillars | None = None
    order: str = "zyx"
    dtype: str = "float32"

    @property
    def output(self) -> str:
        """One of OUTPUTS, or dynamic."""
        if self.encoder:
            return "mean" if isinstance(self.encoder, Mean) else "pillars"
        return "voxels" if self.pipeline.caps else "dynamic"

    @property
    def row_shape(self) -> tuple[int, ...]:
        """The shape of `voxels`, after its first axis."""
        encoder, caps, width = self.encoder, self.pipeline.caps, len(self.pipeline.key.columns)
        if isinstance(encoder, Mean):
            return (encoder.features,)
        if encoder:
            width += 3 * encoder.cluster + 3 * encoder.center + encoder.distance
        return (caps.points, width) if caps else (width,)


def encode(
    pipeline: PointPipeline,
    output: str | None = None,
    order: str | None = None,
    dtype: str | None = None,
    max_voxels: int | None = None,
) -> VoxelProgram:
    """Return the program for these output options. The default suits MMDeploy's networks."""
    output = one_of("output", output, OUTPUTS)
    if max_voxels is not None:
        if type(max_voxels) is not int or not 0 < max_voxels <= MAX_ROWS:
            raise InputError(f"max_voxels must be from 1 to {MAX_ROWS:,}, not {max_voxels!r}")
        if not pipeline.caps:
            raise UnsupportedError("dynamic voxelization has no max_voxels to replace")
        pipeline = replace(pipeline, caps=Caps(pipeline.caps.points, max_voxels))
    encoder = None if output == "voxels" else _encoder(pipeline, output)
    order, dtype = one_of("order", order, ORDERS), one_of("dtype", dtype, DTYPES)
    return VoxelProgram(pipeline, encoder, order, dtype)


def one_of(name: str, value: str | None, choices: tuple[str, ...]) -> str:
    """Return `value` if it is a choice, and for None the first choice."""
    if value is not None and value not in choices:
        raise InputError(f"{name} must be one of {', '.join(choices)}, not {value!r}")
    return value or choices[0]


def _encoder(pipeline: PointPipeline, output: str) -> Mean | Pillars:
    own = pipeline.encoder
    if not pipeline.caps:
        raise UnsupportedError(f"dynamic voxelization gives a row for each point, not {output}")
    if output == "mean":
        return own if isinstance(own, Mean) else Mean(len(pipeline.key.columns))
    if not isinstance(own, Pillars):
        raise UnsupportedError(
            "pillars need the PillarFeatureNet or HardVFE of an mmdetection3d 1.x config; "
            "this model's output can be voxels or mean"
        )
    return own

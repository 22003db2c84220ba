"""A compiled voxel kernel, as a Python callable."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from numbers import Real
from os import PathLike
from typing import Any, NamedTuple

import numpy as np

from fusegen.errors import InputError, SourceError
from fusegen.lidar.clouds import Sweep, as_points, checked_matrix
from fusegen.lidar.emit import loadable_source
from fusegen.lidar.ir import MAX_ROWS, Rows, Sweeps, VoxelProgram
from fusegen.lidar.lowering import lower_program
from fusegen.lidar.native import (
    CLOUD,
    CPU,
    SWEEP,
    VOXELS,
    BeyondLimitsError,
    Device,
    as_array,
    as_int,
    checked_rows,
)
from fusegen.runtime.arrays import is_on_cuda
from fusegen.runtime.native import OPTIONS, OutgrownError, Prebuilt, SharedObject
from fusegen.runtime.saved import (
    Recipe,
    SavedKernel,
    checked_path,
    compiling_because,
    needing_dependencies,
)
from fusegen.runtime.torch_compile import eager

_STRUCTS = {"cloud": CLOUD, "sweep": SWEEP, "voxels": VOXELS, "options": OPTIONS}


class Dropped(NamedTuple):
    """How many points are in no voxel, by the first rule that drops each."""

    too_close: int
    filtered: int
    outside_grid: int
    over_max_voxels: int
    over_max_points: int


@dataclass(frozen=True, eq=False)
class Voxels:
    voxels: Any
    """[M, T, C] points or decorated pillars, [M, C] means, or [M, C] points if dynamic."""
    num_points: Any
    """int32 [M]. None if dynamic."""
    coors: Any
    """int32 [M, 4]: the batch index, then the cell."""
    dropped: Dropped


class VoxelCall(NamedTuple):
    """A cloud with its buffers allocated. A benchmark runs one many times."""

    run: Callable[[Device], object]
    result: Callable[[], Voxels]
    scans: list[Any]
    sweep_structs: Any
    """Only held, because `run` passes its address."""


class Voxelizer:
    """Made by `fusegen.load`. It may be called from several threads at once, and pickled."""

    def __init__(
        self, program: VoxelProgram, device: Device = CPU, saved: SavedKernel | None = None
    ) -> None:
        self.program = program
        self._device, self._saved = device, saved
        self._lowered, self._row_shape = lower_program(program), program.row_shape
        if saved:
            saved.load_or_compile("cpu", _STRUCTS, self._lowered.packed(), self._load)
        else:
            self._load(None)

    def _load(self, built: Prebuilt | None) -> None:
        self._is_saved = built is not None
        self._settings = built.numbers if built else self._lowered.packed()
        if built:
            self._binary = SharedObject(built.handle, built.sizes)
        else:
            source = loadable_source("voxels", self._device.name, self._lowered)
            self._binary = self._device.load(source)

    def __reduce__(self) -> tuple[Any, ...]:
        saved = self._saved or SavedKernel.without_libraries(self.program)
        return unpickle, (saved.manifest, saved.libraries, self._device.portable)

    def save(self, path: str | PathLike[str]) -> None:
        """Write a .fusegen file, which `fusegen.load` runs with NumPy alone."""
        target, saved = checked_path(path), self._saved
        with needing_dependencies():
            (saved if saved and self._is_saved else recipe(self.program).compile()).write(target)

    @property
    def grid_shape(self) -> tuple[int, ...]:
        """The number of cells along each axis, in the order of `coors`."""
        cells = self.program.pipeline.grid.cells
        return cells if self.program.order == "xyz" else cells[::-1]

    def centers(self, coors: Any) -> Any:
        """Return each voxel's centre as float32 (x, y, z): the points that Part-A2 pools."""
        grid = self.program.pipeline.grid
        coors = as_array(coors, "coors")
        cells = coors[:, 1:] if self.program.order == "xyz" else coors[:, :0:-1]
        size, low = np.array([grid.size, grid.range.low], np.float32)
        return (cells.astype(np.float32) + np.float32(0.5)) * size + low

    @eager
    def __call__(
        self, points: Any, sweeps: Iterable[Sweep] = (), batch_index: int = 0, *, stream: Any = None
    ) -> Voxels:
        """Return the voxels of an array [N, load_dim] or a .bin file. Sweeps go newest first.

        Points on a GPU give arrays there. The call waits for `stream`, to learn their length.
        """
        sweeps = list(sweeps)
        cloud = points, sweeps, batch_index
        if is_on_cuda(points):
            from fusegen.lidar.gpu import Gpu

            scans = points, *(sweep.points for sweep in sweeps if isinstance(sweep, Sweep))
            runtime, arrays = self._gpu_runtime, list(filter(is_on_cuda, scans))
            call = runtime, self._lowered.packed(), *cloud
            return Gpu.run(runtime, arrays, stream, lambda on: self._voxelize(on, *call))
        if stream is not None:
            raise InputError("stream is only for points on a GPU, and these are on the CPU")
        is_saved = self._is_saved
        try:
            return self._voxelize(self._device, self._binary, self._settings, *cloud)
        except (OutgrownError, BeyondLimitsError):
            if not is_saved:
                raise
        with compiling_because(SourceError("the saved binary does not take this input")):
            self._load(None)
        return self(*cloud)

    def prepare(self, points: Any, sweeps: Iterable[Sweep] = (), batch_index: int = 0) -> VoxelCall:
        cloud = points, sweeps, batch_index
        return self._prepare(self._device, self._binary, self._settings, *cloud)

    @cached_property
    def _gpu_runtime(self) -> Any:
        from fusegen.lidar.gpu import voxel_runtime

        with needing_dependencies():
            return voxel_runtime(self.program)

    def _voxelize(self, device: Device, *arguments: Any) -> Voxels:
        call = self._prepare(device, *arguments)
        call.run(device)
        return call.result()

    def _prepare(
        self,
        device: Device,
        binary: SharedObject,
        settings: bytes,
        points: Any,
        sweeps: Iterable[Sweep],
        batch_index: int,
    ) -> VoxelCall:
        pipeline = self.program.pipeline
        key = _scan_on(device, points, pipeline.key, pipeline.sweeps, "the points")
        scans, packed_sweeps = self._sweeps(device, list(sweeps))
        structs = np.frombuffer(binary.fitted(SWEEP, packed_sweeps), np.uint8).copy()
        total = sum(scan.shape[0] for scan in (key, *scans))
        if pipeline.sweeps and pipeline.sweeps.pad_empty and not scans:
            total *= 1 + pipeline.sweeps.count
        if total > MAX_ROWS:
            raise InputError(f"the cloud has {total:,} points; the limit is {MAX_ROWS:,}")
        cloud = CLOUD.pack(
            device.address(key),
            key.shape[0],
            CPU.address(structs) if scans else 0,
            len(scans),
            as_int(batch_index, "batch_index", least=0),
        )

        capacity = min(total, pipeline.caps.voxels) if pipeline.caps else total
        voxels = device.empty((capacity, *self._row_shape), self.program.dtype)
        num_points = device.empty((capacity if pipeline.caps else 0,), "int32")
        coors, counts = device.empty((capacity, 4), "int32"), device.empty((6,), "int32")
        addresses = map(device.address, (voxels, num_points, coors))
        out = VOXELS.pack(*addresses, capacity, device.address(counts))
        workspace = device.workspace(binary, "workspace", settings, cloud)

        def run(on: Device) -> None:
            on.call(binary, "run", settings, cloud, out, workspace=workspace)

        def result() -> Voxels:
            rows, *dropped = device.download(counts).tolist()
            values, kept, cells = (
                device.first_rows(a, min(rows, a.shape[0])) for a in (voxels, num_points, coors)
            )
            return Voxels(values, kept if pipeline.caps else None, cells, Dropped(*dropped))

        return VoxelCall(run, result, [key, *scans], structs)

    def _sweeps(self, device: Device, sweeps: list[Sweep]) -> tuple[list[Any], bytes]:
        """Return the points of the sweeps that are used, and the C array that describes them."""
        rule = self.program.pipeline.sweeps
        if not sweeps:
            return [], b""
        if not rule:
            raise InputError("this model's config merges no sweeps; give the key frame alone")
        scans: list[Any] = []
        structs = b""
        for index, sweep in enumerate(sweeps[: rule.count]):
            if not isinstance(sweep, Sweep):
                raise InputError(f"sweep {index} must be a Sweep, not {type(sweep).__name__}")
            if not isinstance(sweep.time_lag, Real) or not math.isfinite(sweep.time_lag):
                raise InputError(f"sweep {index}: time_lag must be seconds, not {sweep.time_lag!r}")
            scans.append(
                _scan_on(device, sweep.points, rule.rows, rule, f"the points of sweep {index}")
            )
            pose = (*checked_matrix(sweep.matrix).flat, sweep.time_lag)
            structs += SWEEP.pack(device.address(scans[-1]), scans[-1].shape[0], *pose)
        return scans, structs


def _scan_on(device: Device, points: Any, rows: Rows, sweeps: Sweeps | None, name: str) -> Any:
    if is_on_cuda(points):
        return checked_rows(device.borrow(points, ["float32"], name), rows.width, name)
    return device.upload(as_points(points, rows, sweeps, name))


def recipe(program: VoxelProgram) -> Recipe:
    """Return what a saved voxelizer is made from."""
    lowered = lower_program(program)
    sources = {"cpu": loadable_source("voxels", "cpu", lowered)}
    return Recipe(program, lowered.packed(), _STRUCTS, sources)


def unpickle(manifest: dict[str, Any], libraries: dict[str, bytes], portable: bool) -> Voxelizer:
    """Pickles name this function. They hold what a saved kernel holds, and so name no IR class."""
    saved = SavedKernel(manifest, libraries)
    return Voxelizer(saved.program(VoxelProgram), Device(portable), saved if libraries else None)

"""RoI-aware 3-D pooling, forward and backward."""

import math
from typing import Any

from fusegen.errors import InputError
from fusegen.lidar import native
from fusegen.lidar.ir import one_of
from fusegen.lidar.native import CPU, Device, as_int, as_triple, checked_rows

__all__ = ["CONVENTIONS", "MODES", "RoiCells"]

CONVENTIONS = ("mmcv", "legacy")
MODES = ("max", "avg")
_MAX_SIDE = 256


def checked_cells(out_size: Any, max_pts_per_voxel: Any) -> tuple[tuple[int, ...], int]:
    sides = as_triple(out_size, "out_size")
    if max(sides) > _MAX_SIDE:
        raise InputError(f"out_size must be at most {_MAX_SIDE}, as in mmcv, not {out_size!r}")
    return sides, as_int(max_pts_per_voxel, "max_pts_per_voxel", least=2)


class RoiCells:
    """The assignment of points to the cells of boxes. Any number of pools may share it.

    `boxes` is [N, 7] and `points` [P, 3]. As in mmcv, a cell keeps its first
    `max_pts_per_voxel` - 1 points.
    """

    def __init__(
        self,
        boxes: Any,
        points: Any,
        out_size: Any,
        max_pts_per_voxel: int = 128,
        convention: str = "mmcv",
        device: Device = CPU,
    ) -> None:
        self.out_size, self.max_pts_per_voxel = checked_cells(out_size, max_pts_per_voxel)
        self.convention = one_of("convention", convention, CONVENTIONS)
        self._device = device
        self._boxes = checked_rows(device.array(boxes, "float32", "boxes"), 7, "boxes")
        self._points = checked_rows(device.array(points, "float32", "points"), 3, "points")
        self.shape = (len(self._boxes), *self.out_size)

        binary = device.binary("pooling")
        workspace = device.workspace(binary, "assign_workspace", self._rois())
        self._rotations = device.empty((len(self._boxes), 2), "float32")
        self.starts = device.empty((math.prod(self.shape) + 1,), "int32")
        """Cell i holds the points `members[starts[i] : starts[i + 1]]`."""
        # Few boxes overlap, so a second try is rare.
        capacity = 4 * len(self._points)
        while True:
            self.members = device.empty((capacity,), "int32")
            device.call(binary, "assign", self._rois(), self._assignment(), workspace=workspace)
            if (needed := int(self.starts[-1])) <= capacity:
                break
            capacity = needed
        self.members = self.members[:needed]

    def pool(self, features: Any, mode: str = "max") -> Any:
        """Return [N, X, Y, Z, C] for features [P, C]. An empty cell gives 0."""
        return self._forward(features, one_of("mode", mode, MODES) == "avg", with_argmax=False)[0]

    def max_with_argmax(self, features: Any) -> tuple[Any, Any]:
        """Return the maxima, and the point that gave each, or -1."""
        return self._forward(features, is_average=False, with_argmax=True)

    def backward(self, gradient: Any, argmax: Any = None) -> Any:
        """Return the features' gradient: of max pooling if `argmax` is given, else of average."""
        device = self._device
        gradient = device.array(gradient, "float32", "the gradient")
        shape = tuple(gradient.shape)
        if shape[:-1] != self.shape or not shape[-1]:
            raise InputError(f"the gradient must be {[*self.shape]} by C, not {list(shape)}")
        if argmax is not None:
            argmax = device.array(argmax, "int32", "argmax")
            if tuple(argmax.shape) != shape:
                raise InputError(f"argmax must be {list(shape)}, not {list(argmax.shape)}")
        result = device.empty((len(self._points), shape[-1]), "float32")
        self._run("pool_backward", gradient, result, argmax, is_average=argmax is None)
        return result

    def _forward(self, features: Any, is_average: bool, with_argmax: bool) -> tuple[Any, Any]:
        device, count = self._device, len(self._points)
        features = device.array(features, "float32", "features")
        if features.ndim != 2 or len(features) != count or not features.shape[1]:
            raise InputError(f"features must be [{count}, C], not {list(features.shape)}")
        shape = (*self.shape, features.shape[1])
        pooled = device.empty(shape, "float32")
        argmax = device.empty(shape, "int32") if with_argmax else None
        self._run("pool", features, pooled, argmax, is_average)
        return pooled, argmax

    def _run(self, function: str, input: Any, output: Any, argmax: Any, is_average: bool) -> None:
        device = self._device
        addresses = (
            0 if each is None else device.address(each) for each in (input, output, argmax)
        )
        pooling = native.POOLING.pack(*addresses, input.shape[-1], is_average)
        device.call(device.binary("pooling"), function, self._rois(), self._assignment(), pooling)

    def _rois(self) -> bytes:
        return native.ROIS.pack(
            self._device.address(self._boxes),
            len(self._boxes),
            self._device.address(self._points),
            len(self._points),
            *self.out_size,
            self.max_pts_per_voxel,
            self.convention == "legacy",
        )

    def _assignment(self) -> bytes:
        addresses = map(self._device.address, (self._rotations, self.starts, self.members))
        return native.ASSIGNMENT.pack(*addresses, len(self.members))

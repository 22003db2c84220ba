"""RoI-aware pooling as a torch module. It needs the `torch` extra."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

from fusegen.errors import InputError, ToolError
from fusegen.lidar.ir import one_of
from fusegen.lidar.native import Device
from fusegen.lidar.pooling import CONVENTIONS, MODES, RoiCells, checked_cells
from fusegen.runtime.cuda.binary import load_for_gpus
from fusegen.runtime.native import SharedObject

try:
    import torch
except ImportError as error:
    raise ToolError("this module needs torch: pip install torch") from error

__all__ = ["RoIAwarePool3d"]


@dataclass(frozen=True)
class _Tensors(Device):
    place: torch.device = torch.device("cpu")  # noqa: RUF009 - it is immutable

    def empty(self, shape: Sequence[int], dtype: str) -> Any:
        return torch.empty(shape, dtype=getattr(torch, dtype), device=self.place)

    def array(self, thing: Any, dtype: str, name: str) -> Any:
        if not isinstance(thing, torch.Tensor) or thing.device != self.place:
            raise InputError(f"{name} must be a tensor on {self.place}, where the boxes are")
        return thing.detach().to(getattr(torch, dtype)).contiguous()

    def address(self, array: Any) -> int:
        return int(array.data_ptr())


@dataclass(frozen=True)
class _CudaTensors(_Tensors):
    name: ClassVar[str] = "cuda"

    def load(self, source: str) -> SharedObject:
        return SharedObject(load_for_gpus(source))

    def stream(self) -> int:
        return int(torch.cuda.current_stream(self.place).cuda_stream)

    def query(self, binary: SharedObject, name: str, *arguments: Any) -> None:
        with torch.cuda.device(self.place):
            super().query(binary, name, *arguments)


class _Pool(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, features: Any, cells: RoiCells, mode: str) -> Any:
        argmax = None
        if mode == "max" and ctx.needs_input_grad[0]:
            pooled, argmax = cells.max_with_argmax(features)
        else:
            pooled = cells.pool(features, mode)
        ctx.cells = cells
        ctx.save_for_backward(argmax)
        return pooled.to(features.dtype)

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, gradient: Any) -> tuple[Any, None, None]:
        return ctx.cells.backward(gradient, *ctx.saved_tensors).to(gradient.dtype), None, None


class RoIAwarePool3d(torch.nn.Module):
    """A replacement for mmcv's module that also runs on a CPU. It computes in float32."""

    def __init__(
        self,
        out_size: int | Sequence[int],
        max_pts_per_voxel: int = 128,
        mode: str = "max",
        convention: str = "mmcv",
    ) -> None:
        super().__init__()
        self.out_size, self.max_pts_per_voxel = checked_cells(out_size, max_pts_per_voxel)
        self.mode = one_of("mode", mode, MODES)
        self.convention = one_of("convention", convention, CONVENTIONS)

    def forward(self, rois: Any, pts: Any, pts_feature: Any) -> Any:
        """Return [N, X, Y, Z, C] for boxes [N, 7], points [P, 3] and their features [P, C]."""
        return self.pool(self.assign(rois, pts), pts_feature)

    def assign(self, rois: Any, pts: Any) -> RoiCells:
        """Return the assignment of points to cells, for this module and others of its size."""
        if not all(isinstance(each, torch.Tensor) for each in (rois, pts)):
            raise InputError("the boxes and the points must be tensors")
        if rois.device.type not in ("cpu", "cuda"):
            raise InputError(f"the boxes must be on a CPU or on CUDA, not on {rois.device}")
        device = (_CudaTensors if rois.is_cuda else _Tensors)(place=rois.device)
        # The backward pass may read them again, after the caller has changed its own.
        rois, pts = rois.detach().clone(), pts.detach().clone()
        return RoiCells(rois, pts, self.out_size, self.max_pts_per_voxel, self.convention, device)

    def pool(self, cells: RoiCells, pts_feature: Any) -> Any:
        """Return [N, X, Y, Z, C], pooled over an assignment from `assign`."""
        own = self.out_size, self.max_pts_per_voxel, self.convention
        if (cells.out_size, cells.max_pts_per_voxel, cells.convention) != own:
            raise InputError("these cells were assigned with another size, cap or convention")
        if not isinstance(pts_feature, torch.Tensor) or not pts_feature.is_floating_point():
            raise InputError("the features must be a tensor of floats")
        return _Pool.apply(pts_feature, cells, self.mode)

    def extra_repr(self) -> str:
        return (
            f"{self.out_size}, max_pts_per_voxel={self.max_pts_per_voxel}, mode={self.mode!r}, "
            f"convention={self.convention!r}"
        )

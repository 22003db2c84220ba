"""Exact, fused preprocessing kernels for OpenMMLab models."""

import importlib
from typing import TYPE_CHECKING, Any

from fusegen._version import __version__
from fusegen.errors import (
    FusegenError,
    InputError,
    OutputError,
    SourceError,
    ToolError,
    UnsupportedError,
)

if TYPE_CHECKING:
    from fusegen.api import load
    from fusegen.lidar.voxelizer import Voxelizer
    from fusegen.runtime.geometry import Geometry
    from fusegen.runtime.kernel import Kernel
    from fusegen.tools.bench.timer import Timer, Timing
    from fusegen.tools.macs.models import model_cost as model_cost

__all__ = [
    "FusegenError",
    "Geometry",
    "InputError",
    "Kernel",
    "OutputError",
    "SourceError",
    "Timer",
    "Timing",
    "ToolError",
    "UnsupportedError",
    "Voxelizer",
    "__version__",
    "load",
]

# Imported on first use, so that the command line starts without NumPy.
_MODULES = {
    "Timer": "tools.bench.timer",
    "Timing": "tools.bench.timer",
    "Geometry": "runtime.geometry",
    "Kernel": "runtime.kernel",
    "Voxelizer": "lidar.voxelizer",
    "load": "api",
    "model_cost": "tools.macs.models",  # Not in __all__, so that `import *` works without torch.
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_MODULES[name]}"), name)

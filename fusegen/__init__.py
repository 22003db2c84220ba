"""Exact, fused preprocessing kernels for vision models.

`load` returns a model's kernel, `build` writes it as C++ and CUDA, and `extract` writes the kernels
of many models for the MMDeploy SDK. `fuse` replaces a library's processor or transform.
`model_cost` counts a torch model's MACs, and needs torch.
"""

import importlib
from typing import TYPE_CHECKING

from fusegen._version import __version__ as __version__

# The public names, with their modules. Each is imported on first use, so that the command line and
# the config workers start without NumPy.
_PUBLIC = {
    "api": ("load", "build", "extract", "Build"),
    "drop_in": ("fuse", "fusion_report"),
    "drop_in.fusion": ("FusionReport",),
    "errors": (
        *("FusegenError", "FusegenWarning", "InputError", "OutputError"),
        *("SourceError", "ToolError", "UnsupportedError"),
    ),
    "lidar.voxelizer": ("Voxelizer",),
    "runtime.geometry": ("Geometry",),
    "runtime.kernel": ("Kernel",),
    "runtime.limits": ("Limits",),
    "sdk.extraction": ("Extraction",),
    "tools.bench.timer": ("Timer", "Timing"),
    "tools.macs": ("model_cost",),
}

if TYPE_CHECKING:  # A test keeps these equal to the table.
    from fusegen.api import Build as Build, build as build, extract as extract, load as load
    from fusegen.drop_in import fuse as fuse, fusion_report as fusion_report
    from fusegen.drop_in.fusion import FusionReport as FusionReport
    from fusegen.errors import (
        FusegenError as FusegenError,
        FusegenWarning as FusegenWarning,
        InputError as InputError,
        OutputError as OutputError,
        SourceError as SourceError,
        ToolError as ToolError,
        UnsupportedError as UnsupportedError,
    )
    from fusegen.lidar.voxelizer import Voxelizer as Voxelizer
    from fusegen.runtime.geometry import Geometry as Geometry
    from fusegen.runtime.kernel import Kernel as Kernel
    from fusegen.runtime.limits import Limits as Limits
    from fusegen.sdk.extraction import Extraction as Extraction
    from fusegen.tools.bench.timer import Timer as Timer, Timing as Timing
    from fusegen.tools.macs import model_cost as model_cost
else:  # A type checker that saw __getattr__ would accept any name.
    _MODULES = {name: module for module, names in _PUBLIC.items() for name in names}
    __all__ = ["__version__", *_MODULES]

    def __getattr__(name):
        if name not in _MODULES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(importlib.import_module(f"{__name__}.{_MODULES[name]}"), name)

    def __dir__():
        return {*__all__, *(name for name in globals() if name.startswith("__"))}

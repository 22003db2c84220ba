"""Exact, fused preprocessing kernels for OpenMMLab models."""

from fusegen._version import __version__

__all__ = ["__version__"]

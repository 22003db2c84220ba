"""Devices, small pipelines and recorded results."""

import json
import os
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

import numpy as np
import pytest

from fusegen.lidar.clouds import read_points
from fusegen.lidar.ir import Grid, PointPipeline, Range, Rows
from fusegen.lidar.native import Device
from fusegen.runtime.compiler import load_binary
from fusegen.runtime.native import SharedObject
from tests.cli.helpers import CASES
from tests.kernels.backends import NATIVE

CONFIGS = CASES / "mmdetection3d/configs"
STREET = CASES / "mmdetection3d/street.bin"


@dataclass(frozen=True)
class CudaOnHost(Device):
    """The CUDA source, with its threads run in a shuffled order."""

    name: ClassVar[str] = "cuda"

    def load(self, source):
        return SharedObject(load_binary(source, "cpu", ("-O1", f"-I{NATIVE / 'cuda_stub'}")))


on_each_device = pytest.mark.parametrize("device", [Device(), CudaOnHost()], ids=["cpu", "cuda"])


def recorded(name):
    return json.loads((Path(__file__).parent / f"recorded/{name}_derived.json").read_text())


def real_scan(pattern, width):
    """FUSEGEN_SCANS is a folder with kitti*.bin and nuscenes*.bin, whose terms keep them out."""
    folder = os.environ.get("FUSEGEN_SCANS") or pytest.skip("FUSEGEN_SCANS is not set")
    return read_points(min(Path(folder).glob(f"{pattern}*.bin")), width)


def pipeline(bounds, size, caps, **others):
    grid = Grid(Range(tuple(bounds[:3]), tuple(bounds[3:])), tuple(size))
    return PointPipeline(Rows(4, (0, 1, 2, 3)), grid, caps, **others)


def floats(values):
    return np.array(values, np.float32)


def assert_same(found, expected):
    np.testing.assert_array_equal(found, np.array(expected, found.dtype), strict=True)


def edited(folder, base, text):
    """Write a config that inherits from one of the cases."""
    path = folder / "edited.py"
    path.write_text(f"_base_ = {str(CONFIGS / f'{base}.py')!r}\n{text}\n")
    return path

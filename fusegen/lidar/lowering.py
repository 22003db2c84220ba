"""From a point cloud model's config and a user's options to its program."""

from collections.abc import Mapping

from fusegen.discover.sources import ModelConfig
from fusegen.errors import InputError, blaming
from fusegen.lidar import mmdet3d
from fusegen.lidar.ir import VoxelProgram, encode


def lower_cloud(
    config: ModelConfig,
    output: str | None = None,
    order: str | None = None,
    dtype: str | None = None,
    max_voxels: int | None = None,
) -> VoxelProgram:
    with blaming(config.path):
        return encode(mmdet3d.lower(config), output, order, dtype, max_voxels)


def refuse_options(given: Mapping[str, object], takes: str) -> None:
    """Refuse the other family's options, by name. An absent one is None or False."""
    if names := [name for name, value in given.items() if value is not None and value is not False]:
        raise InputError(f"this model takes {takes}, for which there is no {' or '.join(names)}")

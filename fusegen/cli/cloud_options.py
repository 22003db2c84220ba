"""The options for a model that takes a point cloud, and what they choose."""

from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from fusegen.cli import options, terminal
from fusegen.discover.sources import ExportedModel, ModelConfig
from fusegen.errors import blaming
from fusegen.lidar.ir import MAX_ROWS, ORDERS, OUTPUTS, VoxelProgram
from fusegen.lidar.lowering import lower_cloud, refuse_options
from fusegen.lidar.mmdet3d import takes_points

_FOR_CLOUDS = ("voxel_output", "voxel_order", "max_voxels", "scans")
# Options that mean the same for both kinds of model, and the values that a cloud allows.
_SHARED = {"source", "dtype", "as_json"}
_ALLOWED = {"match": "eval", "device": "cpu", "reference_name": "numpy", "threads": 1}


@dataclass(frozen=True)
class CloudChoice:
    model: ModelConfig
    program: VoxelProgram

    @property
    def inputs(self) -> tuple[Path, ...]:
        return self.model.inputs

    @property
    def title(self) -> str:
        return self.model.path.stem

    def report(self) -> dict[str, Any]:
        return {
            "source": str(self.model.path),
            "match": "eval",
            "dtype": self.program.dtype,
            "voxel_output": self.program.output,
            "voxel_order": self.program.order,
        }

    def show(self) -> None:
        words = "{}, a point cloud as evaluated: {dtype} {voxel_output}, {voxel_order}"
        terminal.say(words.format(self.title, **self.report()), bold=True)


def voxel_options(callback: options.Callback) -> options.Callback:
    """Add the options that `choose_cloud` reads. The command need not take them."""
    settings: dict[str, dict[str, Any]] = {
        "--max-voxels": {
            "type": click.IntRange(1, MAX_ROWS),
            "metavar": "N",
            "help": "For point clouds: the most voxels.  [default: the config's]",
        },
        "--voxel-order": {
            "type": click.Choice(ORDERS, case_sensitive=False),
            "help": "For point clouds: the order of a cell's coordinates.  [default: zyx]",
        },
        "--voxel-output": {
            "type": click.Choice(OUTPUTS, case_sensitive=False),
            "help": "For point clouds: the points, their mean, or decorated pillars.  "
            "[default: voxels]",
        },
    }
    for flag, setting in settings.items():
        callback = click.option(flag, expose_value=False, callback=_remember, **setting)(callback)
    return callback


def _remember(context: click.Context, option: click.Parameter, value: object) -> None:
    context.meta[f"fusegen.{option.name}"] = value


scans_option = click.option(
    "--points",
    "scans",
    type=options.UserPath(dir_okay=False),
    multiple=True,
    help="For point clouds: use this .bin scan. Repeatable.",
)


def choose_cloud(model: ModelConfig | ExportedModel, *usable: str) -> CloudChoice | None:
    """Return None for a model that takes images. Options for the other kind are refused.

    `usable` names the running command's own options that it heeds for a cloud.
    """
    context = click.get_current_context()
    with blaming(model.path):
        if not (isinstance(model, ModelConfig) and takes_points(model)):
            refuse_options(_given(context, _FOR_CLOUDS), "images")
            return None
        for_images = set(context.params) - {*_SHARED, *_FOR_CLOUDS, *usable}
        refuse_options(_given(context, for_images), "a point cloud")
    output, order, max_voxels = (context.meta.get(f"fusegen.{name}") for name in _FOR_CLOUDS[:3])
    dtype = context.params.get("dtype")
    return CloudChoice(model, lower_cloud(model, output, order, dtype, max_voxels))


def _given(context: click.Context, names: Collection[str]) -> dict[str, bool]:
    given = {}
    for option in context.command.params:
        name = option.name or ""
        if name in names and context.get_parameter_source(name) is ParameterSource.COMMANDLINE:
            flag = max(option.opts, key=len)
            if name in _ALLOWED:
                given[f"{flag} {context.params[name]}"] = context.params[name] != _ALLOWED[name]
            else:
                given[flag] = True
    return given

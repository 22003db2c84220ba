"""The flags for `options.Keywords`. Each arrives under the name of its keyword."""

import inspect
import textwrap
from collections.abc import Callable
from typing import Any, TypeVar

import click

from fusegen.cli import terminal
from fusegen.cli.options import UserPath, parse_size, stacked
from fusegen.cli.override_options import override_options
from fusegen.ir.encoding import DTYPES
from fusegen.lidar.ir import MAX_ROWS, ORDERS, OUTPUTS
from fusegen.resolve import Job

_SOURCES = """

    \b
    SOURCE is one of:
      an OpenMMLab config, PACKAGE::CONFIG, or a checkpoint
      an MMDeploy export: its folder or pipeline.json
      a model of transformers or timm: its folder, its JSON file, or hf://OWNER/NAME
      an Ultralytics or YOLOv5 export: its ONNX file, its folder or metadata.yaml
      a saved kernel: NAME.fusegen
"""
_Command = TypeVar("_Command", bound=Callable[..., Any])


def source_argument(command: _Command) -> _Command:
    command.__doc__ = inspect.cleandoc(command.__doc__ or "") + textwrap.dedent(_SOURCES)
    return click.argument("source", type=UserPath())(command)


match_option = click.option(
    "--match",
    type=click.Choice(["eval", "sdk"], case_sensitive=False),
    help="Equal the evaluated tensor, or the unfused SDK's.  "
    "[default: eval for a config, for an exported model what it runs]",
)
config_options = stacked(
    override_options,
    click.option(
        "--deploy-cfg",
        type=UserPath(dir_okay=False),
        help="The MMDeploy deploy config that the models are exported with.",
    ),
    click.option(
        "--input-shape",
        callback=parse_size,
        metavar="WxH",
        help="The input shape of a static engine.  [default: dynamic]",
    ),
    click.option("--static", is_flag=True, help="Take each task's usual static shape."),
    click.option(
        "--frontend",
        type=click.Choice(["builtin", "mmdeploy"], case_sensitive=False),
        default="builtin",
        show_default=True,
        help="Derive pipelines by fusegen's rules, or with an installed MMDeploy.",
    ),
)
voxel_options = stacked(
    click.option(
        "--voxel-output",
        type=click.Choice(OUTPUTS, case_sensitive=False),
        help="For point clouds: the points, their mean, or decorated pillars.  [default: voxels]",
    ),
    click.option(
        "--voxel-order",
        type=click.Choice(ORDERS, case_sensitive=False),
        help="For point clouds: the order of a cell's coordinates.  [default: zyx]",
    ),
    click.option(
        "--max-voxels",
        type=click.IntRange(1, MAX_ROWS),
        metavar="N",
        help="For point clouds: the most voxels.  [default: the config's]",
    ),
)
library_options = stacked(
    click.option(
        "--backend",
        type=click.Choice(["torchvision", "pillow"], case_sensitive=False),
        help="For transformers: which of its backends to equal.  [default: torchvision]",
    ),
    click.option(
        "--modality",
        type=click.Choice(["image", "video"], case_sensitive=False),
        help="For transformers: which processor, if the model has both.  [default: image]",
    ),
    click.option("--test-size", is_flag=True, help="For timm: take the test size and crop."),
    click.option(
        "--rect/--no-rect",
        default=None,
        help="For Ultralytics: pad only to a multiple of the stride.  [default: if it is dynamic]",
    ),
)
kernel_options = stacked(
    match_option,
    config_options,
    click.option(
        "--dtype",
        type=click.Choice(DTYPES, case_sensitive=False),
        help="The output's type. uint8 without --scale is the pixels before normalisation.  "
        "[default: the pipeline's]",
    ),
    click.option(
        "--layout",
        type=click.Choice(["nchw", "nhwc"], case_sensitive=False),
        help="The output's layout.  [default: the pipeline's]",
    ),
    click.option("--scale", type=float, help="Quantise int8 or uint8 output with this scale."),
    click.option("--zero-point", type=int, default=0, help="The zero point for --scale."),
    library_options,
    voxel_options,
)


def show_warnings(job: Job) -> Job:
    for warning in job.warnings:
        terminal.warn(warning)
    return job

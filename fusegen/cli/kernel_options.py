"""The flags for `options.Keywords`. Each arrives under the name of its keyword."""

import inspect
import textwrap
from collections.abc import Callable, Collection, Iterable
from typing import Any, TypeVar, get_args

import click

from fusegen.cli import terminal
from fusegen.cli.options import Decorator, UserPath, any_case, choice_option, parse_size, stacked
from fusegen.cli.override_options import parse_aliases, parse_cfg_options
from fusegen.ir.encoding import DTYPES
from fusegen.lidar.ir import MAX_ROWS, ORDERS, OUTPUTS
from fusegen.options import DEFAULTS, Keywords, Match, choices_of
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


def match_option(default: str) -> Decorator:
    help = f"Equal the evaluated tensor, or the unfused SDK's.  [default: {default}]"
    return choice_option("--match", get_args(Match), help)


# What a flag needs beside its keyword's type and help.
_SETTINGS: dict[str, dict[str, Any]] = {
    "cfg_options": {"multiple": True, "callback": parse_cfg_options, "metavar": "KEY=VALUE..."},
    "aliases": {"multiple": True, "callback": parse_aliases, "metavar": "NAME=STOCK"},
    "deploy_cfg": {"type": UserPath(dir_okay=False)},
    "input_shape": {"callback": parse_size, "metavar": "WxH", "show_default": "dynamic"},
    "dtype": {"type": any_case(DTYPES), "show_default": "the pipeline's"},
    "layout": {"type": any_case(["nchw", "nhwc"]), "show_default": "the pipeline's"},
    "scale": {"type": float},
    "rect": {"show_default": "if the export is dynamic"},
    "voxel_output": {"type": any_case(OUTPUTS), "show_default": OUTPUTS[0]},
    "voxel_order": {"type": any_case(ORDERS), "show_default": ORDERS[0]},
    "max_voxels": {"type": click.IntRange(1, MAX_ROWS), "metavar": "N"},
}
_SPELLINGS = {"aliases": "--alias", "rect": "--rect/--no-rect"}


def _flag(keyword: str) -> Decorator:
    kind, help = get_args(Keywords.__annotations__[keyword])
    settings = {"is_flag": kind is bool or None, "default": DEFAULTS.get(keyword), "help": help}
    if choices := choices_of(keyword):
        settings |= {"type": any_case(choices), "show_default": choices[0]}
    flag = _SPELLINGS.get(keyword, f"--{keyword.replace('_', '-')}")
    return click.option(flag, keyword, **settings | _SETTINGS.get(keyword, {}))


def flags_for(keywords: Iterable[str]) -> Decorator:
    return stacked(*map(_flag, keywords))


def kernel_options(*, without: Collection[str] = ()) -> Decorator:
    keywords = (name for name in Keywords.__annotations__ if name not in without)
    return stacked(
        match_option("eval for a config, for an export what it runs"), flags_for(keywords)
    )


def show_warnings(job: Job) -> Job:
    for warning in job.warnings:
        terminal.warn(warning)
    return job

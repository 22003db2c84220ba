"""The flags for `tools.subject.Inputs`, and what else verify, bench, cost and explain share."""

from collections.abc import Mapping
from dataclasses import fields
from pathlib import Path
from typing import Any

import click

from fusegen.cli import options, output_report, terminal
from fusegen.cli.kernel_options import show_warnings
from fusegen.errors import ToolError
from fusegen.ir.formats import DEPTHS, PixelFormat, YuvMatrix
from fusegen.ir.geometry import Box, Size, checked_box
from fusegen.options import Options
from fusegen.resolve import Job, resolve
from fusegen.runtime.cuda import driver
from fusegen.tools import harness
from fusegen.tools.cases import View
from fusegen.tools.items import USUAL_FRAMES
from fusegen.tools.subject import BUILD_LINES, Inputs, Subject
from fusegen.tools.subjects import subject_of


def open_subject(arguments: Mapping[str, Any]) -> tuple[Job, Subject]:
    """Return the kernel that a command's arguments name."""
    job = show_warnings(resolve(arguments["source"], Options.of(arguments)))
    inputs = Inputs(**{f.name: arguments[f.name] for f in fields(Inputs) if f.name in arguments})
    return job, subject_of(job, inputs)


def _parse_size(context: object, option: object, text: str | None) -> Size | None:
    size = options.parse_size(context, option, text)
    return size and Size(*size)


def _parse_sizes(context: object, option: object, values: tuple[str, ...]) -> tuple[Any, ...]:
    return tuple(_parse_size(context, option, text) for v in values for text in v.split(","))


def size_option(help: str) -> options.Decorator:
    return click.option("--size", callback=_parse_size, metavar="WxH", help=help)


def sizes_option(help: str) -> options.Decorator:
    return click.option(
        "--sizes", multiple=True, callback=_parse_sizes, metavar="WxH,...", help=help
    )


def frames_option(default: str = f"{USUAL_FRAMES}") -> options.Decorator:
    return click.option(
        "--frames",
        type=click.IntRange(1, 1 << 20),
        metavar="N",
        help=f"For clips: how many frames one has.  [default: {default}, or what the model takes]",
    )


def files_option(flag: str, help: str) -> options.Decorator:
    return click.option(flag, type=options.UserPath(dir_okay=False), multiple=True, help=help)


def _parse_box(_context: object, _option: object, value: str | None) -> Box | None:
    if value is None:
        return None
    try:
        return checked_box([float(number) for number in value.strip("()[] ").split(",")])
    except ValueError as error:
        raise click.BadParameter(f"{error}; write it as 40,20,300,360") from None


box_option = click.option(
    "--box",
    callback=_parse_box,
    metavar="X0,Y0,X1,Y1",
    help="The region to crop first, or the box that a top-down pose model looks at.",
)
format_option = options.choice_option(
    "--format", [f.name.lower() for f in PixelFormat], "The source images' format.", Inputs.format
)
_VIEWS, _MATRICES = [view.value for view in View], [each.name.lower() for each in YuvMatrix]
pixel_options = options.stacked(
    options.choice_option("--view", _VIEWS, "How the images lie in memory.", Inputs.view),
    options.choice_option("--depth", DEPTHS, "Their type, if the model keeps it.", Inputs.depth),
    options.choice_option("--matrix", _MATRICES, "The matrix of a YUV format.", Inputs.matrix),
    click.option("--full-range", is_flag=True, help="YUV levels span 0 to 255."),
    box_option,
)
points_option = files_option("--points", "For point clouds: use this .bin scan. Repeatable.")
run_options = options.stacked(
    options.choice_option("--device", ["cpu", "cuda"], "Where to run the kernel.", "cpu"),
    click.option(
        "--harness",
        type=options.UserPath(file_okay=False),
        help="Run nothing; write a C++ and CUDA program that does the same without fusegen.",
    ),
    options.force_option,
    options.json_option,
)


def require_device(device: str) -> None:
    if device == "cuda":
        try:
            driver.architectures()
        except ToolError as error:
            raise ToolError(
                f"{error}; --harness DIR writes a program to run on a machine that has a GPU"
            ) from None


def write_harness(
    subject: Subject, folder: Path, *, timed: bool, force: bool, as_json: bool
) -> None:
    changes = harness.write_harness(subject, folder, timed=timed, force=force)
    if as_json:
        terminal.print_json({"version": 1, "harness": str(folder), "build": BUILD_LINES})
        return
    output_report.show(folder, changes, verbose=False)
    terminal.say()
    terminal.say("Next, copy that folder to the machine, and in it run one of:")
    for line in BUILD_LINES.values():
        terminal.say(f"  {line} && ./harness")

"""fusegen build"""

import dataclasses
import os
from pathlib import Path
from typing import Any

import click

from fusegen.api import DEVICES, build
from fusegen.cli import options, output_report, terminal
from fusegen.cli.kernel_options import kernel_options, show_warnings, source_argument
from fusegen.emit.render import SUFFIXES
from fusegen.outputs.cmake import write_cmake_list
from fusegen.runtime.saved import SUFFIX, is_saved


@click.command(
    "build",
    epilog="""\b
Examples:
  fusegen build mmpose::body_2d_keypoint/rtmpose/coco/rtmpose-m_8xb256-420e_coco-256x192.py \\
      -o kernels --name pose
  fusegen build rtmdet-s.py -o kernels --input-shape 640x384 --dtype float16
  fusegen build rtmdet-s.py -o rtmdet.fusegen       compiled, for Python with NumPy alone
  fusegen build work_dir -o kernels --check         is the committed output up to date?
""",
)
@click.option(
    "-o",
    "--output",
    type=options.UserPath(),
    required=True,
    help="Write to this folder. Kernels with different names can share one. "
    "A name that ends in .fusegen is a saved kernel for fusegen.load instead.",
)
@click.option(
    "--name",
    help="What the files and the C functions start with.  [default: from SOURCE]",
)
@options.choice_option(
    "--device", DEVICES, "Which kernels to generate.  [default: both, but cpu for a .fusegen file]"
)
@options.choice_option(
    "--format", ["rgb", "bgr"], "For a .fusegen file: the order of a colour array with no format."
)
@source_argument
@kernel_options()
@options.check_option
@options.force_option
@click.option("-v", "--verbose", is_flag=True, help="List every file.")
@options.cmake_list_option
def command(*, check: bool, verbose: bool, cmake_list: Path | None, **arguments: Any) -> None:
    """Generate a model's preprocessing as C++ and CUDA sources with a C header, for any program.

    The sources need a C++17 compiler and no library.
    """
    if check and cmake_list:
        raise click.UsageError("--check and --cmake-list exclude each other; give one of them.")
    is_file = is_saved(arguments["output"])
    if not is_file and os.path.isfile(arguments["output"]):  # noqa: PTH113 - it never raises
        message = f"{arguments['output']} is a file; name a folder, or a {SUFFIX} file."
        raise click.BadParameter(message, param_hint="'-o' / '--output'")
    result = build(check=check, **arguments)
    show_warnings(result.job)
    if cmake_list:
        for warning in write_cmake_list(cmake_list, result.sources, result.job.inputs):
            terminal.warn(warning)

    terminal.say(str(result.job), bold=True)
    is_brief = bool(cmake_list) and not verbose  # for a build's log
    for note in result.job.assumptions if is_brief else result.job.notes:
        terminal.say(f"  Note: {note}")
    output, changes = result.output, result.changes
    if check:
        output_report.require_up_to_date(output, changes, verbose=verbose)
        return
    if is_brief:
        output_report.warn_of_edits(output, changes)
        return
    # Only a dropped device leaves a stale file, so there is no --keep to offer.
    output_report.show(output, dataclasses.replace(changes, removed=[]), verbose=verbose)
    for path in changes.removed:
        terminal.say(f"Removed {path}, which is no longer generated.")
    if is_file:
        terminal.say(f"Next, call fusegen.load({str(output)!r}). It holds native code.")
    elif not cmake_list:
        _show_next_steps(output, result.name, result.sources)


def _show_next_steps(output: Path, name: str, sources: tuple[str, ...]) -> None:
    terminal.say()
    terminal.say(f"Next, include {name}.h, call {name}_run, and compile this into your program:")
    for source in sources:
        compiler = "nvcc" if source.endswith(SUFFIXES["cuda"]) else "c++"
        line = terminal.command_line(compiler, "-std=c++17", "-O3", "-c", output / source)
        terminal.say(f"  {line}")

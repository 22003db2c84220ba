"""fusegen build"""

import dataclasses
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import click

from fusegen.cli import options, output_report, terminal
from fusegen.cli.cloud_options import CloudChoice, choose_cloud
from fusegen.cli.kernel_options import Choice, Request, kernel_options
from fusegen.emit.library import library_files
from fusegen.emit.plan import plan
from fusegen.emit.render import SUFFIXES
from fusegen.errors import blaming
from fusegen.lidar import emit as lidar
from fusegen.outputs import Changes, OutputFolder
from fusegen.outputs.cmake import write_cmake_list

_NAME = re.compile(r"(?!fusegen(_|$))[a-z][a-z0-9_]*", re.ASCII | re.IGNORECASE)
_LONGEST_NAME = 200  # with a suffix, still a file name


def default_name(title: str) -> str:
    name = re.sub(r"[^a-z0-9]+", "_", title.lower())[: _LONGEST_NAME // 2].strip("_")
    return name if _NAME.fullmatch(name) else f"model_{name}".rstrip("_")


def _check_name(_context: object, _option: object, name: str | None) -> str | None:
    if name is not None and not (_NAME.fullmatch(name) and len(name) <= _LONGEST_NAME):
        raise click.BadParameter(
            f"{name!r} must be a C identifier that starts with a letter, and not with fusegen; "
            f"try {default_name(name)}"
        )
    return name


@click.command(
    "build",
    epilog="""\b
Examples:
  fusegen build mmpose::body_2d_keypoint/rtmpose/coco/rtmpose-m_8xb256-420e_coco-256x192.py \\
      -o kernels --name pose
  fusegen build rtmdet-s.py -o kernels --input-shape 640x384 --dtype float16
  fusegen build work_dir -o kernels --check         is the committed output up to date?
""",
)
@click.option(
    "-o",
    "--output",
    type=options.UserPath(file_okay=False),
    required=True,
    help="Write to this folder. Kernels with different names can share one.",
)
@click.option(
    "--name",
    callback=_check_name,
    help="What the files and the C functions start with.  [default: from SOURCE]",
)
@options.device_option
@kernel_options
@options.check_option
@options.force_option
@click.option("-v", "--verbose", is_flag=True, help="List every file.")
@click.option("--cmake-list", type=options.UserPath(dir_okay=False), hidden=True)
def command(
    *,
    request: Request,
    output: Path,
    name: str | None,
    devices: tuple[str, ...],
    check: bool,
    force: bool,
    verbose: bool,
    cmake_list: Path | None,
) -> None:
    """Generate a model's preprocessing as C++ and CUDA sources with a C header, for any program.

    SOURCE is a model config, PACKAGE::CONFIG, or an exported model. The sources need a C++17
    compiler and no library.
    """
    if check and cmake_list:
        raise click.UsageError("--check and --cmake-list exclude each other; give one of them.")
    usable = "output", "name", "devices", "check", "force", "verbose", "cmake_list"
    choice = choose_cloud(request.model, *usable) or request.resolve()
    name = name or default_name(choice.title)
    files, manifest, headers = _generate(choice, name, devices)
    own = {path: text for path, text in files.items() if "/" not in path}
    sets = {
        OutputFolder(output, f"{name}.fusegen.json", force=force): own,
        OutputFolder(output, manifest, force=force): headers,
    }
    changes = _compare(sets) if check else _update(sets)
    sources = [path for path in own if path.endswith(tuple(SUFFIXES.values()))]
    if cmake_list:
        for warning in write_cmake_list(cmake_list, sources, choice.inputs):
            terminal.warn(warning)

    choice.show()
    for note in choice.program.pipeline.notes if isinstance(choice, Choice) else ():
        terminal.say(f"  Note: {note}")
    if check:
        output_report.require_up_to_date(output, changes, verbose=verbose)
        return
    # Only a dropped device leaves a stale file, so there is no --keep to offer.
    output_report.show(output, dataclasses.replace(changes, removed=[]), verbose=verbose)
    for path in changes.removed:
        terminal.say(f"Removed {path}, which is no longer generated.")
    if not cmake_list:
        _show_next_steps(output, name, sources)


def _generate(
    choice: Choice | CloudChoice, name: str, devices: tuple[str, ...]
) -> tuple[dict[str, str], str, dict[str, str]]:
    """Return a kernel's files, and the manifest and headers that all of its kind share.

    Those are for every device, so that one kernel's run never removes what another needs.
    """
    if isinstance(choice, CloudChoice):
        files = lidar.library_files(choice.program, name, devices)
        return files, "fusegen-lidar-headers.json", lidar.all_headers()
    with blaming(choice.model.path):
        planned = plan(choice.program)
    everything = library_files(planned, name, options.DEVICES)
    headers = {path: text for path, text in everything.items() if "/" in path}
    return library_files(planned, name, devices), "fusegen-headers.json", headers


def _compare(sets: Mapping[OutputFolder, Mapping[str, str]]) -> Changes:
    return _merged(*(folder.compare(files) for folder, files in sets.items()))


def _update(sets: Mapping[OutputFolder, Mapping[str, str]]) -> Changes:
    """A set that must refuse goes first, so that nothing is written."""
    order = sorted(sets, key=lambda folder: not folder.compare(sets[folder]).blocked)
    return _merged(*(folder.update(sets[folder]) for folder in order))


def _merged(first: Changes, second: Changes) -> Changes:
    both: dict[str, Any] = {key: value + vars(second)[key] for key, value in vars(first).items()}
    both["manifest_differs"] = first.manifest_differs or second.manifest_differs
    return Changes(**both)


def _show_next_steps(output: Path, name: str, sources: list[str]) -> None:
    terminal.say()
    terminal.say(f"Next, include {name}.h, call {name}_run, and compile this into your program:")
    for source in sources:
        compiler = "nvcc" if source.endswith(SUFFIXES["cuda"]) else "c++"
        line = terminal.command_line(compiler, "-std=c++17", "-O3", "-c", output / source)
        terminal.say(f"  {line}")

"""fusegen extract"""

from pathlib import Path
from typing import Any

import click

from fusegen.api import DEVICES, GENERATORS, extract
from fusegen.cli import options, output_report, summary, terminal
from fusegen.cli.errors import Status, fail
from fusegen.cli.kernel_options import flags_for, match_option
from fusegen.discover.identity import CODEBASES
from fusegen.errors import counted
from fusegen.options import ConfigKeywords
from fusegen.outputs.cmake import write_cmake_list


@click.command(
    "extract",
    epilog="""\b
Examples:
  fusegen extract ~/openmmlab                          every codebase in a folder
  fusegen extract ~/openmmlab --task detection --dry-run
  fusegen extract work_dir --mmdeploy ~/mmdeploy       one exported model, into a checkout
  fusegen extract mmdet::rtmdet/rtmdet_s_8xb32-300e_coco.py -o kernels --keep
  fusegen extract swin-tiny.py --match eval -o kernels the tensor that it was evaluated with
  fusegen extract configs -o kernels --check           is the committed output up to date?
""",
)
@click.argument("paths", metavar="PATH...", nargs=-1, required=True)
@click.option(
    "-o",
    "--output",
    type=options.UserPath(file_okay=False),
    help="Write to this folder.  [default: an MMDeploy checkout in PATH, else ./fusegen-out]",
)
@click.option(
    "--mmdeploy",
    type=options.UserPath(file_okay=False),
    metavar="CHECKOUT",
    help="Write to where this MMDeploy checkout's build looks for kernels.",
)
@match_option("sdk, but an enabled model gets what it names")
@options.choice_option("--device", DEVICES, "Which kernels to generate.", "both")
@click.option("--keep", is_flag=True, help="Keep the kernels of earlier runs.")
@options.force_option
@click.option("--dry-run", is_flag=True, help="List the kernels, and write no output.")
@options.check_option
@click.option("--strict", is_flag=True, help="Exit with status 3 unless every model is fused.")
@options.json_option
@click.option("-v", "--verbose", is_flag=True, help="List every model and file.")
@click.option("--all-configs", is_flag=True, help="Also take the configs that no metafile lists.")
@click.option(
    "--codebase",
    "codebases",
    multiple=True,
    metavar="NAME",
    help=f"Only this codebase: {', '.join(CODEBASES)}, or its folder's name. Repeatable.",
)
@click.option(
    "--task",
    "tasks",
    multiple=True,
    metavar="NAME",
    help="Only this task, such as detection or 'Instance Segmentation'. Repeatable.",
)
@click.option(
    "--model",
    "models",
    multiple=True,
    metavar="NAME",
    help="Only models whose name holds this text or matches this pattern. Repeatable.",
)
@flags_for(ConfigKeywords.__annotations__)
@options.choice_option(
    "--generator", GENERATORS, "Exact kernels, or the inexact ones of CVFusion's OpFuse.", "builtin"
)
@click.option(
    "--opfuse",
    type=options.UserPath(dir_okay=False),
    help="The OpFuse program.  [default: on PATH, else the checkout's]",
)
@click.option(
    "-j",
    "--jobs",
    type=click.IntRange(min=1),
    metavar="N",
    help="Load configs in at most this many processes.  [default: by the number of CPUs]",
)
@options.cmake_list_option
def command(
    *, strict: bool, as_json: bool, verbose: bool, cmake_list: Path | None, **arguments: Any
) -> None:
    """Generate kernels for the MMDeploy SDK's build: one for each distinct pipeline.

    A PATH is a folder of codebases, a codebase, a metafile, a model config, a checkpoint, an
    exported model's folder, or PACKAGE::CONFIG. Configs are Python and are run: name only those
    that you trust.

    The output ends up holding this run's kernels alone. Those of earlier runs are removed unless
    you pass --keep. Files that fusegen did not write are never touched.
    """
    match, check = arguments.pop("match") or "sdk", arguments["check"]
    if cmake_list and (arguments["dry_run"] or check):
        flag = "--dry-run" if arguments["dry_run"] else "--check"
        raise click.UsageError(f"{flag} and --cmake-list exclude each other; give one of them.")
    with terminal.progress("Reading models") as progress:
        result = extract(match=match, progress=progress, **arguments)
    unwatched = write_cmake_list(cmake_list, result.sources, result.inputs) if cmake_list else []
    respell, brief = summary.as_typed(arguments["paths"]), bool(cmake_list) and not verbose
    for warning in (*result.warnings, *unwatched):
        terminal.warn(respell(warning))

    if as_json:
        terminal.print_json(result.report())
    else:
        summary.show(result, respell, verbose=verbose, brief=brief)
    if check and result.stale:
        paths = ", ".join(respell(str(each.model.path)) for each in result.stale)
        fail(f"the stamp is out of date; run fusegen enable again on {paths}", Status.CHECK_FAILED)
    if result.changes and brief:
        output_report.warn_of_edits(result.output, result.changes)
    elif result.changes:
        show = output_report.require_up_to_date if check else output_report.show
        show(result.output, result.changes, verbose=verbose, as_json=as_json)
    if strict and result.refused:
        count = counted(len(result.refused), "model")
        fail(f"{count} cannot be fused, and --strict is set", Status.NOT_FUSED)
    if result.kernels and not (as_json or check or cmake_list):
        summary.show_next_steps(result, respell, match)

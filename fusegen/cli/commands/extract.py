"""fusegen extract"""

from collections.abc import Iterator
from pathlib import Path

import click

from fusegen.cli import options, output_report, summary, terminal
from fusegen.cli.errors import Status, fail
from fusegen.discover import files
from fusegen.discover.identity import CODEBASES
from fusegen.emit.render import SUFFIXES
from fusegen.errors import OutputError
from fusegen.frontends.export import ExportOptions
from fusegen.outputs import OutputFolder
from fusegen.outputs.cmake import write_cmake_list
from fusegen.sdk.checkout import Checkout, find_checkouts, open_checkout
from fusegen.sdk.extraction import extract
from fusegen.sdk.opfuse import OpFuseGenerator, find_opfuse
from fusegen.sdk.selection import BuiltinGenerator, Generator
from fusegen.survey import Filters, survey

DEFAULT_OUTPUT = Path("fusegen-out")

_EXCLUSIVE = (
    ("output", "mmdeploy"),
    ("dry_run", "check"),
    ("dry_run", "cmake_list"),
    ("check", "cmake_list"),
)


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
@click.option(
    "--match",
    type=click.Choice(["eval", "sdk"], case_sensitive=False),
    default="sdk",
    show_default=True,
    help="Equal the evaluated tensor, or the unfused SDK's. An enabled model gets what it names.",
)
@options.device_option
@click.option("--keep", is_flag=True, help="Keep the kernels of earlier runs.")
@options.force_option
@click.option("--dry-run", is_flag=True, help="List the kernels, and write no output.")
@options.check_option
@click.option("--strict", is_flag=True, help="Exit with status 3 unless every model is fused.")
@options.json_option
@click.option("-v", "--verbose", is_flag=True, help="List every model and file.")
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
    "names",
    multiple=True,
    metavar="NAME",
    help="Only models whose name holds this text or matches this pattern. Repeatable.",
)
@options.export_options
@click.option(
    "--generator",
    type=click.Choice(["builtin", "opfuse"], case_sensitive=False),
    default="builtin",
    show_default=True,
    help="Generate exact kernels, or wrap the inexact ones of CVFusion's OpFuse.",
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
@click.option("--cmake-list", type=options.UserPath(dir_okay=False), hidden=True)
def command(
    *,
    paths: tuple[str, ...],
    output: Path | None,
    mmdeploy: Path | None,
    match: str,
    devices: tuple[str, ...],
    keep: bool,
    force: bool,
    dry_run: bool,
    check: bool,
    strict: bool,
    as_json: bool,
    verbose: bool,
    codebases: tuple[str, ...],
    tasks: tuple[str, ...],
    names: tuple[str, ...],
    export: ExportOptions,
    generator: str,
    opfuse: Path | None,
    jobs: int | None,
    cmake_list: Path | None,
) -> None:
    """Generate kernels for the MMDeploy SDK's build: one for each distinct pipeline.

    A PATH is a folder of codebases, a codebase, a metafile, a model config, an exported model's
    folder, or PACKAGE::CONFIG. Configs are Python and are run: name only those that you trust.

    The output ends up holding this run's kernels alone. Those of earlier runs are removed unless
    you pass --keep. Files that fusegen did not write are never touched.
    """
    _refuse_contradictions(click.get_current_context())
    roots = [files.absolute(path) for path in paths]
    checkouts = [open_checkout(mmdeploy)] if mmdeploy else find_checkouts(roots)
    checkout = None if output or dry_run else _only(checkouts)
    root = output or (checkout.kernels if checkout else DEFAULT_OUTPUT)

    chosen: Generator = BuiltinGenerator(devices)
    program = None
    if generator == "opfuse":
        program = None if dry_run else find_opfuse(opfuse, checkouts)
        chosen = OpFuseGenerator(devices, program)

    with terminal.progress("Reading models") as progress:
        found = survey(paths, export, Filters(codebases, tasks, names), jobs, progress)
    extraction = extract(found.models, chosen, export if match == "eval" else None)
    for warning in (*found.warnings, *extraction.warnings()):
        terminal.warn(warning)

    changes = None
    if not dry_run:
        folder = OutputFolder(root, keep=keep, force=force)
        generated = extraction.files()
        changes = folder.compare(generated) if check else folder.update(generated)
        if cmake_list:
            sources = [name for name in generated if name.endswith(tuple(SUFFIXES.values()))]
            inputs = [*found.inputs, *extraction.inputs, *_folders_between(roots, found.inputs)]
            inputs += [program] if program else []
            for warning in write_cmake_list(cmake_list, sources, inputs):
                terminal.warn(warning)

    if as_json:
        terminal.print_json(extraction.report())
    else:
        summary.show(extraction, verbose=verbose)
    if changes and check:
        output_report.require_up_to_date(root, changes, verbose=verbose, aside=as_json)
    elif changes:
        output_report.show(root, changes, verbose=verbose, aside=as_json)
    if strict and extraction.refused:
        count = terminal.counted(len(extraction.refused), "model")
        fail(f"{count} cannot be fused, and --strict is set", Status.NOT_FUSED)
    if extraction.kernels and not (as_json or check or cmake_list):
        summary.show_next_steps(extraction, None if dry_run else checkout or root, match)


def _refuse_contradictions(context: click.Context) -> None:
    given = context.params
    for pair in _EXCLUSIVE:
        if all(given[name] for name in pair):
            first, second = (f"--{name.replace('_', '-')}" for name in pair)
            raise click.UsageError(f"{first} and {second} exclude each other; give one of them.")
    if given["match"] == "eval" and given["generator"] == "opfuse":
        raise click.UsageError("OpFuse cannot --match eval; leave out --generator.")
    if given["opfuse"] and given["generator"] != "opfuse":
        raise click.UsageError("--opfuse has no effect without --generator opfuse.")


def _only(checkouts: list[Checkout]) -> Checkout | None:
    if len(checkouts) > 1:
        raise OutputError(
            f"found several MMDeploy checkouts ({', '.join(str(c.root) for c in checkouts)}); "
            "choose one with --mmdeploy, or write elsewhere with -o"
        )
    return checkouts[0] if checkouts else None


def _folders_between(roots: list[Path], inputs: tuple[Path, ...]) -> Iterator[Path]:
    """Yield the folders that change when a model is added beside the known ones."""
    for folder in {folder for path in inputs for folder in path.parents}:
        if any(folder.is_relative_to(root) for root in roots):
            yield folder

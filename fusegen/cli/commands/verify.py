"""fusegen verify"""

from pathlib import Path
from typing import Any

import click

from fusegen.cli import options, terminal, tool_options
from fusegen.cli.errors import Status, fail
from fusegen.cli.kernel_options import kernel_options, source_argument
from fusegen.errors import counted
from fusegen.resolve import ImageJob
from fusegen.tools.subject import Inputs, Subject
from fusegen.tools.verify.run import DEFAULT_COUNT, Verification, verify


@click.command(
    "verify",
    epilog="""\b
Examples:
  fusegen verify mmdet::rtmdet/rtmdet_s_8xb32-300e_coco.py
  fusegen verify swin-tiny.py --reference mmcv --image cat.jpg
  fusegen verify work_dir --count 500 --seed 7
  fusegen verify rtmpose-m.py --harness check      a program for a board with no Python
""",
)
@source_argument
@kernel_options()
@options.choice_option(
    "--reference",
    ["numpy", "libraries", "mmcv", "original"],
    "fusegen's own, real OpenCV and Pillow, or the config's transforms run by real mmcv. "
    "original is the model's own library: mmcv, transformers, timm or Ultralytics.",
    Inputs.reference,
)
@click.option(
    "--count",
    type=click.IntRange(1, 100_000),
    metavar="N",
    help=f"Try N synthetic inputs.  [default: {DEFAULT_COUNT}, or none with inputs of your own]",
)
@tool_options.sizes_option("Try images of these sizes, in every format.")
@tool_options.files_option("--image", "Try this image. Needs OpenCV. Repeatable.")
@tool_options.frames_option("several lengths")
@tool_options.points_option
@click.option("--seed", type=int, default=0, show_default=True, help="Of the synthetic inputs.")
@tool_options.run_options
def command(
    *, device: str, harness: Path | None, force: bool, as_json: bool, **arguments: Any
) -> None:
    """Compile a model's kernel, and compare it with a reference bit for bit.

    Where the reference refuses an input, the kernel must too. The exit status is 4 if they differ,
    or if nothing could be compared.
    """
    if harness and arguments["image"]:
        raise click.UsageError("a harness generates its own images; leave out --image.")
    job, subject = tool_options.open_subject(arguments)
    if isinstance(job, ImageJob) and job.stamp.is_guess:
        fail(
            f"{job.model.path}: the kernel that this model runs is unknown, as the warning says",
            Status.CHECK_FAILED,
        )
    if harness:
        tool_options.write_harness(subject, harness, timed=False, force=force, as_json=as_json)
        return
    tool_options.require_device(device)
    with terminal.progress("Comparing") as progress:
        result = verify(subject, device, progress)
    for caveat in result.reference.caveats:
        terminal.warn(caveat)
    if as_json:
        terminal.print_json({**job.report(), "seed": arguments["seed"], **result.report()})
    else:
        terminal.say(str(job), bold=True)
        _show(result, subject)
    if result.differences:
        first = result.differences[0]
        fail(f"the kernel differs from {result.reference.name}: {first}", Status.CHECK_FAILED)
    if not result.passed:
        why = "every result is empty"
        if not result.compared and result.refused:
            why = f"the reference refuses every input; {result.refused[0][1]}"
        fail(f"nothing was compared: {why}", Status.CHECK_FAILED)


def _show(result: Verification, subject: Subject) -> None:
    lines = {}
    if result.compared:
        batch = ", and a batch" if result.batches else ""
        lines["Inputs"] = counted(len(result.compared), result.unit) + batch
        lines |= subject.describe(result.compared)
    if result.others:
        lines["Also"] = ", ".join(result.others)
    if refused := result.refused:
        examples = f"{refused[0][0]}{' and others' if refused[1:] else ''}"
        count = counted(len(refused), "input")
        lines["Refused"] = f"{count} that the reference cannot take: {examples}"
    for label, text in (lines | {"Reference": result.reference.name}).items():
        terminal.say(f"  {label:<9}  {text}")
    terminal.say()
    if not (result.compared or result.differences):
        return
    width = max(map(len, result.back_ends))
    for name in result.back_ends:
        wrong = sum(difference.back_end == name for difference in result.differences)
        outcome = f"DIFFERS on {counted(wrong, 'input')}" if wrong else "equal"
        terminal.say(f"  {name:<{width}}  {outcome}")
    if result.passed:
        terminal.say()
        terminal.say(f"Exact: all {result.values:,} values are equal, bit for bit.", bold=True)

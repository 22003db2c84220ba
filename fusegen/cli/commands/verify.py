"""fusegen verify"""

from pathlib import Path

import click

from fusegen.cli import clouds, harness_options, options, terminal
from fusegen.cli.cloud_options import choose_cloud, scans_option
from fusegen.cli.errors import Status, fail
from fusegen.cli.kernel_options import Choice, Request, kernel_options
from fusegen.discover.sources import ModelConfig
from fusegen.emit.plan import plan
from fusegen.errors import UnsupportedError, blaming
from fusegen.ir.geometry import Size
from fusegen.ir.pipeline import PixelFormat
from fusegen.tools.bench.harness import harness_files
from fusegen.tools.explain.picture import read_photo
from fusegen.tools.verify import cases as make
from fusegen.tools.verify import openmmlab, references
from fusegen.tools.verify.comparison import Verdict, back_ends, verify
from fusegen.tools.verify.references import Reference

_USUAL_COUNT = 30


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
@kernel_options
@click.option(
    "--reference",
    "reference_name",
    type=click.Choice(["numpy", "libraries", "mmcv"], case_sensitive=False),
    default="numpy",
    show_default=True,
    help="fusegen's own, real OpenCV and Pillow, or the config's transforms run by real mmcv.",
)
@harness_options.device_option
@click.option(
    "--count",
    type=click.IntRange(1, 100_000),
    metavar="N",
    help=f"Try N made-up images.  [default: {_USUAL_COUNT}, or none with --sizes or --image]",
)
@harness_options.sizes_option("Try images of these sizes, in every format.")
@click.option(
    "--image",
    "images",
    type=options.UserPath(dir_okay=False),
    multiple=True,
    help="Try this image. Needs OpenCV. Repeatable.",
)
@scans_option
@click.option("--seed", type=int, default=0, show_default=True, help="Of the made-up images.")
@harness_options.harness_option
@options.force_option
@options.json_option
def command(
    *,
    request: Request,
    reference_name: str,
    device: str,
    count: int | None,
    sizes: tuple[Size, ...],
    images: tuple[Path, ...],
    scans: tuple[Path, ...],
    seed: int,
    harness: Path | None,
    force: bool,
    as_json: bool,
) -> None:
    """Compile a model's kernel, and hold it against a reference bit for bit.

    Where the reference refuses an input, the kernel must too. The exit status is 4 if they differ,
    or if nothing could be compared.
    """
    if harness and images:
        raise click.UsageError("a harness makes up its own images; leave out --image.")
    if cloud := choose_cloud(request.model, "count", "seed"):
        clouds.verify(cloud, scans, count or (0 if scans else _USUAL_COUNT), seed, as_json=as_json)
        return
    if not harness:
        harness_options.require_device(device)
    choice = request.resolve()
    with blaming(choice.model.path):
        planned = plan(choice.program)
    reference = _reference(reference_name, choice)
    for caveat in reference.caveats:
        terminal.warn(caveat)
    cases = [case for path in images for case in make.of_photo(planned, read_photo(path), seed)]
    cases += make.of_sizes(planned, sizes, seed)
    cases += make.made_up(planned, count or (0 if cases else _USUAL_COUNT), seed)
    if harness:
        files = harness_files(planned, cases, reference, [])
        harness_options.write_harness(harness, files, force=force, as_json=as_json)
        return

    with terminal.progress("Comparing") as progress:
        ends = back_ends(choice.program, device)
        verdict = verify(choice.program, cases, reference, ends, progress)
    if as_json:
        about = {"reference": reference.words, "caveats": reference.caveats, "seed": seed}
        terminal.print_json({"version": 1, **choice.report(), **about, **verdict.report()})
    else:
        choice.show()
        _show(verdict, reference)
    if verdict.differences:
        fail(
            f"the kernel differs from {reference.words}: {verdict.differences[0]}",
            Status.CHECK_FAILED,
        )
    if not verdict.passed:
        why = f": the reference refuses every input; {verdict.refused[0][1]}" if cases else ""
        fail(f"nothing was compared{why}", Status.CHECK_FAILED)


def _reference(name: str, choice: Choice) -> Reference:
    pipeline, evaluated = choice.program.pipeline, choice.lowered.pipeline
    if name != "mmcv":
        return (references.in_numpy if name == "numpy" else references.in_libraries)(pipeline)
    export, model = choice.request.export, choice.model
    is_refitted = export.input_shape or export.static or evaluated.is_float > pipeline.is_float
    if choice.lowered.match != "eval" or is_refitted or not isinstance(model, ModelConfig):
        raise UnsupportedError(
            "mmcv gives only a config's evaluated tensor: not the SDK's, a static shape or the "
            "pixels before normalisation; use --reference libraries",
            model.path,
        )
    return openmmlab.in_mmcv(model, pipeline)


def _show(verdict: Verdict, reference: Reference) -> None:
    if verdict.compared:
        sizes = sorted((case.size for case in verdict.compared), key=lambda s: s.width * s.height)
        used = {case.format for case in verdict.compared}
        boxes = sum(case.box is not None for case in verdict.compared)
        words = [
            terminal.counted(len(sizes), "image"),
            str(sizes[0]) if sizes[0] == sizes[-1] else f"from {sizes[0]} to {sizes[-1]}",
            *([f"{boxes} with a box"] if boxes else []),
            *(["and a batch"] if verdict.batches else []),
        ]
        terminal.say(f"  Inputs     {', '.join(words)}")
        terminal.say(f"  Formats    {', '.join(f.name for f in PixelFormat if f in used)}")
    if verdict.refused:
        count = terminal.counted(len(verdict.refused), "input")
        terminal.say(
            f"  Refused    {count} that the reference cannot take: {verdict.refused[0][0]}"
            + (" and others" if verdict.refused[1:] else "")
        )
    terminal.say(f"  Reference  {reference.words}")
    terminal.say()
    if not (verdict.compared or verdict.differences):
        return
    width = max(map(len, verdict.back_ends))
    for name in verdict.back_ends:
        wrong = sum(difference.back_end == name for difference in verdict.differences)
        outcome = f"DIFFERS on {terminal.counted(wrong, 'input')}" if wrong else "equal"
        terminal.say(f"  {name:<{width}}  {outcome}")
    if verdict.passed:
        terminal.say()
        terminal.say(f"Exact: all {verdict.values:,} values are equal, bit for bit.", bold=True)

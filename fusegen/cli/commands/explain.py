"""fusegen explain"""

import shutil
import textwrap
from pathlib import Path
from typing import Any

import click

from fusegen.cli import options, terminal, tool_options
from fusegen.cli.kernel_options import kernel_options, source_argument
from fusegen.errors import OutputError
from fusegen.outputs.atomic import write_if_changed
from fusegen.tools.explain import Explanation, picture
from fusegen.tools.explain.comparison import Comparison, Measurement
from fusegen.tools.explain.samples import Sample
from fusegen.tools.images import EXPLAIN_SIZE

_WIDEST_TEXT = 100


@click.command(
    "explain",
    epilog="""\b
Examples:
  fusegen explain mmpretrain::resnet/resnet50_8xb32_in1k.py
  fusegen explain rtmpose-m.py --image person.jpg --box 40,20,300,360 -o both.png
  fusegen explain work_dir/rtmdet --size 1920x1080
""",
)
@source_argument
@kernel_options(without=["dtype", "layout", "scale", "zero_point"])
@tool_options.size_option(f"Measure on a synthetic image of this size.  [default: {EXPLAIN_SIZE}]")
@tool_options.files_option(
    "--image", "Measure on this image, and draw the tensors or the tiles. Needs OpenCV."
)
@tool_options.box_option
@tool_options.frames_option()
@click.option(
    "-o",
    "--output",
    type=options.UserPath(dir_okay=False),
    help="The PNG file to draw in.  [default: IMAGE's name with -explained.png, here]",
)
@options.json_option
def command(*, output: Path | None, as_json: bool, **arguments: Any) -> None:
    """Print a model's preprocessing, and how the SDK's tensor differs from the evaluated one.

    Each difference is measured alone. With a static input shape, the SDK is compared with the
    evaluated preprocessing fitted to that shape.
    """
    images = arguments["image"]
    if images and arguments["size"]:
        raise click.UsageError("--image has its own size; leave out --size")
    if len(images) > 1:
        raise click.UsageError("it measures one image; give --image once")
    if output and output.suffix.lower() != ".png":
        raise click.UsageError(f"the picture is a PNG file; name it {output.stem}.png")
    job, subject = tool_options.open_subject(arguments)
    explanation = subject.explain()
    for image in images:
        output = output or Path(f"{image.stem}-explained.png")
        if output.exists() and output.samefile(image):
            raise OutputError("this is the image itself; give -o another name", output)
    if output:
        if not explanation.sample:
            raise OutputError("this model takes no image, so there is nothing to draw", output)
        write_if_changed(output, picture.draw(explanation.pipelines, explanation.sample))
    if as_json:
        terminal.print_json(
            job.report() | explanation.report() | {"picture": output and str(output)}
        )
        return
    terminal.say(str(job), bold=True)
    _print(explanation)
    if output:
        terminal.say()
        terminal.say(f"Drew {output}")


def _print(explanation: Explanation) -> None:
    for row in explanation.plan:
        size = f"  {row.size!s:>11}" if row.size else ""
        _paragraph(row.words, f"{size}  {row.step:<9}  ")
    terminal.say()
    if explanation.comparison and explanation.sample:
        _print_comparison(explanation.comparison, explanation.sample)
    elif explanation.obstacle:
        _paragraph(f"{explanation.obstacle}.")
    elif explanation.alternatives:
        terminal.say("How others differ, in 8-bit levels", bold=True)
        for each in explanation.alternatives:
            _paragraph(f"{each.words}: {_in_words(each.effect)}.", "  - ")
    else:
        terminal.say("The library resizes with OpenCV, if at all, and has no other backend.")
    if explanation.notes:
        terminal.say()
        terminal.say("Notes", bold=True)
        for note in explanation.notes:
            _paragraph(note, "  - ")


def _print_comparison(comparison: Comparison, sample: Sample) -> None:
    if not comparison.differences:
        terminal.say("The SDK gives the evaluated tensor, bit for bit.")
        return
    subject = "a synthetic image" if sample.photo is None else "the image"
    terminal.say(f"How the SDK differs, measured on {subject} in 8-bit levels", bold=True)
    for number, difference in enumerate(comparison.differences, 1):
        _paragraph(difference.words, f"  {number}. ")
        if effect := difference.effect:
            elsewhere = f"Nothing at {sample.size}, but on a synthetic {effect.source} image"
            lead = "Alone" if effect.source == sample.size else elsewhere
            _paragraph(f"{lead}: {_in_words(effect)}.", "     ")
    _paragraph(f"All together: {_in_words(comparison.total)}.", "  ")


def _in_words(effect: Measurement) -> str:
    values = "no value differs"
    if effect.share:
        share = f"{effect.share:.0%}" if effect.share >= 0.01 else "under 1%"
        values = f"{share} of values differ, by up to {effect.largest:.3g} (mean {effect.mean:.2g})"
    if effect.result == effect.evaluated:
        return values
    return f"the tensor is {effect.result}, not {effect.evaluated}; where they overlap, {values}"


def _paragraph(text: str, lead: str = "") -> None:
    width = max(min(shutil.get_terminal_size((_WIDEST_TEXT, 0)).columns, _WIDEST_TEXT), 50)
    indent = " " * len(lead)
    for line in textwrap.wrap(text, width, initial_indent=lead, subsequent_indent=indent):
        terminal.say(line)

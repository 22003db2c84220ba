"""fusegen explain"""

import shutil
import textwrap
from pathlib import Path

import click

from fusegen.cli import clouds, options, terminal
from fusegen.cli.cloud_options import choose_cloud, voxel_options
from fusegen.discover.sources import read_source
from fusegen.errors import OutputError
from fusegen.frontends.export import ExportOptions
from fusegen.ir.geometry import Box, Size, checked_box
from fusegen.outputs.atomic import write_if_changed
from fusegen.tools.explain import Explanation, Match, explain, picture
from fusegen.tools.explain.comparison import Comparison, Measurement
from fusegen.tools.explain.samples import Sample

_USUAL_SIZE = 500, 375
_WIDEST_TEXT = 100


def _parse_box(_context: object, _option: object, value: str | None) -> Box | None:
    if value is None:
        return None
    try:
        return checked_box([float(number) for number in value.strip("()[] ").split(",")])
    except ValueError as error:
        raise click.BadParameter(f"{error}; write it as 40,20,300,360") from None


@click.command(
    "explain",
    epilog="""\b
Examples:
  fusegen explain mmpretrain::resnet/resnet50_8xb32_in1k.py
  fusegen explain rtmpose-m.py --image person.jpg --box 40,20,300,360 -o both.png
  fusegen explain work_dir/rtmdet --size 1920x1080
""",
)
@click.argument("source", type=options.UserPath())
@click.option(
    "--match",
    type=click.Choice(["eval", "sdk"], case_sensitive=False),
    help="Whose plan to print.  [default: eval for a config, sdk for an exported model]",
)
@click.option(
    "--size",
    callback=options.parse_size,
    metavar="WxH",
    help="Measure on a made-up image of this size.  [default: 500x375]",
)
@click.option(
    "--image",
    type=options.UserPath(dir_okay=False),
    help="Measure on this image, and draw both tensors and their difference. Needs OpenCV.",
)
@click.option(
    "--box",
    callback=_parse_box,
    metavar="X0,Y0,X1,Y1",
    help="The box that a top-down pose model looks at.  [default: the whole image]",
)
@click.option(
    "-o",
    "--output",
    type=options.UserPath(dir_okay=False),
    help="The PNG file to draw in.  [default: IMAGE's name with -explained.png, here]",
)
@voxel_options
@options.json_option
@options.export_options
def command(
    source: Path,
    match: Match | None,
    size: tuple[int, int] | None,
    image: Path | None,
    box: Box | None,
    output: Path | None,
    as_json: bool,
    export: ExportOptions,
) -> None:
    """Print a model's preprocessing, and how the SDK's tensor differs from the evaluated one.

    Each difference is measured alone. With a static input shape, the SDK is compared with the
    evaluated preprocessing fitted to that shape.
    """
    if image and size:
        raise click.UsageError("--image brings its own size; leave out --size")
    if output and output.suffix.lower() != ".png":
        raise click.UsageError(f"the picture is a PNG file; name it {output.stem}.png")
    model = read_source(source)
    if cloud := choose_cloud(model):
        clouds.explain(cloud, as_json=as_json)
        return
    if image:
        photo = picture.read_photo(image)
        sample = Sample(Size(*photo.shape[1::-1]), box, photo)
        output = output or Path(f"{image.stem}-explained.png")
        if output.exists() and output.samefile(image):
            raise OutputError("this is the image itself; give -o another name", output)
    else:
        sample = Sample(Size(*(size or _USUAL_SIZE)), box)

    explanation = explain(model, sample, match, export)
    if output:
        write_if_changed(output, picture.draw(explanation.pipelines, sample))
    if as_json:
        terminal.print_json(explanation.report() | {"picture": output and str(output)})
        return
    _print(explanation)
    if output:
        terminal.say()
        terminal.say(f"Drew {output}")


def _print(explanation: Explanation) -> None:
    whose = "as evaluated" if explanation.match == "eval" else "as the SDK runs it"
    terminal.say(f"{explanation.path.name}, {whose}", bold=True)
    for row in explanation.plan:
        _paragraph(row.words, f"  {row.size!s:>11}  {row.step:<9}  ")
    terminal.say()
    if explanation.comparison:
        _print_comparison(explanation.comparison, explanation.sample)
    else:
        _paragraph(f"{explanation.obstacle}.")
    if explanation.notes:
        terminal.say()
        terminal.say("Notes", bold=True)
        for note in explanation.notes:
            _paragraph(note, "  - ")


def _print_comparison(comparison: Comparison, sample: Sample) -> None:
    if not comparison.differences:
        terminal.say("The SDK gives the evaluated tensor, bit for bit.")
        return
    subject = "a made-up image" if sample.photo is None else "the image"
    terminal.say(f"How the SDK differs, measured on {subject} in 8-bit levels", bold=True)
    for number, difference in enumerate(comparison.differences, 1):
        _paragraph(difference.words, f"  {number}. ")
        if effect := difference.effect:
            elsewhere = f"Nothing at {sample.size}, but on a made-up {effect.source} image"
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

"""Options that the commands which time and count share."""

import click

from fusegen.ir.pipeline import PixelFormat

format_option = click.option(
    "--format",
    type=click.Choice([format.name.lower() for format in PixelFormat], case_sensitive=False),
    default="bgr",
    show_default=True,
    help="The source images' format.",
)
samples_option = click.option(
    "--samples",
    type=click.IntRange(1, 100_000),
    default=15,
    metavar="N",
    show_default=True,
    help="How many times to measure each.",
)

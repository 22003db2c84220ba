"""What `verify` and `bench` share: where the kernel runs, on what sizes, and --harness."""

from collections.abc import Callable, Mapping
from pathlib import Path

import click

from fusegen.cli import options, output_report, terminal
from fusegen.errors import ToolError
from fusegen.ir.geometry import Size
from fusegen.outputs import OutputFolder
from fusegen.runtime.cuda import driver
from fusegen.tools.bench.harness import BUILD_LINES


def _parse_sizes(context: object, option: object, values: tuple[str, ...]) -> tuple[Size, ...]:
    sizes = (options.parse_size(context, option, text) for v in values for text in v.split(","))
    return tuple(Size(*size) for size in sizes if size)


def sizes_option(help: str) -> Callable[[options.Callback], options.Callback]:
    return click.option(
        "--sizes", multiple=True, callback=_parse_sizes, metavar="WxH,...", help=help
    )


device_option = click.option(
    "--device",
    type=click.Choice(options.DEVICES, case_sensitive=False),
    default="cpu",
    show_default=True,
    help="Where to run the kernel.",
)
harness_option = click.option(
    "--harness",
    type=options.UserPath(file_okay=False),
    help="Run nothing; write a C++ and CUDA program that does the same without fusegen.",
)


def require_device(device: str) -> None:
    if device == "cuda":
        try:
            driver.architectures()
        except ToolError as error:
            raise ToolError(
                f"{error}; --harness DIR writes a program to run on a machine that has a GPU"
            ) from None


def write_harness(folder: Path, files: Mapping[str, str], *, force: bool, as_json: bool) -> None:
    changes = OutputFolder(folder, "fusegen-harness.json", force=force).update(files)
    if as_json:
        terminal.print_json({"version": 1, "harness": str(folder), "build": BUILD_LINES})
        return
    output_report.show(folder, changes, verbose=False)
    terminal.say()
    terminal.say("Next, copy that folder to the machine, and in it run one of:")
    for line in BUILD_LINES.values():
        terminal.say(f"  {line} && ./harness")

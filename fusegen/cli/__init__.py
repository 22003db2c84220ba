"""The command line: a thin layer over the library, one module a command."""

import gc
import importlib
import os
import re
from typing import Any

try:
    import click
except ModuleNotFoundError:
    raise SystemExit(
        "fusegen: click is not installed. Without its dependencies fusegen only runs .fusegen "
        "files from Python; for the command, install it again without --no-deps"
    ) from None

from fusegen._version import __version__
from fusegen.cli.errors import reporting_errors

# Each name is a module of commands/, with `_` for `-`, that defines `command`. A module is
# imported only when its command runs, so the summaries for --help stand here.
COMMANDS = {
    "extract": "Generate kernels for the MMDeploy SDK's build.",
    "enable": "Switch fusion on in an exported model.",
    "disable": "Switch fusion off again.",
    "build": "Generate a kernel with a C header, for any program.",
    "explain": "Show a model's preprocessing, and how the SDK's differs.",
    "plugin": "Compile kernels into a plug-in for the mmdeploy-runtime wheel.",
    "verify": "Compare a kernel with its reference, bit for bit.",
    "bench": "Time a kernel beside the unfused path.",
    "cost": "Count operations and bytes, and a sparse encoder's MACs.",
    "cmake-dir": "Print the folder where find_package(fusegen) looks.",
}


def spread_cfg_options(arguments: list[str]) -> list[str]:
    """Repeat the flag before each further KEY=VALUE, since Click takes one value for a flag."""
    flag = "--cfg-options"
    result: list[str] = []
    for word in arguments:
        follows = result[-2:-1] == [flag] or "".join(result[-1:]).startswith(f"{flag}=")
        is_setting = re.match(r"[\w.]+=", word) and not os.path.exists(word)  # noqa: PTH110
        result += [flag, word] if follows and is_setting else [word]
    return result


class _LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        module = importlib.import_module(f"{__name__}.commands.{cmd_name.replace('-', '_')}")
        command: click.Command = module.command
        return command

    def resolve_command(self, ctx: click.Context, args: list[str]) -> tuple[Any, Any, list[str]]:
        name, command, arguments = super().resolve_command(ctx, args)
        return name, command, spread_cfg_options(arguments)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(COMMANDS.items()))

    def invoke(self, ctx: click.Context) -> object:
        # A zoo makes many objects and few cycles. Python's default would scan them again and again.
        thresholds = gc.get_threshold()
        gc.set_threshold(100_000)
        ctx.call_on_close(lambda: gc.set_threshold(*thresholds))
        with reporting_errors():
            return super().invoke(ctx)


@click.group(
    cls=_LazyGroup,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    epilog="""\b
Examples:
  fusegen build rtmdet-s.py -o kernels       sources with a C header
  fusegen extract ~/openmmlab --dry-run      what can be fused, and what cannot
  fusegen extract work_dir --mmdeploy ~/mmdeploy
  fusegen enable work_dir

\b
Exit status: 0 done, 1 error, 2 wrong usage, 3 a model was not fused (--strict),
4 a check failed, 130 interrupted.""",
)
@click.version_option(__version__, prog_name="fusegen")
def main() -> None:
    """Compile the preprocessing of vision models into exact, fused CPU and CUDA kernels.

    A model is of OpenMMLab, transformers, timm or Ultralytics. `fusegen build --help` says how to
    name one.
    """

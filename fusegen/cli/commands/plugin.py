"""fusegen plugin"""

from pathlib import Path

import click

from fusegen.cli import options, terminal
from fusegen.cli.kernel_options import show_warnings
from fusegen.discover.exported import read_exported
from fusegen.emit.transform import TransformKernel
from fusegen.errors import UnsupportedError, counted
from fusegen.outputs import write_if_changed
from fusegen.sdk.plugin import build_plugin, find_runtime
from fusegen.sdk.routes import stamped_kernel


@click.command(
    "plugin",
    epilog="""\b
Example:
  fusegen enable work_dir --plugin
  fusegen plugin work_dir --mmdeploy ~/mmdeploy -o fused.so
""",
)
@options.model_dirs_argument
@click.option(
    "--mmdeploy",
    type=options.UserPath(file_okay=False),
    required=True,
    metavar="CHECKOUT",
    help="MMDeploy's source, for its headers. Nothing there is built or changed.",
)
@click.option(
    "-o", "--output", type=options.UserPath(dir_okay=False), required=True, help="Write this file."
)
@click.option(
    "--library",
    type=options.UserPath(dir_okay=False),
    help="The SDK's libmmdeploy.so.  [default: that of the installed mmdeploy-runtime]",
)
def command(
    model_dirs: tuple[Path, ...], mmdeploy: Path, output: Path, library: Path | None
) -> None:
    """Compile the kernels of enabled models into a plug-in for the mmdeploy-runtime wheel.

    The SDK is not rebuilt. The kernels run on the CPU.
    """
    kernels, library = list(map(_kernel, model_dirs)), library or find_runtime()
    with terminal.waiting(f"Compiling {counted(len({each.tag for each in kernels}), 'kernel')}"):
        plugin = build_plugin(kernels, mmdeploy, library)
    state = "Wrote" if write_if_changed(output, plugin) else "Kept"
    terminal.say(f"{state} {output}. Load it after the SDK, and before you make a model:")
    terminal.say("  import ctypes, mmdeploy_runtime")
    terminal.say(f"  ctypes.CDLL({str(output.absolute())!r})")


def _kernel(model_dir: Path) -> TransformKernel:
    model = read_exported(model_dir)
    if model.stamp and model.stamp.own_step:
        kernel, job = stamped_kernel(model)
        show_warnings(job)
        if isinstance(kernel, TransformKernel):
            return kernel
    line = terminal.command_line("fusegen", "enable", model_dir, "--plugin")
    raise UnsupportedError(f"the model is not enabled for a plug-in; first run {line}", model.path)

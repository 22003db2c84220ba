"""fusegen enable"""

from pathlib import Path
from typing import Any

import click

from fusegen.cli import options, terminal
from fusegen.cli.kernel_options import flags_for, match_option
from fusegen.options import Options
from fusegen.sdk.stamp import plan_enable


@click.command(
    "enable",
    epilog="""\b
Examples:
  fusegen enable work_dir/rtmdet
  fusegen enable work_dir/*/pipeline.json
  fusegen enable work_dir/swin --match eval --config swin-tiny.py    the evaluated tensor
""",
)
@options.model_dirs_argument
@match_option("as last time, else sdk")
@click.option(
    "--config", metavar="CONFIG", help="The model's config or checkpoint, for --match eval."
)
@click.option(
    "--input-shape",
    callback=options.parse_size,
    metavar="WxH",
    help="With --config, the shape of a static engine.  [default: that in detail.json, if any]",
)
@click.option(
    "--plugin/--no-plugin",
    default=None,
    help="Use no fusion hook, for `fusegen plugin`.  [default: as last time, else no]",
)
@flags_for(["cfg_options", "aliases"])
def command(
    model_dirs: tuple[Path, ...], config: str | None, plugin: bool | None, **arguments: Any
) -> None:
    """Switch fusion on in an exported model's pipeline.json.

    The rest of the file stays as it is, and `fusegen disable` undoes the change. If one of the
    models cannot be fused, no file is changed.
    """
    asked = Options(**arguments)
    if asked.match == "sdk" and config:
        raise click.UsageError("--match sdk takes the exported pipeline; leave out --config.")
    if asked.match == "sdk" and asked.overrides:
        raise click.UsageError("--match sdk takes no config, and so no --cfg-options or --alias.")
    if asked.input_shape and not config:
        raise click.UsageError("--input-shape has no effect without --config.")
    edits = [plan_enable(folder, asked, config, plugin) for folder in model_dirs]
    for edit in edits:
        for warning in edit.warnings:
            terminal.warn(warning)
        state = "now" if edit.apply() else "already"
        terminal.say(f"{edit.file.path}: fusion is {state} on")
        if edit.kernel:
            terminal.say(f"  tag {edit.kernel.tag}")
        if edit.options.config:
            shape = edit.options.input_shape
            fitted = ", fitted to {}x{}".format(*shape) if shape else ""
            terminal.say(f"  the tensor that {edit.options.config} was evaluated with{fitted}")
    terminal.say()
    if all(edit.options.plugin for edit in edits):
        terminal.say("The SDK refuses the model without its plug-in. Build that with")
        verb, rest = "plugin", "-o fused.so"
    else:
        terminal.say(
            "An SDK without the kernel refuses the model. If yours lacks it, rebuild it after"
        )
        verb, rest = "extract", "--keep"
    terminal.say(
        f"  {terminal.command_line('fusegen', verb, *model_dirs)} --mmdeploy CHECKOUT {rest}"
    )
    if verb == "extract":
        terminal.say("If CMake runs fusegen on this model, just build again.")

"""fusegen enable"""

from pathlib import Path

import click

from fusegen.cli import options, terminal
from fusegen.sdk.stamp import enabling


@click.command(
    "enable",
    epilog="""\b
Examples:
  fusegen enable work_dir/rtmdet
  fusegen enable work_dir/*/pipeline.json
""",
)
@options.model_dirs_argument
def command(model_dirs: tuple[Path, ...]) -> None:
    """Switch fusion on in an exported model's pipeline.json.

    The rest of the file stays as it is, and `fusegen disable` undoes the change. If one of the
    models cannot be fused, no file is changed.
    """
    edits = [enabling(model_dir) for model_dir in model_dirs]
    for edit in edits:
        for warning in edit.warnings:
            terminal.warn(warning)
        state = "now" if edit.apply() else "already"
        terminal.say(f"{edit.file.path}: fusion is {state} on")
        if edit.kernel:
            terminal.say(f"  tag {edit.kernel.tag}")
    terminal.say()
    terminal.say("An SDK without the kernel refuses the model. If yours lacks it, rebuild it after")
    terminal.say(
        f"  {terminal.command_line('fusegen', 'extract', *model_dirs)} --mmdeploy CHECKOUT --keep"
    )

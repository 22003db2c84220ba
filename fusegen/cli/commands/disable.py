"""fusegen disable"""

from pathlib import Path

import click

from fusegen.cli import options, terminal
from fusegen.sdk.stamp import plan_disable


@click.command(
    "disable",
    epilog="""\b
Example:
  fusegen disable work_dir/rtmdet
""",
)
@options.model_dirs_argument
def command(model_dirs: tuple[Path, ...]) -> None:
    """Switch fusion off in an exported model's pipeline.json.

    The file gets back the bytes that it had before `fusegen enable`, apart from your own edits.
    """
    for edit in [plan_disable(model_dir) for model_dir in model_dirs]:
        state = "now" if edit.apply() else "already"
        terminal.say(f"{edit.file.path}: fusion is {state} off")

"""Everything that a command prints goes through here.

Names and paths come from users' files, so no text is ever read as markup or as a control code.
Colour and progress appear only on a terminal.
"""

import json
import os
import shlex
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import click


def say(text: str = "", *, bold: bool = False) -> None:
    """Print one line of the result."""
    line = _printable(text, sys.stdout.encoding)
    click.echo(click.style(line, bold=True) if bold else line, color=_colour())


def warn(message: str) -> None:
    _to_stderr("warning", "yellow", message)


def error(message: str) -> None:
    _to_stderr("error", "red", message)


def print_json(document: object) -> None:
    indent = 2 if sys.stdout.isatty() else None  # indenting is several times slower
    try:
        text = json.dumps(document, indent=indent, allow_nan=False)
    except ValueError:  # Python reads NaN and Infinity in users' files, but they are not JSON
        text = json.dumps(json.loads(json.dumps(document), parse_constant=str), indent=indent)
    click.echo(text)


def command_line(*words: object) -> str:
    """Quote a command so that it can be pasted into the platform's shell."""
    import subprocess  # It would add a tenth to the time of --help.

    return (subprocess.list2cmdline if os.name == "nt" else shlex.join)([*map(str, words)])


@contextmanager
def progress(description: str) -> Iterator[Callable[[int, int], None] | None]:
    """Yield a function of (done, total) that moves a bar, or None if there is no terminal."""
    if not sys.stderr.isatty():
        yield None
        return

    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeRemainingColumn

    with Progress(
        description,
        BarColumn(),
        MofNCompleteColumn(),
        TimeRemainingColumn(),
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
    ) as bar:
        task = bar.add_task(description, total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)


@contextmanager
def waiting(description: str) -> Iterator[None]:
    """Announce a long step of unknown length. A terminal also shows the time that it has taken."""
    say(f"{description}...")
    if not sys.stderr.isatty():
        yield
        return

    from rich.console import Console
    from rich.progress import Progress, SpinnerColumn, TimeElapsedColumn

    columns, console = (SpinnerColumn("line"), TimeElapsedColumn()), Console(stderr=True)
    with Progress(*columns, console=console, transient=True, redirect_stdout=False) as spinner:
        spinner.add_task(description, total=None)
        yield


def _to_stderr(label: str, colour: str, message: str) -> None:
    # A compiler's output spans lines. The indent keeps any of them from posing as a new message.
    lines = (_printable(line, sys.stderr.encoding) for line in message.split("\n"))
    prefix = click.style(f"{label}:", fg=colour, bold=True)
    click.echo(f"{prefix} " + "\n  ".join(lines), err=True, color=_colour())


def _colour() -> bool | None:
    """None leaves it to Click, which strips colour unless the stream is a terminal."""
    return False if os.environ.get("NO_COLOR") else None


def _printable(text: str, encoding: str | None) -> str:
    text = "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)
    encoding = encoding or "utf-8"
    return text.encode(encoding, "backslashreplace").decode(encoding)

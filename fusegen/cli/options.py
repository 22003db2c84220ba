"""Options that mean the same in every command that takes them."""

import functools
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import click

from fusegen.errors import SourceError

Callback = Callable[..., None]
Decorator = Callable[[Callback], Callback]


def stacked(*decorators: Decorator) -> Decorator:
    """Return one decorator that adds these options, in this order."""
    return lambda callback: functools.reduce(lambda f, add: add(f), decorators[::-1], callback)


def any_case(choices: Sequence[str]) -> Any:
    return click.Choice(choices, case_sensitive=False)


def choice_option(
    flag: str, choices: Sequence[str], help: str, default: str | None = None
) -> Decorator:
    return click.option(flag, type=any_case(choices), default=default, show_default=True, help=help)


class UserPath(click.Path):
    """A path in which `~` means home, also where no shell has expanded it, as in --output=~/x."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Path:
        if value == "":
            self.fail("the path is empty", param, ctx)
        path = Path(value)
        if path.parts[:1] == ("~",):
            path = path.expanduser()
        super().convert(path, param, ctx)
        return path


def parse_size(_context: object, _option: object, value: str | None) -> tuple[int, int] | None:
    """An option's callback that turns WxH into (width, height)."""
    if value is None:
        return None
    match = re.fullmatch(r"\s*([0-9]{1,9})\s*[xX\u00d7]\s*([0-9]{1,9})\s*", value)
    if not match or not int(match[1]) or not int(match[2]):
        raise click.BadParameter(f"{value!r} is not a width and a height, such as 1344x800")
    return int(match[1]), int(match[2])


def _require_exports(_context: object, _option: object, paths: tuple[Path, ...]) -> object:
    """Read as JSON, a config or an archive would be reported as damaged."""
    for path in paths:
        if ".json" not in path.name.lower() and path.is_file():
            advice = "unpack it, and name" if path.suffix.lower() == ".zip" else "name"
            raise SourceError(
                f"this is not a pipeline.json; {advice} the folder that MMDeploy exported with "
                "--dump-info",
                path,
            )
    return paths


json_option = click.option(
    "--json", "as_json", is_flag=True, help="Print one JSON document, and nothing else, on stdout."
)
check_option = click.option(
    "--check", is_flag=True, help="Write nothing; exit with status 4 if the output is out of date."
)
force_option = click.option(
    "--force", is_flag=True, help="Overwrite generated files that have been edited since."
)
model_dirs_argument = click.argument(
    "model_dirs",
    metavar="MODEL_DIR...",
    nargs=-1,
    required=True,
    type=UserPath(),
    callback=_require_exports,
)
cmake_list_option = click.option("--cmake-list", type=UserPath(dir_okay=False), hidden=True)

"""Options that mean the same in every command that takes them."""

import functools
import re
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from fusegen.errors import SourceError

if TYPE_CHECKING:
    from fusegen.frontends.export import ExportOptions
    from fusegen.frontends.export.options import Frontend

Callback = Callable[..., None]

DEVICES = ("cpu", "cuda")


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
device_option = click.option(
    "--device",
    "devices",
    type=click.Choice([*DEVICES, "both"], case_sensitive=False),
    default="both",
    show_default=True,
    callback=lambda _context, _option, device: DEVICES if device == "both" else (device,),
    help="Which kernels to generate.",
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


def export_options(callback: Callback) -> Callback:
    """Add the options that say how MMDeploy exports a config. They arrive as one, `export`."""

    @click.option(
        "--deploy-cfg",
        type=UserPath(dir_okay=False),
        help="The MMDeploy deploy config that the models are exported with.",
    )
    @click.option(
        "--input-shape",
        callback=parse_size,
        metavar="WxH",
        help="The input shape of a static engine.  [default: dynamic]",
    )
    @click.option("--static", is_flag=True, help="Take each task's usual static shape.")
    @click.option(
        "--frontend",
        type=click.Choice(["builtin", "mmdeploy"], case_sensitive=False),
        default="builtin",
        show_default=True,
        help="Derive pipelines by fusegen's rules, or with an installed MMDeploy.",
    )
    @functools.wraps(callback)
    def wrapper(
        *,
        deploy_cfg: Path | None,
        input_shape: tuple[int, int] | None,
        static: bool,
        frontend: "Frontend",
        **others: Any,
    ) -> None:
        callback(export=_export(deploy_cfg, input_shape, static, frontend), **others)

    return wrapper


def _export(
    deploy_cfg: Path | None, shape: tuple[int, int] | None, static: bool, frontend: "Frontend"
) -> "ExportOptions":
    from fusegen.discover.configs.reader import read_config
    from fusegen.discover.entries import locate
    from fusegen.frontends.export import ExportOptions

    if deploy_cfg is None:
        return ExportOptions(input_shape=shape, static=static, frontend=frontend)
    return ExportOptions.from_deploy_config(
        read_config(locate(deploy_cfg)), input_shape=shape, static=static, frontend=frontend
    )

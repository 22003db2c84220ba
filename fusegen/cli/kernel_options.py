"""SOURCE and the options that choose its kernel, for every command that takes them."""

import functools
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import click

from fusegen.cli import options, terminal
from fusegen.cli.cloud_options import voxel_options
from fusegen.discover.sources import ExportedModel, ModelConfig, read_source
from fusegen.errors import blaming
from fusegen.frontends.export import ExportOptions
from fusegen.ir.encoding import DTYPES, Program, encode
from fusegen.resolve import MATCHES, Lowered, lower_source


@dataclass(frozen=True)
class Request:
    """What the options ask for. Nothing has been read yet."""

    source: Path
    match: str | None
    export: ExportOptions
    dtype: str | None
    layout: str | None
    scale: float | None
    zero_point: int

    @functools.cached_property
    def model(self) -> ModelConfig | ExportedModel:
        return read_source(self.source)

    def resolve(self) -> "Choice":
        model = self.model
        lowered = lower_source(model, self.match, self.export)
        with blaming(model.path):
            program = encode(lowered.pipeline, self.dtype, self.layout, self.scale, self.zero_point)
        return Choice(self, model, lowered, program)


@dataclass(frozen=True)
class Choice:
    request: Request
    model: ModelConfig | ExportedModel
    lowered: Lowered
    program: Program

    @property
    def inputs(self) -> tuple[Path, ...]:
        """Every file that was read."""
        deploy = self.request.export.deploy_config
        return (*self.lowered.inputs, *(deploy.inputs if deploy else ()))

    @property
    def title(self) -> str:
        """The config's name, or the exported model's folder's."""
        path = self.model.path
        return path.stem if isinstance(self.model, ModelConfig) else path.parent.name

    def report(self) -> dict[str, Any]:
        return {
            "source": str(self.model.path),
            "match": self.lowered.match,
            "dtype": self.program.dtype,
            "layout": f"N{self.program.pipeline.layout.name}",
        }

    def show(self) -> None:
        whose = "as evaluated" if self.lowered.match == "eval" else "as the SDK runs it"
        terminal.say(
            "{}, {}: {dtype} {layout}".format(self.title, whose, **self.report()), bold=True
        )


def kernel_options(callback: options.Callback) -> options.Callback:
    """Add SOURCE and its options. They arrive as one, `request`."""

    @click.argument("source", type=options.UserPath())
    @click.option(
        "--match",
        type=click.Choice(MATCHES, case_sensitive=False),
        help="Equal the evaluated tensor, or the unfused SDK's.  "
        "[default: eval for a config, sdk for an exported model]",
    )
    @options.export_options
    @click.option(
        "--dtype",
        type=click.Choice(DTYPES, case_sensitive=False),
        help="The output's type. uint8 without --scale is the pixels before normalisation.  "
        "[default: the pipeline's]",
    )
    @click.option(
        "--layout",
        type=click.Choice(["nchw", "nhwc"], case_sensitive=False),
        help="The output's layout.  [default: the pipeline's]",
    )
    @click.option("--scale", type=float, help="Quantise int8 or uint8 output with this scale.")
    @click.option("--zero-point", type=int, default=0, help="The zero point for --scale.")
    @voxel_options
    @functools.wraps(callback)
    def wrapper(**given: Any) -> None:
        request = Request(*(given.pop(name) for name in Request.__annotations__))
        callback(request=request, **given)

    return wrapper

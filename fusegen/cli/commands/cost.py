"""fusegen cost"""

from typing import Any

import click

from fusegen.cli import options, terminal, tool_options
from fusegen.cli.kernel_options import kernel_options, source_argument
from fusegen.cli.table import show_table
from fusegen.tools.images import COST_SIZE

_SIDES = ("unfused", "fused")
_Report = dict[str, Any]


@click.command(
    "cost",
    epilog="""\b
Examples:
  fusegen cost rtmdet-s.py --size 3840x2160 --format nv12
  fusegen cost second.py --points 000008.bin      also each sparse layer's sites, pairs and MACs
""",
)
@source_argument
@kernel_options()
@tool_options.size_option(f"The source image's size.  [default: {COST_SIZE}]")
@tool_options.format_option
@tool_options.frames_option()
@tool_options.files_option(
    "--points", "For point clouds: count this .bin scan, and follow it through the sparse encoder."
)
@options.json_option
def command(*, as_json: bool, **arguments: Any) -> None:
    """Count the operations and bytes of a model's preprocessing, fused beside unfused.

    Nothing is compiled or timed. To count a whole torch model, call fusegen.model_cost.
    """
    if len(arguments["points"]) > 1:
        raise click.UsageError("it counts one scan; give --points once")
    job, subject = tool_options.open_subject(arguments)
    report = subject.cost()
    if as_json:
        terminal.print_json(job.report() | report)
        return
    terminal.say(str(job), bold=True)
    terminal.say(f"  Input  {report['input']}")
    terminal.say()
    _show_steps(report["preprocessing"])
    if report["layers"]:
        terminal.say()
        _show_layers(report)
    for note in report["notes"]:
        terminal.say()
        terminal.say(note)


def _show_steps(report: _Report) -> None:
    rows = []
    for step in (*report["steps"], {**report, "name": "Total"}):
        result = f"{step['rows']:,} rows" if "rows" in step else str(step.get("size", ""))
        result = f"{step['count']:,} of {result}" if step.get("count", 1) > 1 else result
        row = {"step": step["name"], "result": result}
        for side in _SIDES:
            row[f"{side} bytes"] = f"{step[side]['read'] + step[side]['written']:,}"
        rows.append(
            row | {f"{side} operations": f"{step[side]['operations']:,}" for side in _SIDES}
        )
    show_table(rows, labels=1)


def _show_layers(report: _Report) -> None:
    rows = [
        {
            "layer": layer["name"],
            "type": layer["type"],
            "channels": "{in_channels} to {out_channels}".format(**layer),
            "grid": "x".join(map(str, layer["shape"])),
            "sites": f"{layer['sites']:,}",
            "pairs": f"{layer['pairs']:,}",
            "MACs": f"{layer['macs']:,}",
        }
        for layer in report["layers"]
    ]
    show_table([*rows, {"layer": "Total", "MACs": f"{report['macs']:,}"}], labels=2)
    terminal.say(f"Dense, the same layers would take {report['dense_macs']:,} MACs.")

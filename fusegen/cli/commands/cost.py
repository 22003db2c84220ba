"""fusegen cost"""

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import click
import numpy as np

from fusegen.cli import options, terminal
from fusegen.cli.bench_options import format_option
from fusegen.cli.cloud_options import CloudChoice, choose_cloud
from fusegen.cli.kernel_options import Choice, Request, kernel_options
from fusegen.cli.table import show_table
from fusegen.emit.plan import plan
from fusegen.errors import InputError, blaming
from fusegen.ir.geometry import Size
from fusegen.ir.pipeline import PixelFormat
from fusegen.lidar.clouds import read_points
from fusegen.lidar.tools.cost import CloudStep, count_cloud
from fusegen.lidar.tools.encoder_cost import SparseLayer, follow
from fusegen.lidar.tools.encoders import read_encoder
from fusegen.lidar.tools.samples import Cloud, street_cloud
from fusegen.tools.cost import StepCount, count
from fusegen.tools.verify.cases import Case, require_room, suits, takes_box

_USUAL_POINTS = 30_000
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
@kernel_options
@click.option(
    "--size",
    callback=options.parse_size,
    default="1920x1080",
    metavar="WxH",
    show_default=True,
    help="The source image's size.",
)
@format_option
@click.option(
    "--points",
    "scans",
    type=options.UserPath(dir_okay=False),
    help="For point clouds: count this .bin scan, and follow it through the sparse encoder.",
)
@options.json_option
def command(
    *, request: Request, size: tuple[int, int], format: str, scans: Path | None, as_json: bool
) -> None:
    """Count the operations and bytes of a model's preprocessing, fused beside unfused.

    Nothing is compiled or timed. To count a whole torch model, call fusegen.model_cost.
    """
    choice = choose_cloud(request.model) or request.resolve()
    with blaming(choice.model.path):
        if isinstance(choice, CloudChoice):
            report = _of_cloud(choice, scans)
        else:
            report = _of_image(choice, Size(*size), PixelFormat[format.upper()])
    if as_json:
        terminal.print_json({"version": 1, **choice.report(), **report})
        return
    choice.show()
    terminal.say(f"  Input  {report['input']}")
    terminal.say()
    _show_steps(report["preprocessing"])
    if report["layers"]:
        terminal.say()
        _show_layers(report)
    for note in report["notes"]:
        terminal.say()
        terminal.say(note)


def _of_image(choice: Choice, size: Size, format: PixelFormat) -> _Report:
    if not suits(size, format):
        raise InputError(f"{format.name} needs an even width and height, not {size}")
    width, height = size
    box = width // 3, height // 6, width - width // 3, height - height // 6
    case = Case(size, format, box if takes_box(plan(choice.program)) else None)
    require_room(choice.program.pipeline, case)
    steps = count(choice.program, size, format, case.box).steps
    words = f"a {size} {format.name} image" + (f", with the box {list(box)}" if case.box else "")
    return {"input": words, "preprocessing": _preprocessing(steps), "layers": [], "notes": []}


def _of_cloud(choice: CloudChoice, scan: Path | None) -> _Report:
    pipeline, notes = choice.program.pipeline, []
    if scan:
        cloud = Cloud(read_points(scan, pipeline.key.width))
    else:
        cloud = street_cloud(pipeline, _USUAL_POINTS, np.random.default_rng(0))
    counts = count_cloud(choice.program, cloud)
    layers: list[SparseLayer] = []
    if not pipeline.sparse_encoder:
        notes.append("This model has no sparse encoder; fusegen.model_cost counts a torch model.")
    elif scan:
        layers = follow(read_encoder(pipeline.sparse_encoder), counts.indices)
    else:
        notes.append("The sparse layers' cost depends on the scan: give one with --points FILE.")
    if scan and pipeline.sweeps and pipeline.sweeps.count:
        notes.append(
            f"The config adds up to {terminal.counted(pipeline.sweeps.count, 'sweep')}. "
            "This is the file alone; for the full cost, give a merged cloud."
        )
    points, voxels = counts.points, len(counts.indices)
    return {
        "input": f"{scan.name if scan else 'a made-up street'}: "
        f"{terminal.counted(points, 'point')} in {terminal.counted(voxels, 'voxel')}",
        "points": points,
        "voxels": voxels,
        "dropped": counts.dropped._asdict(),
        "preprocessing": _preprocessing(counts.steps),
        "layers": [{"kind": "sparse_conv", **asdict(layer)} for layer in layers],
        "macs": sum(layer.macs for layer in layers) if layers else None,
        "dense_macs": sum(layer.dense_macs for layer in layers) if layers else None,
        "notes": notes,
    }


def _preprocessing(steps: Sequence[StepCount | CloudStep]) -> _Report:
    rows = [asdict(step) for step in steps]
    totals = {
        side: {key: sum(row[side][key] for row in rows) for key in rows[0][side]} for side in _SIDES
    }
    return {"steps": rows, **totals}


def _show_steps(report: _Report) -> None:
    rows = []
    for step in (*report["steps"], {**report, "name": "Total"}):
        result = f"{step['rows']:,} rows" if "rows" in step else str(step.get("size", ""))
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

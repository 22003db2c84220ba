"""fusegen bench --sparse"""

from collections.abc import Mapping
from typing import Any

import click
from click.core import ParameterSource

from fusegen.cli import options, terminal
from fusegen.cli.table import figure, show_table
from fusegen.lidar.ir import DTYPES
from fusegen.lidar.tools.sparse_bench import bench_sparse
from fusegen.lidar.tools.sparse_network import CHANNELS, random_sites, scanned_sites
from fusegen.tools.bench.timer import Timer

_DEFAULT_SITES = 5000
_OWN = {"sparse", "num_points", "skip_dense"}
_SHARED = {"dtype", "points", "samples", "as_json"}

sparse_options = options.stacked(
    click.option(
        "--sparse",
        is_flag=True,
        help="With no SOURCE, time two submanifold layers beside spconv and the same layers dense.",
    ),
    click.option(
        "--num-points",
        type=click.IntRange(1, 4_000_000),
        metavar="N",
        help=f"With --sparse: how many random sites, in a 64-cube.  [default: {_DEFAULT_SITES}]",
    ),
    click.option("--skip-dense", is_flag=True, help="With --sparse: skip the slow dense layers."),
)


def refuse_misplaced(context: click.Context, sparse: bool) -> None:
    """Only --sparse takes its own options, and it takes few of the others."""
    for option in context.command.params:
        name = option.name or ""
        is_given = context.get_parameter_source(name) is ParameterSource.COMMANDLINE
        if is_given and name not in _SHARED and sparse != (name in _OWN):
            hint = context.params[name] if name == "source" else option.opts[-1]
            raise click.UsageError(
                f"{hint} has no effect {'with' if sparse else 'without'} --sparse"
            )
    if not (sparse or context.params["source"]):
        raise click.UsageError("Missing argument 'SOURCE'.")


def run(timer: Timer, as_json: bool, arguments: Mapping[str, Any]) -> None:
    scans, count = arguments["points"], arguments["num_points"]
    if (dtype := arguments["dtype"] or DTYPES[0]) not in DTYPES:
        raise click.UsageError(f"with --sparse, --dtype is {' or '.join(DTYPES)}")
    if scans and count:
        raise click.UsageError("--points and --num-points both choose the sites; give one")
    if len(scans) > 1:
        raise click.UsageError("--sparse times one scan; give --points once")
    input = (
        scanned_sites(scans[0], dtype) if scans else random_sites(count or _DEFAULT_SITES, dtype)
    )
    report = bench_sparse(input, timer, skip_dense=arguments["skip_dense"])
    if as_json:
        terminal.print_json(report)
    else:
        _show(report)


def _show(report: dict[str, Any]) -> None:
    channels, grid = " to ".join(map(str, CHANNELS)), "x".join(map(str, report["shape"]))
    terminal.say(
        f"Two submanifold 3-cubes with batch norm and ReLU, {channels} channels", bold=True
    )
    terminal.say(f"  Parameters  {report['parameters']:,}")
    terminal.say(f"  Sites       {report['sites']:,} in {grid}, sparsity {report['sparsity']:.3%}")
    terminal.say(f"  Work        {report['pairs']:,} pairs a layer, {report['macs']:,} MACs")
    terminal.say("  Checked     the sites are preserved, and the values agree with float64")
    terminal.say(f"  Timed       1 thread on {report['processor']}")
    terminal.say()
    rows = [
        {
            "in": name,
            "set-up": result["about"],
            "error": f"{result['error']:.0e}",
            "median ms": figure(result["median_seconds"] * 1e3),
            "spread": f"{result['spread']:.0%}",
            "time": f"{result['ratio']:.1f}x",
        }
        for name, result in report["results"].items()
    ]
    show_table(rows, labels=2)
    for name, why in report["skipped"].items():
        terminal.say(f"{name} is not timed: {why}")

"""fusegen bench --sparse"""

from pathlib import Path
from typing import Any

import click

from fusegen.cli import options, terminal
from fusegen.cli.bench_options import samples_option
from fusegen.cli.errors import Status, fail
from fusegen.cli.table import figure, show_table
from fusegen.lidar.ir import DTYPES
from fusegen.lidar.tools.sparse_bench import contest
from fusegen.lidar.tools.sparse_network import CHANNELS, random_sites, scanned_sites
from fusegen.tools.bench.cpu import processor_name
from fusegen.tools.bench.timer import Timer
from fusegen.tools.bench.workloads import WrongResultError

_USUAL_SITES = 5000

sparse_option = click.option(
    "--sparse",
    is_flag=True,
    expose_value=False,
    help="Time a sparse network, with no SOURCE. Its options: fusegen bench --sparse --help",
)


class OrSparse(click.Command):
    """With --sparse, `bench` is another command: it has no SOURCE, and options of its own."""

    def make_context(
        self,
        info_name: str | None,
        args: list[str],
        parent: click.Context | None = None,
        **extra: Any,
    ) -> click.Context:
        if "--sparse" in args:
            return _command.make_context(info_name, args, parent, **extra)
        return super().make_context(info_name, args, parent, **extra)


@click.command(
    "bench",
    epilog="""\b
Examples:
  fusegen bench --sparse --num-points 20000 --dtype float16
  fusegen bench --sparse --points 000008.bin --skip-dense
""",
)
@sparse_option
@click.option(
    "--dtype",
    type=click.Choice(DTYPES, case_sensitive=False),
    default="float32",
    show_default=True,
    help="The features' type.",
)
@click.option(
    "--num-points",
    type=click.IntRange(1, 4_000_000),
    metavar="N",
    help=f"How many distinct random sites to draw in a 64-cube.  [default: {_USUAL_SITES}]",
)
@click.option(
    "--points",
    type=options.UserPath(dir_okay=False),
    help="Take the sites from this scan: KITTI's .bin, or nuScenes' .pcd.bin.",
)
@click.option("--skip-dense", is_flag=True, help="Leave out the dense layers, which are slow.")
@samples_option
@options.json_option
def _command(
    *,
    dtype: str,
    num_points: int | None,
    points: Path | None,
    skip_dense: bool,
    samples: int,
    as_json: bool,
) -> None:
    """Check two submanifold layers, then time them beside spconv and the same layers dense.

    The exit status is 4, and nothing is reported, if a result is wrong.
    """
    if points and num_points:
        raise click.UsageError("--points and --num-points both choose the sites; give one")
    input = (
        scanned_sites(points, dtype) if points else random_sites(num_points or _USUAL_SITES, dtype)
    )
    try:
        with contest(input, skip_dense=skip_dense) as checked:
            timings = Timer(samples).compare(checked.actions)
    except WrongResultError as error:
        fail(str(error), Status.CHECK_FAILED)
    report = {
        "version": 1,
        "processor": processor_name(),
        "dtype": dtype,
        "channels": CHANNELS,
        "parameters": checked.parameters,
        "shape": input.shape,
        "sites": len(input.indices),
        "sparsity": 1 - len(input.indices) / input.cells,
        "pairs": checked.pairs,
        "macs": checked.macs,
        "results": {
            name: {
                "about": checked.about[name],
                "error": checked.errors[name],
                "ratio": timing.median / timings["fusegen"].median,
                **timing.report(),
            }
            for name, timing in timings.items()
        },
        "skipped": checked.skipped,
    }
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

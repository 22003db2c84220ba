"""fusegen bench"""

from pathlib import Path
from typing import Any

import click

from fusegen.cli import bench_sparse, options, terminal, tool_options
from fusegen.cli.kernel_options import kernel_options
from fusegen.cli.table import figure, show_table
from fusegen.tools.bench.measure import Measurement, bench
from fusegen.tools.bench.timer import Timer
from fusegen.tools.images import BENCH_SIZES

_LAST_SAMPLES = 3


def _parse_counts(context: click.Context, option: click.Parameter, text: str | None) -> object:
    count = click.IntRange(min=1)
    return () if text is None else tuple(count(part, option, context) for part in text.split(","))


@click.command(
    "bench",
    epilog="""\b
Examples:
  fusegen bench mmdet::rtmdet/rtmdet_s_8xb32-300e_coco.py
  fusegen bench rtmdet-s.py --sizes 1920x1080,3840x2160 --format nv12 --threads 4
  fusegen bench rtmdet-s.py --device cuda           beside PyTorch and a device copy
  fusegen bench rtmdet-s.py --harness timing        a program for a board with no Python
  fusegen bench --sparse --points 000008.bin        sparse convolution, beside spconv
""",
)
@click.argument("source", type=options.UserPath(), required=False)
@kernel_options()
@tool_options.sizes_option(
    f"The source images' sizes.  [default: {','.join(map(str, BENCH_SIZES))}]"
)
@click.option(
    "--batch-sizes",
    callback=_parse_counts,
    metavar="N,...",
    help="How many images a call takes.  [default: 1,8; for CUDA or a harness 1,8,32; one clip]",
)
@tool_options.format_option
@tool_options.pixel_options
@tool_options.frames_option()
@click.option(
    "--threads",
    type=click.IntRange(1, 256),
    default=1,
    metavar="N",
    show_default=True,
    help="How many threads share a call on the CPU.",
)
@tool_options.points_option
@click.option(
    "--samples",
    type=click.IntRange(1, 100_000),
    default=15,
    metavar="N",
    show_default=True,
    help="How many times to measure each.",
)
@bench_sparse.sparse_options
@tool_options.run_options
def command(
    *,
    device: str,
    harness: Path | None,
    force: bool,
    as_json: bool,
    samples: int,
    sparse: bool,
    **arguments: Any,
) -> None:
    """Check a model's kernel, then time it beside the unfused path.

    The exit status is 4, and nothing is reported, if a result differs from the reference.
    """
    bench_sparse.refuse_misplaced(click.get_current_context(), sparse)
    if sparse:
        bench_sparse.run(Timer(samples), as_json, arguments)
        return
    job, subject = tool_options.open_subject(arguments)
    if harness:
        tool_options.write_harness(subject, harness, timed=True, force=force, as_json=as_json)
        return
    tool_options.require_device(device)
    with terminal.progress("Timing") as progress:
        result = bench(subject, device, Timer(samples), progress)
    if as_json:
        terminal.print_json(job.report() | result.report())
        return
    terminal.say(str(job), bold=True)
    terminal.say(f"  Fused    {result.kernel} on {result.processor}")
    terminal.say(f"  Unfused  {result.unfused or 'not timed: install PyTorch with CUDA'}")
    terminal.say("  Checked  every result equals the NumPy reference, bit for bit")
    terminal.say()
    show_table([_cells(row, result.unit) for row in result.results])


def _cells(result: Measurement, unit: str) -> dict[str, str]:
    report, timings, fused = result.report(unit), result.timings, result.timings["fused"]
    cells = {
        "source": result.workload.label,
        "batch": str(report["batch_size"]),
        "median ms": figure(fused.median * 1e3),
        "spread": f"{fused.spread:.0%}",
        "last samples": " ".join(figure(s * 1e3) for s in fused.samples[-_LAST_SAMPLES:]),
        f"{unit}s/s": f"{report[f'{unit}s_per_second']:,.0f}",
        "GB/s": figure(report["gigabytes_per_second"]),
        "GFLOP/s": figure(report["gigaflops"]),
    }
    if "copy" in timings:
        cells["of copy"] = f"{result.ratio('copy'):.0%}"
        cells["with upload"] = figure(timings["with_upload"].median * 1e3)
    if "unfused" in timings:
        cells["unfused"] = figure(timings["unfused"].median * 1e3)
        cells["faster"] = f"{report['speedup']:.1f}x"
    return cells

"""fusegen bench"""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import click

from fusegen.cli import clouds, harness_options, options, terminal
from fusegen.cli.bench_options import format_option, samples_option
from fusegen.cli.bench_sparse import OrSparse, sparse_option
from fusegen.cli.cloud_options import choose_cloud, scans_option
from fusegen.cli.errors import Status, fail
from fusegen.cli.kernel_options import Request, kernel_options
from fusegen.cli.table import figure, show_table
from fusegen.emit.plan import plan
from fusegen.errors import blaming
from fusegen.ir.geometry import Size
from fusegen.ir.pipeline import PixelFormat
from fusegen.runtime.kernel import Kernel
from fusegen.tools.bench import cpu, cuda
from fusegen.tools.bench.harness import harness_files
from fusegen.tools.bench.timer import Timer
from fusegen.tools.bench.unfused import unfused_path
from fusegen.tools.bench.workloads import (
    BATCH_SIZES,
    SIZES,
    Measurement,
    Workload,
    WrongResultError,
    workloads,
)
from fusegen.tools.verify.cases import made_up
from fusegen.tools.verify.references import in_numpy

_HARNESS_CASES = 18
_LAST_SAMPLES = 3
_Results = tuple[dict[str, Any], list[Measurement]]


def _parse_counts(context: click.Context, option: click.Parameter, text: str | None) -> list[int]:
    count = click.IntRange(min=1)
    return [] if text is None else [count(part, option, context) for part in text.split(",")]


@click.command(
    "bench",
    cls=OrSparse,
    epilog="""\b
Examples:
  fusegen bench mmdet::rtmdet/rtmdet_s_8xb32-300e_coco.py
  fusegen bench rtmdet-s.py --sizes 1920x1080,3840x2160 --format nv12 --threads 4
  fusegen bench rtmdet-s.py --device cuda           beside PyTorch and a device copy
  fusegen bench rtmdet-s.py --harness timing        a program for a board with no Python
  fusegen bench --sparse                            sparse convolution, beside spconv
""",
)
@kernel_options
@harness_options.device_option
@harness_options.sizes_option(f"The source images' sizes.  [default: {','.join(map(str, SIZES))}]")
@click.option(
    "--batch-sizes",
    callback=_parse_counts,
    metavar="N,...",
    help="How many images a call takes.  [default: 1,8; for CUDA or a harness 1,8,32]",
)
@format_option
@click.option(
    "--threads",
    type=click.IntRange(1, 256),
    default=1,
    metavar="N",
    show_default=True,
    help="How many threads share a call on the CPU.",
)
@samples_option
@scans_option
@sparse_option
@harness_options.harness_option
@options.force_option
@options.json_option
def command(
    *,
    request: Request,
    device: str,
    sizes: tuple[Size, ...],
    batch_sizes: list[int],
    format: str,
    threads: int,
    samples: int,
    scans: tuple[Path, ...],
    harness: Path | None,
    force: bool,
    as_json: bool,
) -> None:
    """Check a model's kernel, then time it beside the unfused path.

    The exit status is 4, and nothing is reported, if a result differs from the reference.
    """
    if cloud := choose_cloud(request.model, "samples"):
        clouds.bench(cloud, scans, Timer(samples), as_json=as_json)
        return
    if not harness:
        harness_options.require_device(device)
    choice = request.resolve()
    counts = batch_sizes or BATCH_SIZES["cuda" if harness else device]
    with blaming(choice.model.path):
        planned = plan(choice.program)
        loads = workloads(planned, sizes or SIZES, counts, PixelFormat[format.upper()])
    if harness:
        cases, reference = made_up(planned, _HARNESS_CASES, 0), in_numpy(choice.program.pipeline)
        files = harness_files(planned, cases, reference, loads, threads)
        harness_options.write_harness(harness, files, force=force, as_json=as_json)
        return

    kernel, timer = Kernel(choice.program, threads), Timer(samples)
    try:
        about, results = (
            _on_cuda(kernel, loads, timer)
            if device == "cuda"
            else _on_cpu(kernel, loads, timer, threads)
        )
    except WrongResultError as error:
        fail(f"the kernel differs from the NumPy reference {error}", Status.CHECK_FAILED)
    if as_json:
        rows = [result.report() for result in results]
        terminal.print_json(
            {"version": 1, **choice.report(), "device": device, **about, "results": rows}
        )
        return
    choice.show()
    terminal.say(f"  Fused    {about['kernel']} on {about['processor']}")
    terminal.say(f"  Unfused  {about['unfused'] or 'not timed: install PyTorch with CUDA'}")
    terminal.say("  Checked  every result equals the NumPy reference, bit for bit")
    terminal.say()
    show_table([_cells(result) for result in results])


def _on_cpu(kernel: Kernel, loads: Sequence[Workload], timer: Timer, threads: int) -> _Results:
    with unfused_path(kernel.program) as (unfused, chain_for):
        results = [cpu.measure(kernel, load, chain_for(load.case), timer) for load in _shown(loads)]
    words = f"{kernel.instruction_set}, {terminal.counted(threads, 'thread')}"
    return {"processor": cpu.processor_name(), "kernel": words, "unfused": unfused}, results


def _on_cuda(kernel: Kernel, loads: Sequence[Workload], timer: Timer) -> _Results:
    torch = cuda.find_torch()
    results = [cuda.measure(kernel, load, torch, timer) for load in _shown(loads)]
    return {
        "processor": kernel.cuda.library.device_name(),
        "kernel": f"CUDA, in graphs of {cuda.CALLS_IN_A_GRAPH} calls",
        "unfused": torch and f"PyTorch {torch.__version__}, an operator a step; not exact",
    }, results


def _shown(loads: Sequence[Workload]) -> Iterator[Workload]:
    with terminal.progress("Timing") as progress:
        for done, load in enumerate(loads):
            if progress:
                progress(done, len(loads))
            yield load


def _cells(result: Measurement) -> dict[str, str]:
    report, timing = result.report(), result.timing
    cells = {
        "source": f"{result.workload.case.size} {report['format']}",
        "batch": str(report["batch_size"]),
        "median ms": figure(timing.median * 1e3),
        "spread": f"{timing.spread:.0%}",
        "last samples": " ".join(figure(s * 1e3) for s in timing.samples[-_LAST_SAMPLES:]),
        "images/s": f"{report['images_per_second']:,.0f}",
        "GB/s": figure(report["gigabytes_per_second"]),
        "GFLOP/s": figure(report["gigaflops"]),
    }
    if "copy" in result.beside:
        cells["of copy"] = f"{result.ratio('copy'):.0%}"
        cells["with upload"] = figure(result.beside["with_upload"].median * 1e3)
    if "unfused" in result.beside:
        cells["unfused"] = figure(result.beside["unfused"].median * 1e3)
        cells["faster"] = f"{report['speedup']:.1f}x"
    return cells

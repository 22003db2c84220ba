"""What explain, verify and bench do for a model that takes a point cloud."""

from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from fusegen.cli import terminal
from fusegen.cli.cloud_options import CloudChoice
from fusegen.cli.errors import Status, fail
from fusegen.lidar import reference
from fusegen.lidar.clouds import read_points
from fusegen.lidar.tools import samples
from fusegen.lidar.tools.explain import describe
from fusegen.lidar.voxelizer import Voxelizer, Voxels
from fusegen.tools.bench.cpu import processor_name
from fusegen.tools.bench.timer import Timer

_SIZES = 0, 1, 255, 256, 257, 20_000
_USUAL_POINTS = 30_000
_Named = tuple[str, samples.Cloud]


def explain(choice: CloudChoice, *, as_json: bool) -> None:
    steps = list(describe(choice.program))
    if as_json:
        plan = [{"step": step, "words": words} for step, words in steps]
        terminal.print_json({"version": 1, **choice.report(), "plan": plan})
        return
    choice.show()
    for step, words in steps:
        terminal.say(f"  {step:<9}  {words}")
    terminal.say()
    terminal.say(
        "MMDeploy's SDK has no such steps to compare with; `fusegen build` generates them."
    )


def verify(
    choice: CloudChoice, files: Sequence[Path], count: int, seed: int, *, as_json: bool
) -> None:
    kernel, clouds, values = Voxelizer(choice.program), 0, 0
    for name, cloud in (*_scans(choice, files), *_made_up(choice, count, seed)):
        clouds, values = clouds + 1, values + _checked(kernel, name, cloud).voxels.size
    if not values:
        fail("nothing was compared: no point fell into a voxel", Status.CHECK_FAILED)
    if as_json:
        verdict = {"reference": "NumPy", "seed": seed, "clouds": clouds, "values": values}
        terminal.print_json({"version": 1, **choice.report(), **verdict, "passed": True})
        return
    choice.show()
    terminal.say(f"  Inputs     {terminal.counted(clouds, 'cloud')}")
    terminal.say("  Reference  NumPy")
    terminal.say()
    terminal.say(f"Exact: all {values:,} values are equal, bit for bit, in order.", bold=True)


def bench(choice: CloudChoice, files: Sequence[Path], timer: Timer, *, as_json: bool) -> None:
    kernel, rng = Voxelizer(choice.program), np.random.default_rng(0)
    clouds = list(_scans(choice, files)) or [
        ("a made-up street", samples.street_cloud(choice.program.pipeline, _USUAL_POINTS, rng))
    ]
    results = [_measure(kernel, name, cloud, timer) for name, cloud in clouds]
    if as_json:
        about = {"device": "cpu", "processor": processor_name(), "unfused": "NumPy"}
        terminal.print_json({"version": 1, **choice.report(), **about, "results": results})
        return
    choice.show()
    terminal.say(f"  Fused    1 thread on {processor_name()}")
    terminal.say("  Checked  every result equals the NumPy reference, bit for bit")
    for result in results:
        dropped = (f"{n:,} {why.replace('_', ' ')}" for why, n in result["dropped"].items() if n)
        terminal.say()
        terminal.say("{cloud}: {points:,} points give {rows:,} rows".format(**result), bold=True)
        terminal.say(f"  Dropped  {', '.join(dropped) or 'none'}")
        terminal.say(
            f"  Median   {result['median_seconds'] * 1e3:.3g} ms, spread {result['spread']:.0%}; "
            f"{result['speedup']:.1f}x faster than NumPy"
        )


def _measure(kernel: Voxelizer, name: str, cloud: samples.Cloud, timer: Timer) -> dict[str, Any]:
    result = _checked(kernel, name, cloud)
    actions = partial(kernel, *cloud), partial(reference.voxelize, kernel.program, *cloud)
    fused, unfused = timer.compare(dict(enumerate(actions))).values()
    return {
        "cloud": name,
        "points": len(reference.merge(kernel.program.pipeline, *cloud)[0])
        + result.dropped.too_close,
        "rows": len(result.coors),
        "dropped": result.dropped._asdict(),
        **fused.report(),
        "unfused": unfused.report(),
        "speedup": unfused.median / fused.median,
    }


def _checked(kernel: Voxelizer, name: str, cloud: samples.Cloud) -> Voxels:
    result = kernel(*cloud)
    if wrong := reference.difference(result, reference.voxelize(kernel.program, *cloud)):
        fail(f"the kernel differs from NumPy on {name}: {wrong}", Status.CHECK_FAILED)
    return result


def _scans(choice: CloudChoice, files: Sequence[Path]) -> Iterator[_Named]:
    width = choice.program.pipeline.key.width
    return ((path.name, samples.Cloud(read_points(path, width))) for path in files)


def _made_up(choice: CloudChoice, count: int, seed: int) -> Iterator[_Named]:
    rng = np.random.default_rng(seed % 2**64)
    for index in range(count):
        size = _SIZES[-1 - index] if index < len(_SIZES) else int(rng.integers(_SIZES[-1] // 4))
        yield f"made-up cloud {index}", samples.awkward_cloud(choice.program.pipeline, size, rng)

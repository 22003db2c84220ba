"""This checkout beside another. Each runs in a process of its own, in turns. Calls use one core.

python -m benchmarks.checkouts CHECKOUT [--only TEXT] [--first-load]
"""

import argparse
import os
import pickle
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from benchmarks import machine
from benchmarks.workloads import WORKLOADS, Workload, picture

HERE = Path(__file__).parents[1]
_ROUNDS, _LOADS = 61, 3
# More sizes than any cache holds, and neither side recurs within 23 calls.
_SHRINKAGES = [(2 + 2 * (i % 29), 2 + 2 * (i % 23)) for i in range(29 * 23)]
# It uses only what every release has. It answers a workload with a digest, and `True` with the
# seconds of a call. Frames of all sizes share one buffer, as do their outputs.
_WORKER = """
import functools, itertools, pickle, sys, time, zlib
import numpy as np
import fusegen

def view(buffer, shape):
    return buffer.reshape(-1)[: np.prod(shape)].reshape(shape)

while request := pickle.load(sys.stdin.buffer):
    if request is True:
        for call in itertools.islice(calls, 3):
            call()
        count, start = 0, time.perf_counter()
        while (answer := time.perf_counter() - start) < 0.01:
            next(calls)()
            count += 1
        answer /= count
    else:
        path, pixels, format, frames = request
        kernel, listed = fusegen.load(path), []
        shapes = [kernel.batch([view(pixels, s)], format, boxes).shape for s, boxes in frames]
        outputs = np.empty(max(map(np.prod, shapes)), np.float32)
        for (shape, boxes), result in zip(frames, shapes):
            image, out = view(pixels, shape), view(outputs, result)
            if len(boxes) > 1:
                listed.append(functools.partial(kernel.batch, [image], format, boxes, out))
            else:
                listed.append(functools.partial(kernel, image, format, boxes[0], out))
        calls = itertools.cycle(listed)
        answer = tuple(zlib.crc32(call()) for call in listed[::40])
    pickle.dump(answer, sys.stdout.buffer)
    sys.stdout.flush()
"""
_Worker = subprocess.Popen[bytes]


def _start(checkout: Path, program: str, **environment: str) -> _Worker:
    if not (checkout / "fusegen/__init__.py").is_file():
        raise SystemExit(f"{checkout} is not a checkout of fusegen")
    return subprocess.Popen(
        [sys.executable, "-W", "ignore", "-c", program],
        cwd=checkout,
        env=os.environ | {"PYTHONPATH": str(checkout.resolve())} | environment,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
    )


def _ask(worker: _Worker, request: object) -> Any:
    assert worker.stdin and worker.stdout
    pickle.dump(request, worker.stdin)
    worker.stdin.flush()
    return request and pickle.load(worker.stdout)


def _medians(rounds: list[list[float]]) -> tuple[float, float, float]:
    """The ratio is the median of the rounds' own, which a slow spell of the machine spares."""
    ours, theirs = map(statistics.median, zip(*rounds, strict=True))
    return ours, theirs, statistics.median(there / here for here, there in rounds)


def _frames(workload: Workload, varies: bool) -> Iterator[tuple[tuple[int, ...], list[Any]]]:
    """Yield each call's array shape and boxes. A pose model's boxes vary instead of its frame."""
    width, height = workload.source
    for x, y in _SHRINKAGES if varies else [(0, 0)]:
        boxes = [(x0, y0, x1 - x / 3, y1 - y / 3) for x0, y0, x1, y1 in workload.boxes]
        size = (width, height) if boxes else (width - x, height - y)
        yield workload.format.array_shape(*size), boxes or [None]


def _time(workers: Sequence[_Worker], workload: Workload, varies: bool) -> tuple[float, ...]:
    pixels = picture(workload.source, workload.format)
    request = str(workload.path), pixels, workload.format.name, list(_frames(workload, varies))
    if len({_ask(worker, request) for worker in workers}) > 1:
        raise SystemExit(f"the checkouts give different tensors for {workload.name}")
    return _medians([[_ask(worker, True) for worker in workers] for _ in range(_ROUNDS)])


def calls(other: Path, only: str) -> Iterator[str]:
    header = "Here, ms | There, ms | Faster by"
    yield f"| Workload | {header} | New size in each call: {header.lower()} |"
    yield "| --- |" + " ---: |" * 6
    ratios = []
    with ExitStack() as stack:
        workers = [stack.enter_context(_start(each, _WORKER)) for each in (HERE, other)]
        for each in WORKLOADS:
            if only in each.name:
                both = [_time(workers, each, varies) for varies in (False, True)]
                ratios.append([ratio for _, _, ratio in both])
                cells = (f"{a * 1e3:.3f} | {b * 1e3:.3f} | {ratio:.2f}x" for a, b, ratio in both)
                yield f"| {each.name} | {' | '.join(cells)} |"
        for worker in workers:
            _ask(worker, None)
    same, new = map(statistics.geometric_mean, zip(*ratios, strict=True))
    yield f"| Geometric mean | | | {same:.2f}x | | | {new:.2f}x |"


def _load_seconds(checkout: Path, config: Path, cache: str) -> tuple[float, float]:
    """Return the elapsed seconds and the CPU's, with the compiler's."""
    before, program = os.times(), f"import fusegen; fusegen.load({str(config)!r})"
    with _start(checkout, program, XDG_CACHE_HOME=cache) as process:
        if process.wait():
            raise SystemExit(f"{checkout} cannot load {config}")
    *_, user, system, elapsed = (now - then for now, then in zip(os.times(), before, strict=True))
    return elapsed, user + system


def first_loads(other: Path) -> Iterator[str]:
    """The first model finds an empty cache, and each later one what those before it left."""
    configs = {each.name.partition(",")[0]: each.path for each in WORKLOADS}
    rounds: dict[str, list[list[tuple[float, float]]]] = {model: [] for model in configs}
    for _ in range(_LOADS):
        with tempfile.TemporaryDirectory() as ours, tempfile.TemporaryDirectory() as theirs:
            for model, config in configs.items():
                both = _load_seconds(HERE, config, ours), _load_seconds(other, config, theirs)
                rounds[model].append(list(both))
    header = "Here, s | There, s | Ratio"
    yield f"| `load`, in this order | Elapsed: {header.lower()} | CPU: {header.lower()} |"
    yield "| --- |" + " ---: |" * 6
    for model, times in rounds.items():
        medians = (_medians([[side[i] for side in both] for both in times]) for i in (0, 1))
        cells = (f"{a:.1f} | {b:.1f} | {1 / ratio:.2f}x" for a, b, ratio in medians)
        yield f"| {model} | {' | '.join(cells)} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("checkout", type=Path)
    parser.add_argument("--only", default="", help="workloads whose name holds this")
    parser.add_argument("--first-load", action="store_true", help="time compiling instead")
    given = parser.parse_args()
    if not given.first_load:
        machine.use_one_core()
    print(machine.describe(), end="\n\n")
    for line in (
        first_loads(given.checkout) if given.first_load else calls(given.checkout, given.only)
    ):
        print(line, flush=True)


if __name__ == "__main__":
    main()

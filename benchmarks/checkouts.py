"""This checkout beside another. Each runs in a process of its own, and they take turns."""

import os
import pickle
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from benchmarks.workloads import WORKLOADS, picture

HERE = Path(__file__).parents[1]
_ROUNDS, _LOADS = 21, 3
# It uses only what every release has. For a workload it answers with a digest, and for a clock's
# name with the seconds of one call.
_WORKER = """
import pickle, sys, time, zlib
import fusegen
while request := pickle.load(sys.stdin.buffer):
    if isinstance(request, str):
        clock, calls = getattr(time, request), 0
        call()
        start, deadline = clock(), time.perf_counter() + 0.02
        while not calls or time.perf_counter() < deadline:
            call()
            calls += 1
        answer = (clock() - start) / calls
    else:
        path, image, format, boxes = request
        kernel = fusegen.load(path)
        out = kernel.batch([image], format, boxes)
        if len(boxes) > 1:
            call = lambda: kernel.batch([image], format, boxes, out)
        else:
            call = lambda: kernel(image, format, boxes[0], out)
        answer = zlib.crc32(out)
    pickle.dump(answer, sys.stdout.buffer)
    sys.stdout.flush()
"""


def _start(checkout: Path, program: str, **environment: str) -> "subprocess.Popen[bytes]":
    if not (checkout / "fusegen/__init__.py").is_file():
        raise SystemExit(f"{checkout} is not a checkout of fusegen")
    return subprocess.Popen(
        [sys.executable, "-W", "ignore", "-c", program],
        cwd=checkout,
        env=os.environ | {"PYTHONPATH": str(checkout.resolve())} | environment,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
    )


def _ask(worker: "subprocess.Popen[bytes]", request: object) -> Any:
    assert worker.stdin and worker.stdout
    pickle.dump(request, worker.stdin)
    worker.stdin.flush()
    return request and pickle.load(worker.stdout)


def _row(name: str, rounds: list[list[float]], unit: float) -> str:
    """The ratio is the median of the rounds' own, which a slow spell of the machine spares."""
    ours, theirs = map(statistics.median, zip(*rounds, strict=True))
    ratio = statistics.median(here / there for here, there in rounds)
    return f"| {name} | {ours / unit:.3f} | {theirs / unit:.3f} | {ratio:.2f}x |"


def calls(other: Path, cpu_time: bool) -> Iterator[str]:
    yield "| Packed frames | Here, ms | There, ms | Ratio |\n| --- | ---: | ---: | ---: |"
    clock = "thread_time" if cpu_time else "perf_counter"
    with ExitStack() as stack:
        workers = [stack.enter_context(_start(each, _WORKER)) for each in (HERE, other)]
        for each in WORKLOADS:
            image, boxes = picture(each.source, each.format), list(each.boxes or [None])
            request = str(each.path), image, each.format.name, boxes
            if len({_ask(worker, request) for worker in workers}) > 1:
                raise SystemExit(f"the checkouts give different tensors for {each.name}")
            rounds = [[_ask(worker, clock) for worker in workers] for _ in range(_ROUNDS)]
            yield _row(each.name, rounds, 1e-3)
        for worker in workers:
            _ask(worker, None)


def first_loads(other: Path, cpu_time: bool) -> Iterator[str]:
    def clock() -> float:
        used = resource.getrusage(resource.RUSAGE_CHILDREN)
        return used.ru_utime + used.ru_stime if cpu_time else time.perf_counter()

    def seconds(checkout: Path, config: Path) -> float:
        with tempfile.TemporaryDirectory() as cache:
            start, program = clock(), f"import fusegen; fusegen.load({str(config)!r})"
            with _start(checkout, program, XDG_CACHE_HOME=cache) as process:
                if process.wait():
                    raise SystemExit(f"{checkout} cannot load {config}")
            return clock() - start

    yield "| First `load`, empty cache | Here, s | There, s | Ratio |\n| --- | ---: | ---: | ---: |"
    for each in WORKLOADS:
        if each.name in ("RTMDet-s, 1080p", "ResNet-50, 500x375"):
            rounds = [[seconds(at, each.path) for at in (HERE, other)] for _ in range(_LOADS)]
            yield _row(each.name.partition(",")[0], rounds, 1)

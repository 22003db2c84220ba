"""Time a dry run of a model zoo against a plain loop of `Config.fromfile` over its configs.

    python benchmarks/zoo.py ~/openmmlab [--copies 10]

Each figure is the wall time of a whole process. fusegen gets an empty cache for its cold run.
"""

import argparse
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from fusegen.discover.configs.isolation import default_jobs

REPEATS = 5
PLAIN_LOOP = """
import contextlib, sys
from mmengine import Config
for path in sys.stdin.read().splitlines():
    with contextlib.suppress(Exception):
        Config.fromfile(path, import_custom_modules=False)
"""
LIST_CONFIGS = """
import sys
from fusegen.discover.entries import list_entries
print(*{entry.path: 0 for entry in list_entries(sys.argv[1:]).entries if entry.path}, sep="\\n")
"""


@dataclass(frozen=True)
class Run:
    seconds: float
    cpu_seconds: float
    """Of the process and its workers together."""
    megabytes: float
    """The peak of whichever of them was largest."""
    output: bytes


def run(arguments: list[str], cache: Path, stdin: bytes = b"") -> Run:
    with tempfile.TemporaryFile() as given, tempfile.TemporaryFile() as output:
        given.write(stdin)
        given.seek(0)
        start = time.perf_counter()
        process = subprocess.Popen(
            [sys.executable, *arguments],
            stdin=given,
            stdout=output,
            stderr=subprocess.DEVNULL,
            env={**os.environ, "XDG_CACHE_HOME": str(cache)},
        )
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode:
            sys.exit(f"python {' '.join(arguments)} failed with status {process.returncode}")
        output.seek(0)
        peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
        return Run(seconds, usage.ru_utime + usage.ru_stime, peak / 1e6, output.read())


def cold_and_repeat(zoo: Path, cache: Path) -> tuple[Run, Run]:
    command = ["-m", "fusegen", "extract", str(zoo), "--dry-run", "--json"]
    cold = run(command, cache)
    repeats = [run(command, cache) for _ in range(REPEATS)]
    if any(repeat.output != cold.output for repeat in repeats):
        sys.exit("a repeat printed something other than the cold run did")
    median = statistics.median_low(repeat.seconds for repeat in repeats)
    return cold, next(repeat for repeat in repeats if repeat.seconds == median)


def print_row(label: str, result: Run, remark: str) -> None:
    figures = f"{result.seconds:.2f} | {result.cpu_seconds:.2f} | {result.megabytes:.0f}"
    print(f"| {label} | {figures} | {remark} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("zoo", type=Path, help="a folder of codebases")
    parser.add_argument("--copies", type=int, default=0, help="also time this many copies of it")
    args = parser.parse_args()

    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        configs = run(["-c", LIST_CONFIGS, str(args.zoo)], scratch / "list").output
        cold, repeat = cold_and_repeat(args.zoo, scratch / "cache")
        plain = run(["-c", PLAIN_LOOP], scratch / "plain", configs)

        models = len(json.loads(cold.output)["models"])
        print(f"{models} models, {len(configs.splitlines())} configs, {default_jobs()} workers\n")
        print("| Run | Seconds | CPU seconds | Peak MB | Ratio |\n|---|---|---|---|---|")
        print_row("Plain loop", plain, "")
        print_row("Cold", cold, f"{plain.seconds / cold.seconds:.1f}x faster")
        print_row("Repeat", repeat, f"{plain.seconds / repeat.seconds:.1f}x faster")

        if args.copies:
            for number in range(args.copies):
                shutil.copytree(args.zoo, scratch / "zoos" / str(number), symlinks=True)
            larger = cold_and_repeat(scratch / "zoos", scratch / "larger")
            for label, one, many in zip(("Cold", "Repeat"), (cold, repeat), larger, strict=True):
                ratio = f"{many.seconds / one.seconds:.1f}x the time of one"
                print_row(f"{label}, {args.copies} copies", many, ratio)


if __name__ == "__main__":
    main()

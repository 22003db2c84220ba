"""Every check that needs a GPU, as one report in Markdown. It exits with 1 if any fails.

python -m benchmarks.gpu_report > report.md
"""

import shlex
import shutil
import subprocess
import sys
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path

import fusegen
from benchmarks.workloads import CASES, GPU_WORKLOADS
from fusegen.runtime.compiler import find_compiler
from fusegen.runtime.cuda import driver

_CLOUD = CASES / "mmdetection3d/configs/second.py"
_MOST_LINES = 60
Command = list[str | Path]


def commands() -> Iterator[Command | str]:
    """Yield each command, or why one is left out."""
    python: Command = [sys.executable, "-m"]
    yield (
        ["git", "describe", "--always", "--dirty"]
        if (CASES.parent / ".git").exists()
        else "This is no git checkout."
    )
    yield [*find_compiler("cuda"), "--version"]
    query: Command = ["nvidia-smi", "--query-gpu=name,driver_version,memory.total", "--format=csv"]
    yield query if shutil.which("nvidia-smi") else "nvidia-smi is not installed."
    configs = [*dict.fromkeys(load.path for load in GPU_WORKLOADS), _CLOUD]
    checks: list[Command] = [
        [*python, "fusegen", "verify", path.relative_to(CASES.parent), "--device", "cuda"]
        for path in configs
    ]
    yield from checks
    if find_spec("pytest") and find_spec("torch"):
        yield [*python, "pytest", "-q", "-rs", "tests/runtime/test_on_a_gpu.py"]
    else:
        yield "The checks with torch's tensors, streams and graphs need torch and pytest."
    if shutil.which("compute-sanitizer"):
        for tool in "memcheck", "racecheck", "synccheck":
            sanitizer: Command = ["compute-sanitizer", "--tool", tool, "--error-exitcode", "1"]
            yield from ([*sanitizer, *check, "--count", "4"] for check in checks)
    else:
        yield "compute-sanitizer is not installed."
    yield [*python, "benchmarks.gpu"]


def main() -> int:
    try:
        architectures, to_run = driver.architectures(), list(commands())
    except fusegen.ToolError as error:
        sys.exit(str(error))
    print(f"# fusegen {fusegen.__version__} on {', '.join(f'sm_{n}' for n in architectures)}")
    failures = 0
    for command in to_run:
        if isinstance(command, str):
            print(f"\nLeft out: {command}")
            continue
        result = subprocess.run(
            command,
            cwd=CASES.parent,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            errors="replace",
        )
        failures += result.returncode != 0
        words = shlex.join(map(str, command)).replace(sys.executable, "python")
        lines = "\n".join(result.stdout.splitlines()[-_MOST_LINES:])
        print(
            f"\n## {'FAILED' if result.returncode else 'OK'}: {words}\n\n```\n{lines}\n```",
            flush=True,
        )
    print(f"\n{failures} failed.")
    return int(failures > 0)


if __name__ == "__main__":
    sys.exit(main())

"""Every check that needs a GPU, as one report in Markdown. It exits with 1 if any fails.

python -m benchmarks.gpu_report > report.md
"""

import os
import shlex
import shutil
import signal
import subprocess
import sys
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path

import fusegen
from benchmarks.workloads import CASES, GPU_ITEM_WORKLOADS, GPU_WORKLOADS
from fusegen.runtime.compiler import find_compiler
from fusegen.runtime.cuda import driver

_ROOT = CASES.parent
_DETECTOR = CASES / "mmdetection/configs/rtmdet-s.py"
_CLOUD = CASES / "mmdetection3d/configs/second.py"
_MOST_LINES, _MOST_SECONDS = 60, 600
Command = list[str | Path]


def commands() -> Iterator[Command | str]:
    """Yield each command, or why one is left out. The quickest come first."""
    python: Command = [sys.executable, "-m"]
    commit: Command = ["git", "describe", "--always", "--dirty"]
    yield commit if (_ROOT / ".git").exists() else "This is no git checkout."
    try:
        yield [*find_compiler("cuda"), "--version"]
    except fusegen.ToolError as error:
        yield str(error)
    query: Command = ["nvidia-smi", "--query-gpu=name,driver_version,memory.total", "--format=csv"]
    yield query if shutil.which("nvidia-smi") else "nvidia-smi is not installed."
    verify: Command = [*python, "fusegen", "verify", "--device", "cuda"]
    paths = dict.fromkeys([_DETECTOR, _CLOUD, *(load.path for load in GPU_WORKLOADS)])
    checks: list[Command] = [[*verify, path.relative_to(_ROOT)] for path in paths]
    # The reference takes seconds for each of these images.
    checks[2:2] = (
        [*verify, load.path.relative_to(_ROOT), "--count", "12"]
        + ["--modality", "video"] * (load.modality == "video")
        for load in GPU_ITEM_WORKLOADS
    )
    first, *others = checks
    yield first
    if find_spec("pytest") and find_spec("torch"):
        yield [*python, "pytest", "-q", "-rs", "tests/runtime/test_on_a_gpu.py"]
    else:
        yield "The checks with torch's tensors, streams and graphs need torch and pytest."
    yield from others
    yield [*python, "benchmarks.gpu"]
    if shutil.which("compute-sanitizer"):
        for tool in "memcheck", "synccheck", "racecheck":
            sanitizer: Command = ["compute-sanitizer", "--tool", tool, "--error-exitcode", "1"]
            yield from ([*sanitizer, *check, "--count", "4"] for check in checks)
    else:
        yield "compute-sanitizer is not installed."


def run(command: Command, seconds: float) -> tuple[bool, str]:
    """Return whether a command passed, and its output. One that hangs ends with its children."""
    try:
        process = subprocess.Popen(
            command,
            cwd=_ROOT,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            errors="replace",
            start_new_session=True,
        )
    except OSError as error:
        return False, str(error)
    try:
        output = process.communicate(timeout=seconds)[0]
    except (subprocess.TimeoutExpired, KeyboardInterrupt) as reason:
        os.killpg(process.pid, signal.SIGKILL)
        if isinstance(reason, KeyboardInterrupt):
            raise
        return False, f"{process.communicate()[0]}\nStopped after {seconds} seconds."
    return process.returncode == 0, output


def main() -> int:
    try:
        architectures = driver.architectures()
    except fusegen.ToolError as error:
        sys.exit(str(error))
    print(f"# fusegen {fusegen.__version__} on {', '.join(f'sm_{n}' for n in architectures)}")
    failures = 0
    for command in commands():
        if isinstance(command, str):
            print(f"\nLeft out: {command}")
            continue
        has_passed, output = run(command, _MOST_SECONDS)
        failures += not has_passed
        words = shlex.join(map(str, command)).replace(sys.executable, "python")
        lines = "\n".join(output.splitlines()[-_MOST_LINES:])
        print(f"\n## {'OK' if has_passed else 'FAILED'}: {words}\n\n```\n{lines}\n```", flush=True)
    print(f"\n{failures} failed.")
    return int(failures > 0)


if __name__ == "__main__":
    sys.exit(main())

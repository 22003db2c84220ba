"""Find CVFusion's OpFuse and run it."""

import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from fusegen.errors import ToolError
from fusegen.sdk.checkout import Checkout

HEADER = "elena_int.h"
TIME_LIMIT_SECONDS = 60  # a run takes well under one

_SOURCES = {"cpu": "source.c", "cuda": "source.cu"}
_COLOUR = re.compile(r"\x1b\[[0-9;]*m")
_LOG_TAIL_BYTES = 400


@dataclass(frozen=True)
class Output:
    source: str
    header: str


def find_opfuse(given: Path | None, checkouts: Sequence[Checkout]) -> Path:
    """Return the program that the user named, else the one on PATH, else a checkout's."""
    if given is not None:
        if found := shutil.which(str(given.absolute())):
            return Path(found)
        raise ToolError("is not an executable file; --opfuse takes the OpFuse program", given)
    built = [str(checkout.opfuse.absolute()) for checkout in checkouts]
    if found := next(filter(None, map(shutil.which, ["OpFuse", *built])), None):
        return Path(found).absolute()
    places = " or at ".join(["on PATH", *built])
    raise ToolError(
        f"OpFuse is not {places}; build CVFusion and pass --opfuse PATH, "
        "or leave out --generator to use the built-in one"
    )


def run_opfuse(program: Path, op_list: str, device: str) -> Output:
    """Generate one device's code for a JSON list of ops."""
    # OpFuse drops its header in the working directory, wherever the source goes.
    with tempfile.TemporaryDirectory(prefix="fusegen-opfuse-") as name:
        scratch = Path(name)
        (scratch / "ops.json").write_text(op_list, "utf-8")
        log = scratch / "log"
        failure = _run([str(program), str(scratch / "ops.json"), device, name], log)
        source, header = scratch / _SOURCES[device], scratch / HEADER
        for path in (source, header):
            if not failure and not (path.is_file() and path.stat().st_size):
                failure = f"exited with status 0 but wrote no {path.name}"
        if failure:
            raise ToolError(f"{failure}{_log_tail(log)}", program)
        return Output(source.read_text("utf-8", "replace"), header.read_text("utf-8", "replace"))


def _run(command: list[str], log: Path) -> str | None:
    """Run a command in the folder of its log, and return how it failed, if it did."""
    with log.open("wb") as sink:
        try:
            process = subprocess.Popen(
                command,
                cwd=log.parent,
                stdin=subprocess.DEVNULL,
                stdout=sink,
                stderr=sink,
                start_new_session=True,
            )
        except OSError as error:
            return f"did not start ({error.strerror})"
    try:
        status = process.wait(TIME_LIMIT_SECONDS)
    except subprocess.TimeoutExpired:
        return f"did not finish in {TIME_LIMIT_SECONDS} s"
    finally:
        if process.returncode is None:
            _kill(process)
    if status < 0:
        return f"died of signal {-status} ({signal.strsignal(-status)})"
    return f"exited with status {status}" if status else None


def _kill(process: "subprocess.Popen[bytes]") -> None:
    """End the process and, if it is a wrapper script, what it started."""
    if sys.platform != "win32":
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
    process.kill()
    process.wait()


def _log_tail(log: Path) -> str:
    with log.open("rb") as file:
        file.seek(max(0, log.stat().st_size - _LOG_TAIL_BYTES))
        words = " ".join(_COLOUR.sub("", file.read().decode(errors="replace")).split())
    return f', saying "{words.lstrip(": ")}"' if words else ""

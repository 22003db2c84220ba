"""Run untrusted work in other processes, where a crash or a hang costs one request.

These are plain subprocesses. `multiprocessing` would need a `__main__` guard in the caller's
program, and refuses to start from a daemonic data-loader worker.
"""

import io
import json
import os
import signal
import subprocess
import sys
import threading
import weakref
from contextlib import suppress
from pathlib import Path
from typing import Any, cast

from fusegen.discover import limits
from fusegen.errors import SourceError, ToolError

_MOST_WORKERS = 8
_START = (
    "import sys; sys.path[:] = sys.argv[2:]; "
    "from fusegen.discover.configs.worker import serve; serve(sys.argv[1])"
)


def default_jobs() -> int:
    usable = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    return min(usable, _MOST_WORKERS)


class Pool:
    """Worker processes that call `handle(request)` of one module. They start when first needed.

    Any thread may use a pool, and so may a forked child, which gets workers of its own.
    """

    def __init__(self, handler_module: str, size: int) -> None:
        self._handler_module = handler_module
        self._size = size
        self._workers: set[_Worker] = set()
        self._closed = False
        self._reset()
        weakref.finalize(self, _stop_all, self._workers)
        _POOLS.add(self)

    def call(self, request: dict[str, Any], seconds: float) -> bytes:
        """Return the handler's reply as JSON. Raise SourceError if it hangs or its process ends."""
        message = {"request": request, "seconds": seconds, "environment": _environment()}
        line = json.dumps(message).encode() + b"\n"
        with self._slots:
            while True:
                worker = self._take()
                try:
                    reply = worker.call(line, seconds)
                except BaseException:
                    self._discard(worker)
                    raise
                if reply is not None:
                    self._idle.append(worker)
                    return reply
                self._discard(worker)

    def close(self) -> None:
        """End the workers. Calls in other threads fail at once."""
        with self._lock:
            self._closed = True
            for worker in self._idle:
                worker.stop()
            for worker in list(self._workers):
                worker.kill()

    def _take(self) -> "_Worker":
        with self._lock:
            if self._closed:
                raise ToolError("the workers were stopped")
            if self._idle:
                return self._idle.pop()
            worker = _Worker(self._handler_module)
            self._workers.add(worker)
            return worker

    def _discard(self, worker: "_Worker") -> None:
        worker.stop()
        self._workers.discard(worker)

    def _reset(self) -> None:
        for worker in self._workers:
            worker.detach()
        self._workers.clear()
        self._idle: list[_Worker] = []
        self._lock = threading.Lock()
        self._slots = threading.Semaphore(self._size)


class _Worker:
    def __init__(self, handler_module: str) -> None:
        command = [sys.executable, "-c", _START, handler_module, *_search_path()]
        try:
            self._process = subprocess.Popen(
                command,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                bufsize=0,
                # A config that imports NumPy would start a thread for each core.
                env={**os.environ, "OPENBLAS_NUM_THREADS": "1"},
                start_new_session=True,
            )
        except OSError as error:
            raise ToolError(f"cannot start a worker process: {error}", sys.executable) from None
        self._requests = cast(io.FileIO, self._process.stdin)
        self._replies = io.BufferedReader(cast(io.FileIO, self._process.stdout), 1 << 16)
        self._has_served = False
        self._timed_out = False

    def call(self, line: bytes, seconds: float) -> bytes | None:
        """Return the reply, or None if the worker had exited before the request reached it."""
        started, finished = threading.Event(), threading.Event()
        timer = threading.Thread(target=self._time, args=(started, finished, seconds), daemon=True)
        timer.start()
        try:
            with suppress(OSError):  # The end of its output, below, tells the same.
                while line:
                    line = line[self._requests.write(line) :]
            acknowledgement = self._replies.readline()
            started.set()
            reply = self._replies.readline() if acknowledgement == b"\n" else b""
        finally:
            started.set()
            finished.set()
            timer.join()

        if reply.endswith(b"\n"):
            self._has_served = True
            return reply
        if acknowledgement == b"\n":
            raise SourceError(self._failure(seconds))
        if self._has_served:
            return None
        cause = acknowledgement.decode(errors="replace").strip() or self._exit_status()
        raise ToolError(f"a worker process failed to start: {cause}", sys.executable)

    def kill(self) -> None:
        if self._process.returncode is None:
            with suppress(OSError):
                if sys.platform == "win32":
                    self._process.kill()
                else:
                    os.killpg(self._process.pid, signal.SIGKILL)

    def stop(self) -> None:
        self.kill()
        self._process.wait()
        self._requests.close()
        self._replies.close()

    def detach(self) -> None:
        """In a forked child: let go of the parent's worker, so that it ends with the parent."""
        self._process.returncode = 0
        self._requests.close()
        self._replies.raw.close()

    def _time(self, started: threading.Event, finished: threading.Event, seconds: float) -> None:
        if not (started.wait(limits.WORKER_START_SECONDS) and finished.wait(seconds)):
            self._timed_out = True
            self.kill()

    def _failure(self, seconds: float) -> str:
        if self._timed_out:
            return (
                f"it ran past the time limit of {seconds:g} s; look for an endless loop, "
                f"or set {limits.TIMEOUT_VARIABLE} to more seconds"
            )
        return f"it ended the process that was reading it ({self._exit_status()})"

    def _exit_status(self) -> str:
        self.kill()
        status = self._process.wait()
        return f"signal {-status}" if status < 0 else f"exit status {status}"


def _search_path() -> list[str]:
    return [os.fspath(entry) for entry in sys.path]


def _environment() -> dict[str, Any]:
    try:
        cwd = str(Path.cwd())
    except OSError:  # It has been deleted.
        cwd = os.sep
    return {"variables": dict(os.environ), "path": _search_path(), "cwd": cwd}


def _stop_all(workers: set[_Worker]) -> None:
    for worker in list(workers):
        worker.stop()


def _after_fork() -> None:
    for pool in _POOLS:
        pool._reset()


_POOLS: weakref.WeakSet[Pool] = weakref.WeakSet()
if sys.platform != "win32":
    os.register_at_fork(after_in_child=_after_fork)

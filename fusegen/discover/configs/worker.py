"""The main loop of a worker process. See `isolation` for the other end."""

import faulthandler
import gc
import importlib
import json
import os
import queue
import signal
import sys
import threading
from contextlib import suppress
from typing import IO, Any, NoReturn

from fusegen.discover import limits

_ALLOCATIONS_PER_COLLECTION = 100_000
_IDLE_SECONDS = 30
_GRACE_SECONDS = 2


def serve(handler_module: str) -> NoReturn:
    """Answer each line of input with an empty line when work starts, and a line of JSON after."""
    requests, replies = _take_pipes()
    inbox: queue.SimpleQueue[bytes] = queue.SimpleQueue()
    threading.Thread(target=_listen, args=(requests, inbox), daemon=True).start()
    try:
        handle = importlib.import_module(handler_module).handle
    except Exception as error:
        _send(replies, json.dumps(f"{type(error).__name__}: {error}"))
        os._exit(1)
    # Syntax trees and configs are many small objects and few cycles.
    gc.freeze()
    gc.set_threshold(_ALLOCATIONS_PER_COLLECTION)
    sys.dont_write_bytecode = True
    process, environment = os.getpid(), None

    while True:
        try:
            message = json.loads(inbox.get(timeout=_IDLE_SECONDS))
        except queue.Empty:
            _end()
        if message["environment"] != environment:
            environment = message["environment"]
            _adopt(environment)
        _send(replies, "")
        # The parent keeps the time. Should it be killed, this timer needs no GIL to end a loop.
        faulthandler.dump_traceback_later(
            message["seconds"] + _GRACE_SECONDS, exit=True, file=sys.__stderr__ or 2
        )
        reply = json.dumps(handle(message["request"]), separators=(",", ":"))
        if os.getpid() != process:  # The config forked.
            os._exit(0)
        faulthandler.cancel_dump_traceback_later()
        _send(replies, reply)


def limit_memory() -> None:
    if sys.platform == "linux":
        import resource

        with suppress(ValueError):  # The limit is already lower.
            resource.setrlimit(resource.RLIMIT_DATA, (limits.WORKER_BYTES, limits.WORKER_BYTES))


def _take_pipes() -> tuple[IO[bytes], IO[bytes]]:
    """Move the pipes out of the way, so that a config's `print` and `input` cannot reach them."""
    pipes = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    nowhere = os.open(os.devnull, os.O_RDWR)
    os.dup2(nowhere, 0)
    os.dup2(nowhere, 1)
    return pipes


def _listen(requests: IO[bytes], inbox: queue.SimpleQueue[bytes]) -> NoReturn:
    for line in requests:
        inbox.put(line)
    _end()  # The pipe closes however the parent ends.


def _adopt(environment: dict[str, Any]) -> None:
    """Follow the parent, which may have moved on since it started this process."""
    os.environ.clear()
    os.environ.update(environment["variables"])
    sys.path[:] = environment["path"]
    with suppress(OSError):
        os.chdir(environment["cwd"])


def _send(replies: IO[bytes], line: str) -> None:
    replies.write(line.encode() + b"\n")
    replies.flush()


def _end() -> NoReturn:
    if sys.platform != "win32":
        os.killpg(os.getpid(), signal.SIGKILL)  # Along with whatever a config has started.
    os._exit(0)

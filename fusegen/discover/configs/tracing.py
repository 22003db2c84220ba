"""Watch what a running config looks at, and undo what it changes in its process."""

import builtins
import os
import site
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, redirect_stderr, redirect_stdout
from pathlib import Path
from typing import Any
from unittest import mock

from fusegen.discover import facts, files

_LIBRARIES = tuple(
    f"{folder}{os.sep}"
    for folder in (Path(os.__file__).parent, *site.getsitepackages(), site.getusersitepackages())
)


class Tracer:
    """Records the files, folders and environment variables that Python code reads."""

    def __init__(self) -> None:
        self._facts: facts.Facts | None = None
        self._hooked = False

    @contextmanager
    def recording(self, found: facts.Facts) -> Iterator[None]:
        if not self._hooked:  # A hook slows everything a little and cannot be removed.
            sys.addaudithook(self._audit)
            self._hooked = True
        read_variable, stat = type(os.environ).__getitem__, os.stat

        def traced_variable(environ: Any, name: Any) -> Any:
            self._note(f"env:{os.fsdecode(name)}")
            return read_variable(environ, name)

        def traced_stat(path: Any, **options: Any) -> os.stat_result:
            self._note_path("exists", path)
            return stat(path, **options)

        with (
            _restoring_process(),
            _forgetting_local_modules(found),
            mock.patch.object(type(os.environ), "__getitem__", traced_variable),
            mock.patch.object(os, "stat", traced_stat),
        ):
            self._facts = found
            try:
                yield
            finally:
                self._facts = None

    def _audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        if self._facts is None or event not in ("open", "os.listdir", "os.scandir"):
            return
        if sys._getframe(1).f_code.co_filename.startswith("<frozen importlib"):
            return
        if event != "open":
            self._note_path("listing", arguments[0] or ".")
        elif not arguments[2] & os.O_WRONLY:
            self._note_path("file", arguments[0])

    def _note_path(self, kind: str, path: Any) -> None:
        if self._facts is None or isinstance(path, int):
            return
        name = os.fsdecode(path)
        if not Path(name).is_absolute():
            self._note("cwd:")
            name = str(Path.cwd() / name)
        if not name.startswith(_LIBRARIES):
            self._note(f"{kind}:{name}")

    def _note(self, question: str) -> None:
        found, self._facts = self._facts, None  # Answering reads files too.
        if found is not None and question not in found:
            found[question] = facts.answer(question)
        self._facts = found


@contextmanager
def _forgetting_local_modules(found: facts.Facts) -> Iterator[None]:
    """A helper module beside a config is an input, and the next config must read it afresh."""
    before = set(sys.modules)
    try:
        yield
    finally:
        for name in sys.modules.keys() - before:
            source = getattr(sys.modules[name], "__dict__", {}).get("__file__")
            if isinstance(source, str) and not source.startswith(_LIBRARIES):
                question = facts.file_question(files.absolute(source))
                found[question] = facts.answer(question)
                del sys.modules[name]
        sys.path_importer_cache.clear()


@contextmanager
def _restoring_process() -> Iterator[None]:
    with ExitStack() as stack:
        stack.callback(os.chdir, Path.cwd())
        stack.callback(sys.setrecursionlimit, sys.getrecursionlimit())
        stack.enter_context(mock.patch.dict(os.environ))
        stack.enter_context(mock.patch.object(sys, "path", list(sys.path)))
        sink = stack.enter_context(Path(os.devnull).open("w", errors="replace"))
        stack.enter_context(redirect_stdout(sink))
        stack.enter_context(redirect_stderr(sink))
        stack.callback(vars(builtins).update, dict(vars(builtins)))
        yield

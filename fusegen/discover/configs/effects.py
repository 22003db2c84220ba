"""Configs that reach outside themselves. They are never cached, and their effects are undone."""

import ast
import builtins
import os
import re
import site
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, redirect_stderr, redirect_stdout
from functools import cache
from pathlib import Path
from typing import Any

from fusegen.discover import dependencies, files
from fusegen.discover.configs.syntax import imported_modules

_SUSPECT = re.compile(r"import\b|open\b(?!-mmlab)|eval|exec|globals|vars|__\w+__")
_IMPURE_NAMES = {"open", "eval", "exec", "globals", "vars"}
_PURE_MODULES = {"collections", "copy", "functools", "itertools", "math", "typing"}
_LIBRARIES = tuple(
    f"{folder}{os.sep}"
    for folder in (Path(os.__file__).parent, *site.getsitepackages(), site.getusersitepackages())
)
_opened: list[Any] = []


def is_impure(text: str, *, lazy: bool = False) -> bool:
    """Tell whether code can read a file, a variable or a clock. A lazy import runs no package."""
    for node in ast.walk(ast.parse(text)) if _SUSPECT.search(text) else ():
        name = getattr(node, "id", None) or getattr(node, "attr", "")
        modules = set(imported_modules(node)) - _PURE_MODULES
        runs = modules & sys.stdlib_module_names if lazy else modules
        if runs or name in _IMPURE_NAMES or name.startswith("__"):
            return True
    return False


def _audit(event: str, arguments: tuple[Any, ...]) -> None:
    is_read = event == "open" and not arguments[2] & os.O_WRONLY
    if is_read and not sys._getframe(1).f_code.co_filename.startswith("<frozen importlib"):
        _opened.append(arguments[0])


@contextmanager
def contained(found: dependencies.Dependencies) -> Iterator[None]:
    """Restore the process afterwards. `found` gains the files read, for a build system to watch."""
    modules, environment, builtin_names = set(sys.modules), dict(os.environ), dict(vars(builtins))
    _watch_opens()
    _opened.clear()
    with ExitStack() as undo, Path(os.devnull).open("w", errors="replace") as sink:
        undo.callback(os.chdir, Path.cwd())
        undo.callback(sys.setrecursionlimit, sys.getrecursionlimit())
        undo.callback(setattr, sys, "path", list(sys.path))
        undo.callback(os.environ.update, environment)
        undo.callback(os.environ.clear)
        try:
            with redirect_stdout(sink), redirect_stderr(sink):
                yield
        finally:
            vars(builtins).update(builtin_names)
            read = [os.fsdecode(name) for name in _opened if not isinstance(name, int)]
            # The next config must import a helper module afresh.
            for name in sys.modules.keys() - modules:
                source = getattr(sys.modules[name], "__dict__", {}).get("__file__")
                if isinstance(source, str) and not source.startswith(_LIBRARIES):
                    read.append(source)
                    del sys.modules[name]
            sys.path_importer_cache.clear()
            for path in map(files.absolute, read):
                if not str(path).startswith(_LIBRARIES):
                    dependencies.record(found, dependencies.file_question(path))


@cache
def _watch_opens() -> None:
    sys.addaudithook(_audit)  # It slows everything a little, and cannot be removed.

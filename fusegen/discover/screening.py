"""Tell configs from the scripts and helpers that lie among them, without running either."""

import ast
import json
import warnings
from pathlib import Path

from fusegen.discover import dependencies, files
from fusegen.discover.cache import Cache
from fusegen.discover.configs import syntax
from fusegen.errors import SourceError

_SCRIPT_MODULES = {"argparse", "click", "fire", "typer"}


def configs_among(names: list[str], folder: Path, is_loose: bool) -> list[str]:
    """Return the files that are configs, and those that are unreadable, whose errors must show.

    Parsing takes most of a repeated walk's time, so the verdicts are cached by content.
    """
    cache, key = Cache("screening"), str(folder)
    known = json.loads(cache.get(key) or "{}") if names else {}
    verdicts, configs = {}, []
    for name in names:
        path = Path(name)
        is_trainer = path.name.lower() == "train.py"
        if is_trainer and is_loose:
            continue
        try:
            data, is_suspect = files.read_bytes(path), is_loose or is_trainer
            question = f"{is_suspect} {dependencies.digest(data)}"
            is_config = known.get(question)
            if is_config is None:
                is_config = _is_config(files.decode(data, path), is_suspect)
            verdicts[question] = is_config
        except SourceError:
            is_config = True
        if is_config:
            configs.append(name)
    if verdicts != known:
        cache.put(key, json.dumps(verdicts).encode())
    return configs


def _is_config(text: str, is_suspect: bool) -> bool:
    """A config has bases, or sets a model or a pipeline. Doubt counts against a suspect."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # Such as of an invalid escape in a string.
            statements = list(syntax.statements(ast.parse(text)))
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return True
    assignments = [node for node in statements if isinstance(node, ast.Assign | ast.AnnAssign)]
    values = [(name, node.value) for node in assignments for name in syntax.bound_names(node)]
    if any(map(syntax.reads_bases, statements)) or any(name == syntax.BASE for name, _ in values):
        return True
    settings = [(name, value) for name, value in values if _is_model_or_pipeline(name, value)]
    # A script may set `model` too, but to what a call returns.
    models = [value for name, value in settings if name == "model"]
    signs = (
        any(map(_is_written_out, models or (value for _, value in settings))),
        not any(map(_is_of_a_script, statements)),
    )
    return bool(settings) and (all(signs) if is_suspect else any(signs))


def _is_model_or_pipeline(name: str, value: ast.expr | None) -> bool:
    if name == "model" or name.endswith("_pipeline"):
        return not isinstance(value, ast.Constant | ast.JoinedStr)
    parts = ast.walk(value) if value and (name == "data" or name.endswith("_dataloader")) else ()
    return any("pipeline" in (getattr(p, "arg", None), getattr(p, "value", None)) for p in parts)


def _is_of_a_script(node: ast.stmt) -> bool:
    match node:
        case ast.If(ast.Compare(ast.Name("__name__"))):
            return True
    return not _SCRIPT_MODULES.isdisjoint(syntax.imported_modules(node))


def _is_written_out(value: ast.expr | None) -> bool:
    match value:
        case ast.Dict() | ast.Call(ast.Name("dict" | "ConfigDict")):
            return True
        case ast.List(steps):
            return any(map(_is_written_out, steps))
    return False

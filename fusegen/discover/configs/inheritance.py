"""Run a config and its bases by mmengine's rules. Only worker processes import this.

There are two styles. In the usual one, `_base_` names files whose values the config's own are
merged into. A lazy config imports its bases' variables under `with read_base():`, and edits them.
"""

import ast
import json
import re
import traceback
import types
from collections import OrderedDict
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from fusegen.discover import codebases, dependencies, files, limits
from fusegen.discover.configs import effects, imports, syntax, templates
from fusegen.discover.configs.syntax import BASE
from fusegen.discover.configs.values import ConfigDict, copied, merged, scoped
from fusegen.errors import SourceError

# Not in a path.
_BASE_WORD = re.compile(r"\b_base_\b(?![/\\])")
_FILES_KEPT = 1024

_Values = dict[str, Any]
_Stack = tuple[Path, ...]
"""The configs that are waiting for a base, outermost first."""


class _YamlLoader(yaml.SafeLoader):
    """`Config.dump` writes tuples with a tag of their own."""

    def construct_tuple(self, node: Any) -> tuple[Any, ...]:
        return tuple(self.construct_sequence(node, deep=True))


_YamlLoader.add_constructor("tag:yaml.org,2002:python/tuple", _YamlLoader.construct_tuple)


@dataclass(frozen=True)
class _Loaded:
    values: _Values
    dependencies: dependencies.Dependencies


class Loader:
    """Loads configs that share bases. It assumes that no file changes during its life."""

    def __init__(self) -> None:
        self._loaded: OrderedDict[Path, _Loaded] = OrderedDict()

    def load(self, path: Path, found: dependencies.Dependencies, stack: _Stack = ()) -> _Values:
        """Return values that must not be changed. `found` gains what they depend on, always."""
        _check_depth(path, stack)
        if path not in self._loaded:
            own: dependencies.Dependencies = {}
            try:
                with _reporting_errors(path):
                    self._loaded[path] = _Loaded(self._evaluate(path, own, stack), own)
            finally:
                found.update(own)
            if len(self._loaded) > _FILES_KEPT:
                self._loaded.popitem(last=False)
        self._loaded.move_to_end(path)
        found.update(self._loaded[path].dependencies)
        return self._loaded[path].values

    def _evaluate(self, path: Path, found: dependencies.Dependencies, stack: _Stack) -> _Values:
        suffix = path.suffix.lower()
        if suffix not in codebases.CONFIG_SUFFIXES:
            raise SourceError("a config's name must end in .py, .json, .yml or .yaml", path)
        text = templates.expand(_read(path, found), path, found)
        if suffix == ".py":
            return self._evaluate_python(text, path, found, stack)
        own = json.loads(text) if suffix == ".json" else yaml.load(text, _YamlLoader)
        if not isinstance(own, dict):
            raise SourceError("a config must be a mapping of names to values", path)
        return _completed(own, copied(self._inherit(own.get(BASE, []), path, found, stack)), text)

    def _evaluate_python(
        self, text: str, path: Path, found: dependencies.Dependencies, stack: _Stack
    ) -> _Values:
        tree = ast.parse(text, str(path))
        declarations = list(filter(syntax.declares_bases, tree.body))
        uses_base = len(_BASE_WORD.findall(text)) > len(declarations)
        if uses_base:
            _refuse_stray_base(tree, declarations, path)
        if not declarations and "import" in text:
            if any(map(syntax.reads_bases, tree.body)):
                return _load_lazy(path, found, stack)
            if any(map(_imports_framework, ast.walk(tree))):
                with suppress(SourceError):  # It computes with its imports, as legacy configs may.
                    return _load_lazy(path, found, stack)

        names = _base_names(declarations[0], path) if declarations else []
        base = self._inherit(names, path, found, stack)
        is_impure = effects.is_impure(text)
        found.update(dependencies.VOLATILE if is_impure else {})
        # Most configs never look at their bases, and copying those is most of the work.
        base = copied(base, ConfigDict) if uses_base or is_impure else base
        tree.body = [node for node in tree.body if node not in declarations]
        variables = {BASE: base, "__builtins__": imports.builtins_for(found, lazy=False)}
        try:
            with effects.contained(found) if is_impure else nullcontext():
                exec(compile(tree, str(path), "exec", dont_inherit=True), variables)
        except ImportError:
            # To mmengine, a config that imports a package and has no `_base_` is lazy.
            if not declarations:
                with suppress(SourceError):
                    return _load_lazy(path, found, stack)
            raise
        return _completed(variables, base, text)

    def _inherit(
        self, names: Any, path: Path, found: dependencies.Dependencies, stack: _Stack
    ) -> _Values:
        """Return the values of all the bases together. They are shared with other configs."""
        base: _Values = {}
        for name in names if isinstance(names, (list, tuple)) else [names]:
            if not isinstance(name, str):
                raise SourceError("`_base_` must be a path or a list of paths", path)
            scope, separator, _ = name.partition("::")
            if separator:
                dependencies.record(
                    found, dependencies.lookup_question("config", name, path.parent)
                )
                base_path = codebases.find_config(name, path.parent)
            else:
                base_path = files.absolute(path.parent / name.replace("\\", "/"))
            values = self.load(base_path, found, (*stack, path))
            if repeated := sorted(base.keys() & values.keys()):
                raise SourceError(f"two of its bases define {', '.join(repeated)}", path)
            base |= {k: scoped(v, scope) for k, v in values.items()} if separator else values
        return base


def _check_depth(path: Path, stack: _Stack) -> None:
    if path in stack:
        loop = " -> ".join(file.name for file in (*stack[stack.index(path) :], path))
        raise SourceError(f"it inherits from itself: {loop}", path)
    if len(stack) > limits.INHERITANCE_DEPTH:
        raise SourceError(f"bases go more than {limits.INHERITANCE_DEPTH} deep", path)


def _read(path: Path, found: dependencies.Dependencies) -> str:
    question = dependencies.file_question(path)
    try:
        data = files.read_bytes(path)
    except SourceError as error:
        dependencies.record(found, question)
        nearest = next(filter(files.is_folder, path.parents))
        if nearest != path.parent and not files.children(nearest):
            error.cause += f"; {nearest} is empty, so try git submodule update --init"
        raise
    found[question] = dependencies.digest(data)
    return files.decode(data, path).replace("\r\n", "\n").replace("\r", "\n")


def _refuse_stray_base(tree: ast.Module, declarations: list[ast.Assign], path: Path) -> None:
    """mmengine sees only a plain assignment at the top level. Any other base would vanish."""
    declared = [declaration.targets[0] for declaration in declarations]
    for node in ast.walk(tree):
        match node:
            case ast.Name("_base_", ast.Store()) if node not in declared:
                raise SourceError(
                    f"line {node.lineno}: `_base_` must be set by a plain assignment at the top "
                    "level; to choose a base, write `_base_ = a if condition else b`",
                    path,
                )


def _base_names(declaration: ast.Assign, path: Path) -> Any:
    return eval(compile(ast.Expression(declaration.value), str(path), "eval"), {})


def _completed(variables: _Values, base: _Values, text: str) -> _Values:
    """Return a config's values, given the variables that it has set."""
    own = {
        name: copied(value)
        for name, value in variables.items()
        if name not in (BASE, "_deprecation_")
        and not str(name).startswith("__")
        and not isinstance(value, (types.FunctionType, types.ModuleType))
    }
    return merged(base, templates.fill_inherited(own, base) if "{{" in text else own)


def _imports_framework(node: ast.AST) -> bool:
    """Recognise an import of a framework, or a relative one, which no config could run."""
    return any(
        not name or name.startswith(("mm", "torch")) for name in syntax.imported_modules(node)
    )


def _load_lazy(path: Path, found: dependencies.Dependencies, stack: _Stack) -> _Values:
    imported: set[str] = set()
    with effects.contained(found):
        variables = _run_lazy(path, found, stack, imported)
    return {name: value for name, value in variables.items() if name not in imported}


def _run_lazy(
    path: Path, found: dependencies.Dependencies, stack: _Stack, imported: set[str]
) -> Any:
    """Return a lazy config's variables. `imported` gains those that are imports, not settings."""
    _check_depth(path, stack)
    with _reporting_errors(path):
        text = _read(path, found)
        found.update(dependencies.VOLATILE if effects.is_impure(text, lazy=True) else {})
        tree = ast.parse(text, str(path))
        if any(map(syntax.declares_bases, tree.body)):
            raise SourceError("it has `_base_`, so a config with `read_base` cannot use it", path)
        variables = {"__file__": str(path), "__builtins__": imports.builtins_for(found, lazy=True)}

        # As in mmengine, the bases come before every other statement, wherever their block is.
        block = next(filter(syntax.reads_bases, tree.body), None)
        bases: dict[Path, _Values] = {}
        for node in block.body if block else ():
            if not (isinstance(node, ast.ImportFrom) and node.module):
                raise SourceError(f"line {node.lineno}: write a base as `from .FILE import *`")
            file = _lazy_base(node.module, node.level, path, found)
            if file not in bases:
                bases[file] = _run_lazy(file, found, (*stack, path), imported)
            for alias in node.names:
                if alias.name == "*":
                    variables.update(bases[file])
                elif alias.name in bases[file]:
                    variables[alias.asname or alias.name] = bases[file][alias.name]
                else:
                    raise SourceError(f"line {node.lineno}: {file} does not set `{alias.name}`")

        tree.body = [node for node in tree.body if node is not block]
        for node in filter(syntax.imported_modules, syntax.statements(tree)):
            imported.update(syntax.bound_names(node))
        exec(compile(tree, str(path), "exec", dont_inherit=True), variables)
        return copied({k: v for k, v in variables.items() if not k.startswith("__")}, ConfigDict)


def _lazy_base(module: str, level: int, path: Path, found: dependencies.Dependencies) -> Path:
    parts = module.split(".")
    if level:
        return files.absolute(f"{path.joinpath(*['..'] * level, *parts)}.py")
    package, *inside = parts
    if not inside:
        raise SourceError(f"a base cannot be a whole package; for a file, write .{package}")
    dependencies.record(found, dependencies.lookup_question("package", package, path.parent))
    folder = codebases.find_package(package, path.parent)
    if folder is None:
        raise SourceError(
            f"its base is in the Python package {package}; install it (--no-deps will do)"
        )
    return Path(f"{folder.joinpath(*inside)}.py")


@contextmanager
def _reporting_errors(path: Path) -> Iterator[None]:
    """Report whatever a config raises, `SystemExit` included, with its file and line."""
    try:
        yield
    except SourceError as error:
        error.file = error.file or path
        raise
    except SyntaxError as error:
        line = f"line {error.lineno}: " if error.lineno else ""
        raise SourceError(line + error.msg, error.filename or path) from None
    except BaseException as error:
        frames = traceback.walk_tb(error.__traceback__)
        lines = [line for frame, line in frames if frame.f_code.co_filename == str(path)]
        place = f"line {lines[-1]}: " if lines else ""
        cause = place + describe(error)
        if isinstance(error, ModuleNotFoundError):
            cause += "; install it, or add its folder to PYTHONPATH"
        raise SourceError(cause, path) from error


def describe(error: BaseException) -> str:
    """Return an exception as one line of bounded length."""
    message = " ".join(str(error)[:500].split())
    return f"{type(error).__name__}: {message}" if message else type(error).__name__

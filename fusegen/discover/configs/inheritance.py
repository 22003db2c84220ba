"""Run a config and its bases by mmengine's rules. Only worker processes import this.

`Config.fromfile` parses every base again for every config, five times over and through temporary
files. This module takes its steps in its order, with its functions for substituting and merging,
but keeps each file's result.
"""

import ast
import copy
import io
import json
import re
import traceback
import types
from collections import OrderedDict
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml
from mmengine.config import Config, ConfigDict, config as mmengine_config

from fusegen.discover import codebases, facts, files, limits
from fusegen.discover.configs import effects
from fusegen.discover.configs.plain import SCALARS, to_plain
from fusegen.errors import SourceError

_BASE = "_base_"
# Not in a path, and not before an attribute.
_BASE_WORD = re.compile(r"\b_base_\b(?![./\\])")
_FILES_KEPT = 1024
_VARIABLE = re.compile(r"\{\{['\"]?\s*\$(\w+)")
_BLANK_STATE = vars(ConfigDict())
# Private methods of Config. With an mmengine that lacks one, `Config.fromfile` does the work.
_HAS_INTERNALS = all(
    hasattr(Config, name)
    for name in (
        *("_substitute_predefined_vars", "_substitute_env_variables", "_pre_substitute_base_vars"),
        *("_substitute_base_vars", "_merge_a_into_b", "_dict_to_config_dict", "_parse_lazy_import"),
    )
)


class _YamlLoader(yaml.SafeLoader):
    """`Config.dump` writes tuples with a tag of their own."""

    def construct_tuple(self, node: Any) -> tuple[Any, ...]:
        return tuple(self.construct_sequence(node, deep=True))


_YamlLoader.add_constructor("tag:yaml.org,2002:python/tuple", _YamlLoader.construct_tuple)


@dataclass(frozen=True)
class _Loaded:
    values: dict[str, Any]
    facts: facts.Facts


class Loader:
    """Loads configs that share bases. It assumes that no file changes during its life."""

    def __init__(self) -> None:
        self._loaded: OrderedDict[Path, _Loaded] = OrderedDict()

    def load(self, path: Path, found: facts.Facts) -> dict[str, Any]:
        """Return values that must not be changed. `found` gains their facts, even on failure."""
        if _HAS_INTERNALS:
            return self._load(path, found, ())
        found.update(facts.VOLATILE)
        with _reporting_errors(path), effects.contained(found):
            return dict(Config.fromfile(path, import_custom_modules=False).to_dict())

    def _load(self, path: Path, found: facts.Facts, stack: tuple[Path, ...]) -> dict[str, Any]:
        if path in stack:
            loop = " -> ".join(file.name for file in (*stack[stack.index(path) :], path))
            raise SourceError(f"it inherits from itself: {loop}", path)
        if len(stack) > limits.INHERITANCE_DEPTH:
            raise SourceError(f"bases go more than {limits.INHERITANCE_DEPTH} deep", path)
        if path not in self._loaded:
            own: facts.Facts = {}
            try:
                with _reporting_errors(path):
                    self._loaded[path] = _Loaded(self._evaluate(path, own, stack), own)
            finally:
                found.update(own)
            if len(self._loaded) > _FILES_KEPT:
                self._loaded.popitem(last=False)
        self._loaded.move_to_end(path)
        found.update(self._loaded[path].facts)
        return self._loaded[path].values

    def _evaluate(self, path: Path, found: facts.Facts, stack: tuple[Path, ...]) -> dict[str, Any]:
        suffix = path.suffix.lower()
        if suffix not in codebases.CONFIG_SUFFIXES:
            raise SourceError("a config's name must end in .py, .json, .yml or .yaml", path)
        text, placeholders = _substitute(_read(path, found), path, found)

        if suffix == ".py":
            tree = ast.parse(text, str(path))
            declarations = [node for node in tree.body if _declares_bases(node)]
            _refuse_stray_base(text, tree, declarations, path)
            if not declarations and "import" in text:
                lazy = _load_if_lazy(tree, path, found)
                if lazy is not None:
                    return lazy
            names = _base_names(declarations[0], path) if declarations else []
            base = self._inherit(names, path, found, stack)
            tree.body = [node for node in tree.body if node not in declarations]
            is_impure = effects.is_impure(text)
            found.update(facts.VOLATILE if is_impure else {})
            try:
                with effects.contained(found) if is_impure else nullcontext():
                    own = _execute(tree, path, base)
            except ImportError:
                # To mmengine, a config that imports a package and has no `_base_` is lazy.
                if declarations or not (lazy := _try_lazy(path, found)):
                    raise
                return lazy
        else:
            own = json.loads(text) if suffix == ".json" else yaml.load(text, _YamlLoader)
            if not isinstance(own, dict):
                raise SourceError("a config must be a mapping of names to values", path)
            base = self._inherit(own.pop(_BASE, []), path, found, stack)

        own.pop(mmengine_config.DEPRECATION_KEY, None)
        own = {name: _to_config_dicts(value) for name, value in own.items()}
        for name, value in own.items():
            if placeholders and _has_placeholder(value, placeholders):
                own[name] = Config._substitute_base_vars(value, placeholders, base)
        return dict(dict.items(Config._merge_a_into_b(own, base)))

    def _inherit(self, names: Any, path: Path, found: facts.Facts, stack: tuple[Path, ...]) -> Any:
        """Return what the config sees as `_base_`. It is a copy, which the config may change."""
        base = ConfigDict()
        for name in names if isinstance(names, (list, tuple)) else [names]:
            if not isinstance(name, str):
                raise SourceError("`_base_` must be a path or a list of paths", path)
            scope, separator, _ = name.partition("::")
            if separator:
                facts.record(found, facts.lookup_question("config", name, path.parent))
                base_path = codebases.find_config(name, path.parent)
            else:
                base_path = files.absolute(path.parent / name.replace("\\", "/"))
            values = _to_config_dicts(self._load(base_path, found, (*stack, path)))
            if separator:
                values = Config._dict_to_config_dict(values, scope)
            if repeated := sorted(base.keys() & values.keys()):
                raise SourceError(f"two of its bases define {', '.join(repeated)}", path)
            dict.update(base, dict.items(values))
        return base


def _read(path: Path, found: facts.Facts) -> str:
    question = facts.file_question(path)
    try:
        data = files.read_bytes(path)
    except SourceError as error:
        facts.record(found, question)
        nearest = next(filter(files.is_folder, path.parents))
        if nearest != path.parent and not files.children(nearest):
            error.cause += f"; {nearest} is empty, so try git submodule update --init"
        raise
    found[question] = facts.digest(data)
    return files.decode(data, path).replace("\r\n", "\n").replace("\r", "\n")


def _substitute(text: str, path: Path, found: facts.Facts) -> tuple[str, dict[str, str]]:
    """Fill in `{{...}}`. Those of `_base_` become placeholders, to be filled in after the run."""
    if "{{" not in text:
        return text, {}
    for name in _VARIABLE.findall(text):
        facts.record(found, f"env:{name}")

    class Scratch(io.StringIO):
        def close(self) -> None:
            nonlocal text
            text = self.getvalue()

    def open_scratch(_name: str, mode: str = "r", **_options: Any) -> io.StringIO:
        return Scratch() if "w" in mode else io.StringIO(text)

    with _replacing(open=open_scratch):
        Config._substitute_predefined_vars(str(path), "")
        Config._substitute_env_variables("", "")
        placeholders = Config._pre_substitute_base_vars("", "")
    return text, placeholders


def _declares_bases(node: ast.stmt) -> bool:
    return isinstance(node, ast.Assign) and getattr(node.targets[0], "id", None) == _BASE


def _refuse_stray_base(text: str, tree: ast.Module, declarations: list[Any], path: Path) -> None:
    """mmengine sees only a plain assignment at the top level. Any other base would vanish."""
    if len(_BASE_WORD.findall(text)) <= len(declarations):
        return
    declared = [declaration.targets[0] for declaration in declarations]
    for node in ast.walk(tree):
        match node:
            case ast.Name("_base_", ast.Store()) if node not in declared:
                raise SourceError(
                    f"line {node.lineno}: `_base_` must be set by a plain assignment at the top "
                    "level; to choose a base, write `_base_ = a if condition else b`",
                    path,
                )


def _base_names(declaration: Any, path: Path) -> Any:
    return eval(compile(ast.Expression(declaration.value), str(path), "eval"), {})


def _execute(tree: ast.Module, path: Path, base: Any) -> dict[str, Any]:
    variables = {_BASE: base}
    exec(compile(tree, str(path), "exec", dont_inherit=True), variables)
    return {
        name: value
        for name, value in variables.items()
        if name != _BASE
        and not name.startswith("__")
        and not isinstance(value, (types.FunctionType, types.ModuleType))
    }


def _load_if_lazy(tree: ast.Module, path: Path, found: facts.Facts) -> dict[str, Any] | None:
    """Load a config in the style whose imports are only names, or return None if it is not one."""
    nodes = list(ast.walk(tree))
    if any(isinstance(node, ast.Name) and node.id == "read_base" for node in nodes):
        return _load_lazy(path, found)
    if not any(map(_may_be_lazy, nodes)):
        return None
    return _try_lazy(path, found)


def _try_lazy(path: Path, found: facts.Facts) -> dict[str, Any] | None:
    try:
        return _load_lazy(path, found)
    except Exception:  # It computes with what it imports, as legacy configs may.
        return None


def _may_be_lazy(node: ast.AST) -> bool:
    """Recognise an import of a framework, or a relative one, which no config could run."""
    return any(
        not name or name.startswith(("mm", "torch")) for name in effects.imported_modules(node)
    )


def _load_lazy(path: Path, found: facts.Facts) -> dict[str, Any]:
    def open_config(name: str, **_options: Any) -> io.StringIO:
        text = _read(files.absolute(name), found)
        found.update(facts.VOLATILE if effects.is_impure(text, lazy=True) else {})
        return io.StringIO(text)

    def package_folder(package: str) -> str:
        facts.record(found, facts.lookup_question("package", package, path.parent))
        folder = codebases.find_package(package, path.parent)
        if folder is None:
            raise SourceError(
                f"its base is in the Python package {package}; install it (--no-deps will do)", path
            )
        return str(folder)

    with _replacing(open=open_config, get_installed_path=package_folder), effects.contained(found):
        ConfigDict.lazy = True
        try:
            values, imported = Config._parse_lazy_import(str(path))
        finally:
            ConfigDict.lazy = False
    return {name: to_plain(value) for name, value in dict.items(values) if name not in imported}


def _to_config_dicts(value: Any) -> Any:
    """Copy a tree into ConfigDicts, far faster than their constructor and `deepcopy` do."""
    if isinstance(value, dict):
        copied = ConfigDict.__new__(ConfigDict)
        vars(copied).update(_BLANK_STATE)
        items = {k: v if type(v) in SCALARS else _to_config_dicts(v) for k, v in dict.items(value)}
        dict.update(copied, items)
        return copied
    if isinstance(value, (list, tuple)):
        copied = [item if type(item) in SCALARS else _to_config_dicts(item) for item in value]
        return copied if isinstance(value, list) else tuple(copied)
    try:
        return copy.deepcopy(value)
    except TypeError:  # Such as the file left behind by `with open(...) as f`.
        return value


def _has_placeholder(value: Any, placeholders: dict[str, str]) -> bool:
    if isinstance(value, str):
        return value in placeholders
    items = dict.values(value) if isinstance(value, dict) else value
    is_tree = isinstance(value, (dict, list, tuple))
    return is_tree and any(_has_placeholder(item, placeholders) for item in items)


@contextmanager
def _replacing(**functions: Callable[..., Any]) -> Iterator[None]:
    """Give mmengine's config module other ways to reach the disk."""
    namespace = vars(mmengine_config)
    original = {name: namespace[name] for name in functions if name in namespace}
    namespace.update(functions)
    try:
        yield
    finally:
        for name in functions:
            del namespace[name]
        namespace.update(original)


@contextmanager
def _reporting_errors(path: Path) -> Iterator[None]:
    """Report whatever a config raises, `SystemExit` included, with its file and line."""
    try:
        yield
    except SourceError:
        raise
    except SyntaxError as error:
        raise SourceError(f"line {error.lineno}: {error.msg}", error.filename or path) from None
    except BaseException as error:
        frames = traceback.walk_tb(error.__traceback__)
        lines = [line for frame, line in frames if frame.f_code.co_filename == str(path)]
        place = f"line {lines[-1]}: " if lines else ""
        advice = "; install it, or add its folder to PYTHONPATH"
        advice *= isinstance(error, ModuleNotFoundError)
        raise SourceError(place + describe(error) + advice, path) from error


def describe(error: BaseException) -> str:
    """Return an exception as one line of bounded length."""
    message = " ".join(str(error)[:500].split())
    return f"{type(error).__name__}: {message}" if message else type(error).__name__

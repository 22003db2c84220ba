"""Find the classes that a project registers itself, which may replace stock ones of that name.

The modules are parsed, never run.
"""

import ast
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import islice
from pathlib import Path

from fusegen.discover import codebases, files
from fusegen.discover.configs.model import ModelConfig, Registration
from fusegen.discover.identity import STOCK_PACKAGES, imported_modules
from fusegen.errors import SourceError

_MOST_MODULES = 2000
_DATA_REGISTRY = re.compile("transform|pipeline|dataset", re.IGNORECASE)
_PREPROCESSOR = re.compile("preprocessor", re.IGNORECASE)


@dataclass(frozen=True)
class _Module:
    imports: tuple[tuple[int, str], ...] = ()
    """Each module that it may import, with its number of leading dots."""
    registers: tuple[tuple[str, bool], ...] = ()
    """The name of each transform, data set or preprocessor, and whether it has `force=True`."""
    is_read: bool = True


def with_registrations(config: ModelConfig) -> ModelConfig:
    """Return the config with the classes that its imports and its repository register."""
    registered = dict(_forced_in_repository(config.path))
    read: list[str] = []
    for module in imported_modules(config.values):
        root = _import_root(module, config.path)
        reached = list(_imported_by(module, root)) if root else []
        is_fork = module.partition(".")[0] in STOCK_PACKAGES  # It registers stock classes too.
        for owner, path, parsed in reached:
            for name, forced in parsed.registers:
                if forced or not is_fork:
                    registered[name] = Registration(owner, path, forced, is_imported=True)
        if reached and all(parsed.is_read for *_, parsed in reached):
            read.append(module)
    if not registered and not read:
        return config
    inputs = dict.fromkeys((*config.inputs, *(each.file for each in registered.values())))
    return replace(config, inputs=tuple(inputs), registered=registered, imports_read=tuple(read))


def _import_root(module: str, config: Path) -> Path | None:
    """Return the folder that `module` would be imported from. Tools run at a repository's top."""
    package = module.partition(".")[0]
    if not all(part.isidentifier() for part in module.split(".")):
        return None
    if package in STOCK_PACKAGES:  # Only a fork's own module needs reading.
        return next((root for root in config.parents if _file_of(module, root, ".py")), None)
    installed = codebases.installed_folder(package)
    roots = (*config.parents, files.absolute("."), *([installed.parent] if installed else []))
    return next((root for root in roots if _file_of(module, root)), None)


def _file_of(module: str, root: Path, *endings: str) -> Path | None:
    stem = root.joinpath(*module.split("."))
    paths = (Path(f"{stem}{ending}") for ending in endings or ("/__init__.py", ".py"))
    return next(filter(files.is_file, paths), None)


def _imported_by(first: str, root: Path) -> Iterator[tuple[str, Path, _Module]]:
    """Follow a module's imports, as far as they stay under `root` and out of the codebases."""
    pending, seen = [first], {first}
    for module in islice(pending, _MOST_MODULES):
        parent, imported = module.rpartition(".")[0], []
        if path := _file_of(module, root):
            yield module, path, (parsed := _read(path))
            package = (module if path.name == "__init__.py" else parent).split(".")
            for level, name in parsed.imports:
                base = package[: len(package) + 1 - level] if level else []
                imported.append(".".join(filter(None, (*base, name))))
        for name in parent, *imported:
            if name and name not in seen and name.partition(".")[0] not in STOCK_PACKAGES:
                seen.add(name)
                pending.append(name)


def _forced_in_repository(config: Path) -> Iterator[tuple[str, Registration]]:
    """A repository's scripts may import any module beside `configs`, such as mmseg_custom."""
    root = next((folder.parent for folder in config.parents if folder.name == "configs"), None)
    for child in files.children(root) if root else ():
        is_package = child.name not in STOCK_PACKAGES and files.is_file(child / "__init__.py")
        paths = child.rglob("*.py") if is_package else [child] if child.suffix == ".py" else []
        for path in islice(paths, _MOST_MODULES):
            for name, forced in _read(path, b"force").registers:
                if forced:
                    module = ".".join(path.relative_to(child.parent).with_suffix("").parts)
                    yield name, Registration(module, path, forced, is_imported=False)


def _read(path: Path, needed: bytes = b"") -> _Module:
    """Parse a module, unless it lacks the word `needed`."""
    with suppress(SourceError, SyntaxError, ValueError, RecursionError, MemoryError):
        source = files.read_bytes(path)
        return _parse(source) if needed in source else _Module()
    return _Module(is_read=False)


@lru_cache(maxsize=_MOST_MODULES)
def _parse(source: bytes) -> _Module:
    imports: list[tuple[int, str]] = []
    renamed: dict[str | None, str] = {}
    calls: list[tuple[ast.Call, ast.ClassDef | ast.FunctionDef | None]] = []
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            imports += [(0, alias.name) for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            prefix = f"{node.module}." if node.module else ""
            imports += [(node.level, prefix + alias.name) for alias in node.names]
            renamed |= {alias.asname: alias.name for alias in node.names}
        elif isinstance(node, ast.ClassDef | ast.FunctionDef):
            calls += [(call, node) for call in node.decorator_list if isinstance(call, ast.Call)]
        elif isinstance(node, ast.Expr) and isinstance(node.value, ast.Call):
            calls.append((node.value, None))
    registers = []
    for call, decorated in calls:
        if isinstance(call.func, ast.Attribute) and call.func.attr == "register_module":
            registry = ast.unparse(call.func.value)
            is_for_data = _DATA_REGISTRY.search(renamed.get(registry, registry))
            names, forced = _arguments(call, decorated.name if decorated else None)
            registers += [(n, forced) for n in names if is_for_data or _PREPROCESSOR.search(n)]
    return _Module(tuple(imports), tuple(registers))


def _arguments(call: ast.Call, decorated: str | None) -> tuple[list[str], bool]:
    """Return the names that `register_module(name, force, module)` registers, and `force`."""
    given: dict[str | None, ast.expr] = dict(
        zip(("name", "force", "module"), call.args, strict=False)
    )
    given |= {keyword.arg: keyword.value for keyword in call.keywords}
    literals = ast.walk(given["name"]) if "name" in given else ()
    names = [n.value for n in literals if isinstance(n, ast.Constant) and isinstance(n.value, str)]
    module = ast.unparse(given["module"]).rpartition(".")[2] if "module" in given else decorated
    forced = "force" in given and ast.unparse(given["force"]) != "False"
    return names or ([module] if module else []), forced

"""What a Python file's syntax says of it as a config. Nothing here runs it."""

import ast
from collections.abc import Iterator
from typing import TypeGuard

BASE = "_base_"


def declares_bases(node: ast.stmt) -> TypeGuard[ast.Assign]:
    return isinstance(node, ast.Assign) and getattr(node.targets[0], "id", None) == BASE


def reads_bases(node: ast.stmt) -> TypeGuard[ast.With]:
    """Recognise the block in which a lazy config imports its bases."""
    match node:
        case ast.With([ast.withitem(ast.Call(ast.Name("read_base")))]):
            return True
    return False


def imported_modules(node: ast.AST) -> list[str]:
    """Return the top-level packages that a statement imports. A relative import gives ""."""
    if isinstance(node, ast.ImportFrom):
        return ["" if node.level else (node.module or "").partition(".")[0]]
    names = node.names if isinstance(node, ast.Import) else ()
    return [alias.name.partition(".")[0] for alias in names]


def statements(node: ast.AST) -> Iterator[ast.stmt]:
    """Yield the statements of a module, in blocks too, but not those of functions and classes."""
    for child in ast.iter_child_nodes(node):
        if isinstance(child, ast.stmt):
            yield child
        if not isinstance(child, ast.expr | ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
            yield from statements(child)


def bound_names(node: ast.stmt) -> list[str]:
    """Return the names that an assignment or an import sets."""
    match node:
        case ast.Import(aliases) | ast.ImportFrom(_, aliases):
            return [alias.asname or alias.name.partition(".")[0] for alias in aliases]
        case ast.AnnAssign(ast.Name(name)):
            return [name]
        case ast.Assign(targets):
            parts = (part for target in targets for part in getattr(target, "elts", [target]))
            return [part.id for part in parts if isinstance(part, ast.Name)]
    return []

"""Imports run one way. docs/architecture.md has the layers."""

import ast
from graphlib import TopologicalSorter
from pathlib import Path

import fusegen

ROOT = Path(fusegen.__file__).parent


def name_of(path):
    return ".".join(path.relative_to(ROOT.parent).with_suffix("").parts).removesuffix(".__init__")


def imports():
    """For each module, the modules of fusegen that it imports, also inside functions."""
    paths = {name_of(path): path for path in ROOT.rglob("*.py")}
    graph = {}
    for name, path in paths.items():
        graph[name] = set()
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.ImportFrom) and node.module in paths:
                inner = (f"{node.module}.{alias.name}" for alias in node.names)
                graph[name] |= {each if each in paths else node.module for each in inner}
    return graph


def test_no_module_imports_itself_by_any_way():
    graph = imports()
    assert len(list(TopologicalSorter(graph).static_order())) == len(graph) > 100

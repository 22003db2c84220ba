"""Imports run one way. docs/architecture.md has the layers."""

import ast
from graphlib import TopologicalSorter
from pathlib import Path

import fusegen

ROOT = Path(fusegen.__file__).parent
# A part imports only from the layers above its own here, which is the way that data goes.
LAYERS = [
    "_version errors locations",
    "ir",
    "discover emit reference",
    "frontends outputs runtime",
    "lidar",
    "resolve",
    "survey",
    "sdk tools",
    "api",
    "cli __init__",
    "__main__",
]


def name_of(path):
    return ".".join(path.relative_to(ROOT.parent).with_suffix("").parts).removesuffix(".__init__")


def part_of(module):
    """A package or a top-level module."""
    names = module.split(".")[1:] or ["__init__"]
    return "tools" if names[:2] == ["lidar", "tools"] else names[0]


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
            elif isinstance(node, ast.Import):
                graph[name] |= {alias.name for alias in node.names} & paths.keys()
    return graph


def test_no_module_imports_itself_by_any_way():
    graph = imports()
    assert len(list(TopologicalSorter(graph).static_order())) == len(graph) > 100


def test_parts_import_only_from_earlier_layers():
    depth = {part: index for index, layer in enumerate(LAYERS) for part in layer.split()}
    graph = imports()
    assert set(map(part_of, graph)) == set(depth)
    against = [
        f"{module} imports {other}"
        for module, others in graph.items()
        for other in others
        if part_of(other) != part_of(module) and depth[part_of(other)] >= depth[part_of(module)]
    ]
    assert against == []

"""Imports run one way, and each layer keeps to its job. docs/architecture.md has the layers."""

import ast
import re
from functools import cache
from graphlib import TopologicalSorter
from pathlib import Path

import fusegen
from fusegen.locations import TEMPLATES

ROOT = Path(fusegen.__file__).parent
# A part imports only itself and the rows above its own. A module belongs to the longest name.
LAYERS = [
    "_version errors locations",
    "ir",
    "discover emit reference",
    "frontends outputs",
    "options runtime",
    "lidar",
    "resolve",
    "survey",
    "sdk tools",
    "lidar.tools",
    "tools.macs tools.subjects",
    "api",
    "drop_in",
    "cli __init__",
    "__main__",
]
DEPTH = {part: depth for depth, layer in enumerate(LAYERS) for part in layer.split()}


@cache
def trees():
    paths = {
        ".".join(p.relative_to(ROOT.parent).with_suffix("").parts): p for p in ROOT.rglob("*.py")
    }
    return {name.removesuffix(".__init__"): ast.parse(p.read_bytes()) for name, p in paths.items()}


def part_of(module):
    names = module.split(".")[1:] or ["__init__"]
    return ".".join(names[:2]) if ".".join(names[:2]) in DEPTH else names[0]


def imports(module):
    """Every module that one imports, also inside functions and for type checking."""
    found = set()
    for node in ast.walk(trees()[module]):
        if isinstance(node, ast.ImportFrom):
            assert not node.level, f"{module} has a relative import"
            inner = (f"{node.module}.{alias.name}" for alias in node.names)
            found |= {each if each in trees() else node.module for each in inner}
        elif isinstance(node, ast.Import):
            found |= {alias.name for alias in node.names}
    return found


def calls(module):
    functions = (node.func for node in ast.walk(trees()[module]) if isinstance(node, ast.Call))
    return {getattr(function, "id", getattr(function, "attr", "")) for function in functions}


def test_there_is_no_import_cycle():
    graph = {module: imports(module) & trees().keys() for module in trees()}
    assert len(list(TopologicalSorter(graph).static_order())) == len(graph) > 100


def test_parts_import_only_from_earlier_layers():
    assert set(map(part_of, trees())) == set(DEPTH)
    against = [
        f"{module} imports {other}"
        for module in trees()
        for other in imports(module) & trees().keys()
        if part_of(other) != part_of(module) and DEPTH[part_of(other)] >= DEPTH[part_of(module)]
    ]
    assert against == []


def test_the_files_that_the_docs_name_exist():
    page = (ROOT.parent / "docs/architecture.md").read_text("utf-8")
    names = re.findall(
        r"`([a-z]+/[a-z0-9_/.]*)`", page.replace("`T/", "`templates/include/fusegen/")
    )
    folders = ROOT, ROOT.parent, *ROOT.iterdir(), TEMPLATES / "include/fusegen"
    folders += (TEMPLATES / "include/fusegen/cpu",)
    found = [name for name in names if any(any(f.glob(name.strip("/") + "*")) for f in folders)]
    assert found == names and len(names) > 50


def test_the_top_of_the_package_is_small():
    names = {"__init__", "__main__", "_version", "api", "errors", "locations", "options", "resolve"}
    assert {path.stem for path in ROOT.glob("*.py")} == names


def test_front_ends_touch_no_disk():
    data = {
        "fusegen.discover.configs.model",
        "fusegen.discover.libraries.model",
        "fusegen.discover.identity",
        "fusegen.discover.nesting",
        "fusegen.discover.stamps",
    }
    outside = {"os", "io", "pathlib", "glob", "shutil", "subprocess", "tempfile", "importlib"}
    front_ends = [module for module in trees() if part_of(module) == "frontends"]
    for module in *front_ends, "fusegen.lidar.mmdet3d", "fusegen.discover.identity":
        others = imports(module) - data
        assert not {other for other in others if other.startswith("fusegen.discover")}, module
        assert not {other.partition(".")[0] for other in others} & outside, module
        assert not calls(module) & {"open", "read_text", "read_bytes", "exists"}, module


def test_only_the_command_line_prints():
    for module in trees():
        if part_of(module) != "cli":
            assert "print" not in calls(module), module
            assert not {name.partition(".")[0] for name in imports(module)} & {"click", "rich"}


def test_only_resolve_calls_the_front_ends_of_a_config():
    entry_points = {"fusegen.frontends.evaluation", "fusegen.lidar.mmdet3d"}
    assert [module for module in trees() if imports(module) & entry_points] == ["fusegen.resolve"]

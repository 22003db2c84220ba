"""Digest what a folder of model zoos generates, to show that a refactor changed none of it.

    python scripts/replay.py ~/openmmlab > before.json              at the old commit
    python scripts/replay.py ~/openmmlab --against before.json      at the new one

Pipelines are digested without their wording, and sources without their comments and names.
"""

import argparse
import dataclasses
import hashlib
import json
import re
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from fusegen import FusegenError
from fusegen.frontends import evaluation
from fusegen.lidar import mmdet3d
from fusegen.survey import survey

RUNS = {"sdk": [], "sdk static": ["--static"], "eval": ["--match", "eval"]}
WORDING = ("words", "notes", "assumptions", "origin")
NOT_CODE = re.compile(r"//[^\n]*|/\*.*?\*/|^#include[^\n]*", re.DOTALL | re.MULTILINE)
TOKEN = re.compile(r'(?P<name>[A-Za-z_]\w*)|"[^"\n]*"|\.?\d[\w.]*|\S')
DIFFERENCES_SHOWN = 20

Digests = Iterator[tuple[str, str | None]]


def digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, default=str).encode()).hexdigest()[:16]


def structure(node: Any) -> object:
    """Return the IR as lists. A field at its default is left out, so adding one changes nothing."""
    if dataclasses.is_dataclass(node):
        return [type(node).__name__] + [
            structure(value)
            for field in dataclasses.fields(node)
            if field.name not in WORDING and (value := getattr(node, field.name)) != field.default
        ]
    return list(map(structure, node)) if isinstance(node, tuple) else node


def tokens(source: str) -> list[str | int]:
    """Return C++ as tokens, with each name replaced by the order of its first use."""
    names: dict[str, int] = {}
    return [
        names.setdefault(token[0], len(names)) if token["name"] else token[0]
        for token in TOKEN.finditer(NOT_CODE.sub("", source))
    ]


def pipelines(zoos: Path) -> Digests:
    for model in survey([zoos]).models:
        if model.path and model.identity:
            lower = mmdet3d.lower if model.identity.task == "point-cloud" else evaluation.lower
            try:
                result = digest(structure(lower(model.read())))
            except FusegenError:
                result = None
            yield f"pipeline: {model.path.relative_to(zoos)}", result


def extraction(zoos: Path, run: str) -> Digests:
    with tempfile.TemporaryDirectory() as output:
        command = [sys.executable, "-m", "fusegen", "extract", zoos, "-o", output, "--json"]
        report = json.loads(subprocess.check_output([*command, *RUNS[run]]))
        for index, model in enumerate(report["models"]):
            kept = [model[key] for key in ("transforms", "upstream_tag", "tag")]
            yield f"tag, {run}: {index} {model['name']}", digest(kept)
        for path in sorted(Path(output).glob("*_kernel/*.c*")):
            yield f"source, {run}: {path.name}", digest(tokens(path.read_text("utf-8")))


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("zoos", type=Path, help="a folder of codebases")
    parser.add_argument("--against", type=Path, help="an earlier output to compare with")
    args = parser.parse_args()

    zoos = args.zoos.absolute()
    digests = dict(pipelines(zoos))
    for run in RUNS:
        digests.update(extraction(zoos, run))
    if not args.against:
        print(json.dumps(digests, indent=0))
        return

    before = json.loads(args.against.read_bytes())
    changed = sorted({name for name, _ in before.items() ^ digests.items()})
    changes = Counter(name.partition(":")[0] for name in changed)
    for kind, count in Counter(name.partition(":")[0] for name in before | digests).items():
        print(f"{kind}: {changes[kind]:,} of {count:,} differ")
    for name in changed[:DIFFERENCES_SHOWN]:
        print(f"  {name}")
    sys.exit(bool(changed))


if __name__ == "__main__":
    main()

"""Tell CMake which sources to compile and which files to watch."""

import re
from collections.abc import Iterable
from pathlib import Path

from fusegen.emit.render import render
from fusegen.locations import TEMPLATES
from fusegen.outputs.atomic import write_if_changed, writing

_PACKAGE = Path(__file__).parent.parent
_BRACKET_PAIR = re.compile(r"\[([^][]*)\]")
# These break a CMake list, or the Makefile or build.ninja that CMake writes, however quoted.
_UNWATCHABLE = re.compile(r'[][;|"\\\x00-\x1f\ud800-\udfff]|\$\w*\{')


def write_cmake_list(path: Path, sources: Iterable[str], inputs: Iterable[Path]) -> list[str]:
    """Write the script that templates/cmake/kernels.cmake includes, and return any warnings.

    `sources` are plain relative names, as an OutputFolder takes them.
    """
    own = [*_PACKAGE.rglob("*.py"), *filter(Path.is_file, TEMPLATES.rglob("*"))]
    watched = sorted({_nearest_existing(item.absolute()) for item in (*inputs, *own)})
    refused = [item for item in watched if not _watchable(item)]
    watched = [item for item in watched if _watchable(item)]
    script = render(
        "cmake/sources.cmake.jinja",
        lists={
            "sources": sorted(sources),
            "files": [item.as_posix() for item in watched if not item.is_dir()],
            "folders": [item.as_posix() for item in watched if item.is_dir()],
        },
    )
    with writing(path):
        path.parent.mkdir(parents=True, exist_ok=True)
    write_if_changed(path, script.encode())
    if not refused:
        return []
    others = f" or {len(refused) - 1} more" if len(refused) > 1 else ""
    return [
        f"CMake cannot watch {refused[0]}{others}, because of a character in the path; "
        "rename it, or run CMake again after each edit"
    ]


def _nearest_existing(path: Path) -> Path:
    """A missing file would reconfigure every build. Its folder changes when it appears."""
    return next(item for item in (path, *path.parents) if item.exists())


def _watchable(path: Path) -> bool:
    return not _UNWATCHABLE.search(_BRACKET_PAIR.sub(r"\1", path.as_posix()))

"""Count the configs that get a kernel with match="eval", and the reasons why the rest do not.

    python scripts/count_coverage.py ~/openmmlab
    python scripts/count_coverage.py ~/papers --all-configs --copies-of ~/openmmlab

The first prints the table of docs/evaluation.md, from the zoos' metafiles. The second takes each
folder under ~/papers as a repository, and runs every config in it.
"""

import argparse
from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from fusegen import FusegenError
from fusegen.discover.configs.reader import ModelConfig
from fusegen.discover.identity import CODEBASES, identify
from fusegen.discover.sources import read_source
from fusegen.frontends import evaluation
from fusegen.frontends.evaluation.protocol import FRAMES
from fusegen.survey import survey

IMAGE, FRAME = "Lowered: one image", "Lowered: one frame of a video or tracking model"
CLIP = "Lowered: a clip"
REFUSED = "Refused, though they take one image and have a test pipeline"
UNREAD = "No config to read: a dead path, a fault in loading, or no known codebase"
# Refusals of models that are out of scope, by a phrase of the message.
OUT_OF_SCOPE = {
    "No test pipeline": ["no test pipeline"],
    "A second image: a mask, a trimap or a reference": [
        "as well as the image",
        "one image, loaded",
    ],
    "Another kind of input: noise, text, points, keypoints, several views or a clip": [
        "generates images",
        "the model takes",
        "loads no image",
    ],
}


def outcome(read: Callable[[], object]) -> tuple[str, str]:
    """Return a row of the table, and the reason if there is no kernel."""
    try:
        config = read()
        assert isinstance(config, ModelConfig)
        identify(config.values)
    except FusegenError as error:
        return UNREAD, error.cause
    try:
        pipeline = evaluation.lower(config)
        return CLIP if pipeline.takes_clips else FRAME if FRAMES in pipeline.notes else IMAGE, ""
    except FusegenError as error:
        rows = (row for row, said in OUT_OF_SCOPE.items() if any(p in error.cause for p in said))
        return next(rows, REFUSED), error.cause


def print_zoos(zoos: Path) -> None:
    counts = Counter(
        outcome(model.read)[0] if model.path and model.identity else UNREAD
        for model in survey([zoos]).models
    )
    print("| Entries | Outcome |\n|---|---|")
    for row in IMAGE, FRAME, CLIP, REFUSED, *OUT_OF_SCOPE, UNREAD:
        print(f"| {counts[row]:,} | {row} |")


def configs_in(folder: Path) -> Iterator[Path]:
    """Yield the files under a folder such as configs/ or local_configs/, bases aside."""
    for path in sorted(folder.rglob("*.py")):
        parts = path.relative_to(folder).parts[:-1]
        is_config = any(part.endswith("configs") for part in parts) and "_base_" not in parts
        if is_config and path.name != "__init__.py" and "tests" not in parts:
            yield path


def is_in_a_codebase(path: Path) -> bool:
    """A codebase's package holds its zoo again, as lazy configs with other names."""
    return any(p.name in CODEBASES and (p / "__init__.py").is_file() for p in path.parents)


def print_repositories(parent: Path, zoos: Path | None) -> None:
    copies = {path.name for path in configs_in(zoos)} if zoos else set()
    reasons: dict[tuple[str, str, str], list[Path]] = {}
    print("| Repository | Configs | With a kernel | Refused | Out of scope | Unread |")
    print("|---|---|---|---|---|---|")
    for repository in sorted(filter(Path.is_dir, parent.iterdir())):
        counts: Counter[str] = Counter()
        for path in configs_in(repository):
            if zoos and (path.name in copies or is_in_a_codebase(path)):
                continue
            row, reason = outcome(partial(read_source, path))
            counts[row] += 1
            if reason:
                reasons.setdefault((row, repository.name, reason), []).append(path)
        if not counts:
            continue
        beyond = sum(counts[row] for row in OUT_OF_SCOPE)
        cells = (
            counts.total(),
            counts[IMAGE] + counts[FRAME] + counts[CLIP],
            counts[REFUSED],
            beyond,
            counts[UNREAD],
        )
        print(f"| {repository.name} | {' | '.join(map(str, cells))} |", flush=True)
    for (row, _, reason), paths in sorted(reasons.items()):
        print(f"{len(paths):4} {row.partition(',')[0].partition(':')[0]}: {reason}")
        print(f"     as in {paths[0].relative_to(parent)}")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path, help="a folder of codebases or other repositories")
    parser.add_argument("--all-configs", action="store_true", help="count by repository")
    parser.add_argument("--copies-of", type=Path, help="skip the copies of these zoos' configs")
    args = parser.parse_args()
    if args.all_configs:
        print_repositories(args.folder.absolute(), args.copies_of)
    else:
        print_zoos(args.folder.absolute())


if __name__ == "__main__":
    main()

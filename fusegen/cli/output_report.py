"""Say what happened to a folder of generated files."""

from collections.abc import Iterator
from pathlib import Path

from fusegen.cli import terminal
from fusegen.cli.errors import Status, fail
from fusegen.errors import counted
from fusegen.outputs import Changes

_FILES_SHOWN = 8


def warn_of_edits(root: Path, changes: Changes) -> None:
    for name in changes.released:
        terminal.warn(
            f"{root / name}: no longer generated, but edited, so it stays; "
            "delete it unless you need it"
        )


def show(root: Path, changes: Changes, *, verbose: bool, as_json: bool = False) -> None:
    """Report an update. With `as_json`, only removals are reported, on stderr."""
    warn_of_edits(root, changes)
    removed = [name for name in changes.removed if not name.endswith(".h")]  # Headers follow.
    removal = [
        f"Removed {counted(len(removed), 'file')} of earlier runs (--keep would have kept them):",
        *_listing(removed, verbose),
    ]
    if as_json:
        if removed:
            terminal.warn("\n".join([f"{root}:", *removal]))
        return

    counts = {"written": changes.written, "unchanged": changes.unchanged, "kept": changes.kept}
    parts = [f"{counted(len(names), 'file')} {k}" for k, names in counts.items() if names]
    terminal.say()
    terminal.say(f"{root}: {', '.join(parts) or 'nothing to write'}.", bold=True)
    lines = list(_listing(changes.written, verbose)) if verbose else []
    for line in lines + (removal if removed else []):
        terminal.say(line)


def require_up_to_date(
    root: Path, changes: Changes, *, verbose: bool, as_json: bool = False
) -> None:
    """End with Status.CHECK_FAILED if a run without --check would change anything."""
    if changes.up_to_date:
        if not as_json:
            terminal.say()
            terminal.say(f"{root} is up to date.", bold=True)
        return
    kinds = {
        "missing or outdated": changes.written,
        "stale": changes.removed + changes.released,
        "edited": changes.edited,
        "not fusegen's": changes.foreign,
    }
    differences = [f"{name} ({kind})" for kind, names in kinds.items() for name in names]
    listing = (line.strip() for line in _listing(differences or ["the manifest"], verbose))
    fail(
        "\n".join([f"{root} is out of date; run the same command without --check", *listing]),
        Status.CHECK_FAILED,
    )


def _listing(names: list[str], verbose: bool) -> Iterator[str]:
    shown = names if verbose else names[:_FILES_SHOWN]
    yield from (f"  {name}" for name in shown)
    if len(names) > len(shown):
        yield f"  and {len(names) - len(shown):,} more (--verbose lists them)"

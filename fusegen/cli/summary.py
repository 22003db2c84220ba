"""Say what `extract` fused, what it did not and why, and what to do next."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path

from fusegen.cli.terminal import command_line, say
from fusegen.discover import files
from fusegen.discover.exported import PIPELINE_FILE
from fusegen.discover.kinds import SourceKind
from fusegen.errors import counted
from fusegen.sdk.extraction import Extraction
from fusegen.sdk.selection import Selection
from fusegen.sdk.wording import describe
from fusegen.survey import Model

_GROUPS_SHOWN = 12
_CODEBASES_SHOWN = 4
_NO_CONFIG = "their metafiles cannot be read, or name a config that is not there"
_UNKNOWN_STEP = "is not an SDK transform"
_SDK_OPTIONS = ("-DMMDEPLOY_BUILD_SDK=ON", "-DMMDEPLOY_ELENA_FUSION=ON")

Respell = Callable[[str], str]


def as_typed(typed: Sequence[str]) -> Respell:
    """Return a function that respells the absolute paths in a text as the user typed them."""
    spellings = {str(Path.cwd()): "."} if not all(Path(p).is_absolute() for p in typed) else {}
    spellings |= {str(files.absolute(path)): str(Path(path)) for path in typed}
    roots = "|".join(map(re.escape, sorted(spellings, key=len, reverse=True)))
    pattern = re.compile(rf"(?<![\w./\\-])({roots})([/\\]|(?![\w.-]))")

    def respelled(found: re.Match[str]) -> str:
        root, separator = spellings[found[1]], found[2]
        return "" if root == "." and separator else root + separator

    return lambda text: pattern.sub(respelled, text)


def show(extraction: Extraction, respell: Respell, *, verbose: bool, brief: bool = False) -> None:
    """With `brief`, for a build's log, print only the count and what is amiss."""
    refused, total = extraction.refused, len(extraction.models)
    is_dry_run = extraction.changes is None
    fused = f"{'Would fuse' if is_dry_run else 'Fused'} {total - len(refused):,}"
    kernels = f" with {counted(len(extraction.kernels), 'kernel')}" if extraction.kernels else ""
    end = ":" if kernels and not brief else "."
    say(f"{fused} of {counted(total, 'model')}{kernels}{end}", bold=True)
    if not brief:
        _show_kernels(extraction, respell, verbose)

    if groups := _by_warning(extraction):
        count = len({id(each) for group in groups.values() for each in group})
        say()
        say(f"Warnings, for {counted(count, 'model')}:", bold=True)
        _show_groups(groups, "warning", respell, verbose)
    if refused:
        say()
        heading = "Cannot fuse" if is_dry_run else "Not fused,"
        say(f"{heading} {counted(len(refused), 'model')}:", bold=True)
        _show_groups(_by_cause(refused), "reason", respell, verbose)
    if any(_UNKNOWN_STEP in (selection.reason or "") for selection in refused):
        say()
        say("For a transform that the SDK lacks, try --match eval, or enable --config CONFIG.")
    if extraction.unlisted:
        if not brief:
            say()
        count_text = counted(extraction.unlisted, "config")
        say(f"Left out {count_text} that no metafile lists; --all-configs takes them too.")


def show_next_steps(extraction: Extraction, respell: Respell, match: str) -> None:
    say()
    if any(each.model.kind is SourceKind.LIBRARY for each in extraction.models):
        say("For a model from outside OpenMMLab, fusegen build writes the kernel.")
        if all(each.model.kind is SourceKind.LIBRARY for each in extraction.models):
            return
    if extraction.changes is None:
        say("This was a dry run. Leave out --dry-run to write the kernels.")
        return
    say("Next:", bold=True)
    if checkout := extraction.checkout:
        source, build = checkout.root, checkout.root / "build"
        say("  1. Configure the SDK again, with your usual options too, and build it:")
        say(f"       {command_line('cmake', '-S', source, '-B', build, *_SDK_OPTIONS)}")
        say(f"       {command_line('cmake', '--build', build)}")
    else:
        say("  1. Build the kernels into the SDK: run this again with --mmdeploy CHECKOUT,")
        say("     or let CMake generate them (fusegen cmake-dir --help).")
    if all(_is_enabled(each) for each in extraction.models if each.kernel):
        say("  2. Run it: fusion is on already.")
        return
    say("  2. Switch fusion on in each exported model:")
    export = _only_export(extraction)
    rest = ("--match", "eval", "--config", "CONFIG") if match == "eval" and not export else ()
    folder = respell(str(export)) if export else "MODEL_DIR"
    say(f"       {command_line('fusegen', 'enable', folder, *rest)}")


def _show_kernels(extraction: Extraction, respell: Respell, verbose: bool) -> None:
    steps = describe([shared.kernel for shared in extraction.kernels])
    users = [_users(shared.models, lambda model: model.name) for shared in extraction.kernels]
    for shared, line, names in zip(extraction.kernels, steps, users, strict=True):
        say(f"  {shared.kernel.tag}  {counted(len(shared.models), 'model')}")
        say(f"    {line}")
        if verbose:
            for model in shared.models:
                say(f"      {_label(model)}")
        elif users.count(names) == 1:
            say(f"    {names}")
        else:  # Names need not be unique.
            say(f"    {_users(shared.models, lambda model: respell(str(model.path)))}")


def _users(models: Sequence[Model], name_of: Callable[[Model], str]) -> str:
    """Name the codebases, the commonest first, and a model or two."""
    codebases = [name for name, _ in Counter(map(_codebase, models)).most_common() if name]
    ordered = sorted(models, key=lambda model: len(model.name))  # Plain models have short names.
    firsts = (next(m for m in ordered if _codebase(m) == name) for name in codebases[:2])
    examples = list(dict.fromkeys(map(name_of, (*firsts, *ordered[:2]))))[:2]
    names = f"{'such as ' if len(models) > len(examples) else ''}{' and '.join(examples)}"
    rest = len(codebases) - _CODEBASES_SHOWN
    owners = ", ".join(codebases[:_CODEBASES_SHOWN]) + (f" and {rest} more" if rest > 0 else "")
    return f"{owners}: {names}" if owners else names


def _codebase(model: Model) -> str | None:
    """A model outside a codebase's folder is its own `codebase`."""
    if model.codebase != model.name:
        return model.codebase
    return model.identity.codebase if model.identity else None


def _by_cause(refused: Iterable[Selection]) -> dict[str, list[Selection]]:
    """Group by the reason, less what is particular to one model."""
    groups = defaultdict(list)
    for selection in refused:
        path, reason = selection.model.path, selection.reason or ""
        groups[reason.removeprefix(f"{path}: ") if path else _NO_CONFIG].append(selection)
    return groups


def _by_warning(extraction: Extraction) -> dict[str, list[Selection]]:
    """Those of the run itself have gone to stderr already."""
    groups, printed = defaultdict(list), set(extraction.warnings)
    for selection in extraction.models:
        for text in selection.warnings:
            if f"{selection.model.path}: {text}" not in printed:
                groups[text].append(selection)
    return groups


def _show_groups(
    groups: Mapping[str, list[Selection]], noun: str, respell: Respell, verbose: bool
) -> None:
    """Print each text once, the commonest first, with its models or one of them."""
    ranked = sorted(groups.items(), key=lambda group: (-len(group[1]), group[0]))
    is_whole = verbose or sum(map(len, groups.values())) <= _GROUPS_SHOWN
    for text, selections in ranked if is_whole else ranked[:_GROUPS_SHOWN]:
        say(f"  {len(selections):5,}  {respell(text)}")
        lead = "" if is_whole or len(selections) == 1 else "such as "
        for each in selections if is_whole else selections[:1]:
            place = f"{each.model.path}: {each.model.name}" if each.model.path else each.reason
            say(f"         {lead}{respell(place or '')}")
    if is_whole:
        return
    if rest := ranked[_GROUPS_SHOWN:]:
        count = sum(len(group) for _, group in rest)
        say(f"  {count:5,}  for {counted(len(rest), f'other {noun}')}")
    say(f"  --verbose lists every {noun} with its models.")


def _label(model: Model) -> str:
    return model.name if model.codebase == model.name else f"{model.codebase}: {model.name}"


def _is_enabled(selection: Selection) -> bool:
    exported = selection.model.exported
    return bool(exported and exported.stamp) and not selection.stamp.is_stale


def _only_export(extraction: Extraction) -> Path | None:
    paths = [selection.model.path for selection in extraction.models if selection.kernel]
    only = paths[0] if len(paths) == 1 else None
    return only.parent if only and only.name == PIPELINE_FILE else None

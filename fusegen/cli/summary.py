"""Say what `extract` fused, what it did not and why, and what to do next."""

from collections import defaultdict
from pathlib import Path

from fusegen.cli.terminal import command_line, say
from fusegen.discover.exported import PIPELINE_FILE
from fusegen.discover.kinds import SourceKind
from fusegen.errors import counted
from fusegen.sdk.extraction import Extraction
from fusegen.sdk.selection import Selection
from fusegen.survey import Model

_REASONS_SHOWN = 12
_NO_CONFIG = "their metafiles cannot be read, or name a config that is not there"
_UNKNOWN_STEP = "is not an SDK transform"
_SDK_OPTIONS = ("-DMMDEPLOY_BUILD_SDK=ON", "-DMMDEPLOY_ELENA_FUSION=ON")


def show(extraction: Extraction, *, verbose: bool) -> None:
    refused = extraction.refused
    total = len(extraction.models)
    fused = f"Fused {total - len(refused):,} of {counted(total, 'model')}"
    if extraction.kernels:
        say(f"{fused} with {counted(len(extraction.kernels), 'kernel')}:", bold=True)
    else:
        say(f"{fused}.", bold=True)
    for shared in extraction.kernels:
        say(f"  {shared.kernel.tag}  {counted(len(shared.models), 'model')}")
        say(f"    {', '.join(shared.kernel.ops)}")
        for model in shared.models if verbose else ():
            say(f"      {_label(model)}")

    if refused:
        say()
        say(f"Not fused, {counted(len(refused), 'model')}:", bold=True)
        _show_reasons(refused, verbose)
    if any(_UNKNOWN_STEP in (selection.reason or "") for selection in refused):
        say()
        say("For a transform that the SDK lacks, try --match eval, or enable --config CONFIG.")
    if extraction.unlisted:
        say()
        count = counted(extraction.unlisted, "config")
        say(f"Left out {count} that no metafile lists; --all-configs takes them too.")


def show_next_steps(extraction: Extraction, match: str) -> None:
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
    say(f"       {command_line('fusegen', 'enable', export or 'MODEL_DIR', *rest)}")


def _show_reasons(refused: list[Selection], verbose: bool) -> None:
    by_cause = defaultdict(list)
    for selection in refused:
        by_cause[_cause(selection)].append(selection)
    groups = sorted(by_cause.items(), key=lambda group: (-len(group[1]), group[0]))

    # A short list needs no summing up, and each reason in it names its file.
    if verbose or len(refused) <= _REASONS_SHOWN:
        for selection in (selection for _, selections in groups for selection in selections):
            say(f"  {_label(selection.model)}")
            say(f"    {selection.reason}")
        return
    for cause, selections in groups[:_REASONS_SHOWN]:
        say(f"  {len(selections):5,}  {cause if len(selections) > 1 else selections[0].reason}")
        say(f"         {'such as ' if len(selections) > 1 else ''}{_label(selections[0].model)}")
    if rest := groups[_REASONS_SHOWN:]:
        say(
            f"  {sum(len(group) for _, group in rest):5,}  for {counted(len(rest), 'other reason')}"
        )
    say("  --verbose lists every model with its file and reason.")


def _cause(selection: Selection) -> str:
    """The reason without what is particular to one model."""
    if selection.model.path is None:
        return _NO_CONFIG
    return (selection.reason or "").removeprefix(f"{selection.model.path}: ")


def _label(model: Model) -> str:
    return model.name if model.codebase == model.name else f"{model.codebase}: {model.name}"


def _is_enabled(selection: Selection) -> bool:
    exported = selection.model.exported
    return bool(exported and exported.stamp) and not selection.stamp.is_stale


def _only_export(extraction: Extraction) -> Path | None:
    paths = [selection.model.path for selection in extraction.models if selection.kernel]
    only = paths[0] if len(paths) == 1 else None
    return only.parent if only and only.name == PIPELINE_FILE else None

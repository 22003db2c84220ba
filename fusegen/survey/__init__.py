"""Account for every model under some paths: its exported pipeline, or why it has none."""

from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import closing
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from fusegen.discover import dependencies
from fusegen.discover.configs import isolation
from fusegen.discover.configs.model import ModelConfig
from fusegen.discover.configs.reader import ConfigReader, config_pool
from fusegen.discover.entries import Entry, list_entries
from fusegen.discover.exported import ExportedModel
from fusegen.discover.identity import Generation, Identity
from fusegen.discover.kinds import SourceKind
from fusegen.discover.overrides import Overrides
from fusegen.discover.sources import LoadedModel, is_in_memory, read_source
from fusegen.errors import SourceError, counted
from fusegen.frontends.export import ExportOptions
from fusegen.survey.filters import Filters, codebase_key
from fusegen.survey.outcomes import Exporter, Outcome

__all__ = ["Filters", "survey"]

Progress = Callable[[int, int], None]
"""Called on the caller's thread with the number of files done, and their total."""

# Starting a worker takes as long as loading this many configs.
_CONFIGS_PER_WORKER = 100


@dataclass(frozen=True)
class Model:
    """One metafile entry, config or exported model. It has `transforms`, or else a `reason`."""

    codebase: str
    """The name of its codebase's folder."""
    name: str
    config: str
    """As the metafile gives it."""
    path: Path | None
    """The config or pipeline.json, if it exists."""
    identity: Identity | None
    generation: Generation | None
    transforms: list[dict[str, Any]] | None
    reason: str | None
    kind: SourceKind = SourceKind.CONFIG
    loaded: LoadedModel | None = field(default=None, repr=False)
    overrides: Overrides = field(default_factory=Overrides, repr=False)
    is_unreadable: bool = False

    @property
    def exported(self) -> ExportedModel | None:
        return self.loaded if isinstance(self.loaded, ExportedModel) else None

    def read(self) -> LoadedModel:
        """Return the whole config. A survey leaves them in the cache, to stay small."""
        if self.path is None:
            raise SourceError(self.reason or "it has no config")
        return self.loaded or read_source(self.path, self.overrides)


@dataclass(frozen=True)
class Survey:
    models: tuple[Model, ...]
    inputs: tuple[Path, ...]
    """Every file that was read. All of them exist."""
    warnings: tuple[str, ...]
    unlisted: int = 0
    """How many configs were left out because no metafile lists them."""
    errors: tuple[SourceError, ...] = ()
    """Of the files that were named themselves, and that do not load."""

    def for_the_sdk(self) -> "Survey":
        """Leave out the models of other libraries, unless there are only those."""
        kept = tuple(model for model in self.models if model.kind is not SourceKind.LIBRARY)
        if len(kept) in (0, len(self.models)):
            return self
        count = counted(len(self.models) - len(kept), "model")
        warning = f"left out {count} from outside OpenMMLab, which fusegen build takes one by one"
        return replace(self, models=kept, warnings=(*self.warnings, warning))


def survey(
    paths: Iterable[Any],
    options: ExportOptions | None = None,
    filters: Filters | None = None,
    jobs: int | None = None,
    progress: Progress | None = None,
    *,
    overrides: Overrides | None = None,
    all_configs: bool = False,
) -> Survey:
    """Return every model under the paths, each with its transforms or a reason.

    A Config or a dict may stand for a path.
    Raise SourceError only for a path with no models, or filters that leave none.
    """
    options, filters = options or ExportOptions(), filters or Filters()
    overrides, sources = overrides or Overrides(), list(paths)
    catalogue = list_entries((each for each in sources if not is_in_memory(each)), all_configs)
    entries = filters.by_name(catalogue.entries)
    kinds = {entry.path: entry.kind for entry in entries if entry.path}

    snapshot = dependencies.Snapshot()
    exporter = Exporter(options, overrides, snapshot)
    outcomes: dict[Path | None, Outcome] = {}
    with closing(_read_all(kinds, exporter, snapshot, jobs or isolation.default_jobs())) as results:
        for path, outcome in results:
            outcomes[path] = outcome
            if progress:
                progress(len(outcomes), len(kinds))

    def outcome_of(entry: Entry) -> Outcome:
        return outcomes.get(entry.path) or Outcome(reason=entry.reason)

    entries = filters.by_kind(entries, lambda entry: outcome_of(entry).identity)
    models = [_model(entry, outcome_of(entry), overrides) for entry in entries]
    for source in filter(is_in_memory, sources):
        outcome = exporter.outcome_of(source)
        path = outcome.loaded.path if outcome.loaded else Path()
        models.append(_model(Entry(path.stem, path.stem, path.name, path), outcome, overrides))
    if not models:
        raise _none_left(len(catalogue.entries), outcomes.values())

    inputs = set(catalogue.metafiles).union(*(outcome.inputs for outcome in outcomes.values()))
    inputs.update(options.deploy_config.inputs if options.deploy_config else ())
    warnings = [
        *catalogue.warnings,
        *sorted(text for model in models if model.exported for text in model.exported.warnings),
        *_deploy_warnings(models, options),
    ]
    named = (outcomes[path].error for path in sorted(catalogue.named) if path in outcomes)
    read, errors = tuple(sorted(inputs, key=str)), tuple(filter(None, named))
    return Survey(tuple(models), read, tuple(warnings), len(catalogue.unlisted), errors)


def _read_all(
    kinds: dict[Path, SourceKind], exporter: Exporter, snapshot: dependencies.Snapshot, jobs: int
) -> Generator[tuple[Path, Outcome], None, None]:
    with closing(config_pool(jobs)) as pool:
        reader = ConfigReader(pool, snapshot)
        uncached = []
        for path, kind in kinds.items():
            if kind is not SourceKind.CONFIG:
                yield path, _uncached_outcome(path, exporter)
            elif outcome := exporter.recall(path) or _config_outcome(reader.cached, path, exporter):
                yield path, outcome
            else:
                uncached.append(path)

        threads = ThreadPoolExecutor(min(jobs, 1 + len(uncached) // _CONFIGS_PER_WORKER))
        try:
            futures = {
                threads.submit(_config_outcome, reader.run, path, exporter): path
                for path in uncached
            }
            for future in as_completed(futures):
                if outcome := future.result():
                    yield futures[future], outcome
        finally:
            # Closing the pool, next, releases any thread that still waits for a config.
            threads.shutdown(wait=False, cancel_futures=True)
    exporter.save()


def _config_outcome(
    read: Callable[[Path], ModelConfig | None], path: Path, exporter: Exporter
) -> Outcome | None:
    try:
        config = read(path)
    except SourceError as error:
        return Outcome(error.inputs, reason=str(error), error=error)
    return exporter.export(config) if config else None


def _uncached_outcome(path: Path, exporter: Exporter) -> Outcome:
    try:
        return exporter.outcome_of(path)
    except SourceError as error:
        culprits = {path, Path(error.file or path)}
        return Outcome(tuple(filter(Path.is_file, culprits)), reason=str(error), error=error)


def _model(entry: Entry, outcome: Outcome, overrides: Overrides) -> Model:
    return Model(
        entry.codebase,
        entry.name,
        entry.config,
        entry.path,
        outcome.identity,
        outcome.generation,
        outcome.transforms,
        outcome.reason,
        entry.kind,
        outcome.loaded,
        overrides,
        is_unreadable=bool(outcome.error or entry.reason),
    )


def _none_left(count: int, outcomes: Iterable[Outcome]) -> SourceError:
    identities = filter(None, (outcome.identity for outcome in outcomes))
    kinds = sorted({f"{identity.codebase} {identity.task}" for identity in identities})
    advice = f"there are: {', '.join(kinds)}" if kinds else "try a shorter part of the name"
    return SourceError(f"the filters leave none of the {count} models; {advice}")


def _deploy_warnings(models: list[Model], options: ExportOptions) -> Iterator[str]:
    if options.deploy_config and options.deploy_codebase:
        others = {model.identity.codebase for model in models if model.identity}
        others.discard(codebase_key(options.deploy_codebase))
        if others:
            yield (
                f"{options.deploy_config.path}: it is for {options.deploy_codebase}, but was also "
                f"applied to {', '.join(sorted(others))}; --codebase narrows the models"
            )

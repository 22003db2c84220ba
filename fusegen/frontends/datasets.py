"""Find the transforms that a config's test data goes through."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from fusegen.discover.identity import STOCK_PACKAGES, Generation, split_type
from fusegen.errors import SourceError, UnsupportedError

# These pass their pipeline to the members that have none. Any other wrapper runs its own pipeline
# after the member's.
_CONCAT_DATASETS = ("ConcatDataset", "UniformConcatDataset")
_CHAINING_DATASETS = ("CombinedDataset", "MultiImageMixDataset")


@dataclass(frozen=True)
class Dataset:
    transforms: list[Any]
    settings: Mapping[str, Any] = field(default_factory=dict)
    loader: Mapping[str, Any] = field(default_factory=dict)
    scope: str | None = None
    """The `_scope_` that its transforms are built in."""
    assumptions: tuple[str, ...] = ()

    @property
    def name(self) -> str:
        return type_of(self.settings)


def type_of(part: object) -> str:
    """Return the type of a config's part. A stock class loses its scope; any other keeps it."""
    type = str(section(part).get("type") or "")
    package, name = split_type(type)
    return name if package in STOCK_PACKAGES else type


def section(values: object, *keys: str) -> Mapping[str, Any]:
    """Return the dict under some keys, or an empty one."""
    for key in keys:
        values = section(values).get(key)
    return values if isinstance(values, Mapping) else {}


def key_of(values: object, part: object) -> str | None:
    """Return the dotted key, as --cfg-options takes it, at which a config holds this very part."""
    children = dict(enumerate(values)) if isinstance(values, list) else section(values)
    for key, child in children.items():
        if child is part:
            return str(key)
        if rest := key_of(child, part):
            return f"{key}.{rest}"
    return None


def find(values: Mapping[str, Any], generation: Generation) -> list[Dataset]:
    """Return the test data sets; failing those the validation ones, and then `test_pipeline`."""
    assumptions: tuple[str, ...] = ()
    for split in "test", "val":
        if generation is Generation.V1:
            found = list(_members(section(values, "data").get(split)))
        else:
            found = [
                replace(member, loader=loader)
                for loader in map(section, _as_list(values.get(f"{split}_dataloader")))
                for member in _members(loader.get("dataset"))
            ]
        if usable := [dataset for dataset in found if dataset.transforms]:
            return [replace(each, assumptions=each.assumptions + assumptions) for each in usable]
        if not assumptions and any(dataset.name for dataset in found):
            assumptions = (f"The {split} data set has no pipeline, so the kernel takes another.",)
    if transforms := _pipeline(values, "test_pipeline"):
        return [Dataset(transforms, {"data_cfg": values.get("data_cfg")}, assumptions=assumptions)]
    raise UnsupportedError(
        "it has no test pipeline, so nothing says how its images are prepared; "
        "add a `test_pipeline`, or name a config that is evaluated"
    )


def _members(dataset: object) -> Iterator[Dataset]:
    if isinstance(dataset, list):
        for member in dataset:
            yield from _members(member)
        return
    settings = section(dataset)
    own = _pipeline(settings, "pipeline")
    inner = settings.get("datasets") or settings.get("dataset")
    if not isinstance(inner, list | Mapping):
        yield Dataset(own, settings, scope=settings.get("_scope_"))
    elif type_of(settings) not in _CONCAT_DATASETS:
        yield from (_chained(member, own, settings) for member in _members(inner))
    else:
        # The legacy mmocr may give each group of data sets a pipeline of its own.
        grouped = own and all(isinstance(item, list) for item in own)
        for group, inherited in zip(inner, own, strict=False) if grouped else [(inner, own)]:
            for member in _members(group):
                inherits = inherited and (settings.get("force_apply") or not member.transforms)
                yield replace(member, transforms=inherited) if inherits else member


def _chained(member: Dataset, own: list[Any], wrapper: Mapping[str, Any]) -> Dataset:
    name, assumptions = type_of(wrapper), member.assumptions
    if own and member.transforms and name not in _CHAINING_DATASETS:
        assumptions += (f"{name} is taken to run its own pipeline after its data set's.",)
    scope = member.scope or wrapper.get("_scope_")
    return replace(member, transforms=member.transforms + own, scope=scope, assumptions=assumptions)


def _pipeline(owner: Mapping[str, Any], key: str) -> list[Any]:
    transforms = owner.get(key) or []
    if not isinstance(transforms, list):
        raise SourceError(f"`{key}` must be a list of transforms, not {transforms!r}")
    return transforms


def _as_list(value: object) -> list[object]:
    return value if isinstance(value, list) else [value]

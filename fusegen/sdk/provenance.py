"""Check that a config is the one that a model was exported from, as far as the export tells."""

from collections.abc import Iterator
from typing import Any

from fusegen.discover.configs.model import ModelConfig
from fusegen.discover.exported import Deployment, ExportedModel
from fusegen.discover.identity import identify
from fusegen.errors import SourceError, UnsupportedError
from fusegen.frontends.export import ExportOptions, export
from fusegen.resolve import ImageJob

# For each `task` of deploy.json, or else post-processing `module`: the codebases or tasks of the
# configs that MMDeploy exports as such.
_EXPORTED_FROM = {
    ("Classifier", "mmcls"): {"mmpretrain"},
    ("Detector", "mmdet"): {"mmdet", "mmyolo"},
    ("PoseDetector", "mmpose"): {"mmpose"},
    ("Restorer", "mmedit"): {"mmagic"},
    ("RotatedDetector", "mmrotate"): {"mmrotate", "mmyolo"},
    ("Segmentor", "mmseg"): {"mmseg"},
    ("TextDetector", "mmocr", "mmdet"): {"text-detection"},
    ("TextRecognizer", "mmocr"): {"text-recognition"},
}
# What MMDeploy copies from the config, and the weights depend on.
_COPIED_SETTINGS = (
    ("Normalize", "mean"),
    ("Normalize", "std"),
    ("Normalize", "to_rgb"),
    ("CenterCrop", "crop_size"),
    ("TopDownAffine", "image_size"),
)


def check_config(
    model: ExportedModel, deployment: Deployment, job: ImageJob, *, may_differ: bool
) -> list[str]:
    """Raise if the job's config is plainly another model's. Return warnings for lesser doubts."""
    config = job.model
    assert isinstance(config, ModelConfig)
    _check_kind(deployment, config)
    if any(step.get("to_float") is False for step in model.transforms) and job.pipeline.is_float:
        raise UnsupportedError(
            "its network takes 8-bit pixels and normalises them itself, as on RKNN, but the "
            "evaluated tensor is normalised already; use --match sdk"
        )
    warnings = _name_warnings(deployment, config)
    # Without a `task`, MMDeploy did not write the folder, and the steps need not be the config's.
    for difference in _differences(model, config, job.options.export) if deployment.task else ():
        if not may_differ:
            raise _another_models(config, difference)
        warnings.append(f"the config differs from the one exported: {difference}")
    return warnings


def _check_kind(deployment: Deployment, config: ModelConfig) -> None:
    identity = identify(config.values)
    kind = deployment.task or deployment.postprocessing.get("module")
    sources = [names for kinds, names in _EXPORTED_FROM.items() if kind in kinds]
    if sources and all(names.isdisjoint((identity.codebase, identity.task)) for names in sources):
        raise _another_models(
            config, f"it is for {identity.codebase}'s {identity.task}, and the export is a {kind}"
        )
    exported = list(_values(deployment.postprocessing, "num_classes"))
    counts = list(_values(config.values.get("model"), "num_classes"))
    if exported and counts and exported[0] not in counts:
        raise _another_models(config, f"it has {counts[0]} classes, and the export {exported[0]}")


def _differences(
    model: ExportedModel, config: ModelConfig, options: ExportOptions
) -> Iterator[str]:
    """Describe where the export's transforms differ from those that the config exports as."""
    try:
        # Not lowered: steps that the SDK lacks, as a fork's, leave the others to compare.
        expected = export(config, options)
    except (SourceError, UnsupportedError):  # MMDeploy's exporter would fail too.
        return
    for name, key in _COPIED_SETTINGS:
        found, wanted = (
            next(
                (step.get(key) for step in transforms if step["type"].rpartition(".")[2] == name),
                None,
            )
            for transforms in (model.transforms, expected)
        )
        if None not in (found, wanted) and _rounded(found) != _rounded(wanted):
            yield f"its {name} has {key} {wanted}, and the export's has {found}"


def _name_warnings(deployment: Deployment, config: ModelConfig) -> list[str]:
    """MMDeploy names the network after the type of the model or of a part. Users may rename it."""
    types = [str(name).lower() for name in _values(config.values.get("model"), "type")]
    name = deployment.network
    if not name or config.referenced or any(name.lower() in each for each in types):
        return []
    return [
        f"{config.path} has no {name}, as the export's network is named; is it the right config?"
    ]


def _another_models(config: ModelConfig, evidence: str) -> SourceError:
    return SourceError(
        f"this config is another model's: {evidence}; name the config that the model was exported "
        "from, or export the model from this one",
        config.path,
    )


def _values(tree: Any, key: str) -> Iterator[Any]:
    if isinstance(tree, dict):
        if tree.get(key) is not None:
            yield tree[key]
        tree = list(tree.values())
    for child in tree if isinstance(tree, list | tuple) else ():
        yield from _values(child, key)


def _rounded(setting: Any) -> Any:
    """One number stands for all channels or sides, and a hand-written one may be shortened."""
    items = setting if isinstance(setting, list) else [setting]
    items = [f"{item:.3g}" if isinstance(item, int | float) else str(item) for item in items]
    return items[:1] if len(set(items)) == 1 else items

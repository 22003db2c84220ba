"""Check that a config is the one that a model was exported from, as far as the export tells."""

import json
import math
import re
from collections.abc import Iterator
from typing import Any

from fusegen.discover.configs.model import ModelConfig
from fusegen.discover.exported import Deployment, ExportedModel
from fusegen.discover.identity import Generation, identify
from fusegen.errors import SourceError, UnsupportedError
from fusegen.frontends.export import export
from fusegen.frontends.settings import is_number
from fusegen.resolve import ImageJob
from fusegen.sdk import levels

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
    ("VideoRecognizer", "mmaction"): {"video-recognition"},
}
# What the weights depend on, with the keys of a config that change it.
_SET_BY = {
    "mean": {"mean"},
    "std": {"std"},
    "channel order": {
        *("to_rgb", "bgr_to_rgb", "rgb_to_bgr", "channel_order", "output_channel_order"),
        "color_type",
    },
    "crop_size": {"crop_size"},
    "image_size": {"image_size", "input_size"},
}
_SIZES = {"CenterCrop": "crop_size", "TopDownAffine": "image_size"}


def check_config(
    model: ExportedModel, deployment: Deployment, job: ImageJob, *, was_enabled: bool
) -> list[str]:
    """Raise if the job's config is plainly another model's. Return warnings for lesser doubts.

    A difference is deliberate if the model `was_enabled` with this config, or `cfg_options` set it.
    """
    config = job.model
    assert isinstance(config, ModelConfig)
    _check_kind(deployment, config)
    if job.pipeline.takes_clips != any(
        name == "Lift" for name, _ in levels.flattened(model.transforms)
    ):
        raise _another_models(config, "only one of the two takes clips")
    _check_element_type(model, config, job.pipeline.is_float)
    warnings = _name_warnings(deployment, config)
    found, evaluated = _facts(model.transforms, model.generation), levels.of_pipeline(job.pipeline)
    try:
        expected = _facts(export(config, job.options.export), model.generation)
    except (SourceError, UnsupportedError):  # A fork may have an exporter of its own.
        expected = {}
    overridden = set(re.findall(r"\w+", json.dumps(job.options.overrides.cfg_options)))
    for name, exported in found.items():
        wanted = evaluated.get(name, expected.get(name))
        if wanted is None or _same(exported, wanted):
            continue
        difference = _difference(name, wanted, exported)
        if name in expected and _same(exported, expected[name]):
            warnings.append(f"MMDeploy exports this config wrongly: {difference}; the config wins")
        # Without a `task`, MMDeploy did not write the folder, and the steps may be placeholders.
        elif was_enabled or overridden & _SET_BY[name] or not deployment.task:
            warnings.append(f"the config differs from the one exported: {difference}")
        else:
            raise _another_models(config, difference)
    return warnings


def _check_element_type(model: ExportedModel, config: ModelConfig, is_float: bool) -> None:
    if any(step.get("to_float") is False for step in model.transforms) and is_float:
        raise UnsupportedError(
            "its network takes 8-bit pixels and normalises them itself, as on RKNN, but the "
            "evaluated tensor is normalised already; use --match sdk"
        )
    if levels.gives_floats(model.transforms) and not is_float:
        raise _another_models(config, "its tensor is uint8, and the export's is float32")


def _facts(transforms: levels.Transforms, generation: Generation) -> levels.Facts:
    sizes = {
        key: step[key]
        for name, step in levels.flattened(transforms)
        if (key := _SIZES.get(name)) and step.get(key) is not None
    }
    return levels.of_export(transforms, generation) | sizes


def _difference(name: str, wanted: Any, exported: Any) -> str:
    if name == "channel order" and {wanted, exported} == {"BGR", "RGB"}:
        return f"it gives {wanted}, and the export's Normalize has to_rgb set to give {exported}"
    owner = "its Normalize has" if name in ("mean", "std") else "it has"
    return f"{owner} {name} {_shown(wanted)}, and the export has {_shown(exported)}"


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


def _same(first: Any, second: Any) -> bool:
    """One number stands for all channels or sides, and a hand-written one may be shortened."""
    these, those = (each if isinstance(each, list) else [each] for each in (first, second))
    count = max(len(these), len(those))
    these, those = (each * count if len(each) == 1 else each for each in (these, those))
    return len(these) == len(those) and all(map(_close, these, those))


def _close(first: Any, second: Any) -> bool:
    if not (is_number(first) and is_number(second)):
        return bool(first == second)
    return f"{first:.3g}" == f"{second:.3g}" or math.isclose(first, second, rel_tol=1e-6)


def _shown(value: Any) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(_shown, value))}]"
    return f"{value:g}" if is_number(value) else str(value)

"""Read a model that MMDeploy has exported: its pipeline.json and deploy.json."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from fusegen.discover import files, limits, stamps
from fusegen.discover.identity import Generation
from fusegen.discover.stamps import Stamp
from fusegen.errors import SourceError, blaming

PIPELINE_FILE = "pipeline.json"
DEPLOY_FILE = "deploy.json"
DETAIL_FILE = "detail.json"

KeyPath = tuple[str | int, ...]
"""The keys and indices that lead from the top of a document to one value."""


@dataclass(frozen=True)
class ExportedModel:
    path: Path
    """The pipeline.json."""
    transforms: list[dict[str, Any]]
    generation: Generation
    """Sizes in `transforms` are [height, width] in V1 and [width, height] in V2."""
    inputs: tuple[Path, ...]
    warnings: tuple[str, ...] = ()
    stamp: Stamp | None = None
    """With one, `transforms` are still the export's."""


@dataclass(frozen=True)
class Deployment:
    """What an export says about its model besides the preprocessing. Any of it may be missing."""

    task: str | None
    """The SDK's class for it, such as Detector."""
    network: str | None
    postprocessing: dict[str, Any]
    """The task that has a `component`."""
    outputs: tuple[Any, ...] = ()
    """The names of the network's outputs."""


@dataclass(frozen=True)
class JsonFile:
    """A JSON file, with what it takes to write an edited text back in the same encoding."""

    path: Path
    text: str
    document: Any
    codec: str
    bom: str = ""

    def encode(self, text: str) -> bytes:
        return (self.bom + text).encode(self.codec)


def read_json(path: Path) -> JsonFile:
    data = files.read_bytes(path)
    text = files.decode(data, path)
    try:
        document = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise SourceError(f"not valid JSON: {error}; fix it or export again", path) from None
    codec = json.detect_encoding(data)
    if codec in ("utf-16", "utf-32") and data[0] != 0xFF:  # These would write little-endian.
        return JsonFile(path, text, document, f"{codec}-be", "\ufeff")
    return JsonFile(path, text, document, codec)


def is_model_folder(folder: Path) -> bool:
    """Tell MMDeploy's export from other programs' files of the same name."""
    return all(files.find_file(folder, name) for name in (PIPELINE_FILE, DEPLOY_FILE))


def is_pipeline_file(path: Path) -> bool:
    """Tell a pipeline.json, even a renamed one, from a config in JSON."""
    if path.name.lower() in (PIPELINE_FILE, DEPLOY_FILE):
        return True
    if path.suffix.lower() != ".json":
        return False
    try:
        document = read_json(path).document
    except SourceError:
        return True  # Reading it as a pipeline will report the error.
    return isinstance(document, dict) and (
        isinstance(document.get("pipeline"), dict)
        or "tasks" in document
        or "transforms" in document
    )


def locate_pipeline(path: Path) -> Path:
    """Return the pipeline.json meant by a model's folder, its deploy.json or the file itself."""
    if files.is_file(path) and path.name.lower() != DEPLOY_FILE:
        return path
    folder = path.parent if files.is_file(path) else path
    if not files.is_folder(folder):
        raise SourceError("no such file or folder; check the path", path)
    found = files.find_file(folder, PIPELINE_FILE)
    if found is None:
        raise SourceError(
            f"there is no {PIPELINE_FILE} here; name one model's config, or a folder that "
            "MMDeploy exported with --dump-info",
            folder,
        )
    return found


def find_preprocess(file: JsonFile) -> KeyPath:
    """Return the keys that lead to the task that holds `transforms`, also in nested pipelines."""
    found = [keys for keys, node in _objects(file.document, (), file.path) if _is_preprocess(node)]
    # Lift and the like hold a `transforms` list of their own.
    tasks = [keys for keys in found if "transforms" not in keys]
    if not tasks:
        raise SourceError(
            "no task has a `transforms` list; give the pipeline.json that MMDeploy wrote", file.path
        )
    if len(tasks) > 1:
        raise SourceError(
            f"{len(tasks)} tasks have a `transforms` list; give each model's own pipeline.json",
            file.path,
        )
    return tasks[0]


def value_at(document: Any, keys: KeyPath) -> Any:
    for key in keys:
        document = document[key]
    return document


def read_exported(path: Path) -> ExportedModel:
    """Read a model's folder, or its pipeline.json."""
    file = read_json(locate_pipeline(files.absolute(path)))
    task = value_at(file.document, find_preprocess(file))
    with blaming(file.path):
        stamp = stamps.read_stamp(task) if stamps.KEY in task else None
    transforms = stamp.exported_transforms() if stamp else task["transforms"]
    if not transforms:
        raise SourceError("the `transforms` list is empty; export the model again", file.path)
    for number, step in enumerate(transforms, 1):
        if not isinstance(step, dict) or not isinstance(step.get("type"), str):
            raise SourceError(f"transform {number} is not an object with a `type`", file.path)

    deploy = files.find_file(file.path.parent, DEPLOY_FILE)
    generation = _generation(read_json(deploy).document) if deploy else None
    warnings = []
    if generation is None and any(map(_order_matters, transforms)):
        warnings.append(
            f"{file.path}: no {DEPLOY_FILE} beside it gives MMDeploy's version, so sizes are read "
            'as [width, height], as in 1.x; for a 0.x export add one with {"version": "0.14.0"}'
        )
    inputs = (file.path, deploy) if deploy else (file.path,)
    return ExportedModel(
        file.path, transforms, generation or Generation.V2, inputs, tuple(warnings), stamp
    )


def read_deployment(model: ExportedModel) -> Deployment:
    objects = [node for _, node in _objects(read_json(model.path).document, (), model.path)]
    network = next((node.get("name") for node in objects if node.get("module") == "Net"), None)
    deploy = files.find_file(model.path.parent, DEPLOY_FILE)
    document = read_json(deploy).document if deploy else None
    task = document.get("task") if isinstance(document, dict) else None
    match _detail(model):
        case {"onnx_config": {"output_names": list(outputs)}}:
            pass
        case _:
            outputs = []
    return Deployment(
        task if isinstance(task, str) else None,
        network if isinstance(network, str) else None,
        next((node for node in objects if "component" in node), {}),
        tuple(outputs),
    )


def static_shape(model: ExportedModel) -> tuple[int, int] | None:
    """Return the (width, height) that the model was exported with, if its detail.json gives one."""
    match _detail(model):
        case {"onnx_config": {"input_shape": [int(width), int(height)]}} if width > 0 < height:
            return width, height
    return None


def _detail(model: ExportedModel) -> Any:
    path = files.find_file(model.path.parent, DETAIL_FILE)
    return read_json(path).document if path else None


def _objects(node: Any, keys: KeyPath, path: Path) -> Iterator[tuple[KeyPath, dict[str, Any]]]:
    if len(keys) > limits.NESTING:
        raise SourceError(f"values are nested more than {limits.NESTING} deep", path)
    if isinstance(node, dict):
        yield keys, node
        for key, value in node.items():
            yield from _objects(value, (*keys, key), path)
    elif isinstance(node, list):
        for index, value in enumerate(node):
            yield from _objects(value, (*keys, index), path)


def _is_preprocess(node: dict[str, Any]) -> bool:
    module = str(node.get("module", "Transform"))
    return isinstance(node.get("transforms"), list) and module.lower() == "transform"


def _generation(deploy: Any) -> Generation | None:
    """`version` is the exporter's own. The onedl fork carries on from 1.3, with its size order."""
    version = deploy.get("version") if isinstance(deploy, dict) else None
    major = re.match(r"\s*[vV]?([0-9]{1,9})\b", str(version))
    if major is None:
        return None
    return Generation.V1 if int(major[1]) == 0 else Generation.V2


def _order_matters(step: dict[str, Any]) -> bool:
    size = step.get("size")
    if step.get("keep_ratio") or not isinstance(size, list) or len(size) != 2:
        return False
    return bool(size[0] != size[1] and -1 not in size)

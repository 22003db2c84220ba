"""Recognise and read the small files that describe a model's preprocessing."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from fusegen.discover import files, metafiles
from fusegen.discover.exported import read_json
from fusegen.discover.libraries import onnx
from fusegen.discover.libraries.model import Library, LibraryModel
from fusegen.discover.libraries.processors import as_called
from fusegen.discover.overrides import Overrides
from fusegen.errors import OptionError, SourceError, blaming

PREPROCESSOR, PROCESSOR = "preprocessor_config.json", "processor_config.json"
CONFIG, METADATA = "config.json", "metadata.yaml"
VIDEO_PREPROCESSOR = "video_preprocessor_config.json"
FILE_NAMES = PREPROCESSOR, VIDEO_PREPROCESSOR, PROCESSOR, CONFIG, METADATA
_CLASS_KEYS = "image_processor_type", "feature_extractor_type", "video_processor_type"
_SECTIONS = "image_processor", "video_processor"
# How the keys of an image processor begin, which those of a model do not.
_SETTINGS = "do_", "size", "crop_", "resample", "rescale_", "image_mean", "image_std"
_LIMITS = "min_", "max_", "num_frames", "fps", "pan_and_scan_"
_EXPORT_KEYS = "task", "imgsz", "stride", "channels", "head", "description", "version"
_LITERAL_CHARACTERS = 3000  # A longer one may be a number that Python refuses to print.


def is_library_file(path: Path) -> bool:
    """Tell a file that was named itself from an OpenMMLab config in JSON or YAML."""
    if path.name.lower() in set(FILE_NAMES) - {CONFIG} or path.suffix.lower() == ".onnx":
        return True
    return _library_of(_document(path)) is not None


def is_onnx_export(path: Path) -> bool:
    return path.suffix.lower() == ".onnx" and _library_of(_document(path)) is not None


def model_files(folder: Path) -> list[Path]:
    """Return the file that stands for each vision model right in this folder."""
    found = {name: files.find_file(folder, name) for name in FILE_NAMES}
    for name, library in (CONFIG, Library.TIMM), (METADATA, Library.ULTRALYTICS):
        if (file := found[name]) and _library_of(_document(file)) is library:
            return [file]
    if file := found[PREPROCESSOR]:
        return [file]
    if (file := found[PROCESSOR]) and _document(file).keys() & _SECTIONS:
        return [file]
    if file := found[VIDEO_PREPROCESSOR]:
        return [file]
    return list(filter(is_onnx_export, files.children(folder)))


def file_in(folder: Path) -> Path | None:
    """Return the file of the one model in a folder, which may be its place in the hub's cache."""
    if files.is_file(main := folder / "refs" / "main"):
        folder = folder / "snapshots" / files.decode(files.read_bytes(main), main).strip()
    found = model_files(folder)
    if len(found) > 1:
        raise SourceError(f"there are several exports here; name one, such as {found[0]}", folder)
    # Reading these says what is wrong with them.
    others = (files.find_file(folder, name) for name in (METADATA, CONFIG))
    return next(filter(None, (*found, *others)), None)


def read_model(path: Path, modality: str | None = None) -> LibraryModel:
    """`modality` chooses between the processors of a folder: "image" or "video"."""
    with blaming(path, (path,)):
        values = _read(path)
        library = _library_of(values)
        if path.suffix.lower() == ".json" and library is not Library.TIMM:
            return _read_processor(path, values, modality)
        if library is None:
            raise SourceError(
                "it has no `imgsz` and `stride`, so this is not the metadata of an Ultralytics "
                "export; name the model's config or its folder"
            )
        return LibraryModel(path, library, values, (path,))


def _read_processor(path: Path, values: Any, modality: str | None) -> LibraryModel:
    """Follow transformers: processor_config.json wins, and config.json may name the class."""
    inputs = [path]

    def beside(name: str) -> dict[str, Any]:
        file = files.find_file(path.parent, name)
        inputs.extend([file] if file else [])
        return _read(file) if file else {}

    name, warnings = path.name.lower(), []
    whole = beside(PROCESSOR) if name in FILE_NAMES else {}
    if name in FILE_NAMES:
        found = [each for each in FILE_NAMES[1::-1] if files.find_file(path.parent, each)]
        has_image = PREPROCESSOR in found or whole.get("image_processor") is not None
        has_video = VIDEO_PREPROCESSOR in found or whole.get("video_processor") is not None
        is_video = name == VIDEO_PREPROCESSOR or (has_video and not has_image)
        is_video = is_video if modality is None else modality == "video"
        # A video processor falls back on the image processor's file.
        found = [each for each in found if is_video or each == PREPROCESSOR]
        own, values = values, whole.get(_SECTIONS[is_video])
        if values is None:
            if not found:
                raise SourceError(
                    f"this is not timm's config, and there is no {FILE_NAMES[is_video]} beside it "
                    f"to say how the model takes {'videos' if is_video else 'images'}"
                )
            values = beside(found[0])
        elif name == FILE_NAMES[is_video] and (keys := _disagreements(own, values)):
            warnings.append(
                f"{path}: transformers takes {PROCESSOR} in its place, and so does fusegen; "
                f"they differ in {', '.join(keys)}"
            )
    else:
        has_video = values.get("video_processor") or values.get("video_processor_type")
        is_video = bool(has_video) and values.get("image_processor") is None
        is_video = is_video if modality is None else modality == "video"
        if values.get(_SECTIONS[is_video]) is not None:
            whole, values = values, values[_SECTIONS[is_video]]
        elif not any(key in _CLASS_KEYS or key.startswith(_SETTINGS) for key in values):
            # A model's config.json under another name would get its class's defaults.
            kind = _SECTIONS[is_video].replace("_", " ")
            raise SourceError(f"it holds no {kind}'s settings; name the {FILE_NAMES[is_video]}")
    if not isinstance(values, dict):
        raise SourceError(f"its `{_SECTIONS[is_video]}` must be an object")
    if modality is None and [key for key in _CLASS_KEYS if values.get(key)] == [_CLASS_KEYS[2]]:
        is_video = True
    names_class = any(map(values.get, _CLASS_KEYS[2:] if is_video else _CLASS_KEYS[:2]))
    try:
        config = beside(CONFIG)
    except SourceError as error:
        if not names_class:
            raise
        config = {}
        warnings.append(f"{error}. It would say whether the model takes gray images or tiles")
    if not names_class:
        keys = [f"{_SECTIONS[is_video]}_type", "model_type", "auto_map"]
        values = values | {key: config.get(key) for key in keys if not values.get(key)}
    read = tuple(dict.fromkeys(inputs))
    model = LibraryModel(
        path, Library.TRANSFORMERS, values, read, tuple(warnings), config=config, is_video=is_video
    )
    return as_called(model, whole)


def of_modality(model: LibraryModel, modality: str) -> LibraryModel:
    """Return the model's processor of this kind, which may be another than was read."""
    if model.library is not Library.TRANSFORMERS or model.is_video == (modality == "video"):
        return model
    if model.original is not None:
        raise OptionError(f"this is no {modality} processor; give that, or leave `modality` out")
    return read_model(model.path, modality)


def overridden(model: LibraryModel, overrides: Overrides) -> LibraryModel:
    """Apply `cfg_options` to the settings of the model's file."""
    if overrides.aliases:
        raise OptionError("only an OpenMMLab config takes `aliases`")
    if model.original is not None:
        raise OptionError("a live object takes no `cfg_options`; change the object itself")
    values, warnings = overrides.apply(dict(model.values))
    for key in values.keys() - model.values.keys():
        if "pretrained_cfg" in values and key != "model_args":
            raise OptionError(f"timm would not read {key} there; set pretrained_cfg.{key}")
        if not key.startswith((*_SETTINGS, *_LIMITS, *_EXPORT_KEYS, "args", "model_args")):
            warnings.append(f"cfg_options add `{key}`, which the file lacks; check its spelling")
    added = (f"{model.path}: {text}" for text in warnings)
    return replace(model, values=values, warnings=tuple(dict.fromkeys((*model.warnings, *added))))


def _disagreements(old: dict[str, Any], new: Any) -> list[str]:
    shared = old.keys() & new.keys() if isinstance(new, dict) else ()
    return sorted(key for key in shared if key.startswith(_SETTINGS) and old[key] != new[key])


def _library_of(values: dict[str, Any]) -> Library | None:
    if "model" in values or "_base_" in values:  # An OpenMMLab config has one or the other.
        return None
    if "pretrained_cfg" in values or ("architecture" in values and "model_type" not in values):
        return Library.TIMM
    if "imgsz" in values and "stride" in values:
        return Library.ULTRALYTICS
    keys = (*_CLASS_KEYS, *_SECTIONS, "model_type")
    return Library.TRANSFORMERS if any(key in values for key in keys) else None


def _document(path: Path) -> dict[str, Any]:
    """Return a file's values, or none if it has none to give."""
    with suppress(SourceError):
        if path.suffix.lower() in (".json", ".onnx", *metafiles.SUFFIXES):
            return _read(path)
    return {}


def _read(path: Path) -> dict[str, Any]:
    if path.suffix.lower() == ".onnx":
        texts, images, result = onnx.read_metadata(path)
        values = _export_values(texts)
        if {"stride", "names"} <= texts.keys() and "imgsz" not in texts and len(images) == 4:
            values = _yolov5_values(images, result) | values
        # The graph knows best: older exports record no `args`, and other tools fix its shapes.
        # Ultralytics goes by the output's batch axis. The input must take any width, too.
        if images and result and isinstance(args := values.get("args", {}), dict):
            values["args"] = args | {"dynamic": result[0] is images[-1] is None}
        return values
    if path.suffix.lower() != ".json":
        return _export_values(metafiles.parse_yaml(files.decode(files.read_bytes(path), path)))
    document = read_json(path).document
    if not isinstance(document, dict):
        raise SourceError("it must hold one JSON object", path)
    return document


def _yolov5_values(images: onnx.Axes, result: onnx.Axes) -> dict[str, Any]:
    """YOLOv5 records only `stride` and `names`. A free size is its default when it predicts."""
    task, side = ("classify", 224) if len(result) == 2 else ("detect", 640)
    size = [length or side for length in images[2:]]
    return {"task": task, "imgsz": size, "channels": images[1], "version": "7"}


def _export_values(document: object) -> dict[str, Any]:
    """Ultralytics' metadata. In both of its containers every scalar comes as text."""
    if not isinstance(document, dict):
        return {}
    keys = *_EXPORT_KEYS, "args", "model", "_base_"
    return {key: _typed(document[key]) for key in keys if key in document}


def _typed(value: Any, depth: int = 2) -> Any:
    import ast

    if isinstance(value, dict) and depth:
        return {key: _typed(each, depth - 1) for key, each in value.items()}
    if isinstance(value, list) and depth:
        return [_typed(each, depth - 1) for each in value]
    if isinstance(value, str) and len(value) < _LITERAL_CHARACTERS:
        with suppress(ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
            return ast.literal_eval(value.title() if value.lower() in ("true", "false") else value)
    return value

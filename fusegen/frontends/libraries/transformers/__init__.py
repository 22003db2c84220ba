"""transformers' image processors, as its release 5 runs them."""

from collections.abc import Mapping
from typing import Any

from fusegen.errors import SourceError, UnsupportedError
from fusegen.frontends.libraries.chain import ZEROS, Chain, is_per_colour
from fusegen.frontends.libraries.transformers import classes
from fusegen.frontends.libraries.transformers.classes import PROCESSORS
from fusegen.frontends.libraries.transformers.stages import Run
from fusegen.frontends.settings import Settings, is_integer
from fusegen.ir.origin import Origin
from fusegen.ir.pipeline import Pipeline

# Flags that a class either reads or is known to ignore.
_KNOWN_FLAGS = frozenset(
    f"do_{name}"
    for name in (
        *("center_crop", "convert_annotations", "convert_rgb", "normalize", "pad"),
        *("reduce_labels", "rescale", "resize"),
    )
)
# Keys of config.json by which InternVL, LLaVA, MiniCPM-V, DeepSeek-VL2, VILA and their kin tile.
_TILE_COUNTS = "max_dynamic_patch", "max_slice_nums", "max_num_tiles", "max_crops"
_TILE_SWITCHES = (
    *("dynamic_image_size", "pad2square", "image_grid_pinpoints", "slice_mode", "slice_config"),
    *("candidate_resolutions", "s2", "dynamic_s2"),
)


def lower(values: Mapping[str, Any], config: Mapping[str, Any], backend: str | None) -> Pipeline:
    """`values` are the processor's file, with `model_type` if it names no class.

    `config` is the model's config.json.
    """
    name = class_name(values)
    _refuse_own_tiles(config)
    processor, chain = PROCESSORS[name], Chain()
    if backend == "pillow" and not processor.has_pillow:
        chain.notes.append(f"{name} has no Pillow backend, so transformers runs torchvision's")
    is_pillow = backend == "pillow" and processor.has_pillow
    values = processor.upgrade(dict(values))
    args = Settings(processor.defaults | values, f"{name}ImageProcessor")
    if not is_pillow and args.get("device", "cpu") != "cpu":
        raise args.unsupported("device", "on a GPU, torchvision resizes with other arithmetic")
    run = Run(args, chain, is_pillow)
    for stage in processor.stages:
        stage(run)
    # A later release, or the model's own code, would act on a flag that release 5 does not know.
    flags = {key for key, on in values.items() if key.startswith("do_") and on} - _KNOWN_FLAGS
    args.refuse_unread({*processor.defaults, *values} - flags)
    converts = args.flag("do_convert_rgb", False)
    # The statistics that the table gives a class stand for three numbers.
    statistics = [values.get(key, ZEROS) for key in ("image_mean", "image_std")]
    statistics = statistics if run.does("normalize") else []
    keeps_gray = not (converts or run.needs_colour or any(map(is_per_colour, statistics)))
    channels = _channels(values, config)
    # Pillow's backend does not broadcast a list of one number.
    is_gray = is_pillow and any(isinstance(each, list) for each in statistics)
    is_gray = keeps_gray and (channels == 1 or (is_gray and channels is None))
    origin = Origin(
        "transformers",
        decoder="pillow",
        extra_inputs=tuple(run.extra_inputs),
        converts_to_rgb=converts,
        keeps_alpha=converts,
        backend="pillow" if is_pillow else "torchvision",
        keeps_gray=keeps_gray and channels is None and not is_gray,
    )
    return chain.pipeline(origin, gray=is_gray, keeps_channels=is_gray, alpha_over_white=converts)


def _channels(values: Mapping[str, Any], config: Mapping[str, Any]) -> int | None:
    """Return how many the model takes, if its files say."""
    for each in values, *_sections(config):
        if is_integer(count := each.get("num_channels")):
            if count not in (1, 3):
                raise UnsupportedError(f"this model takes {count} channels; fusegen gives 1 or 3")
            return count
    return None


def _sections(config: Mapping[str, Any]) -> list[Mapping[str, Any]]:
    parts = (config.get(key) for key in ("vision_config", "encoder", "backbone_config"))
    return [config, *(part for part in parts if isinstance(part, Mapping))]


def _refuse_own_tiles(config: Mapping[str, Any]) -> None:
    """Such a model's folder has the file of its vision tower, which only ever gets the tiles."""
    for part in _sections(config):
        for key, value in part.items():
            is_many = key in _TILE_COUNTS and is_integer(value) and value > 1
            is_many = is_many and part.get("dynamic_image_size") is not False
            is_reshaped = key == "image_aspect_ratio" and value not in (None, "square")
            if is_many or is_reshaped or (key in _TILE_SWITCHES and value):
                raise UnsupportedError(
                    f"config.json has {key}={value!r:.40}, so the model's own code cuts or pads an "
                    "image before this processor sees it; to preprocess tiles that you cut "
                    "yourself, copy the processor's file to a folder of its own"
                )


def class_name(values: Mapping[str, Any]) -> str:
    """Return the key in PROCESSORS of the class that transformers would pick."""
    code = values.get("auto_map")
    for key in "AutoImageProcessor", "AutoFeatureExtractor":
        if isinstance(code, Mapping) and key in code:
            raise UnsupportedError(
                f"`auto_map` names the model's own code, {code[key]}, which fusegen does not run; "
                "if a stock class computes the same, remove `auto_map` and name that class"
            )
    written = values.get("image_processor_type") or values.get("feature_extractor_type")
    if written is None:
        return _by_model_type(values.get("model_type"))
    name = str(written).removesuffix("Fast").removesuffix("Pil")
    name = name.removesuffix("ImageProcessor").removesuffix("FeatureExtractor")
    if name in PROCESSORS:
        return name
    why = next((why for why, names in classes.REFUSED.items() if name in names.split()), None)
    raise UnsupportedError(
        f"{written} is not supported: {why or 'fusegen knows no image processor of this name'}"
    )


def _by_model_type(model_type: object) -> str:
    if model_type is None:
        raise SourceError(
            "it names no `image_processor_type`, and no config.json beside it has a `model_type`; "
            "add either"
        )
    for name, processor in PROCESSORS.items():
        if model_type in processor.model_types.split():
            return name
    raise UnsupportedError(
        f"fusegen has no image processor for the model_type {model_type!r}; if it takes images, "
        "name its class as `image_processor_type`"
    )

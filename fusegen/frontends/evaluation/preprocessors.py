"""The current generation's data preprocessors, which run after the test pipeline."""

from collections.abc import Mapping
from typing import Any

from fusegen.discover.configs.model import ModelConfig
from fusegen.errors import SourceError
from fusegen.frontends.datasets import section, type_of
from fusegen.frontends.evaluation import images
from fusegen.frontends.evaluation.arguments import Arguments
from fusegen.frontends.evaluation.builder import Builder, Transform

# Only mmpretrain's models supply a type. Its three defaults differ in training alone.
_DEFAULT_TYPES = {"mmpretrain": "ClsDataPreprocessor"}


def find(config: ModelConfig, codebase: str) -> Mapping[str, Any]:
    """Return the settings of the preprocessor that the runner would give the model."""
    found = _find(config)
    if not isinstance(found or {}, Mapping):
        raise SourceError(f"`data_preprocessor` must be a dict, not {found!r}")
    default = _DEFAULT_TYPES.get(codebase, None if found else "BaseDataPreprocessor")
    args = {"type": default, **(found or {})}
    if args["type"] is None:
        raise SourceError("`data_preprocessor` has no type; add one")
    # Semi-supervised models wrap the one that they test with.
    while type_of(args) == "MultiBranchDataPreprocessor":
        args = dict(section(args, "data_preprocessor"))
    return args


def _find(config: ModelConfig) -> Any:
    model = section(config.values, "model")
    if type_of(model) == "MMDetWrapper":
        return section(model, "cfg").get("data_preprocessor")
    # The runner supplies the top-level one to a model that lacks the key. It merges nothing.
    own = model.get("data_preprocessor", config.values.get("data_preprocessor"))
    if own is not None:
        return own
    architecture = section(model, "architecture")  # the model that mmrazor compresses
    if "cfg_path" not in architecture or "data_preprocessor" in architecture:
        return architecture.get("data_preprocessor")
    return _find(config.follow(architecture["cfg_path"]))


def cast_and_normalize(args: Arguments, builder: Builder, swap_keys: tuple[str, ...]) -> None:
    args.skip("non_blocking", "batch_augments")
    swaps = [key for key in swap_keys if args.flag(key, False)]
    if len(swaps) > 1:
        raise SourceError(f"{args.name}: set only one of {' and '.join(swaps)}")
    if swaps:
        builder.swap_channels()
    if args.has("mean") or args.has("std"):
        images.normalize(args, builder, args.numbers("mean"), args.numbers("std"))
    builder.to_float()


def image_preprocessor(
    for_training: str = "", swap_keys: tuple[str, ...] = ("bgr_to_rgb", "rgb_to_bgr")
) -> Transform:
    """mmengine's ImgDataPreprocessor, or a kind of it whose other keys serve training."""

    def preprocess(args: Arguments, builder: Builder) -> None:
        args.skip(*for_training.split())
        cast_and_normalize(args, builder, swap_keys)
        builder.batch_fill = args.number("pad_value", 0)
        fill = (builder.batch_fill,) * builder.channels
        images.pad_to_multiple(builder, args.integer("pad_size_divisor", 1), fill)

    return preprocess

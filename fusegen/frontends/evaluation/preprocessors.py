"""The current generation's data preprocessors, which run after the test pipeline."""

from collections.abc import Mapping
from typing import Any

from fusegen.discover.identity import Identity
from fusegen.errors import SourceError, UnsupportedError
from fusegen.frontends.datasets import key_of, section, type_of
from fusegen.frontends.evaluation import images
from fusegen.frontends.evaluation.arguments import Arguments
from fusegen.frontends.evaluation.builder import Builder, Transform
from fusegen.frontends.wrappers import Model

# Only these codebases' models supply a type. mmpretrain's three differ in training alone.
_DEFAULT_TYPES = {"mmaction": "ActionDataPreprocessor", "mmpretrain": "ClsDataPreprocessor"}
# The usual preprocessor of each task or codebase, and its setting for a model that takes RGB.
_USUAL = {
    "mmaction": ("ActionDataPreprocessor", "format_shape=NCHW_OR_NCTHW"),
    "mmagic": ("DataPreprocessor", "output_channel_order=RGB"),
    "mmpose": ("PoseDataPreprocessor", "bgr_to_rgb=True"),
    "mmpretrain": ("ClsDataPreprocessor", "to_rgb=True"),
    "mmseg": ("SegDataPreProcessor", "bgr_to_rgb=True"),
    "text-recognition": ("TextRecogDataPreprocessor", "bgr_to_rgb=True"),
}


def missing(values: Mapping[str, Any], model: Model, identity: Identity) -> UnsupportedError:
    """Return the refusal of a model whose config has no preprocessor and never normalises."""
    usual = _USUAL.get(identity.task) or _USUAL.get(identity.codebase)
    kind, swap = usual or ("DetDataPreprocessor", "bgr_to_rgb=True")
    # A wrapper may ignore a preprocessor of its own, so the innermost model gets it.
    key = f"{key_of(values, model.values) or 'model'}.data_preprocessor"
    return UnsupportedError(
        "it has no data preprocessor and never normalises, so its model probably builds one in "
        f"code. Give what that code sets, as in --cfg-options {key}.type={kind} "
        f"'{key}.mean=[M,M,M]' '{key}.std=[S,S,S]' {key}.{swap}; if the model does take raw "
        f"pixels, give only {key}.type=ImgDataPreprocessor"
    )


def settings_of(model: Model, codebase: str) -> Mapping[str, Any]:
    """Return the settings of the model's preprocessor, with the type that it defaults to."""
    default = _DEFAULT_TYPES.get(codebase, None if model.preprocessor else "BaseDataPreprocessor")
    args = {"type": default, **(model.preprocessor or {})}
    if args["type"] is None:
        raise SourceError("`data_preprocessor` has no type; add one")
    # Semi-supervised models wrap the one that they test with.
    while type_of(args) == "MultiBranchDataPreprocessor":
        args = dict(section(args, "data_preprocessor"))
    return args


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
    """mmengine's ImgDataPreprocessor, or a subclass whose other keys are for training."""

    def preprocess(args: Arguments, builder: Builder) -> None:
        args.skip(*for_training.split())
        cast_and_normalize(args, builder, swap_keys)
        builder.batch_fill = args.number("pad_value", 0)
        fill = (builder.batch_fill,) * builder.channels
        images.pad_to_multiple(builder, args.integer("pad_size_divisor", 1), fill)

    return preprocess

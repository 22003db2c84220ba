"""mmagic, and mmediting before it.

A sample holds several images by name, and each transform says which of them it works on. Only the
one that the model takes is followed. Where the pipeline makes that image from the clean one, by
shrinking it or adding noise, that step synthesizes the test set: the kernel starts after it.
"""

from functools import partial

from fusegen.errors import UnsupportedError
from fusegen.frontends.datasets import section, type_of
from fusegen.frontends.evaluation import images, protocol
from fusegen.frontends.evaluation.arguments import Arguments
from fusegen.frontends.evaluation.bounds import SizeBounds
from fusegen.frontends.evaluation.builder import Builder, Transform, no_ops, unsupported
from fusegen.frontends.settings import is_number
from fusegen.ir import sizes
from fusegen.ir.formula import HEIGHT, WIDTH, minimum, round_down, round_half_up
from fusegen.ir.geometry import Size
from fusegen.ir.pipeline import MAX_SIDE, Border, Color, Crop, Filter, Point, SizeRule

# Translation models treat both domains alike, so the first one represents both.
_INPUTS = frozenset({"img", "lq", "inputs", "img_A", "img_a"})
_SECOND_INPUTS = {"trimap": "a trimap", "ref": "a reference image"}
_TORCH_BORDERS = {"constant": Border.CONSTANT, "replicate": Border.EDGE, "reflect": Border.REFLECT}
_NUMPY_BORDERS = {border.value: border for border in Border}


def _names(args: Arguments, key: str, default: object = "img") -> list[str]:
    value = args.get(key, default)
    return [str(name) for name in value] if isinstance(value, list) else [str(value)]


def _input_names(builder: Builder) -> frozenset[str]:
    return _INPUTS.union(builder.results.get("aliases", ()))


def _touches_input(args: Arguments, builder: Builder, key: str = "keys") -> bool:
    return not _input_names(builder).isdisjoint(_names(args, key))


def _load(args: Arguments, builder: Builder, *, legacy: bool = False, paired: bool = False) -> None:
    args.skip("use_cache", "save_original_img", "backend_args", "io_backend", "db_path")
    args.skip("domain_a", "domain_b")
    key = str(args.get("key", "gt"))
    if key in _SECOND_INPUTS:
        raise UnsupportedError(f"the model takes {_SECOND_INPUTS[key]} as well as the image")

    def load_into(target: Builder) -> None:
        if legacy:
            images.decode(args, target, color_key="flag", backend_key="backend")
        else:
            images.decode(args, target)
        if args.get(luma_key := "convert_to" if legacy else "to_y_channel"):
            target.load(Color.GRAY)
            target.results["luma"] = args.unsupported(luma_key, "no kernel computes YCbCr's luma")
        if args.flag("to_float32", False):
            target.to_float()

    is_input = paired or key in _INPUTS
    load_into(builder if is_input else builder.for_other_image())
    if key == "gt":
        builder.results["load clean image"] = load_into
    if paired:
        builder.assume(
            "Evaluation read both domains side by side from one file; give the kernel one."
        )


def _load_frames(args: Arguments, builder: Builder) -> None:
    builder.note(protocol.FRAMES)
    _load(args, builder, legacy=True)


def _degrade(args: Arguments, builder: Builder) -> None:
    """Noise, blur or compression, applied to an input that was loaded clean."""
    args.skip("params", "bgr2rgb", "color_type")
    if _touches_input(args, builder):
        builder.require_image()
        builder.load(builder.color)
        builder.results.pop("luma", None)
        _note_test_set(args, builder)


def _synthesize_input(args: Arguments, builder: Builder) -> None:
    """The input is synthesized from the clean image, so it is loaded like that one."""
    if "load clean image" not in builder.results:
        raise UnsupportedError(f"{args.name} needs an image loaded as gt")
    builder.results["load clean image"](builder)
    builder.results.pop("luma", None)
    _note_test_set(args, builder)


def _note_test_set(args: Arguments, builder: Builder) -> None:
    builder.assume(
        f"Evaluation made the model's input from a clean image, with {args.name}. The kernel "
        "starts after that: give it the degraded image."
    )


def _down_sample(args: Arguments, builder: Builder) -> None:
    args.skip("scale_min", "scale_max", "patch_size", "interpolation", "backend")
    _synthesize_input(args, builder)


def _resize(args: Arguments, builder: Builder) -> None:
    args.skip("scale", "size_factor", "max_size")
    filter, keep_ratio = images.filter_of(args), args.flag("keep_ratio", False)
    keys = _names(args, "keys")
    names = _input_names(builder)
    for source, target in zip(keys, _names(args, "output_keys", keys), strict=False):
        if target in names:
            if source in names:
                _resize_input(args, builder, filter, keep_ratio)
            else:
                _synthesize_input(args, builder)
            return


def _resize_input(args: Arguments, builder: Builder, filter: Filter, keep_ratio: bool) -> None:
    if args.has("size_factor"):
        divisor, most = args.integer("size_factor"), args.integer("max_size", MAX_SIDE)
        width, height = (round_down(minimum(s, most) / divisor) * divisor for s in (WIDTH, HEIGHT))
        rule = SizeRule(width, height, f"a multiple of {divisor}, rounding down")
        images.resize_by_rule(builder, rule, filter, SizeBounds(divisor=divisor))
    elif not keep_ratio:
        images.resize(builder, Size(*args.pair("scale")), filter)
    elif is_number(args.get("scale")):
        factor = args.positive("scale")
        images.scale_by(builder, (factor, factor), filter, round_half_up, keep_ratio=False)
    elif -1 in (pair := args.pair("scale", least=-1)) and max(pair) > 0:
        rule = sizes.scaled(max(pair) / sizes.SHORT_SIDE, round_half_up, f"short edge {max(pair)}")
        images.resize_by_rule(builder, rule, filter)
    else:
        images.rescale(builder, Size(*args.pair("scale")), filter)


def _crop_long_edge(args: Arguments, builder: Builder) -> None:
    if _touches_input(args, builder):
        square = SizeRule(sizes.SHORT_SIDE, sizes.SHORT_SIDE, "the middle square")
        corner = Point(*(round_down((s - sizes.SHORT_SIDE) / 2) for s in (WIDTH, HEIGHT)))
        builder.add_step(Crop(square, corner), builder.bounds.after(square))


def _legacy_pad(args: Arguments, builder: Builder) -> None:
    divisor = args.integer("ds_factor", 32)
    border = args.choice("mode", _NUMPY_BORDERS, "constant")
    if _touches_input(args, builder):
        images.pad_to_multiple(builder, divisor, (0.0,) * builder.channels, border)


def _to_unit_range(args: Arguments, builder: Builder) -> None:
    if _touches_input(args, builder):
        images.to_unit_range(builder)


def _normalize(args: Arguments, builder: Builder) -> None:
    args.skip("save_original", "mean", "std", "to_rgb")
    if _touches_input(args, builder):
        images.imnormalize(args, builder, to_rgb=False)


def _to_tensor(args: Arguments, builder: Builder) -> None:
    casts = args.flag("to_float32", True)
    if _touches_input(args, builder) and casts:
        builder.to_float()


def _broadcast(args: Arguments, builder: Builder) -> None:
    """Run the inner transforms, which know the image as "img", if the input is among theirs."""
    args.skip("auto_remap", "share_random_params")
    mapping = Arguments(args.get("mapping", {}), f"{args.name}'s mapping")
    transforms = args.require("transforms")
    if _touches_input(mapping, builder, "img"):
        builder.run(transforms)


def _rename(args: Arguments, builder: Builder) -> None:
    args.skip("remapping")
    names = _input_names(builder)
    mapping = section(args.get("mapping"))
    if any(new in names for new in mapping):
        raise args.unsupported("mapping", "it puts another image in the input's place")
    builder.results["aliases"] = names | {new for new, old in mapping.items() if str(old) in names}


def _pack(args: Arguments, builder: Builder) -> None:
    args.skip("meta_keys", "data_keys")
    if not _touches_input(args, builder):
        raise args.unsupported("keys", "fusegen prepares one image, loaded as img or lq")
    if refusal := builder.results.get("luma"):
        raise refusal


def _statistic(args: Arguments, key: str, neutral: float) -> tuple[float, ...]:
    if args.is_none(key):
        return (neutral,)
    is_list = isinstance(args.get(key), list)
    return args.numbers(key) if is_list else (args.number(key, 127.5),)


def _preprocess(args: Arguments, builder: Builder) -> None:
    args.skip("non_image_keys", "non_concentate_keys", "data_keys", "stack_data_sample")
    border = args.choice("pad_mode", _TORCH_BORDERS, "constant")
    value, divisor = args.number("pad_value", 0), args.integer("pad_size_divisor", 1)
    mean, std = _statistic(args, "mean", 0.0), _statistic(args, "std", 1.0)
    orders = {"as loaded": builder.color, "BGR": Color.BGR, "RGB": Color.RGB}
    swaps = args.choice("output_channel_order", orders, "as loaded") is not builder.color
    # A list of images is padded and then normalised, but a stacked batch is normalised first.
    stacked = type_of(builder.dataset.loader.get("collate_fn")) == "default_collate"
    if not stacked:
        images.pad_to_multiple(builder, divisor, (value,) * builder.channels, border)
    if swaps:
        builder.swap_channels()
    images.normalize(args, builder, mean, std)
    images.pad_to_multiple(builder, divisor, (value,) * builder.channels, border)
    builder.batch_fill = value if stacked else (value - mean[0]) / std[0]


_SHARED: dict[str, Transform] = {
    "Resize": _resize,
    "Normalize": _normalize,
    "RescaleToZeroOne": _to_unit_range,
    "RandomDownSampling": _down_sample,
    **dict.fromkeys(("RandomNoise", "RandomBlur", "RandomJPEGCompression"), _degrade),
    **no_ops("GenerateCoordinateAndCell", "The model also takes the output's coordinates."),
    **no_ops("GenerateSegmentIndices GenerateFrameIndices MirrorSequence", protocol.FRAMES),
    **no_ops("GenerateFrameIndiceswithPadding", protocol.FRAMES),
    **unsupported("LoadMask", "the model takes a mask as well as the image"),
}
V2: dict[str, Transform] = {
    **_SHARED,
    "LoadImageFromFile": _load,
    "LoadPairedImageFromFile": partial(_load, paired=True),
    "CenterCropLongEdge": _crop_long_edge,
    "TransformBroadcaster": _broadcast,
    "KeyMapper": _rename,
    "PackInputs": _pack,
    "PackEditInputs": _pack,
}
V1: dict[str, Transform] = {
    **_SHARED,
    "LoadImageFromFile": partial(_load, legacy=True),
    "LoadImageFromFileList": _load_frames,
    "LoadPairedImageFromFile": partial(_load, legacy=True, paired=True),
    "Pad": _legacy_pad,
    "ImageToTensor": _to_tensor,
    "FramesToTensor": _to_tensor,
    "Collect": _pack,
}
PREPROCESSORS: dict[str, Transform] = {"DataPreprocessor": _preprocess}

"""mmagic, and mmediting before it.

A sample holds several images by name, and each transform says which of them it works on. Only the
one that the model takes is followed. Where the pipeline makes that image from the clean one, by
shrinking it or adding noise, that is the making of a test set: the kernel starts after it.
"""

from functools import partial

from fusegen.errors import UnsupportedError
from fusegen.frontends.datasets import section, type_of
from fusegen.frontends.evaluation import images, protocol
from fusegen.frontends.evaluation.arguments import Arguments
from fusegen.frontends.evaluation.draft import Draft, Transform, bystanders, refusals
from fusegen.frontends.evaluation.extent import Extent
from fusegen.frontends.settings import is_number
from fusegen.ir import sizes
from fusegen.ir.formula import HEIGHT, WIDTH, minimum, round_down, round_half_up
from fusegen.ir.geometry import Size
from fusegen.ir.pipeline import MAX_SIDE, Border, Color, Crop, Filter, Point, SizeRule

# Translation models treat both domains alike, so the first stands for either.
_INPUTS = frozenset({"img", "lq", "inputs", "img_A", "img_a"})
_SECOND_INPUTS = {"trimap": "a trimap", "ref": "a reference image"}
_TORCH_BORDERS = {"constant": Border.CONSTANT, "replicate": Border.EDGE, "reflect": Border.REFLECT}
_NUMPY_BORDERS = {border.value: border for border in Border}


def _names(settings: Arguments, key: str, default: object = "img") -> list[str]:
    value = settings.get(key, default)
    return [str(name) for name in value] if isinstance(value, list) else [str(value)]


def _input_names(draft: Draft) -> frozenset[str]:
    return _INPUTS.union(draft.results.get("aliases", ()))


def _touches_input(settings: Arguments, draft: Draft, key: str = "keys") -> bool:
    return not _input_names(draft).isdisjoint(_names(settings, key))


def _load(settings: Arguments, draft: Draft, *, legacy: bool = False, paired: bool = False) -> None:
    settings.skip("use_cache", "save_original_img", "backend_args", "io_backend", "db_path")
    settings.skip("domain_a", "domain_b")
    key = str(settings.get("key", "gt"))
    if key in _SECOND_INPUTS:
        raise UnsupportedError(f"the model takes {_SECOND_INPUTS[key]} as well as the image")

    def load_into(target: Draft) -> None:
        if legacy:
            images.decode(settings, target, color_key="flag", backend_key="backend")
        else:
            images.decode(settings, target)
        if settings.get("convert_to" if legacy else "to_y_channel"):
            target.load(Color.GRAY)
            target.results["luma"] = settings.unsupported(
                "convert_to" if legacy else "to_y_channel", "no kernel computes YCbCr's luma"
            )
        if settings.flag("to_float32", False):
            target.to_float()

    is_input = paired or key in _INPUTS
    load_into(draft if is_input else draft.sibling())
    if key == "gt":
        draft.results["load clean image"] = load_into
    if paired:
        draft.note("Evaluation read both domains side by side from one file; give the kernel one.")


def _load_frames(settings: Arguments, draft: Draft) -> None:
    draft.note(protocol.FRAMES)
    _load(settings, draft, legacy=True)


def _degrade(settings: Arguments, draft: Draft) -> None:
    """Noise, blur or compression, applied to an input that was loaded clean."""
    settings.skip("params", "bgr2rgb", "color_type")
    if _touches_input(settings, draft):
        draft.load(draft.color)
        draft.results.pop("luma", None)
        _note_test_set(settings, draft)


def _derive(settings: Arguments, draft: Draft) -> None:
    """Make the input from the clean image, which lends it its colours."""
    if "load clean image" not in draft.results:
        raise UnsupportedError(f"{settings.name} needs an image loaded as gt")
    draft.results["load clean image"](draft)
    draft.results.pop("luma", None)
    _note_test_set(settings, draft)


def _note_test_set(settings: Arguments, draft: Draft) -> None:
    draft.note(
        f"Evaluation made the model's input from a clean image, with {settings.name}. The kernel "
        "starts after that: give it the degraded image."
    )


def _down_sample(settings: Arguments, draft: Draft) -> None:
    settings.skip("scale_min", "scale_max", "patch_size", "interpolation", "backend")
    _derive(settings, draft)


def _resize(settings: Arguments, draft: Draft) -> None:
    settings.skip("scale", "size_factor", "max_size")
    filter, keep_ratio = images.filter_of(settings), settings.flag("keep_ratio", False)
    keys = _names(settings, "keys")
    names = _input_names(draft)
    for source, target in zip(keys, _names(settings, "output_keys", keys), strict=False):
        if target in names:
            if source in names:
                _resize_input(settings, draft, filter, keep_ratio)
            else:
                _derive(settings, draft)
            return


def _resize_input(settings: Arguments, draft: Draft, filter: Filter, keep_ratio: bool) -> None:
    if settings.has("size_factor"):
        divisor, most = settings.integer("size_factor"), settings.integer("max_size", MAX_SIDE)
        width, height = (round_down(minimum(s, most) / divisor) * divisor for s in (WIDTH, HEIGHT))
        rule = SizeRule(width, height, f"a multiple of {divisor}, rounding down")
        images.resize_by_rule(draft, rule, filter, Extent(divisor=divisor))
    elif not keep_ratio:
        images.resize(draft, Size(*settings.pair("scale")), filter)
    elif is_number(settings.get("scale")):
        factor = settings.positive("scale")
        images.scale_by(draft, (factor, factor), filter, round_half_up, keep=False)
    elif -1 in (pair := settings.pair("scale", least=-1)) and max(pair) > 0:
        rule = sizes.scaled(max(pair) / sizes.SHORT_SIDE, round_half_up, f"short edge {max(pair)}")
        images.resize_by_rule(draft, rule, filter)
    else:
        images.rescale(draft, Size(*settings.pair("scale")), filter)


def _crop_long_edge(settings: Arguments, draft: Draft) -> None:
    if _touches_input(settings, draft):
        square = SizeRule(sizes.SHORT_SIDE, sizes.SHORT_SIDE, "the middle square")
        corner = Point(*(round_down((s - sizes.SHORT_SIDE) / 2) for s in (WIDTH, HEIGHT)))
        draft.reshape(Crop(square, corner), draft.extent.through(square))


def _legacy_pad(settings: Arguments, draft: Draft) -> None:
    divisor = settings.integer("ds_factor", 32)
    border = settings.choice("mode", _NUMPY_BORDERS, "constant")
    if _touches_input(settings, draft):
        images.pad_to_multiple(draft, divisor, (0.0,) * draft.channels, border)


def _to_unit_range(settings: Arguments, draft: Draft) -> None:
    if _touches_input(settings, draft):
        images.to_unit_range(draft)


def _normalize(settings: Arguments, draft: Draft) -> None:
    settings.skip("save_original", "mean", "std", "to_rgb")
    if _touches_input(settings, draft):
        images.imnormalize(settings, draft, to_rgb=False)


def _to_tensor(settings: Arguments, draft: Draft) -> None:
    casts = settings.flag("to_float32", True)
    if _touches_input(settings, draft) and casts:
        draft.to_float()


def _broadcast(settings: Arguments, draft: Draft) -> None:
    """Run the inner transforms, which know the image as "img", if the input is among theirs."""
    settings.skip("auto_remap", "share_random_params")
    mapping = Arguments(settings.get("mapping", {}), f"{settings.name}'s mapping")
    transforms = settings.require("transforms")
    if _touches_input(mapping, draft, "img"):
        draft.run(transforms)


def _rename(settings: Arguments, draft: Draft) -> None:
    settings.skip("remapping")
    names = _input_names(draft)
    mapping = section(settings.get("mapping"))
    if any(new in names for new in mapping):
        raise settings.unsupported("mapping", "it puts another image in the input's place")
    draft.results["aliases"] = names | {new for new, old in mapping.items() if str(old) in names}


def _pack(settings: Arguments, draft: Draft) -> None:
    settings.skip("meta_keys", "data_keys")
    if not _touches_input(settings, draft):
        raise settings.unsupported("keys", "fusegen prepares one image, loaded as img or lq")
    if refusal := draft.results.get("luma"):
        raise refusal


def _statistic(settings: Arguments, key: str, neutral: float) -> tuple[float, ...]:
    if settings.is_none(key):
        return (neutral,)
    is_list = isinstance(settings.get(key), list)
    return settings.numbers(key) if is_list else (settings.number(key, 127.5),)


def _preprocess(settings: Arguments, draft: Draft) -> None:
    settings.skip("non_image_keys", "non_concentate_keys", "data_keys", "stack_data_sample")
    border = settings.choice("pad_mode", _TORCH_BORDERS, "constant")
    value, divisor = settings.number("pad_value", 0), settings.integer("pad_size_divisor", 1)
    mean, std = _statistic(settings, "mean", 0.0), _statistic(settings, "std", 1.0)
    orders = {"as loaded": draft.color, "BGR": Color.BGR, "RGB": Color.RGB}
    swaps = settings.choice("output_channel_order", orders, "as loaded") is not draft.color
    # A list of images is padded and then normalised, but a batch that is one tensor the other way.
    stacked = type_of(draft.dataset.loader.get("collate_fn")) == "default_collate"
    if not stacked:
        images.pad_to_multiple(draft, divisor, (value,) * draft.channels, border)
    if swaps:
        draft.swap_channels()
    images.normalize(settings, draft, mean, std)
    images.pad_to_multiple(draft, divisor, (value,) * draft.channels, border)
    draft.batch_fill = value if stacked else (value - mean[0]) / std[0]


_SHARED: dict[str, Transform] = {
    "Resize": _resize,
    "Normalize": _normalize,
    "RescaleToZeroOne": _to_unit_range,
    "RandomDownSampling": _down_sample,
    **dict.fromkeys(("RandomNoise", "RandomBlur", "RandomJPEGCompression"), _degrade),
    **bystanders("GenerateCoordinateAndCell", "The model also takes the output's coordinates."),
    **bystanders("GenerateSegmentIndices GenerateFrameIndices MirrorSequence", protocol.FRAMES),
    **bystanders("GenerateFrameIndiceswithPadding", protocol.FRAMES),
    **refusals("LoadMask", "the model takes a mask as well as the image"),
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

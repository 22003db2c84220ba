"""mmaction2. The caller samples and decodes the frames, so a sampler only fixes their count."""

import math
from dataclasses import replace
from functools import partial
from typing import Any

from fusegen.errors import SourceError, UnsupportedError
from fusegen.frontends import clips
from fusegen.frontends.datasets import section, type_of
from fusegen.frontends.evaluation import images
from fusegen.frontends.evaluation.arguments import Arguments
from fusegen.frontends.evaluation.bounds import SizeBounds
from fusegen.frontends.evaluation.builder import Builder, Transform, no_ops, unsupported
from fusegen.ir import sizes
from fusegen.ir.formula import (
    FRAMES,
    HEIGHT,
    WIDTH,
    Operand,
    formula,
    quotient_and_remainder,
    round_down,
    round_half_up,
)
from fusegen.ir.geometry import Size
from fusegen.ir.origin import Sampler
from fusegen.ir.pipeline import Color, Crop, Flip, Requirement
from fusegen.ir.views import view

_DECODERS = {"cv2": "cv2", "pillow": "pillow", "turbojpeg": "turbojpeg"}


def _open_with_decord(args: Arguments, builder: Builder) -> None:
    """Its other keys are those of a file client."""
    args.skip_all()
    builder.results["reads_fps"] = True


def _sample(args: Arguments, builder: Builder, rule: Any, **settings: Any) -> None:
    clip_len, count = args.integer("clip_len"), args.integer("num_clips", 1)
    sampler = Sampler(rule, clip_len, count, **settings)
    if not args.flag("test_mode", False):
        sampler = Sampler("random", clip_len, count)
    elif args.flag("temporal_jitter", False) and sampler.frame_interval > 1:
        sampler = replace(sampler, rule="random")
    args.skip("temporal_jitter", "keep_tail_frames")
    builder.origin = replace(builder.origin, sampler=sampler)


def _pace(args: Arguments) -> dict[str, Any]:
    repeats_last = args.choice("out_of_bound_opt", {"loop": False, "repeat_last": True}, "loop")
    return {"frame_interval": args.integer("frame_interval", 1), "repeats_last": repeats_last}


def _sample_frames(args: Arguments, builder: Builder) -> None:
    args.skip("start_index")  # SampleFrames ignores it, and takes the data set's.
    twice = args.flag("twice_sample", False)
    if twice and args.integer("num_clips", 1) == 1 < args.integer("clip_len"):
        raise args.invalid("num_clips", "2 or more with twice_sample")
    fps = args.positive("target_fps") if args.has("target_fps") else None
    rates = {"target_fps": fps, "reads_fps": bool(fps) and "reads_fps" in builder.results}
    _sample(args, builder, "spread", twice=twice, **rates, **_pace(args))


def _sample_densely(args: Arguments, builder: Builder) -> None:
    args.skip("twice_sample", "target_fps")
    span, positions = args.integer("sample_range", 64), args.integer("num_sample_positions", 10)
    _sample(args, builder, "dense", span=span, positions=positions, **_pace(args))


def _sample_untrimmed(args: Arguments, builder: Builder) -> None:
    lengths = args.integer("clip_len", 1), 1, args.integer("frame_interval", 1)
    sampler = Sampler("untrimmed", *lengths, span=args.integer("clip_interval", 16))
    builder.origin = replace(builder.origin, sampler=sampler)


def _sample_around_key_frame(args: Arguments, builder: Builder) -> None:
    builder.note("The model also takes proposals, scaled like the frames.")
    _sample(args, builder, "key frame", frame_interval=args.integer("frame_interval", 2))


def _decode(args: Arguments, builder: Builder) -> None:
    """Every decoder gives RGB. Its other keys say how to find the frames."""
    decoder = args.choice("decoding_backend", _DECODERS, "cv2")
    args.skip_all()
    if (modality := builder.dataset.settings.get("modality", "RGB")) != "RGB":
        raise UnsupportedError(f"the model takes {modality}, not RGB frames")
    builder.load(Color.RGB)
    builder.origin = replace(builder.origin, decoder=decoder)


def _refuse_lazy(args: Arguments) -> None:
    if args.flag("lazy", False):
        raise args.unsupported("lazy", "Fuse resamples in another order; set lazy=False")


def _resize(args: Arguments, builder: Builder) -> None:
    _refuse_lazy(args)
    filter, scale = images.filter_of(args), args.require("scale")
    if not args.flag("keep_ratio", True):
        images.resize(builder, Size(*args.pair("scale")), filter)
    elif isinstance(scale, float):
        factor = args.positive("scale")
        images.scale_by(builder, (factor, factor), filter, round_half_up, keep_ratio=False)
    elif isinstance(scale, list) and len(scale) == 2 and (-1 in scale or math.inf in scale):
        edge = scale[1] if scale[0] in (-1, math.inf) else scale[0]
        length = Arguments({"scale": edge}, args.name).integer("scale")
        rule = sizes.scaled(length / sizes.SHORT_SIDE, round_half_up, f"short edge {length}")
        images.resize_by_rule(builder, rule, filter)
    else:
        images.rescale(builder, Size(*args.pair("scale")), filter)


def _centre_crop(args: Arguments, builder: Builder) -> None:
    """mmaction2 slices a smaller frame from a negative corner. A kernel refuses that frame."""
    _refuse_lazy(args)
    size = Size(*args.pair("crop_size"))
    rule = replace(sizes.fixed(*size), words=f"the middle {size}")
    builder.add_step(
        Crop(rule, sizes.centre_crop(*size, round_down).corner), SizeBounds(size, size)
    )


def _several_crops(name: str, args: Arguments, builder: Builder) -> None:
    if "count" in builder.fields:
        raise UnsupportedError(f"{args.name} cannot follow another step that makes several crops")
    size = Size(*args.pair("crop_size"))
    steps, fields = clips.CROPS[name](builder.steps, size)
    for step in steps:
        builder.add(step)
    builder.fields |= fields
    builder.bounds = SizeBounds(size, size)


def _flip(args: Arguments, builder: Builder) -> None:
    _refuse_lazy(args)
    args.skip("flip_label_map", "left_kp", "right_kp", "direction")
    if (ratio := args.number("flip_ratio", 0.5)) >= 1:
        args.choice("direction", {"horizontal": None}, "horizontal")
        builder.add(Flip(formula(1)))
    elif ratio > 0:
        raise args.unsupported("flip_ratio", "it flips at random; set it to 0 or 1")


def _format_shape(args: Arguments, builder: Builder) -> None:
    builder.require_image()
    order, sampler = args.choice("input_format", clips.ORDERS, ""), builder.origin.sampler
    if sampler is None:
        raise UnsupportedError("its test pipeline samples no frames; add SampleFrames")
    builder.results["input_format"] = name = args.get("input_format")
    length = [sampler.clip_len] * (name == "NCTHW")
    row: tuple[Operand, ...] = (builder.channels, *length, HEIGHT, WIDTH)
    if args.flag("collapse", False):
        if sampler.frames != math.prod(length) or "count" in builder.fields:
            raise args.invalid("collapse", "false where there are several clips or crops")
        row = row[1:]
    if count := sampler.frames:
        words = f"it takes {count} frames, which `frame_indices` lists"
        counts = [(FRAMES, formula(count)), (formula(count), FRAMES)]
    else:
        words = f"it takes a multiple of {sampler.clip_len} frames, which `frame_indices` lists"
        counts = [(quotient_and_remainder(FRAMES, sampler.clip_len)[1], formula(0))]
    others = builder.fields.get("requirements", ())
    builder.fields["requirements"] = (*(Requirement(*pair, words) for pair in counts), *others)
    builder.fields["view"] = view(order, row, stacks=True, takes_clips=True, frame=sampler.clip_len)


def _preprocess(args: Arguments, builder: Builder) -> None:
    args.skip("blending")
    swaps, casts = args.flag("to_rgb", False), args.flag("to_float32", True)
    mean = args.numbers("mean") if args.has("mean") else ()
    std = args.numbers("std") if mean else ()
    stacked, expected = builder.results.get("input_format"), args.text("format_shape", "NCHW")
    # It finds the channels by `format_shape`, which matters only if they differ.
    is_uniform = not swaps and len(mean) <= 1 and len(std) <= 1
    if stacked and stacked != expected.replace("MIX2d3d", "NCTHW") and not is_uniform:
        raise SourceError(f"{args.name} has format_shape {expected}, but FormatShape {stacked}")
    if swaps:
        builder.swap_channels()
    if mean:
        images.normalize(args, builder, mean, std)
    elif casts:
        builder.to_float()


def _preprocess_modalities(args: Arguments, builder: Builder) -> None:
    frames = section(args.require("preprocessors"), "imgs")
    if type_of(frames) != "ActionDataPreprocessor":
        raise args.unsupported("preprocessors", "fusegen needs an ActionDataPreprocessor at imgs")
    builder.apply(frames, lambda _: _preprocess)


V2: dict[str, Transform] = {
    "DecordInit": _open_with_decord,
    "SampleFrames": _sample_frames,
    "UniformSample": lambda args, builder: _sample(args, builder, "segments"),
    "DenseSampleFrames": _sample_densely,
    "UntrimmedSampleFrames": _sample_untrimmed,
    "SampleAVAFrames": _sample_around_key_frame,
    **dict.fromkeys(("DecordDecode", "OpenCVDecode", "PyAVDecode", "PIMSDecode"), _decode),
    **dict.fromkeys(("RawFrameDecode", "ArrayDecode"), _decode),
    "Resize": _resize,
    "CenterCrop": _centre_crop,
    **{name: partial(_several_crops, name) for name in clips.CROPS},
    "Flip": _flip,
    "FormatShape": _format_shape,
    **no_ops("OpenCVInit PyAVInit PIMSInit LoadHVULabel PackActionInputs"),
    **no_ops("CLIPTokenize", "The model also takes text."),
    **unsupported(
        "DecompressPose PreNormalize2D PreNormalize3D GenSkeFeat UniformSampleFrames PoseDecode "
        "PoseCompact GeneratePoseTarget FormatGCNInput MMUniformSampleFrames MMDecode MMCompact",
        "the model takes skeletons, or frames that are cropped around them",
    ),
    **unsupported("LoadAudioFeature AudioFeatureSelector", "the model takes audio"),
    **unsupported(
        "LoadLocalizationFeature LoadProposals PackLocalizationInputs",
        "the model takes another network's features",
    ),
    **unsupported("PyAVDecodeMotionVector", "the model takes motion vectors"),
    **unsupported(
        "ColorJitter MultiScaleCrop RandomErasing RandomRescale",
        "it is random; name a config whose test pipeline is not",
    ),
}
PREPROCESSORS: dict[str, Transform] = {
    "ActionDataPreprocessor": _preprocess,
    "MultiModalDataPreprocessor": _preprocess_modalities,
}

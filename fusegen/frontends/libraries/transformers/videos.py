"""The table of video processors. They all run on torchvision's backend."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from fusegen.frontends.libraries import chain as common
from fusegen.frontends.libraries.transformers import budgets, patches, stages
from fusegen.frontends.libraries.transformers.patches import as_rows, resize_within
from fusegen.frontends.libraries.transformers.processor import (
    BICUBIC,
    BILINEAR,
    CLIP,
    HALF,
    IMAGENET,
    ONLY_SHORT,
    RGB,
    Processor,
    Values,
    crops,
    short,
    square,
)
from fusegen.frontends.libraries.transformers.stages import Run, Stage, crop, resize, scale
from fusegen.frontends.libraries.transformers.vision_language import (
    GEMMA_4,
    in_pixels,
    with_pixel_keys,
)
from fusegen.frontends.settings import is_integer
from fusegen.ir.formula import HEIGHT, WIDTH
from fusegen.ir.inputs import Sampling
from fusegen.ir.views import view


def _stacked(key: str = "pixel_values_videos") -> Stage:
    def stage(run: Run) -> None:
        run.view = view("frame channel y x", (3, HEIGHT, WIDTH), stacks=True, takes_clips=True)
        run.inputs = replace(run.inputs, pixel_key=key)

    return stage


def _samples(sampling: Sampling | None) -> Stage:
    """None is a rule that fusegen lacks. The kernel takes the frames that were sampled."""

    def stage(run: Run) -> None:
        is_on = run.does("sample_frames")
        chosen = Sampling() if not is_on else sampling and _with_settings(sampling, run)
        run.inputs = replace(run.inputs, sampling=chosen)

    return stage


def _with_settings(sampling: Sampling, run: Run) -> Sampling | None:
    """Return None for settings with which the library samples nothing."""
    args, rule = run.args, sampling.rule
    count = args.integer("num_frames") if args.has("num_frames") else None
    fps = common.fraction(args, "fps") if args.has("fps") else None
    sampling = replace(sampling, num_frames=count, fps=fps, shift=0.0)
    if rule == "glm4v":
        return replace(sampling, max_duration=common.fraction(args, "max_duration"))
    if count and fps and rule != "internvl":
        return None
    if rule in ("qwen2", "qwen3"):
        least, most, group = map(args.integer, ("min_frames", "max_frames", "temporal_patch_size"))
        sampling = replace(sampling, min_frames=least, max_frames=most, group=group)
    if rule == "internvl":
        shift = args.get("initial_shift", False)
        shift = None if shift is True else shift and args.number("initial_shift")
        sampling = replace(sampling, shift=None if shift is None else float(shift))
    if count or fps or rule == "qwen3":
        return sampling
    return Sampling() if rule == "even" else None


def _vivit_scale(run: Run) -> None:
    if run.does("rescale"):
        stages.rescale(run)
        run.chain.normalize(common.ONES, common.ONES)
    stages.normalize(run)


def _one_frame_a_group(run: Run) -> None:
    if run.args.integer("temporal_patch_size") != 1:
        raise run.args.invalid("temporal_patch_size", "1")


def _vjepa2(values: Values) -> Values:
    """`size` follows from the crop, whatever the file says."""
    side = values.get("crop_size", 256)
    side = side.get("height") if isinstance(side, Mapping) else side
    return values | {"size": {"shortest_edge": int(side * 256 / 224) if is_integer(side) else side}}


def _frames(
    model_types: str, values: Values, key: str = "pixel_values_videos", **changes: Any
) -> Processor:
    return replace(
        Processor(model_types, values, (resize, crop, scale, _stacked(key), _EVEN)), **changes
    )


_EVEN = _samples(Sampling("even"))
_CLIP_224 = short(224, BICUBIC, CLIP, RGB, crops(224))
_CLIP_384 = square(384, BICUBIC, CLIP, RGB)
_COUNTS = {"min_frames": 4, "max_frames": 768}
_SAMPLES = {"do_sample_frames": True, "fps": 2}
_GLM = in_pixels(12544, 47040000, _SAMPLES, max_duration=300)
_GLM_ROWS = resize_within(budgets.glm4v), as_rows()
_GEMMA_4 = GEMMA_4 | {"do_normalize": True, "max_soft_tokens": 70}
_GEMMA_4 |= {"do_sample_frames": True, "num_frames": 32}
_ONE_FRAME = {"temporal_patch_size": 1, "patch_size": 16}
_QWEN_3 = Processor(
    "qwen3_vl cosmos3_omni dots3_note lfm3_vl qwen3_5 qwen3_5_moe qwen3_vl_moe qwen4 qwen4_exp "
    "qwen4_moe",
    in_pixels(131072, 786432, HALF, _COUNTS, _SAMPLES, patch_size=16, max_video_tokens=768),
    (resize_within(budgets.qwen3_video), as_rows(), _samples(Sampling("qwen3"))),
)

VIDEO_PROCESSORS = {
    "CohereCompass": replace(_QWEN_3, model_types="cohere_compass"),
    "Cosmos3Edge": Processor(
        "cosmos3_edge",
        in_pixels(4096, 24 << 20, HALF, _COUNTS, _SAMPLES, _ONE_FRAME),
        (
            _one_frame_a_group,
            _GLM_ROWS[0],
            as_rows(patches.IN_BLOCKS_OF_PIXELS),
            _samples(Sampling("qwen3")),
        ),
    ),
    "Gemma4": Processor("gemma4", _GEMMA_4, (patches.gemma4(merges=False), _EVEN)),
    "Gemma4Unified": Processor("gemma4_unified", _GEMMA_4, (patches.gemma4(merges=True), _EVEN)),
    "Glm46V": Processor("glm46v", _GLM, (*_GLM_ROWS, _samples(None))),
    "Glm4v": Processor("glm4v", _GLM, (*_GLM_ROWS, _samples(Sampling("glm4v")))),
    "Glmga": Processor(
        "glmga",
        _GLM | in_pixels(12544, 87478720, patch_expand_factor=1),
        (resize_within(budgets.glmga), as_rows(), _samples(None)),
    ),
    "InstructBlipVideo": _frames("instructblipvideo instructblip", _CLIP_384, "pixel_values"),
    "InternVL": Processor(
        "internvl",
        _CLIP_384 | {"initial_shift": True},
        (resize, crop, scale, _stacked(), _samples(Sampling("internvl"))),
    ),
    "LlavaNextVideo": _frames("llava_next_video", _CLIP_224),
    "LlavaOnevision": _frames("llava_onevision videoprism", _CLIP_384 | ONLY_SHORT),
    "Ovis2_5": Processor(
        "ovis2_5",
        in_pixels(448**2, 1344 * 1792, HALF, _ONE_FRAME, {"resample": BILINEAR}),
        (resize_within(budgets.ovis2_5), as_rows(), _EVEN),
    ),
    "PerceptionLM": _frames("perception_lm", square(448, BICUBIC, HALF, RGB)),
    "Qwen2VL": with_pixel_keys(
        Processor(
            "qwen2_vl exaone4_5 hyperclovax_vision_v2 llava_onevision1_5 qwen2_5_omni qwen2_5_vl "
            "qwen3_omni_moe",
            in_pixels(100352, 602112, _COUNTS, max_video_tokens=128000),
            (resize_within(budgets.qwen2), as_rows(), _samples(Sampling("qwen2"))),
        )
    ),
    "Qwen3VL": _QWEN_3,
    "Timesformer": _frames(
        "timesformer", short(224, BILINEAR, IMAGENET, RGB, crops(224)), "pixel_values"
    ),
    "VideoLlava": _frames("video_llava", _CLIP_224),
    "VideoMAE": _frames("videomae", short(224, BILINEAR, HALF, RGB, crops(224)), "pixel_values"),
    "Videomt": _frames("videomt", square(640, BILINEAR, IMAGENET, RGB)),
    "Vivit": Processor(
        "vivit",
        short(256, BILINEAR, HALF, RGB, crops(224), rescale_factor=1 / 127.5),
        (resize, crop, _vivit_scale, _stacked("pixel_values"), _EVEN),
    ),
    "VJEPA2": _frames("vjepa2", short(292, BILINEAR, IMAGENET, crops(256)), upgrade=_vjepa2),
}

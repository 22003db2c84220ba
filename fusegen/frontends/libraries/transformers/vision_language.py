"""The table of the image processors that give patches or tiles."""

from dataclasses import replace
from functools import partial
from typing import Any

from fusegen.frontends.libraries.transformers import budgets, patches, tiles, tokens
from fusegen.frontends.libraries.transformers.patches import as_rows, pad_within, resize_within
from fusegen.frontends.libraries.transformers.processor import (
    BICUBIC,
    BILINEAR,
    CLIP,
    HALF,
    LANCZOS,
    ONLY_SHORT,
    PADS,
    RAW,
    RGB,
    Processor,
    Values,
    crops,
    defaults,
    short,
    square,
)


def in_pixels(least: int, most: int, *others: Values, **keys: Any) -> Values:
    size = {"shortest_edge": least, "longest_edge": most}
    patch = {"patch_size": 14, "merge_size": 2, "temporal_patch_size": 2}
    return defaults(size, BICUBIC, CLIP, RGB, patch, *others, **keys)


def with_pixel_keys(processor: Processor) -> Processor:
    """`min_pixels` and `max_pixels` win over `size`, as in Qwen's files."""

    def upgrade(values: Values) -> Values:
        values = processor.upgrade(values)
        size = processor.defaults["size"] if values.get("size") is None else values["size"]
        for edge, key in ("shortest_edge", "min_pixels"), ("longest_edge", "max_pixels"):
            if values.get(key) is not None and isinstance(size, dict):
                size = size | {edge: values[key]}
        return values | {"size": size}

    return replace(processor, upgrade=upgrade)


def _qwen(model_types: str, values: Values, **changes: Any) -> Processor:
    return with_pixel_keys(replace(Processor(model_types, values, _QWEN), **changes))


def _minimax(values: Values) -> Values:
    return values | {"size": None} if values.get("size") == [672, 672] else values


_QWEN = resize_within(budgets.qwen2), as_rows()
_QWEN_2 = in_pixels(3136, 1003520)
_ONE_FRAME = {"temporal_patch_size": 1}
_GLM = Processor("", in_pixels(12544, 11760000), (resize_within(budgets.glm4v), as_rows()))
_HUNYUAN = _qwen(
    "",
    in_pixels(512**2, 2048**2, _ONE_FRAME, patch_size=16),
    stages=(_QWEN[0], as_rows(patches.IN_LINES, line_ends=1)),
    upgrade=lambda values: values | {"resample": BICUBIC},
)
GEMMA_4 = defaults(None, BICUBIC, RAW, RGB, image_mean=0, image_std=1, patch_size=16)
GEMMA_4 |= {"max_soft_tokens": 280, "pooling_kernel_size": 3}
_TILES = {"min_patches": 1, "max_patches": 12}
_IDEFICS_3 = Processor(
    "",
    defaults({"longest_edge": 1456}, LANCZOS, HALF, RGB, PADS, do_image_splitting=True)
    | {"max_image_size": {"longest_edge": 364}},
    (tiles.idefics3, tokens.for_each_item),
)

VISION_LANGUAGE = {
    "Cohere2Vision": Processor(
        "cohere2_vision",
        square(512, BICUBIC, CLIP, RGB, _TILES, crop_to_patches=True),
        (tiles.stretched(tiles.cohere_grid),),
        has_pillow=False,
    ),
    "CohereCompass": _qwen("cohere_compass", _QWEN_2),
    "Cosmos3Edge": Processor(
        "cosmos3_edge",
        in_pixels(256**2, 4096**2, HALF, _ONE_FRAME, patch_size=16),
        (resize_within(budgets.glm4v), as_rows(patches.IN_BLOCKS_OF_PIXELS)),
    ),
    "Ernie4_5_VLMoe": Processor("ernie4_5_vl_moe", in_pixels(3136, 4842768, _ONE_FRAME), _QWEN),
    "Gemma3": Processor(
        "gemma3 shieldgemma2 t5gemma2 t5gemma2_encoder",
        square(224, BILINEAR, HALF, RGB),
        (tiles.pan_and_scan, tokens.for_each_item),
    ),
    "Gemma4": Processor("gemma4 embedding_gemma2", GEMMA_4, (patches.gemma4(merges=False),)),
    "Gemma4Unified": Processor(
        "gemma4_unified", GEMMA_4, (patches.gemma4(merges=True),), has_pillow=False
    ),
    "Glm46V": replace(_GLM, model_types="glm46v"),
    "Glm4v": replace(_GLM, model_types="glm4v"),
    "Glm5Next": Processor(
        "glm5_next",
        _GLM.defaults
        | {"patch_expand_factor": 1, "min_image_tokens": 16, "max_image_tokens": 8000},
        (pad_within(budgets.glm5_next, expands=True), as_rows()),
    ),
    "Glmga": Processor(
        "glmga",
        _GLM.defaults | {"patch_expand_factor": 1},
        (resize_within(budgets.glmga), as_rows()),
    ),
    "GlmImage": _qwen("glm_image", _QWEN_2, stages=(resize_within(budgets.glm_image), as_rows())),
    "GotOcr2": Processor(
        "got_ocr2 aya_vision internvl qianfan_ocr",
        square(384, BICUBIC, CLIP, RGB, _TILES),
        (tiles.stretched(tiles.internvl_grid), tokens.for_each_item),
    ),
    "GraniteDocling": Processor(
        "granite_docling",
        square(512, BICUBIC, CLIP, RGB, crop_to_patches=True, min_patches=1, max_patches=32),
        (tiles.granite_docling, tokens.for_each_item),
    ),
    "HunYuanVL": replace(_HUNYUAN, model_types="hunyuan_vl"),
    "HYV4VL": replace(_HUNYUAN, model_types="hy_v4_vl"),
    "Idefics2": Processor(
        "idefics2",
        defaults({"shortest_edge": 378, "longest_edge": 980}, BILINEAR, HALF, RGB, PADS, ONLY_SHORT)
        | {"do_image_splitting": False},
        (tiles.idefics2, tokens.for_each_item),
    ),
    "Idefics3": replace(_IDEFICS_3, model_types="idefics3"),
    "Kimi_K25": Processor(
        "kimi_k25",
        defaults({"max_height": 512, "max_width": 512}, BICUBIC, HALF, RGB)
        | {"max_patches": 16384, "patch_size": 14, "merge_size": 2},
        (pad_within(budgets.kimi), as_rows(is_flat=False)),
        lambda values: values | _ONE_FRAME,
        has_pillow=False,
    ),
    "Lfm2Vl": Processor(
        "lfm2_vl",
        square(512, BILINEAR, HALF, PADS, do_image_splitting=True, use_thumbnail=True)
        | {"min_tiles": 2, "max_tiles": 10, "tile_size": 512, "max_pixels_tolerance": 2}
        | {"min_image_tokens": 64, "max_image_tokens": 256}
        | {"encoder_patch_size": 16, "downsample_factor": 2},
        (tiles.lfm2,),
        has_pillow=False,
    ),
    "LlavaNext": Processor(
        "llava_next granite4_vision llava_next_video",
        short(224, BICUBIC, CLIP, RGB, PADS, crops(224))
        | {"image_grid_pinpoints": [[336, 672], [672, 336], [672, 672], [1008, 336], [336, 1008]]},
        (tiles.llava,),
    ),
    "LlavaOnevision": Processor(
        "llava_onevision",
        square(384, BICUBIC, CLIP, RGB, PADS, ONLY_SHORT)
        | {"image_grid_pinpoints": [[384 * y, 384 * x] for y in range(1, 7) for x in range(1, 7)]},
        (tiles.llava, tiles.one_image_a_sample),
    ),
    "MiniMaxM3VL": _qwen(
        "minimax_m3_vl", in_pixels(3136, 451584), upgrade=_minimax, has_pillow=False
    ),
    "Mllama": Processor(
        "mllama", square(224, BILINEAR, HALF, RGB, PADS, max_image_tiles=4), (tiles.mllama,)
    ),
    "Ovis2_5": Processor(
        "ovis2_5",
        in_pixels(448**2, 1344 * 1792, HALF, _ONE_FRAME, {"resample": BILINEAR}, patch_size=16),
        (resize_within(budgets.ovis2_5), as_rows()),
    ),
    "PaddleOCRVL": _qwen(
        "paddleocr_vl",
        in_pixels(384**2, 1536**2, _ONE_FRAME),
        stages=(resize_within(budgets.paddle), as_rows(is_flat=False)),
    ),
    "PerceptionLM": Processor(
        "perception_lm",
        square(448, BICUBIC, HALF, RGB, tile_size=448, max_num_tiles=36)
        | {"vision_input_type": "thumb+tile"},
        (tiles.perception_lm,),
        has_pillow=False,
    ),
    "Pixtral": Processor(
        "pixtral lighton_ocr mistral3 mistral_large4",
        defaults({"longest_edge": 1024}, BICUBIC, CLIP, RGB, PADS, patch_size=16),
        (patches.pixtral,),
    ),
    "Qwen2VL": _qwen(
        "qwen2_vl colqwen2 cosmos3_omni dots3_note exaone4_5 hyperclovax_vision_v2 lfm3_vl "
        "llava_onevision1_5 qwen2_5_omni qwen2_5_vl qwen3_5 qwen3_5_moe qwen3_omni_moe qwen3_vl "
        "qwen4 qwen4_exp qwen4_moe",
        _QWEN_2,
    ),
    "Siglip2": Processor(
        "siglip2",
        defaults(None, BILINEAR, HALF, patch_size=16, max_num_patches=256),
        (patches.siglip2,),
    ),
    "SmolVLM": replace(_IDEFICS_3, model_types="smolvlm"),
    "UltraVBert": Processor(
        "ultravbert",
        _IDEFICS_3.defaults
        | {"size": {"longest_edge": 3072}, "max_image_size": {"longest_edge": 512}}
        | {"max_image_tiles": 27},
        (partial(tiles.idefics3, caps_tiles=True), tokens.for_each_item),
        has_pillow=False,
    ),
    "VideoLlama3": _qwen(
        "video_llama_3",
        _QWEN_2 | HALF | _ONE_FRAME | {"merge_size": 1},
        stages=(*_QWEN, patches.merge_sizes),
    ),
}

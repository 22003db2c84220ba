"""Compare all the inputs of patches, tiles and clips with transformers' own, on random batches.

    python -m scripts.record_processors           compare
    python -m scripts.record_processors --record  also write tests/frontends/libraries/batches.jsonl

It needs transformers, in the release that docs/libraries.md names. Nothing is compiled.
"""

import argparse
import copy
import json
import random
import sys
import warnings
from collections import Counter
from pathlib import Path

import torch
import transformers
from transformers.video_utils import VideoMetadata

from fusegen.errors import FusegenError
from fusegen.frontends.libraries.transformers import full_name
from fusegen.frontends.libraries.transformers.videos import VIDEO_PROCESSORS
from fusegen.frontends.libraries.transformers.vision_language import VISION_LANGUAGE
from fusegen.options import Options
from fusegen.resolve import resolve_image
from fusegen.runtime.video_sampling import frame_indices
from tests.frontends.libraries.batches import by_reference, digests, model_of, noise, tokens_of

RECORDING = Path(__file__).parent.parent / "tests/frontends/libraries/batches.jsonl"
STATISTICS = {"image_mean": [0.4, 0.5, 0.45], "image_std": [0.2, 0.3, 0.25], "do_normalize": True}
# For each key that a class has: a small value, so that the tests are quick, and another.
SETTINGS = {
    "patch_size": (8, 6),
    "merge_size": (2, 3),
    "temporal_patch_size": (2, 3),
    "patch_expand_factor": (1, 2),
    "min_image_tokens": (8, 20),
    "max_image_tokens": (16, 50),
    "max_num_patches": (64, 37),
    "max_soft_tokens": (70, 140),
    "pooling_kernel_size": (1, 2),
    "max_patches": (6, 14),
    "min_patches": (1, 3),
    "max_image_tiles": (4, 7),
    "max_image_size": ({"longest_edge": 40}, {"longest_edge": 33}),
    "image_grid_pinpoints": ([[32, 64], [64, 32], [64, 64], [96, 32]], [[32, 32], [64, 160]]),
    "crop_size": ({"height": 32, "width": 32}, {"height": 32, "width": 32}),
    "tile_size": (32, 48),
    "encoder_patch_size": (8, 6),
    "downsample_factor": (2, 3),
    "min_tiles": (2, 1),
    "max_num_tiles": (6, 9),
    "max_tiles": (6, 4),
    "use_thumbnail": (True, False),
    "max_video_tokens": (900, 40),
}
SIZES = {
    "longest_edge shortest_edge": ((2500, 12000), (9000, 20000)),
    "longest_edge": ((100,), (77,)),
    "shortest_edge": ((32,), (41,)),
    "max_height max_width": ((12, 12), (9, 9)),
    "height width": ((32, 32), (40, 28)),
}
CUTS = {"crop_to_patches": True, "do_pan_and_scan": True, "pan_and_scan_min_crop_size": 30}
CUTS |= {"pan_and_scan_max_num_crops": 4, "pan_and_scan_min_ratio_to_activate": 1.2}
SAMPLINGS = [{}, {"num_frames": 37, "fps": None}, {"fps": 3.3}, {"fps": 1, "initial_shift": False}]
# The tests leave out these classes' defaults, which take the reference seconds.
SLOW_BY_DEFAULT = "Cohere2Vision", "GraniteDocling", "Idefics3", "SmolVLM", "UltraVBert"
SLOW_BY_DEFAULT += ("PerceptionLMImage",)
LLAVA_PROCESSORS = [
    {"image_processor_type": "LlavaNextImageProcessor", "processor_class": "LlavaNextProcessor"}
    | {"size": {"height": 336, "width": 336}, "crop_size": 336, "patch_size": 14}
    | {"num_additional_image_tokens": 1, "vision_feature_select_strategy": "default"},
    {"image_processor_type": "LlavaOnevisionImageProcessor", "num_image_tokens": 729}
    | {"processor_class": "LlavaOnevisionProcessor", "vision_aspect_ratio": "anyres_max_9"}
    | {"vision_feature_select_strategy": "full"},
]


def variations(name, defaults):
    """Either both sides refuse each of these, or all their inputs are equal."""

    def small(choice):
        values = {key: each[choice] for key, each in SETTINGS.items() if key in defaults}
        size = defaults["size"] or {}
        if form := " ".join(sorted(size)) if isinstance(size, dict) else "height width":
            values["size"] = dict(
                zip(sorted(form.split(), reverse=True), SIZES[form][choice], strict=True)
            )
        if name == "Idefics2":
            values["size"] = {"shortest_edge": 30, "longest_edge": 70}
            values["do_image_splitting"] = not choice
        if name == "Cosmos3Edge" and not choice:
            values["temporal_patch_size"] = 1
        cuts = "pan_and_scan" if name == "Gemma3" else "crop_to" if "min_patches" in values else "-"
        return values | {key: value for key, value in CUTS.items() if cuts in key}

    yield small(0)
    yield (
        small(1)
        | STATISTICS
        | {"resample": 2, "return_row_col_info": True, "cap_pixels_per_frame": True}
    )
    yield small(0) | {"do_rescale": False, "do_normalize": False, "resample": 0, "min_pixels": 5000}
    yield small(0) | {"do_resize": False, "do_pad": False}
    yield small(1) | {"do_image_splitting": False, "do_center_crop": True, "crop_size": 32}
    yield {}


def cases():
    for kind, table in ("image", VISION_LANGUAGE), ("video", VIDEO_PROCESSORS):
        for name, processor in table.items():
            has_pillow = processor.has_pillow and kind == "image"
            for backend in ["torchvision", "pillow"][: 1 + has_pillow]:
                for keys in variations(name, processor.defaults):
                    named = {f"{kind}_processor_type": f"{name}{kind.title()}Processor"}
                    yield named | keys, backend


def original(values, backend):
    name = full_name(model_of(values)) + "Pil" * (backend == "pillow")
    return getattr(transformers, name).from_dict(copy.deepcopy(values))


def outcome_of(ours, theirs):
    """Return how the two calls compare, and the library's answer."""
    try:
        mine = ours()
    except FusegenError as error:
        mine = error
    try:
        expected = theirs()
    except Exception as error:
        is_refused = isinstance(mine, FusegenError)
        return "both refuse" if is_refused else f"only the library refuses: {error!r:.99}", None
    if isinstance(mine, FusegenError):
        return f"only fusegen refuses: {mine.cause}", None
    return "equal" if mine == expected else f"DIFFERENT: {mine!s:.400} {expected!s:.400}", expected


def compare(values, backend, shapes):
    model, arrays = model_of(values), list(map(noise, shapes))
    keys = {"do_sample_frames": False} if model.is_video else {}
    keys |= {"return_tensors": "pt", "input_data_format": "channels_last"}
    return outcome_of(
        lambda: digests(
            by_reference(resolve_image(model, Options(backend=backend)).pipeline, arrays)
        ),
        lambda: digests(original(values, backend)(arrays, **keys)),
    )


def compare_sampling(values, length, fps):
    def theirs():
        video = torch.zeros(length, 3, 1, 1, dtype=torch.uint8)
        metadata = VideoMetadata(total_num_frames=length, fps=fps, duration=length / fps)
        processor = original(values, None)
        processor._preprocess = lambda **_: transformers.BatchFeature({"pixel_values_videos": 0})
        processor(video, video_metadata=[metadata], input_data_format="channels_first")
        return list(map(int, metadata.frames_indices))

    pipeline = resolve_image(model_of(values)).pipeline
    return outcome_of(lambda: frame_indices(pipeline.origin, length, fps), theirs)


def compare_tokens(values, size):
    def theirs():
        whole = object.__new__(getattr(transformers, values["processor_class"]))
        vars(whole).update(values, image_processor=original(values, None), image_token="x")
        tile = whole.image_processor.size.height
        inputs = {"pixel_values": torch.empty(1, 1, 0, tile, tile), "batch_num_images": [1]}
        return len(whole.replace_image_token(inputs | {"image_sizes": [size[::-1]]}, 0))

    return outcome_of(lambda: tokens_of(values, size), theirs)


def random_shapes(rng, values, trial):
    def side():
        if values.get("do_resize") is False:
            return rng.choice([32, 48, 64])
        return rng.randint(40, 200) if trial == 0 else round(2 ** rng.uniform(2.5, 9))

    frames = [rng.randint(2 - min(trial, 1), 5)] * ("video_processor_type" in values)
    # PerceptionLM cannot join images of different grids.
    is_single = len(values) == 1 or "max_num_tiles" in values or (trial and rng.random() < 0.5)
    first = [*frames, side(), side()]
    return [first] if is_single else [first, [*frames, side(), side()]]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--record", action="store_true")
    parser.add_argument("--batches", type=int, default=3, help="how many for each processor")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--only", default="", help="parts of the names of classes")
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    warnings.simplefilter("ignore")
    transformers.logging.set_verbosity_error()
    rng, counts, rows = random.Random(arguments.seed), Counter(), []

    def run(values, compare, trials):
        """Record the first trial that gives an answer."""
        if not any(part in next(iter(values.values())) for part in arguments.only.split(",")):
            return
        found = []
        for given in trials:
            outcome, expected = compare(values, **given)
            counts[outcome.partition(":")[0]] += 1
            found += [{"values": values, **given, "expected": expected}] if expected else []
            if outcome not in ("equal", "both refuse"):
                print(f"{outcome}\n  {given} {values}", flush=True)
                break
        if len(values) > 1 or not next(iter(values.values())).startswith(SLOW_BY_DEFAULT):
            rows.extend(found[:1])

    for values, backend in cases():
        trials = range(arguments.batches if len(values) > 1 else 1)
        shapes = [random_shapes(rng, values, trial) for trial in trials]
        run(values, compare, [{"backend": backend, "shapes": each} for each in shapes])
    for values in LLAVA_PROCESSORS:
        trials = [{"size": [rng.randint(1, 40) * unit for _ in range(2)]} for unit in range(1, 200)]
        run(values, compare_tokens, trials[::-1])
    for name in "Cosmos3Edge", "Gemma4", "Glm4v", "InternVL", "Qwen2VL", "Qwen3VL", "VideoMAE":
        for keys in SAMPLINGS:
            values = {"video_processor_type": f"{name}VideoProcessor", "do_sample_frames": True}
            lengths = [
                333,
                *(round(2 ** rng.uniform(0, 15)) for _ in range(20 * arguments.batches)),
            ]
            trials = [{"length": n, "fps": rng.choice([12.5, 24, 30000 / 1001])} for n in lengths]
            run(values | keys, compare_sampling, trials)
    print(dict(counts))
    if arguments.record:
        RECORDING.write_text("".join(json.dumps(row, separators=(",", ":")) + "\n" for row in rows))
    return bool(counts["DIFFERENT"])


if __name__ == "__main__":
    sys.exit(main())

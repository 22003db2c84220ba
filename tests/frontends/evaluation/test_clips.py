"""mmaction2, against what scripts/record_clips.py got from its own code."""

import hashlib
import json

import pytest

from fusegen import FusegenError, InputError, UnsupportedError
from fusegen.ir.encoding import encode
from fusegen.ir.formats import PixelFormat
from fusegen.ir.geometry import item_count, output_size
from fusegen.ir.pipeline import Pipeline
from fusegen.ir.serialization import from_json, to_json
from fusegen.reference import OPERATIONS
from fusegen.reference.encoding import store_units
from fusegen.reference.walker import walk_items
from fusegen.runtime.clip_sampling import frame_indices
from tests.frontends.evaluation.helpers import current, lowered, part, picture, rows

SIZES = (75, 42), (41, 90)
LENGTHS_AND_RATES = (9, 25.0), (31, 30.0), (64, 12.5), (301, 29.97), (1000, 60.0)
SAMPLE = part("SampleFrames", clip_len=2, num_clips=2, test_mode=True)
DECODE, STACK = part("DecordDecode"), part("FormatShape", input_format="NCTHW")
PREPROCESSOR = part("ActionDataPreprocessor", mean=[1, 2, 3], std=[4, 5, 6], format_shape="NCTHW")


def clips(*steps, input_shape=None, **settings):
    values = current("mmaction", [part("DecordInit"), *steps], PREPROCESSOR)
    values["test_dataloader"]["dataset"] |= settings
    return lowered(values, input_shape)


def tensor_of(pipeline, frames, format=PixelFormat.RGB):
    count = len(frames)
    items = [walk_items(OPERATIONS, pipeline, each, format, None, frames=count) for each in frames]
    return store_units(encode(pipeline), [items])


@pytest.mark.parametrize("row", rows("clips.jsonl"), ids=lambda row: row["transforms"][1]["type"])
def test_the_frames_and_the_tensor_are_mmaction2s(row):
    pipeline = lowered(current("mmaction", row["transforms"], row["preprocessor"]))
    pipeline = from_json(Pipeline, to_json(pipeline))
    sampler, digest = pipeline.origin.sampler, hashlib.sha256()
    indices = [
        frame_indices(sampler, length, fps, length // 2 if sampler.rule == "key frame" else None)
        for length, fps in LENGTHS_AND_RATES
    ]
    assert hashlib.sha256(json.dumps(indices).encode()).hexdigest()[:16] == row["indices"]
    for width, height in SIZES:
        frames = picture(width, height * len(indices[1])).reshape(-1, height, width, 3)
        tensor = tensor_of(pipeline, frames)
        digest.update(f"{tensor.dtype}{tensor.shape}".encode() + tensor.tobytes())
    assert digest.hexdigest()[:16] == row["sha256"]


@pytest.mark.parametrize("frames", [2, 3, 5, 8])
def test_a_wrong_count_of_frames_is_an_error(frames):
    with pytest.raises(InputError, match="it takes 4 frames"):
        item_count(clips(SAMPLE, DECODE, STACK), (8, 8), frames=frames)


@pytest.mark.parametrize(
    ("crop", "words"),
    [("ThreeCrop", "side as long"), ("TenCrop", "outside"), ("CenterCrop", "outside")],
)
def test_a_frame_that_does_not_suit_the_crop_is_an_error(crop, words):
    pipeline = clips(SAMPLE, DECODE, part(crop, crop_size=8), STACK)
    with pytest.raises(InputError, match=words):
        output_size(pipeline, (20, 10) if crop == "ThreeCrop" else (20, 7), frames=4)


@pytest.mark.parametrize(
    ("steps", "settings", "words"),
    [
        ([part("PreNormalize2D")], {}, "takes skeletons"),
        ([part("LoadAudioFeature")], {}, "takes audio"),
        ([part("LoadLocalizationFeature")], {}, "network's features"),
        ([SAMPLE, DECODE, STACK], {"modality": "Flow"}, "takes Flow"),
        ([SAMPLE, DECODE], {}, "add FormatShape"),
        ([DECODE, STACK], {}, "samples no frames"),
        ([SAMPLE, DECODE, part("Flip"), STACK], {}, "flips at random"),
        ([SAMPLE, DECODE, STACK | {"input_format": "NCHW"}], {}, "format_shape NCTHW"),
        ([SAMPLE, DECODE, STACK, part("Resize", scale=(8, 8))], {}, "after FormatShape"),
        ([SAMPLE, DECODE, *[part("TenCrop", crop_size=8)] * 2, STACK], {}, "several crops"),
        ([SAMPLE, DECODE, STACK], {"input_shape": (8, 8)}, "not always 8x8"),
    ],
)
def test_refusals_name_their_cause(steps, settings, words):
    with pytest.raises(FusegenError, match=words):
        clips(*steps, **settings)


def test_frames_that_cannot_be_known_are_not_guessed():
    def indices(sampler):
        return frame_indices(clips(sampler, DECODE, STACK).origin.sampler, 100, None, None)

    with pytest.raises(UnsupportedError, match="at random"):
        indices(SAMPLE | {"test_mode": False})
    with pytest.raises(InputError, match="give the video's fps"):
        indices(SAMPLE | {"target_fps": 30})
    with pytest.raises(InputError, match="key_frame"):
        indices(part("SampleAVAFrames", clip_len=4, test_mode=True))

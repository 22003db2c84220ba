"""Patches, tiles and clips against what scripts/record_processors.py took from transformers."""

import json
from pathlib import Path

import pytest

from fusegen.frontends.libraries.transformers import VIDEO_PROCESSORS, full_name
from fusegen.frontends.libraries.transformers.vision_language import VISION_LANGUAGE
from fusegen.options import Options
from fusegen.resolve import resolve_image
from fusegen.runtime.video_sampling import frame_indices
from tests.frontends.libraries.batches import by_reference, digests, model_of, noise, tokens_of

ROWS = list(map(json.loads, Path(__file__).with_name("batches.jsonl").read_text().splitlines()))
NAMES = [f"{name}ImageProcessor" for name in VISION_LANGUAGE]
NAMES += [f"{name}VideoProcessor" for name in VIDEO_PROCESSORS]


def rows_of(name):
    return [row for row in ROWS if "shapes" in row and full_name(model_of(row["values"])) == name]


@pytest.mark.parametrize("name", NAMES)
def test_every_input_equals_the_librarys(name):
    assert rows_of(name)
    for row in rows_of(name):
        pipeline = resolve_image(model_of(row["values"]), Options(backend=row["backend"])).pipeline
        inputs = by_reference(pipeline, list(map(noise, row["shapes"])))
        assert digests(inputs) == row["expected"], row


@pytest.mark.parametrize("row", [row for row in ROWS if "length" in row])
def test_the_sampled_frames_are_the_librarys(row):
    origin = resolve_image(model_of(row["values"])).pipeline.origin
    assert frame_indices(origin, row["length"], row["fps"]) == row["expected"]


@pytest.mark.parametrize("row", [row for row in ROWS if "size" in row])
def test_llavas_tokens_are_its_processors(row):
    assert tokens_of(row["values"], row["size"]) == row["expected"]

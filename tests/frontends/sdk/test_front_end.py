"""SDK transforms to the IR. recorded.jsonl holds what MMDeploy 1.3.1 made of some zoo pipelines."""

import hashlib
import json
from pathlib import Path

import numpy as np
import pytest

from fusegen import reference
from fusegen.discover.identity import Generation
from fusegen.errors import SourceError, UnsupportedError
from fusegen.frontends.sdk import annotate, lower
from fusegen.ir.formula import SOURCE_HEIGHT, SOURCE_WIDTH, evaluate
from fusegen.ir.geometry import output_size, place
from fusegen.ir.metadata import size_after
from tests.sdk.pipelines import CHW, KEEP_RATIO, LOAD, NORMALIZE

ROWS = list(map(json.loads, Path(__file__).with_name("recorded.jsonl").read_text().splitlines()))


@pytest.mark.parametrize("row", ROWS)
def test_the_tensor_and_metadata_are_the_sdks(row):
    height, width = row["h"], row["w"]
    pixels = hashlib.shake_128(f"{height}x{width}".encode()).digest(height * width * 3)
    annotated = annotate(row["transforms"])
    tensor = reference.run(
        annotated.pipeline, np.frombuffer(pixels, np.uint8).reshape(height, width, 3)
    )
    assert list(tensor.shape) == row["shape"]
    assert hashlib.sha256(tensor.ravel() + np.float32(0)).hexdigest() == row["sha256"]

    variables = {SOURCE_WIDTH: width, SOURCE_HEIGHT: height}
    for steps, placement in enumerate(place(annotated.pipeline, (width, height)), 1):
        variables |= zip(size_after(steps), placement.after, strict=True)
    for key in row["meta"].keys() - {"ori_shape"}:
        entry = annotated.metadata[key]
        values = [evaluate(value, variables) for value in entry.values]
        assert (values if entry.is_list else values[0]) == row["meta"][key], key


@pytest.mark.parametrize(
    ("generation", "size"), [(Generation.V2, (30, 20)), (Generation.V1, (20, 30))]
)
@pytest.mark.parametrize("name", ["Resize", "Pad"])
def test_the_generation_decides_the_order_of_sizes(name, generation, size):
    pipeline = lower([LOAD, {"type": name, "size": [30, 20]}], generation)
    assert output_size(pipeline, (8, 8)) == size


def test_a_crop_rounds_halves_up():
    [crop] = place(lower([LOAD, {"type": "CenterCrop", "crop_size": 32}]), (33, 37))
    assert crop.corner == (1, 3)


@pytest.mark.parametrize(
    ("steps", "error", "words"),
    [
        ([], SourceError, "no transforms"),
        ([NORMALIZE], UnsupportedError, "starts with Normalize"),
        ([LOAD, "Resize"], SourceError, "dict with a type"),
        ([LOAD, {"type": "TenCrop"}], UnsupportedError, "TenCrop"),
        ([LOAD, {"type": "Resize", "scale": [8, 8]}], UnsupportedError, "no size"),
        ([LOAD, {"type": "Resize", "size": [0, 8]}], SourceError, "Resize: size"),
        ([LOAD, {"type": "Resize", "size": 10**400}], SourceError, "Resize: size"),
        ([LOAD, KEEP_RATIO | {"interpolation": "box"}], UnsupportedError, "interpolation='box'"),
        ([LOAD, KEEP_RATIO, KEEP_RATIO], UnsupportedError, "another step has set a scale"),
        ([LOAD, CHW, KEEP_RATIO], UnsupportedError, "after the change to CHW"),
        ([LOAD, {"type": "Pad", "pad_val": {"img": 114}}], UnsupportedError, "pad_val"),
        ([LOAD, NORMALIZE | {"std": [1, 0, 1]}], SourceError, "std"),
        ([LOAD, NORMALIZE | {"mean": [1, 2]}], UnsupportedError, "2 means"),
        ([LOAD, NORMALIZE | {"to_float": False}], UnsupportedError, "to_float"),
    ],
)
def test_what_the_sdk_cannot_run_is_refused_by_name(steps, error, words):
    with pytest.raises(error, match=words):
        lower(steps)

"""The front ends against tensors that scripts/record_libraries.py took from the libraries."""

import hashlib
import json
from pathlib import Path

import numpy as np
import pytest

from fusegen import reference
from fusegen.discover.libraries.model import Library, LibraryModel
from fusegen.frontends.libraries.transformers import PROCESSORS, class_name
from fusegen.frontends.libraries.transformers.videos import VIDEO_PROCESSORS
from fusegen.frontends.libraries.transformers.vision_language import VISION_LANGUAGE
from fusegen.ir.formats import PixelFormat
from fusegen.options import Options
from fusegen.resolve import resolve_image

ROWS = list(map(json.loads, Path(__file__).with_name("recorded.jsonl").read_text().splitlines()))
PLAIN = [name for name in PROCESSORS if name not in VISION_LANGUAGE or name == "Gemma3"]


def subject(row):
    return class_name(row["values"]) if row["library"] == "TRANSFORMERS" else row["library"]


@pytest.mark.parametrize("name", [*PLAIN, "TIMM", "TORCHVISION", "ULTRALYTICS"])
def test_equals_the_library(name):
    rows = [row for row in ROWS if subject(row) == name]
    assert rows
    for row in rows:
        model = LibraryModel(Path("model"), Library[row["library"]], row["values"])
        pipeline = resolve_image(model, Options(**row["options"])).pipeline
        width, height = row["size"]
        pixels = hashlib.shake_128(b"%dx%d" % (width, height)).digest(width * height * 3)
        image = np.frombuffer(pixels, np.uint8).reshape(height, width, 3)
        tensor = reference.run(pipeline, image, PixelFormat.RGB, row["box"])
        digest = hashlib.sha256(tensor + 0).hexdigest()[:16]
        assert (list(tensor.shape), digest) == (row["shape"], row["sha256"]), row


@pytest.mark.parametrize(("kind", "table"), [("image", PROCESSORS), ("video", VIDEO_PROCESSORS)])
def test_the_docs_list_every_class(kind, table):
    text = (Path(__file__).parents[3] / "docs/libraries.md").read_text("utf-8")
    listed = text.partition(f"The {len(table)} {kind} processors are ")[2].partition(".")[0]
    assert listed.replace(",", " ").split() == [*list(table)[:-1], "and", list(table)[-1]]

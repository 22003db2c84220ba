"""Tensors recorded from the codebases' own transforms and preprocessors.

They ran on OpenCV 4.10.0.84 with IPP off, Pillow 9.5 and NumPy 1.26. zoo.jsonl has pipelines of
the model zoos. settings.jsonl tries the settings that no zoo uses.
"""

import hashlib

import numpy as np
import pytest

from fusegen import reference
from fusegen.ir.formats import PixelFormat
from fusegen.ir.pipeline import Color
from tests.frontends.evaluation.helpers import label, lowered, picture, rows, values_of

SIZES_AND_BOXES = [
    ((127, 63), (20.3, -4.5, 90.1, 50.7)),
    ((35, 91), (3.25, 10.5, 30.0, 99.9)),
    ((64, 64), (0.0, 0.0, 64.0, 64.0)),
    ((31, 21), (-7.1, 2.2, 11.3, 17.7)),
]


def without_negative_zero(tensor):
    return tensor + tensor.dtype.type(0)


@pytest.mark.parametrize("row", rows("zoo.jsonl"), ids=label)
def test_pipelines_of_the_zoos(row):
    tensor = reference.run(lowered(values_of(row)), picture(500, 375), box=row["box"])
    assert (tensor.dtype, list(tensor.shape)) == (np.float32, row["shape"])
    assert hashlib.sha256(without_negative_zero(tensor)).hexdigest() == row["sha256"]


@pytest.mark.parametrize("row", rows("settings.jsonl"), ids=label)
def test_other_settings(row):
    pipeline, digest = lowered(values_of(row)), hashlib.sha256()
    for size, box in SIZES_AND_BOXES:
        image, format = picture(*size), PixelFormat.BGR
        if pipeline.color is Color.GRAY:
            image, format = image[..., 0], PixelFormat.GRAY
        tensor = reference.run(pipeline, image, format, box if pipeline.uses_box else None)
        digest.update(f"{tensor.dtype}{tensor.shape}".encode())
        digest.update(without_negative_zero(tensor))
    assert digest.hexdigest()[:16] == row["sha256"]

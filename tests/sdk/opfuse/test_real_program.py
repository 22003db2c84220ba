"""CVFusion's own OpFuse, if FUSEGEN_TEST_OPFUSE names it. No package holds it."""

import ctypes
import os
from pathlib import Path

import numpy as np
import pytest

from tests.cli.helpers import DETECTOR, DETECTOR_TAG, LOAD, NORMALIZE, TO_TENSOR, export, fusegen
from tests.sdk.opfuse.helpers import compile_with

OPFUSE = os.environ.get("FUSEGEN_TEST_OPFUSE")
pytestmark = pytest.mark.skipif(not OPFUSE, reason="FUSEGEN_TEST_OPFUSE is not set")


def generate(folder, transforms, *options):
    arguments = ["--generator", "opfuse", "--opfuse", OPFUSE, "-o", folder, "--json", *options]
    return fusegen("extract", export(folder, transforms), *arguments).json["kernels"][0]["tag"]


def load(folder, tag):
    """Return the CPU kernel as a function whose output is in 8-bit levels, blue plane first."""
    sources = Path(__file__).with_name("lookup.cpp"), folder / f"cpu_kernel/{tag}.cpp"
    compile_with("c++", "-shared", "-fPIC", *sources, "-o", folder / "kernel.so")
    lookup = ctypes.CDLL(str(folder / "kernel.so")).lookup
    lookup.restype = ctypes.CFUNCTYPE(None)  # like C's (), this takes the arguments as given
    kernel = lookup(f"{tag}_cpu".encode())

    def run(image, pixel_format, size, interpolation, padded):
        output = np.full((3, *padded), np.nan, np.float32)
        kernel(
            *(None, image.ctypes.data_as(ctypes.c_void_p), *image.shape[:2], pixel_format),
            *(*size, interpolation, 0, 0, 0, 0, *map(ctypes.c_float, (0, 0, 0, 1, 1, 1))),
            *(0, 0, padded[0] - size[0], padded[1] - size[1], *padded, ctypes.c_float(7)),
            *(output.ctypes.data_as(ctypes.c_void_p), *padded),
        )
        return output[::-1]

    return run


def test_a_detector_is_within_one_level_and_its_cuda_source_compiles(tmp_path):
    cv2 = pytest.importorskip("cv2")
    image = np.random.default_rng(0).integers(0, 256, (37, 50, 3), np.uint8)
    run = load(tmp_path, generate(tmp_path, DETECTOR))
    expected = np.full((3, 32, 64), 7, np.float32)
    expected[:, :29, :41] = cv2.resize(image, (41, 29)).transpose(2, 0, 1)
    assert abs(run(image, b"BGR", (29, 41), b"bilinear", (32, 64)) - expected).max() <= 1
    compile_with("nvcc", "-c", tmp_path / f"cuda_kernel/{DETECTOR_TAG}.cu", "-o", tmp_path / "o")


def test_the_glue_mends_a_gray_source_and_a_missing_resize(tmp_path):
    image = np.random.default_rng(0).integers(0, 256, (5, 9), np.uint8)
    run = load(tmp_path, generate(tmp_path, [LOAD, NORMALIZE, TO_TENSOR]))
    assert np.array_equal(run(image, b"GRAYSCALE", (0, 0), b"", (5, 9)), [image] * 3)


def test_the_output_is_the_same_on_every_run(tmp_path):
    generate(tmp_path, DETECTOR)
    for _ in range(20):
        generate(tmp_path, DETECTOR, "--check")

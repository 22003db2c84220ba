"""mmseg's sliding windows, from Python and from C."""

import pickle
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings, strategies as st

import fusegen
from fusegen import InputError, Kernel, UnsupportedError
from fusegen.ir.encoding import Program, encode
from fusegen.ir.geometry import Size, item_count, place
from fusegen.ir.serialization import from_json, to_json
from fusegen.ir.windows import windows_of
from fusegen.runtime.windows import merged
from tests.effort import NO_VECTORS
from tests.frontends.evaluation.helpers import LOAD, current, legacy, lowered, part, write_config
from tests.prerequisites import require, require_module
from tests.reference.helpers import noise
from tests.runtime.helpers import assert_same, expected
from tests.runtime.test_saved import WITH_NUMPY_ALONE

pytestmark = pytest.mark.xdist_group("windows")

IMAGE = noise(90, 50)  # Its tensor is 58x32, padded to 64x32.
BOXES = [[x, y, x + 24, y + 20] for y in (0, 12) for x in (0, 16, 32, 40)]
PROGRAM = r"""
#include <stdio.h>
#include "seg.h"
static unsigned char pixels[50 * 90 * 3];
static float windows[8 * 3 * 20 * 24];
int main(void) {
  fusegen_image image = {0};
  fusegen_tensor output = {windows, sizeof windows, 0, 0};
  int32_t corners[8][2];
  image.planes[0] = pixels, image.width = 90, image.height = 50, image.format = FUSEGEN_BGR;
  if (!fread(pixels, sizeof pixels, 1, stdin)) return 1;
  if (seg_windows_run(&image, 1, &output, NULL)) return 1;
  for (int i = 0; i < 8; ++i) if (seg_windows_corner(&image, i, corners[i])) return 2;
  if (seg_windows_corner(&image, 8, corners[0]) != FUSEGEN_BAD_ARGUMENT) return 3;
  return !fwrite(corners, sizeof corners, 1, stdout) || !fwrite(windows, sizeof windows, 1, stdout);
}
"""


def sliding(values, crop_size=(20, 24), stride=(14, 16)):
    test_cfg = {"mode": "slide", "crop_size": crop_size, "stride": stride}
    return values | {"model": values["model"] | {"test_cfg": test_cfg}}


@pytest.fixture(scope="module")
def config(tmp_path_factory):
    statistics = {"mean": [1, 2, 3], "std": [4, 5, 6], "test_cfg": {"size_divisor": 8}}
    steps = [LOAD, part("Resize", scale=(128, 32), keep_ratio=True)]
    values = current("mmseg", steps, part("SegDataPreProcessor", **statistics))
    return write_config(tmp_path_factory.mktemp("windows") / "seg.py", sliding(values))


@pytest.fixture(scope="module")
def segmentor(config):
    return fusegen.load(config)


def cut(tensor):
    return np.stack([tensor[:, y0:y1, x0:x1] for x0, y0, x1, y1 in BOXES])


def test_the_model_gets_windows_and_a_call_the_whole_tensor(segmentor):
    whole = segmentor(IMAGE)
    assert_same(whole, expected(segmentor, IMAGE))
    assert segmentor.window_boxes(90, 50).tolist() == BOXES
    assert segmentor.measures(90, 50) == {"items": 8, "columns": 4, "rows": 2}
    assert segmentor.input_shapes(90, 50) == {"inputs": (8, 3, 20, 24)}
    both = np.concatenate([cut(whole), cut(segmentor(IMAGE[::-1]))])
    assert_same(segmentor.model_inputs([IMAGE, IMAGE[::-1]])["inputs"], both)
    with pytest.raises(InputError, match="smaller than a window"):
        segmentor.model_inputs([IMAGE, noise(400, 20)])


@settings(max_examples=40, derandomize=True, deadline=None)
@given(*[st.tuples(st.integers(1, most), st.integers(1, most)) for most in (40, 20, 20)])
def test_windows_step_by_the_stride_until_one_lies_flush(size, window, stride):
    values = sliding(legacy("mmseg", [LOAD]), window[::-1], stride[::-1])
    pipeline = windows_of(encode(lowered(values))).pipeline
    lasts = np.subtract(size, window).clip(0)
    xs, ys = ([*range(0, last, step), last] for last, step in zip(lasts, stride, strict=True))
    corners = [place(pipeline, size, item=i)[-1].corner for i in range(item_count(pipeline, size))]
    assert corners == [(x, y) for y in ys for x in xs]


def test_merging_averages_the_overlaps_and_drops_the_padding(segmentor):
    torch = require_module("torch")
    whole = np.random.default_rng(0).integers(-99, 99, (5, 32, 64)).astype(np.float32)
    resize = torch.nn.functional.interpolate
    want = resize(torch.from_numpy(whole)[None, ..., :58], (50, 90), mode="bilinear")[0]
    assert torch.equal(segmentor.merge_windows(torch.from_numpy(cut(whole)), 90, 50), want)
    np.testing.assert_allclose(segmentor.merge_windows(cut(whole), 90, 50), want, atol=2e-3)
    for logits in cut(whole)[1:], cut(whole).astype(int), cut(whole)[..., :5]:
        with pytest.raises(InputError, match="logits"):
            segmentor.merge_windows(logits, 90, 50)


@pytest.mark.parametrize("aligns", [False, True])
def test_numpy_resizes_logits_at_a_stride_as_torch_does(aligns):
    logits = np.random.default_rng(0).random((8, 2, 5, 6), np.float32)
    rest = np.array(BOXES), Size(58, 32), Size(41, 77), aligns
    want = merged(require_module("torch").from_numpy(logits), *rest)
    got = merged(logits, *rest)
    assert got.dtype == np.float32
    np.testing.assert_allclose(got, want, atol=1e-5)


def test_a_saved_kernel_does_both_with_numpy_alone(segmentor, tmp_path):
    segmentor.save(tmp_path / "seg.fusegen")
    program = WITH_NUMPY_ALONE.partition("kernel, voxelize")[0] + (
        "kernel = pickle.loads(pickle.dumps(fusegen.load('seg.fusegen')))\n"
        "windows = kernel.model_inputs([image := pickle.load(sys.stdin.buffer)])['inputs']\n"
        "results = kernel(image), windows, kernel.merge_windows(windows, 90, 50)\n"
        "pickle.dump(results, sys.stdout.buffer)"
    )
    command, given = [sys.executable, "-c", program], pickle.dumps(IMAGE)
    whole, windows, logits = pickle.loads(
        subprocess.check_output(command, input=given, cwd=tmp_path)
    )
    assert_same(whole, segmentor(IMAGE))
    assert_same(windows, cut(whole))
    assert_same(logits, segmentor.merge_windows(windows, 90, 50))


def test_a_stored_kernel_that_lacks_its_windows_refuses_to_guess(segmentor):
    stored = to_json(segmentor.program)
    stored["pipeline"]["origin"] = {"type": "Origin", "codebase": "mmseg", "slides": True}
    with pytest.raises(UnsupportedError, match="load it from a config"):
        Kernel(from_json(Program, stored)).model_inputs([IMAGE])


def test_the_c_interface_has_the_windows_and_their_corners(config, segmentor, tmp_path):
    fusegen.build(config, tmp_path, name="seg")
    (tmp_path / "main.c").write_text(PROGRAM)
    subprocess.run([require("gcc"), "-c", "-I.", "main.c"], cwd=tmp_path, check=True)
    compile = [
        require("g++"),
        "-std=c++17",
        *NO_VECTORS,
        "-Wall",
        "-Werror",
        "-I.",
        "main.o",
        "seg.cpp",
        "-pthread",
    ]
    subprocess.run(compile, cwd=tmp_path, check=True)
    output = subprocess.check_output([tmp_path / "a.out"], input=IMAGE.tobytes())
    assert np.frombuffer(output[:64], np.int32).reshape(8, 2).tolist() == [b[:2] for b in BOXES]
    assert output[64:] == cut(segmentor(IMAGE)).tobytes()

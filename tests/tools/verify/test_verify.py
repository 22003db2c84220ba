import sys

import numpy as np
import pytest

from fusegen import InputError, Kernel, ToolError
from fusegen.ir.formats import PixelFormat
from fusegen.ir.pipeline import Color, Pipeline, ToFloat
from fusegen.resolve import resolve_image
from fusegen.runtime.cuda import driver
from fusegen.tools import cases
from fusegen.tools.images import ImageSubject
from fusegen.tools.subject import BackEnd, Call, Trial
from fusegen.tools.verify.run import check, verify
from tests.cli.helpers import CASES, fusegen
from tests.prerequisites import require_module
from tests.reference.helpers import noise, require_libraries
from tests.runtime.helpers import DETECTOR, POSE, run_cuda_on_the_host, small, subject
from tests.tools.verify.helpers import spoil


def test_a_run_covers_sizes_formats_boxes_and_refusals():
    report = fusegen("verify", POSE, "--count", 17, "--json").json
    compared = report["compared"]
    assert report["passed"] and report["batches"] == 1 and "portable" in report["back_ends"]
    assert {case["format"] for case in compared} == set(PixelFormat.__members__)
    assert {(1, 1), (1920, 1080)} <= {(case["width"], case["height"]) for case in compared}
    assert any(case["box"] and min(case["box"]) < 0 for case in compared)
    assert ["is empty" in case["reason"] for case in report["refused"]] == [True]
    assert report["values"] >= 16 * 3 * 256 * 192


def test_the_seed_decides_the_cases():
    def made(seed):
        found = cases.synthetic(small().pipeline, 20, seed)
        return [(str(case), case.image().tobytes()[:64]) for case in found]

    assert made(1) == made(1) != made(2)


def test_whole_ratios_follow_the_pipeline_and_no_region_undoes_them():
    found = cases.synthetic(resolve_image(DETECTOR).pipeline, 20, 0)
    whole = {case.size for case in found if not case.box}
    assert {(640, 480), (1280, 960), (1920, 1440), (320, 240)} <= whole


def test_the_default_cases_cover_regions_views_matrices_and_depths():
    found = cases.synthetic(Pipeline(Color.BGR, (ToFloat(),), keeps_depth=True), 30, 0)
    assert sum(case.box is not None for case in found) > 5
    assert {case.view for case in found} == set(cases.View)
    assert len({case.yuv for case in found}) > 2
    assert {case.depth for case in found} == {"uint8", "uint16", "float32"}


def test_one_wrong_bit_fails_the_run(monkeypatch):
    spoil(monkeypatch, Kernel, "batch")
    result = fusegen("verify", POSE, "--count", 2, status=4)
    assert "DIFFERS on 3 inputs" in result.stdout and "Exact" not in result.stdout
    assert "on 1x1 BGR: 1 of 147,456 values differ; at [0, 2, 255, 191]" in result.stderr
    assert not fusegen("verify", POSE, "--count", 2, "--json", status=4).json["passed"]


def test_a_kernel_that_writes_nothing_fails(monkeypatch):
    monkeypatch.setattr(Kernel, "batch", lambda *_, **__: None)
    fusegen("verify", POSE, "--count", 1, status=4)


def how_they_differ(found, expected):
    def run(_stream):
        if isinstance(found, InputError):
            raise found

    back_end = BackEnd("fake", lambda _: Call(run, lambda: found))
    return check(ImageSubject, back_end, Trial((), expected, 0))[1]


def test_refusals_and_shapes_must_agree():
    tensor, refusal = np.zeros(3, np.float32), InputError("no")
    assert how_they_differ(refusal, refusal) is how_they_differ(-tensor, tensor) is None
    assert "the kernel does not" in how_they_differ(tensor, refusal)
    assert "the reference does not" in how_they_differ(refusal, tensor)
    assert "float32 [1]" in how_they_differ(tensor[:1], tensor)
    assert "float16" in how_they_differ(tensor.astype(np.float16), tensor)
    assert "3 of 3" in how_they_differ(tensor * np.nan, tensor)


def test_a_run_that_compared_nothing_is_no_pass():
    result = fusegen("verify", DETECTOR, "--sizes", "4001x1", status=4)
    assert "nothing was compared" in result.stderr and "rounds to zero" in result.stderr


def test_a_size_that_would_exhaust_memory_is_an_error():
    assert "no room" in fusegen("verify", POSE, "--sizes", "90000x90000", status=1).stderr


def test_a_photo_is_compared_with_the_libraries(tmp_path):
    require_libraries()
    require_module("cv2").imwrite(str(tmp_path / "photo.png"), noise(77, 55))
    options = "--image", tmp_path / "photo.png", "--reference", "libraries", "--json"
    report = fusegen("verify", POSE, *options).json
    assert report["reference"].startswith("OpenCV")
    assert {(case["width"], case["height"]) for case in report["compared"]} == {(77, 55)}


def test_cuda_is_compared_through_the_stand_in(monkeypatch):
    run_cuda_on_the_host(monkeypatch)
    result = verify(subject(small(), count=9), "cuda")
    assert result.passed and result.refused and result.batches
    assert result.back_ends == ["CUDA on stand-in on the host"]


@pytest.mark.parametrize("command", ["verify", "bench"])
def test_cuda_without_a_gpu_is_a_clear_error(command):
    try:
        driver.architectures()
    except ToolError:
        assert "--harness" in fusegen(command, POSE, "--device", "cuda", status=1).stderr
    else:
        pytest.skip("this machine has a GPU")


def test_mmcv_runs_the_configs_own_transforms():
    require_module("mmcv.transforms")
    report = fusegen("verify", DETECTOR, "--reference", "mmcv", "--count", 9, "--json").json
    assert report["passed"] and report["reference"].startswith("mmcv") and report["refused"]
    assert any("PackDetInputs" in caveat for caveat in report["caveats"])


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ([DETECTOR], 'pip install "mmcv-lite'),
        ([DETECTOR, "--match", "sdk"], "evaluated tensor"),
        ([DETECTOR, "--input-shape", "320x320"], "evaluated tensor"),
        ([DETECTOR, "--dtype", "uint8"], "evaluated tensor"),
        ([CASES / "mmclassification/configs/deit-small-legacy.py"], "mmcv 1.x"),
    ],
)
def test_what_mmcv_cannot_run_is_named(monkeypatch, arguments, words):
    monkeypatch.setitem(sys.modules, "mmcv", None)
    assert words in fusegen("verify", *arguments, "--reference", "mmcv", status=1).stderr

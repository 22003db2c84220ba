import statistics
import sys

import numpy as np
import pytest

from fusegen import Kernel, Timer, reference
from fusegen.ir.encoding import encode
from fusegen.ir.formats import PixelFormat
from fusegen.ir.geometry import Size
from fusegen.reference.encoding import store
from fusegen.resolve import resolve_image
from fusegen.tools.bench import pytorch
from fusegen.tools.bench.measure import bench
from fusegen.tools.bench.unfused import unfused_path
from fusegen.tools.cases import Case
from tests.cli.helpers import CASES, fusegen
from tests.prerequisites import require_module
from tests.reference.helpers import require_libraries
from tests.runtime.helpers import POSE, run_cuda_on_the_host, small, subject
from tests.tools.verify.helpers import spoil

QUICK = "--sizes", "64x48", "--batch-sizes", "1", "--samples", "2"
CONFIGS = [
    "mmpretrain/configs/swin-tiny.py",
    "mmdetection/configs/rtmdet-s.py",
    "mmocr/configs/crnn.py",
    "mmpose/configs/rtmpose-m.py",
]


def test_the_sweeps_figures_come_from_its_samples():
    sweep = "--sizes", "64x48,32x24", "--batch-sizes", "1,3", "--format", "NV12", "--threads", 2
    report = fusegen("bench", POSE, *sweep, "--samples", 3, "--json").json
    rows = report["results"]
    assert [(row["width"], row["batch_size"]) for row in rows] == [
        (64, 1),
        (64, 3),
        (32, 1),
        (32, 3),
    ]
    assert "2 threads" in report["kernel"]
    for row in rows:
        seconds, unfused = (
            statistics.median(row[k]["samples_seconds"]) for k in ("fused", "unfused")
        )
        assert len(row["fused"]["samples_seconds"]) == 3
        assert 0 < row["bytes"] / row["batch_size"] - 4 * 3 * 256 * 192 <= 64 * 72
        assert row["images_per_second"] == pytest.approx(row["batch_size"] / seconds)
        assert row["gigabytes_per_second"] == pytest.approx(row["bytes"] / seconds / 1e9)
        assert row["gigaflops"] == pytest.approx(row["operations"] / seconds / 1e9)
        assert row["speedup"] == pytest.approx(unfused / seconds)


def test_the_heading_names_the_unfused_path(monkeypatch):
    require_libraries()
    assert "Unfused  OpenCV" in fusegen("bench", POSE, *QUICK).stdout
    monkeypatch.setitem(sys.modules, "cv2", None)
    assert "Unfused  the NumPy reference" in fusegen("bench", POSE, *QUICK).stdout


def test_a_wrong_kernel_gets_no_figures(monkeypatch):
    spoil(monkeypatch, Kernel, "batch")
    result = fusegen("bench", POSE, *QUICK, status=4)
    assert result.stdout == "" and "1 of 147,456 values differ" in result.stderr


@pytest.mark.parametrize(
    ("options", "status", "words"),
    [
        (["--batch-sizes", "1,0"], 2, "--batch-sizes"),
        (["--batch-sizes", "1,,2"], 2, "--batch-sizes"),
        (["--sizes", "64"], 2, "a width and a height"),
        (["--sizes", "63x48", "--format", "nv21"], 1, "even width"),
        (["--batch-sizes", "1000000"], 1, "GiB"),
    ],
)
def test_bad_options_are_refused(options, status, words):
    assert words in fusegen("bench", POSE, *options, status=status).stderr


@pytest.mark.parametrize("config", CONFIGS)
@pytest.mark.parametrize("encoding", [{}, {"layout": "NHWC"}, {"dtype": "int8", "scale": 0.05}])
def test_the_unfused_path_does_the_same_job(config, encoding):
    require_libraries()
    program = encode(resolve_image(CASES / config).pipeline, **encoding)
    case = Case(Size(120, 80), PixelFormat.NV12, (10, 5, 70, 60))
    wanted = store(program, reference.run(program.pipeline, case.image(), case.format, case.box))
    out = np.zeros_like(wanted)
    with unfused_path(program) as (_, chain_for):
        chain_for(case)([case.image()], out)
    # It keeps IPP on, as its users do, so it may be a level away.
    np.testing.assert_allclose(out, wanted, atol=1 if "scale" in encoding else 0.02)


@pytest.mark.parametrize("config", CONFIGS)
@pytest.mark.parametrize("format", PixelFormat)
def test_the_pytorch_chain_does_the_same_job(config, format):
    torch = require_module("torch")
    program = encode(resolve_image(CASES / config).pipeline)
    case = Case(Size(120, 80), format, (30, 20, 70, 60))
    wanted = reference.run(program.pipeline, case.image(), format, case.box)
    batch = torch.from_numpy(np.stack([case.image()] * 2))
    found = pytorch.chain(torch, program, case, "cpu")(batch).numpy()
    assert found.shape == (2, *wanted.shape)
    assert abs(found - wanted).mean() < 0.1 * wanted.std()


def test_cuda_is_timed_in_graphs_beside_a_copy(monkeypatch):
    run_cuda_on_the_host(monkeypatch)
    inputs = {"sizes": [Size(40, 30)], "batch_sizes": [2], "format": "nv12"}
    (report,) = bench(subject(small(), **inputs), "cuda", Timer(3)).report()["results"]
    for name in "fused", "with_upload", "copy":
        assert report[name]["calls_per_sample"] == 20
        assert len(report[name]["samples_seconds"]) == 3

"""The commands on tiles, patches, clips, bfloat16, grays and flips."""

import math
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings, strategies as st

from benchmarks.workloads import MODELS
from fusegen import Kernel, Timer
from fusegen.ir.encoding import encode
from fusegen.ir.formula import FRAMES, formula
from fusegen.ir.geometry import Size
from fusegen.ir.pipeline import Requirement
from fusegen.options import Options
from fusegen.outputs import OutputFolder
from fusegen.reference import opencv_pillow
from fusegen.reference.encoding import store
from fusegen.resolve import resolve_image
from fusegen.tools.bench import pytorch
from fusegen.tools.bench.measure import bench
from fusegen.tools.bench.unfused import unfused_path
from fusegen.tools.bfloat16 import values_of
from fusegen.tools.cases import Case
from fusegen.tools.counts import count
from fusegen.tools.explain import picture
from fusegen.tools.explain.samples import Sample
from fusegen.tools.explain.steps import as_fed, plan
from fusegen.tools.items import Items, frames_for
from fusegen.tools.subject import BUILD_LINES
from fusegen.tools.verify.references import in_numpy
from fusegen.tools.verify.run import verify
from tests.cli.helpers import fusegen
from tests.kernels import views
from tests.kernels.programs import PROGRAMS
from tests.prerequisites import require, require_module
from tests.reference.helpers import require_libraries
from tests.runtime.helpers import POSE, run_cuda_on_the_host, small, subject
from tests.runtime.test_items import CLIPS, TILES
from tests.runtime.test_windows import config  # noqa: F401
from tests.tools.verify.helpers import spoil

QUICK = "--sizes", "64x20", "--samples", 2, "--json"
SMALL = {"sizes": [Size(66, 20), Size(30, 30), Size(20, 30)]}


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    folder = tmp_path_factory.mktemp("saved")
    for name, pipeline in {"tiles": TILES, "clips": CLIPS}.items():
        Kernel(encode(pipeline)).save(folder / f"{name}.fusegen")
    return folder


def test_tiles_are_verified_with_their_counts_and_refusals(saved):
    report = fusegen("verify", saved / "tiles.fusegen", "--count", 7, "--json").json
    assert report["passed"] and report["batches"] == 1 and report["others"] == ["measures"]
    assert any("upright" in case["reason"] for case in report["refused"])


def test_clips_of_several_lengths_are_compared_with_the_libraries(saved):
    require_libraries()
    options = "--count", 6, "--reference", "libraries", "--json"
    report = fusegen("verify", saved / "clips.fusegen", *options).json
    assert report["passed"] and report["batches"] == 1
    assert {case["frames"] for case in report["compared"]} >= {1, 2, 3}


def test_a_wrong_bit_or_count_fails_the_run(saved, monkeypatch):
    monkeypatch.setattr(Kernel, "measures", lambda *_, **__: {"items": 1, "tokens": 17})
    error = fusegen("verify", saved / "tiles.fusegen", "--count", 1, status=4).stderr
    assert "in measures, 1 of 2 values differ; at [0, 1] the kernel gives 17" in error
    spoil(monkeypatch, Kernel, "batch")
    error = fusegen("verify", saved / "clips.fusegen", "--count", 1, status=4).stderr
    assert "on 1x1 BGR, 2 frames: 1 of 192 values differ" in error


def test_the_length_of_a_clip_is_one_that_the_model_takes(saved):
    exactly = Requirement(formula(40), FRAMES, ""), Requirement(FRAMES, formula(40), "")
    assert [frames_for(p) for p in (TILES, CLIPS, replace(CLIPS, requirements=exactly))] == [
        1,
        9,
        40,
    ]
    assert "at most 9" in fusegen("cost", saved / "clips.fusegen", "--frames", 10, status=1).stderr
    assert "not clips" in fusegen("cost", POSE, "--frames", 2, status=1).stderr


@pytest.mark.parametrize(
    "program", [encode(TILES), encode(CLIPS, "bfloat16")], ids=["tiles", "clips"]
)
def test_they_are_checked_and_timed_on_cudas_stand_in(program, monkeypatch):
    run_cuda_on_the_host(monkeypatch)
    assert verify(subject(program, count=3), "cuda").passed
    timed = subject(program, sizes=[Size(40, 20)], batch_sizes=[2])
    assert bench(timed, "cuda", Timer(2)).results[0].timings["with_upload"].samples


def test_bench_counts_whole_images_and_clips(saved):
    rows = fusegen("bench", saved / "tiles.fusegen", *QUICK).json["results"]
    assert [row["shape"] for row in rows] == [[1, 3, 3, 8, 8], [8, 3, 3, 8, 8]]
    (row,) = fusegen("bench", saved / "clips.fusegen", *QUICK, "--frames", 3).json["results"]
    assert (row["frames"], row["shape"]) == (3, [4, 96]) and row["clips_per_second"] > 0


def test_bfloat16_needs_no_torch_and_shows_values(monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    tool = subject(small(dtype="bfloat16"), **SMALL, batch_sizes=[1])
    assert verify(tool).passed
    assert "bfloat16 rounded in NumPy" in bench(tool, "cpu", Timer(1)).unfused
    trial = next(tool.trials(tool.given_cases(), tool.reference()))
    exact = in_numpy(small()).run(trial.cases).stored
    np.testing.assert_allclose(trial.expected, exact, rtol=2**-8)


def test_a_harness_checks_clips_in_bfloat16(tmp_path):
    tool = subject(encode(CLIPS, "bfloat16"), sizes=[Size(20, 10)])
    cases = [Case(Size(20, 10), seed=frames, frames=frames) for frames in (1, 9, 10)]
    trials = list(tool.trials(cases, tool.reference()))[:-1]
    OutputFolder(tmp_path).update(tool.harness(tool.reference(), trials, tool.workloads([1, 8])))
    require("c++")
    subprocess.run([*BUILD_LINES["cpu"].split(), "-O0"], cwd=tmp_path, check=True)
    output = subprocess.check_output([tmp_path / "harness"], text=True)
    assert "on 3 inputs, and refuse the 1 " in output and "clips/s" in output


def assert_peers_do_the_same_job(program, case, tolerance):
    torch = require_module("torch")
    require_libraries()
    stored = in_numpy(program).run([case]).stored
    frames = [frame.image() for frame in case.clip()]
    out = store(program, np.zeros(stored.shape, np.float32))
    with unfused_path(program) as (_, chain_for):
        chain_for(case)(frames, out)
    wanted = values_of(program, stored).astype(float)
    np.testing.assert_allclose(values_of(program, out), wanted, atol=tolerance, rtol=2**-7)
    found = pytorch.chain(torch, program, case, "cpu")(torch.from_numpy(np.stack(frames * 2)))
    assert found.shape == (2 * len(wanted), *wanted.shape[1:])
    assert abs(found[len(wanted) :].float().numpy() - wanted).mean() <= 0.1 * abs(wanted).mean()


@pytest.mark.parametrize("name", views.VIEWED)
@settings(max_examples=15, deadline=None)
@given(layout=views.cases(), frames=st.integers(1, 4))
def test_the_unfused_paths_store_items_as_the_view_says(name, layout, frames):
    program = views.VIEWED[name](layout)
    case = Case(Size(31, 17), frames=frames if program.pipeline.takes_clips else 1)
    assert_peers_do_the_same_job(program, case, 1.01 if name in ("scattered", "roomy") else 0.02)
    values = in_numpy(program).run([case]).stored.size
    assert math.prod(Items(program.pipeline, case.size, None, case.frames).shape) == values


@pytest.mark.parametrize("name", ["flipped", "grays", "torch_bicubic", "aliased"])
def test_the_unfused_paths_flip_mix_and_resize_as_torch(name):
    tolerance = {"flipped": 0.02, "grays": 0.005}.get(name, 1e-6)
    assert_peers_do_the_same_job(PROGRAMS[name]((20, 12), 5), Case(Size(31, 17)), tolerance)


def test_shared_steps_count_once_and_the_others_for_each_item():
    load, resize, _, normalize, store = count(encode(TILES), (96, 32)).steps
    assert [step.count for step in (load, resize, normalize, store)] == [1, 1, 3, 3]
    whole = replace(TILES, steps=TILES.steps[:1], view=None, count=None)
    assert resize == count(encode(whole), (96, 32)).steps[1]
    assert normalize.fused.operations == 2 * 3 * 192 and store.fused.written == 4 * 3 * 192


def test_tiles_share_a_resize_that_their_thumbnail_does_not(monkeypatch):
    require_libraries()
    program = encode(resolve_image(MODELS / "llava-next", Options(backend="pillow")).pipeline)
    steps = {step.name: step.count for step in count(program, (128, 72)).steps}
    assert (steps["Resize"], steps["Store"]) == (2, 3)
    resizes, resize = [], opencv_pillow.OPERATIONS.resize
    counting = replace(
        opencv_pillow.OPERATIONS, resize=lambda *given: resizes.append(given) or resize(*given)
    )
    monkeypatch.setattr(opencv_pillow, "OPERATIONS", counting)
    assert_peers_do_the_same_job(program, Case(Size(128, 72)), 1e-6)
    assert len(resizes) == 2


def test_windows_and_the_whole_tensor_are_both_verified(config, monkeypatch):  # noqa: F811
    job = resolve_image(config)
    result = verify(subject(job.program, count=3))
    assert result.passed and result.batches and list(result.others) == ["the whole tensor"]
    assert "into 8 items" in str(plan(as_fed(job.pipeline), Sample(Size(90, 50)), "float32"))
    spoil(monkeypatch, Kernel, "batch")
    assert not verify(subject(job.program, count=1)).passed


def test_a_clip_counts_each_frame_and_writes_the_repeated_one(saved):
    one, three = (count(encode(CLIPS), (20, 10), frames=n).fused for n in (1, 3))
    assert (three.read, three.operations) == (3 * one.read, 3 * one.operations)
    assert three.written == 4 * 4 * 96
    assert "9 of 8x4" in fusegen("cost", saved / "clips.fusegen").stdout


def test_a_gray_step_leaves_one_channel_to_count_and_to_name():
    program = PROGRAMS["grays"]((0, 0), 0)
    *_, pad, gray, _ = count(program, (8, 4)).steps
    assert gray.unfused.read == pad.unfused.written == 3 * gray.unfused.written == 10 * 5 * 12
    assert plan(program.pipeline, Sample(Size(8, 4)), "float32")[-1].words.endswith("gray")


def test_the_plan_says_how_many_items_there_are_and_how_they_lie(saved):
    def words(name):
        rows = fusegen("explain", saved / name, "--size", "96x32", "--json").json["plan"]
        return {row["step"]: row["words"] for row in rows}

    assert words("tiles.fusegen")["split"].startswith("into 3 items of 8x8")
    assert "[3, 3, 8, 8], BGR, ordered by item, channel, y, x" in words("tiles.fusegen")["store"]
    assert "9 frames" in words("clips.fusegen")["load"]
    assert "group, patch x, channel, frame (2), y, x (4)" in words("clips.fusegen")["store"]


def test_the_picture_outlines_each_tile_in_the_source():
    cv2 = require_module("cv2")
    sample = Sample(Size(96, 32), photo=np.zeros((32, 96, 3), np.uint8))
    drawn = cv2.imdecode(np.frombuffer(picture.draw({"eval": TILES}, sample), np.uint8), 1)
    # The source is 800 pixels wide, after a margin of 12.
    lines = np.flatnonzero(drawn[60, 12:812].any(axis=1))
    assert {round(x / 800 * 3, 1) for x in lines} == {0, 1, 2, 3}

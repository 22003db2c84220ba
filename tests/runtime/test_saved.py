"""Saved kernels: .fusegen files."""

import json
import os
import pickle
import random
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest

import fusegen
from fusegen import InputError, SourceError, ToolError
from fusegen.lidar import reference
from fusegen.runtime import processor
from tests.cli.helpers import fusegen as run
from tests.lidar.helpers import CONFIGS, STREET
from tests.reference.helpers import noise
from tests.runtime.gpu import ByInterface
from tests.runtime.helpers import DETECTOR, POSE, assert_same, expected, run_cuda_on_the_host

IMAGE = noise(50, 30)
WITH_NUMPY_ALONE = """
import pickle, sys
class Refuse:
    def find_spec(name, *_):
        if name.partition(".")[0] not in {"numpy", "fusegen", *sys.stdlib_module_names}:
            raise ModuleNotFoundError(name, name=name)
sys.meta_path.insert(0, Refuse)
import fusegen, numpy as np
kernel, voxelize = (pickle.loads(pickle.dumps(fusegen.load(path))) for path in sys.argv[1:3])
results = kernel(np.load("image.npy")), kernel.metainfo(50, 30), voxelize(sys.argv[3])
pickle.dump(results, sys.stdout.buffer)
for needs_more in lambda: fusegen.load(sys.argv[4]), lambda: kernel.save("copy.fusegen"):
    try:
        needs_more()
        sys.exit("it needed no dependency")
    except fusegen.ToolError as error:
        assert "without --no-deps" in str(error), error
"""


@pytest.fixture
def path(kernel, tmp_path):
    kernel.save(tmp_path / "small.fusegen")
    return tmp_path / "small.fusegen"


@pytest.fixture
def no_tools(tmp_path, monkeypatch):
    def remove():
        monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "empty"))
        monkeypatch.setenv("FUSEGEN_NO_COMPILE", "1")

    return remove


def rewrite(path, library=None, **changes):
    with zipfile.ZipFile(path) as file:
        manifest, own = json.loads(file.read("fusegen.json")), file.read("cpu.so")
    with zipfile.ZipFile(path, "w") as file:
        file.writestr("fusegen.json", json.dumps(manifest | changes))
        file.writestr("cpu.so", library or own)


def test_saved_kernels_run_and_pickle_with_numpy_alone(pose, tmp_path):
    voxelize = fusegen.load(CONFIGS / "second.py")
    pose.save(tmp_path / "new/pose.fusegen")
    voxelize.save(str(tmp_path / "second.FUSEGEN"))
    np.save(tmp_path / "image.npy", IMAGE)
    command = [sys.executable, "-c", WITH_NUMPY_ALONE, "new/pose.fusegen", "second.FUSEGEN", STREET]
    bare = {"PATH": "", "HOME": "home", "PYTHONPATH": str(Path(fusegen.__file__).parents[1])}
    output = subprocess.check_output([*command, POSE], cwd=tmp_path, env=bare)
    tensor, metainfo, voxels = pickle.loads(output)
    assert_same(tensor, pose(IMAGE))
    np.testing.assert_equal(metainfo, pose.metainfo(50, 30))
    assert reference.difference(voxels, voxelize(STREET)) is None
    assert not (tmp_path / "home").exists()


def test_a_loaded_kernel_keeps_its_program_and_saves_the_same_file(kernel, path, no_tools):
    no_tools()
    loaded, content = fusegen.load(path, threads=2, portable=True), path.read_bytes()
    path.unlink()
    assert (loaded.program, loaded.instruction_set) == (kernel.program, "portable")
    assert_same(loaded(IMAGE), expected(kernel, IMAGE))
    with pytest.raises(InputError, match="rounds to zero"):
        loaded(noise(500, 1))
    loaded.save(path)
    assert path.read_bytes() == content


def test_a_file_that_is_replaced_gives_the_new_kernel(kernel, pose, path):
    first = fusegen.load(path)
    pose.save(path)
    assert_same(fusegen.load(path)(IMAGE), pose(IMAGE))
    assert_same(first(IMAGE), kernel(IMAGE))


def test_it_can_hold_the_cuda_kernel(kernel, path, monkeypatch, no_tools):
    without = fusegen.load(path)
    run_cuda_on_the_host(monkeypatch)
    kernel.save(path, cuda=True)
    no_tools()
    assert_same(fusegen.load(path)(ByInterface(IMAGE)).numpy(), expected(kernel, IMAGE))
    for action in lambda: without(ByInterface(IMAGE)), lambda: without.save(path, cuda=True):
        with pytest.raises(ToolError, match=r"small\.fusegen: this file has no CUDA kernel"):
            action()


def test_damage_anywhere_is_refused_or_harmless(kernel, path):
    whole, rng, refused = path.read_bytes(), random.Random(0), 0
    places = [*range(60), *range(-150, 0), *rng.sample(range(len(whole)), 60)]
    flipped = [bytearray(whole) for _ in places]
    for content, place in zip(flipped, places, strict=True):
        content[place] ^= 1 << rng.randrange(8)
    for content in *flipped, whole[:-1], whole[: len(whole) // 2], b"", b"model = dict()\n":
        path.write_bytes(content)
        try:
            assert_same(fusegen.load(path)(IMAGE), kernel(IMAGE))
        except SourceError as error:
            refused += 1
            assert str(error).startswith(f"{path}: this is damaged, or not a saved kernel")
    assert refused > 100


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="this system has no named pipes")
def test_a_pipe_is_refused(tmp_path):
    os.mkfifo(tmp_path / "pipe.fusegen")
    with pytest.raises(SourceError, match="regular file"):
        fusegen.load(tmp_path / "pipe.fusegen")


def test_another_compression_is_refused(path):
    with zipfile.ZipFile(path) as file:
        members = {name: file.read(name) for name in file.namelist()}
    with zipfile.ZipFile(path, "w", zipfile.ZIP_LZMA) as file:
        for name, content in members.items():
            file.writestr(name, content)
    with pytest.raises(SourceError, match="damaged"):
        fusegen.load(path)


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"version": 2}, "format 2 needs a newer fusegen"),
        ({"version": "one"}, "damaged"),
        ({"platform": "win32-ARM64"}, "native code for win32-ARM64, and this machine is"),
        ({"interface": "0"}, "does not suit this release"),
        ({"libraries": {"cuda": ""}}, "damaged"),
        ({"program": {"version": 1}}, "damaged"),
        ({"library": b"no library"}, "its library does not load"),
        ({"library": b"fusegen-needs: native=0\0"}, "on another processor"),
        ({"library": b"fusegen-needs: avx2\0"}, "needs avx2, which this processor lacks"),
    ],
)
def test_a_foreign_file_is_refused(path, monkeypatch, changes, words):
    monkeypatch.setattr(processor, "_numpy_features", lambda: {"AVX2": False})
    rewrite(path, **changes)
    with pytest.raises(fusegen.FusegenError, match=rf"small\.fusegen: .*{words}"):
        fusegen.load(path)


def test_wrong_paths_and_options_are_named(kernel, path):
    with pytest.raises(InputError, match="give `dtype` when you save it"):
        fusegen.load(path, dtype="float16")
    with pytest.raises(SourceError, match=r"absent\.fusegen: cannot read"):
        fusegen.load("absent.fusegen")
    with pytest.raises(InputError, match=r"ends in \.fusegen"):
        kernel.save(path.with_suffix(".py"))
    with pytest.raises(fusegen.OutputError, match="cannot write"):
        kernel.save(path / "inside.fusegen")


def test_build_writes_and_checks_a_saved_kernel(pose, tmp_path, no_tools):
    path = tmp_path / "pose.fusegen"
    run("build", POSE, "-o", path, "--check", status=4)
    assert not path.exists()
    for outcome in "1 file written", "1 file unchanged":
        assert outcome in run("build", POSE, "-o", path).stdout
    no_tools()
    assert_same(fusegen.load(path)(IMAGE), pose(IMAGE))
    run("build", POSE, "-o", path, "--check")
    for other in (DETECTOR,), (POSE, "--dtype", "float16"), (POSE, "--device", "both"):
        run("build", *other, "-o", path, "--check", status=4)
    assert "no C functions" in run("build", POSE, "-o", path, "--name", "pose", status=2).stderr
    assert (
        "CPU only"
        in run("build", CONFIGS / "second.py", "-o", path, "--device", "cuda", status=1).stderr
    )


@pytest.mark.parametrize("command", ["build", "extract", "explain", "verify", "bench", "cost"])
def test_no_command_takes_a_saved_kernel_for_a_config(command, tmp_path):
    output = ("-o", tmp_path) if command in ("build", "extract") else ()
    error = run(command, "pose.fusegen", *output, status=1).stderr
    assert "pose.fusegen: only fusegen.load takes a saved kernel" in error

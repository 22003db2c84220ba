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
from fusegen.runtime.native import STRUCTS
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
    monkeypatch.setenv("CUDACXX", "no-such-compiler")
    with pytest.raises(ToolError, match=r"small\.fusegen: this file has no CUDA kernel.*forbids"):
        without(ByInterface(IMAGE))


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
        ({"version": 3}, "format 3 needs a newer fusegen"),
        ({"version": "one"}, "damaged"),
        ({"libraries": {"cuda": ""}}, "damaged"),
        ({"program": {"version": 1}}, "damaged"),
        ({"structs": {"image": 0}}, "damaged"),
        ({"numbers": None}, "damaged"),
    ],
)
def test_a_foreign_file_is_refused(path, changes, words):
    rewrite(path, **changes)
    with pytest.raises(SourceError, match=rf"small\.fusegen: .*{words}"):
        fusegen.load(path)


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"platform": "win32-ARM64"}, "code for win32-ARM64, and this machine is"),
        ({"version": 1, "interface": "0"}, "not that of any release"),
        ({"library": b"no library"}, "its binary does not load"),
        ({"library": b"fusegen-needs: native=0\0"}, "on another processor"),
        ({"library": b"fusegen-needs: avx2\0"}, "needs avx2, which this processor lacks"),
    ],
)
def test_a_library_that_cannot_serve_is_compiled(
    kernel, path, monkeypatch, no_tools, changes, words
):
    monkeypatch.setattr(processor, "_numpy_features", lambda: {"AVX2": False})
    whole = path.read_bytes()
    rewrite(path, **changes)
    loaded = fusegen.load(path)
    assert_same(loaded(IMAGE), kernel(IMAGE))
    loaded.save(path.with_stem("here"))
    assert path.with_stem("here").read_bytes() == whole
    no_tools()
    with pytest.raises(fusegen.FusegenError, match=rf"small\.fusegen: .*{words}.*forbids"):
        fusegen.load(path)


def test_input_that_needs_a_newer_field_compiles_the_program(kernel, path):
    """This file claims a fusegen_image that ends before the box, so its library never runs."""
    rewrite(path, structs={name: 44 if name == "image" else s.size for name, s in STRUCTS.items()})
    box = 3, 4, 30, 20
    assert_same(fusegen.load(path)(IMAGE, box=box), kernel(IMAGE, box=box))


def test_the_library_reads_the_numbers_of_its_file(kernel, path):
    with zipfile.ZipFile(path) as file:
        numbers = np.frombuffer(bytes.fromhex(json.loads(file.read("fusegen.json"))["numbers"]))
    mean = next(step.mean for step in kernel.program.pipeline.steps if hasattr(step, "mean"))
    rewrite(path, numbers=np.where(numbers == mean[0], 0.5, numbers).tobytes().hex())
    assert (fusegen.load(path)(IMAGE)[0] != kernel(IMAGE)[0]).any()


def test_a_pickle_names_no_class_of_the_ir(kernel):
    assert b"fusegen.ir" not in pickle.dumps(kernel)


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


def test_the_commands_take_a_saved_kernel(kernel, path, tmp_path, no_tools):
    run("build", path, "-o", tmp_path / "again.fusegen")
    assert (tmp_path / "again.fusegen").read_bytes() == path.read_bytes()
    fusegen.load(CONFIGS / "second.py").save(cloud := tmp_path / "second.fusegen")
    layers = [
        run("cost", each, "--points", STREET, "--json").json["layers"]
        for each in (cloud, CONFIGS / "second.py")
    ]
    no_tools()
    for file, options in (path, ("--sizes", "64x48")), (cloud, ("--points", STREET)):
        assert "as saved" in run("explain", file).stdout
        run("verify", file, "--count", 2)
        run("bench", file, *options, "--samples", 1)
        run("build", file, "-o", tmp_path / "sources")
        assert (tmp_path / f"sources/{file.stem}.h").exists()
    assert layers[0] == layers[1] != []
    assert run("cost", path, "--json").json["preprocessing"]
    assert "runs no saved kernel" in run("extract", path, "--dry-run", status=1).stderr

import os
import platform
import subprocess
import sys
from dataclasses import replace

import pytest

import fusegen
from fusegen import ToolError
from fusegen.ir.formula import formula
from fusegen.ir.pipeline import Filter, Flip, Resize, Scale
from fusegen.ir.sizes import fixed
from fusegen.runtime import compiler, file_cache, processor
from fusegen.runtime.file_cache import FileCache
from tests.prerequisites import require
from tests.reference.helpers import noise
from tests.runtime.helpers import assert_same, expected, small

SOURCE = 'extern "C" __attribute__((visibility("default"))) int answer() { return 42; }'
LOAD = f"from fusegen.runtime.compiler import *; print(load_binary({SOURCE!r}).answer())"


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.delenv("CXX", raising=False)
    return tmp_path / "cache/fusegen/kernels"


def load_in_processes(count=1):
    command = [sys.executable, "-c", LOAD]
    processes = [subprocess.Popen(command, stdout=subprocess.PIPE) for _ in range(count)]
    assert [process.communicate()[0].strip() for process in processes] == [b"42"] * count


def test_pipelines_that_differ_in_numbers_share_a_library(kernel, monkeypatch):
    monkeypatch.setattr(compiler, "run_compiler", lambda _: pytest.fail("it compiled again"))
    other, image = fusegen.Kernel(small((40, 30), (9.0, 9.0, 9.0))), noise(33, 22)
    assert other(image).shape != kernel(image).shape
    for each in kernel, other:
        assert_same(each(image), expected(each, image))


def test_concurrent_first_loads_compile_once(cache, tmp_path, monkeypatch):
    log, script = tmp_path / "log", tmp_path / "compiler.sh"
    script.write_text(f'echo run >> "{log}"; sleep 0.5; exec "{require("c++")}" "$@"')
    monkeypatch.setenv("CXX", f'sh "{script}"')
    load_in_processes(3)
    assert log.read_text() == "run\n"


@pytest.mark.parametrize("suffix", [".so", ".sha256"])
def test_a_damaged_cache_is_rebuilt(cache, suffix):
    load_in_processes()
    (path,) = cache.glob(f"*{suffix}")
    whole = path.read_bytes()
    path.write_bytes(whole[: len(whole) // 2])
    load_in_processes()
    assert len(path.read_bytes()) == len(whole)


def test_a_second_pipeline_compiles_only_what_is_its_own(kernel, monkeypatch):
    """Its resizes also come back to equal sizes, where each filter must keep its own tables."""
    pipeline, compiled = kernel.program.pipeline, []
    filters = Filter.PILLOW_BICUBIC, Filter.PILLOW_BOX, Filter.TORCH_BILINEAR, Filter.TORCH_BICUBIC
    there = (Resize(fixed(11, 7), each) for each in filters)
    steps = [step for each in there for step in (Resize(fixed(19, 30), Filter.BILINEAR), each)]
    steps += Resize(fixed(5, 5), Filter.NEAREST), Scale(0.5, in_float64=True), Flip(formula(1))
    program = replace(kernel.program, pipeline=replace(pipeline, steps=tuple(steps)))
    run = compiler.run_compiler
    monkeypatch.setattr(compiler, "run_compiler", lambda c: (compiled.append("-c" in c), run(c)))
    monkeypatch.setattr(FileCache, "put", lambda *_: None)
    other, image = fusegen.Kernel(program), noise(33, 22)
    assert compiled == [True, False]
    assert_same(other(image), expected(other, image))


def test_the_cache_may_be_deleted_during_a_compile(cache, tmp_path, monkeypatch):
    (tmp_path / "cxx.sh").write_text(f'rm -r "{tmp_path}/cache"; exec c++ "$@"')
    monkeypatch.setenv("CXX", f'sh "{tmp_path}/cxx.sh"')
    load_in_processes()
    assert len(list(cache.glob("*.so"))) == 1


def test_a_killed_compile_leaves_only_its_lock(cache, tmp_path, monkeypatch):
    (tmp_path / "cxx.sh").write_text(f'[ -e "{tmp_path}/spare" ] || kill -9 $PPID; exec c++ "$@"')
    monkeypatch.setenv("CXX", f'sh "{tmp_path}/cxx.sh"')
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    assert subprocess.run([sys.executable, "-c", LOAD]).returncode == -9
    assert {path.suffix for path in cache.iterdir()} <= {".lock"}
    (tmp_path / "spare").touch()
    load_in_processes()


def test_the_files_used_least_recently_make_room(tmp_path, monkeypatch):
    monkeypatch.setattr(file_cache, "MAX_BYTES", 3 * (10_000 + 4096))
    files, paths = FileCache(tmp_path), [tmp_path / f"{name}.so" for name in "abcd"]
    (tmp_path / "tmp-of-a-killed-compile").mkdir()
    for path in paths[:3]:
        files.put(path, bytes(10_000))
        for each in tmp_path.iterdir():
            os.utime(each, (0, each.stat().st_mtime - 100_000))
    assert files.get(paths[0]) == bytes(10_000)
    files.put(paths[3], bytes(10_000))
    assert sorted(path.stem for path in tmp_path.iterdir()) == [*"aaccdd"]


def test_a_cached_library_needs_no_compiler(cache, monkeypatch):
    load_in_processes()
    monkeypatch.setenv("PATH", "")
    assert compiler.load_binary(SOURCE).answer() == 42


def test_a_read_only_cache_falls_back_to_a_temporary_folder(cache, tmp_path):
    (tmp_path / "cache").write_text("a file, which stops even the superuser")
    assert compiler.load_binary(SOURCE).answer() == 42


def test_a_missing_compiler_gets_advice(cache, monkeypatch):
    monkeypatch.setenv("PATH", "")
    with pytest.raises(ToolError, match=r"install g\+\+ or clang\+\+"):
        fusegen.Kernel(small())
    monkeypatch.setenv("CXX", "no-such-compiler")
    with pytest.raises(ToolError, match="CXX names no-such-compiler"):
        fusegen.Kernel(small())


def test_a_failing_compiler_is_quoted_and_leaves_no_library(cache):
    with pytest.raises(ToolError, match=r"(?s)could not compile.*on purpose"):
        compiler.load_binary("#error on purpose")
    assert not list(cache.glob("*.so"))


def test_a_compiler_that_cannot_start_or_writes_nothing_is_an_error(cache, monkeypatch):
    monkeypatch.setenv("CXX", require("true"))
    with pytest.raises(ToolError, match="cannot compile"):
        compiler.load_binary(SOURCE)
    monkeypatch.setenv("CXX", 'c++ "-O2')
    with pytest.raises(ToolError, match="CXX"):
        compiler.load_binary(SOURCE)


@pytest.fixture
def load(cache, monkeypatch):
    """Load as a new process would, under a setting of CXX, and return the library's path."""

    def load(setting="", forbidden=""):
        compiler._load.cache_clear()
        monkeypatch.setenv("CXX", setting)
        monkeypatch.setenv("FUSEGEN_NO_COMPILE", forbidden)
        library = compiler.load_binary(SOURCE)
        assert library.answer() == 42
        return library._name

    return load


def become_another_processor(monkeypatch, **features):
    changed = processor._numpy_features() | features
    monkeypatch.setattr(processor, "_numpy_features", lambda: changed)


def test_compiling_can_be_forbidden(load, cache):
    with pytest.raises(ToolError, match="FUSEGEN_NO_COMPILE forbids"):
        load(forbidden="1")
    assert not cache.exists()
    assert load(forbidden="0") == load(forbidden="1")


def test_another_settings_library_serves_only_where_no_compiler_can(load, monkeypatch):
    built = load("c++ -DONE")
    assert load(forbidden="1") == load("no-such-compiler") == built
    with monkeypatch.context() as patch:
        patch.setenv("PATH", "")
        assert load() == built
    assert load() != built


def test_a_library_that_does_not_load_is_not_borrowed(load):
    with pytest.raises(ToolError, match="does not load"):
        load("c++ -c")
    with pytest.raises(ToolError, match="forbids"):
        load(forbidden="1")


def test_a_native_library_is_never_served_to_another_processor(load, monkeypatch):
    native = "c++ -march=native" if platform.machine() == "x86_64" else "c++ -mcpu=native"
    built = load(native)
    assert load(forbidden="1") == built
    become_another_processor(monkeypatch, SOMETHING_NEW=True)
    for setting in native, "":
        with pytest.raises(ToolError, match="forbids"):
            load(setting, forbidden="1")
    assert load(native) != built


@pytest.mark.skipif(platform.machine() != "x86_64", reason="the flag is for x86")
def test_an_extension_that_a_wrapper_turns_on_is_noticed(load, tmp_path, monkeypatch):
    (tmp_path / "cxx.sh").write_text('exec c++ -msse4.2 "$@"')
    wrapper = f'sh "{tmp_path}/cxx.sh"'
    built = load(wrapper)
    become_another_processor(monkeypatch, SOMETHING_NEW=True)
    assert load(forbidden="1") == built
    become_another_processor(monkeypatch, SSE42=False)
    with pytest.raises(ToolError, match="forbids"):
        load(wrapper, forbidden="1")
    with pytest.raises(ToolError, match="needs sse4_2, which this processor lacks; check CXX"):
        load(wrapper)

"""Kills, full disks and runs at the same time."""

import errno
import itertools
import multiprocessing
import os
import signal
import sys

import pytest
from filelock import FileLock

from fusegen.errors import OutputError
from fusegen.outputs import OutputFolder, folder, write_if_changed
from tests.outputs.trees import MANIFEST, contents, identities

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs fork and SIGKILL")

OLD = {"same": "0", "d/changed": "1", "d/stale": "2"}
NEW = {"same": "0", "d/changed": "3", "e/added": "4"}
THIRD = {"d/changed": "5", "other": "6"}


def start(function, *arguments):
    process = multiprocessing.get_context("fork").Process(target=function, args=arguments)
    process.start()
    return process


def update_until_killed(root, files, step):
    """Die just before the given step among all those that touch the disk."""
    steps = itertools.count()

    def hook(event, _):
        touches = event in ("open", "os.rename", "os.remove", "os.mkdir", "os.rmdir")
        if touches and next(steps) == step:
            os.kill(os.getpid(), signal.SIGKILL)

    sys.addaudithook(hook)
    OutputFolder(root).update(files)


@pytest.mark.parametrize("next_run", [OLD, NEW, THIRD], ids=["old", "new", "third"])
def test_the_next_run_completes_after_a_kill_at_any_step(tmp_path, next_run):
    half_done = 0
    for step in itertools.count():
        root = tmp_path / str(step)
        OutputFolder(root).update(OLD)
        process = start(update_until_killed, root, NEW, step)
        process.join()
        left = {name: text for name, text in contents(root).items() if not name.startswith(".")}
        assert all(text in (OLD.get(name), NEW.get(name)) for name, text in left.items())
        half_done += left not in (OLD, NEW)

        OutputFolder(root).update(next_run)
        assert contents(root) == next_run
        assert OutputFolder(root).compare(next_run).up_to_date
        if process.exitcode != -signal.SIGKILL:
            break
    assert process.exitcode == 0
    assert half_done


def fill_disk(patch, after):
    """Make the disk take only so many more files."""
    calls = itertools.count()

    def fsync(_):
        if next(calls) >= after:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    patch.setattr(os, "fsync", fsync)


@pytest.mark.parametrize("room", range(4))
def test_a_full_disk_changes_no_file(tmp_path, monkeypatch, room):
    OutputFolder(tmp_path).update(OLD)
    before = identities(tmp_path)
    with monkeypatch.context() as patch:
        fill_disk(patch, after=room)
        with pytest.raises(OutputError, match="No space left on device"):
            OutputFolder(tmp_path).update(NEW)
    assert identities(tmp_path) == before
    OutputFolder(tmp_path).update(NEW)
    assert contents(tmp_path) == NEW


def test_a_full_disk_leaves_a_single_file_whole(tmp_path, monkeypatch):
    (tmp_path / "file").write_text("old")
    fill_disk(monkeypatch, after=0)
    with pytest.raises(OutputError, match=r"file: .*No space left on device"):
        write_if_changed(tmp_path / "file", b"new")
    assert contents(tmp_path) == {"file": "old"}


def update_repeatedly(root, files):
    for _ in range(25):
        OutputFolder(root).update(files)


def test_runs_at_once_leave_the_output_of_one_of_them(tmp_path):
    processes = [start(update_repeatedly, tmp_path, files) for files in (OLD, NEW, THIRD)]
    for process in processes:
        process.join()
    assert [process.exitcode for process in processes] == [0, 0, 0]
    assert contents(tmp_path) in (OLD, NEW, THIRD)
    assert OutputFolder(tmp_path).compare(contents(tmp_path)).up_to_date


def test_a_run_does_not_wait_for_ever(tmp_path, monkeypatch):
    monkeypatch.setattr(folder, "LOCK_WAIT_SECONDS", 0.05)
    with FileLock(tmp_path / folder.LOCK), pytest.raises(OutputError, match="another fusegen"):
        OutputFolder(tmp_path).update(NEW)
    assert not (tmp_path / MANIFEST).exists()

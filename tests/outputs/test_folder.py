import json
import os
import tempfile
from pathlib import Path

import pytest
from hypothesis import given, strategies as st

from fusegen.errors import OutputError
from fusegen.outputs import OutputFolder
from tests.outputs.trees import MANIFEST, contents, identities

FILES = {"cpu/a.cpp": "a\n", "cpu/lib/a.h": "h\n", "cuda/a.cu": "cu\n"}


@pytest.fixture
def out(tmp_path):
    root = tmp_path / "out"
    OutputFolder(root).update(FILES)
    return root


def test_a_second_run_touches_nothing(out):
    before = identities(out)
    changes = OutputFolder(out).update(FILES)
    assert changes.up_to_date
    assert changes.unchanged == sorted(FILES)
    assert identities(out) == before


def test_only_the_changed_file_is_rewritten(out):
    before = identities(out)
    assert OutputFolder(out).update({**FILES, "cpu/a.cpp": "b\n"}).written == ["cpu/a.cpp"]
    touched = {name for name, now in identities(out).items() if now != before[name]}
    assert touched == {"cpu/a.cpp", MANIFEST}


def test_stale_files_go_and_the_users_stay(out):
    (out / "cpu/mine.cpp").write_text("mine")
    changes = OutputFolder(out).update({"cpu/b.cpp": "b\n"})
    assert changes.removed == sorted(FILES)
    assert contents(out) == {"cpu/b.cpp": "b\n", "cpu/mine.cpp": "mine"}
    assert not (out / "cuda").exists()


def test_kept_files_are_still_ours(out):
    assert OutputFolder(out, keep=True).update({"cpu/b.cpp": "b\n"}).kept == sorted(FILES)
    assert contents(out) == {**FILES, "cpu/b.cpp": "b\n"}
    OutputFolder(out).update({})
    assert contents(out) == {}


@pytest.mark.parametrize("release", ["0.0.1", "99.0"])
def test_files_of_any_release_are_kept(out, release):
    manifest = json.loads((out / MANIFEST).read_text())
    (out / MANIFEST).write_text(json.dumps({**manifest, "fusegen": release}))
    assert OutputFolder(out, keep=True).update({"cpu/b.cpp": "b\n"}).kept == sorted(FILES)


def test_two_manifests_share_a_folder(out):
    OutputFolder(out, manifest="other.json").update({"other.h": "o\n"})
    assert OutputFolder(out).update(FILES).up_to_date
    assert (out / "other.h").exists()


def test_nothing_to_write_makes_no_folder(tmp_path):
    OutputFolder(tmp_path / "out").update({})
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("force", [False, True])
@pytest.mark.parametrize("kind", ["file", "folder", "link", "dangling link"])
def test_a_foreign_file_stops_the_whole_update(out, tmp_path, kind, force):
    (tmp_path / "precious").write_text("precious")
    {
        "file": lambda path: path.write_text("mine"),
        "folder": Path.mkdir,
        "link": lambda path: path.symlink_to(tmp_path / "precious"),
        "dangling link": lambda path: path.symlink_to(tmp_path / "absent"),
    }[kind](out / "cpu/b.cpp")
    before = identities(tmp_path)
    with pytest.raises(OutputError, match=r"did not write cpu/b\.cpp"):
        OutputFolder(out, force=force).update({"cpu/a.cpp": "new\n", "cpu/b.cpp": "b\n"})
    assert identities(tmp_path) == before


def test_an_edited_file_is_overwritten_only_by_force(out):
    (out / "cpu/a.cpp").write_text("edited")
    with pytest.raises(OutputError, match=r"edited cpu/a\.cpp.*--force"):
        OutputFolder(out).update(FILES)
    assert (out / "cpu/a.cpp").read_text() == "edited"
    OutputFolder(out, force=True).update(FILES)
    assert contents(out) == FILES


@pytest.mark.parametrize("force", [False, True])
def test_an_edited_stale_file_becomes_the_users(out, force):
    (out / "cpu/a.cpp").write_text("edited")
    assert OutputFolder(out, force=force).update({}).released == ["cpu/a.cpp"]
    assert contents(out) == {"cpu/a.cpp": "edited"}
    assert OutputFolder(out).compare({}).up_to_date


def test_a_crlf_checkout_is_up_to_date(out):
    for name in [*FILES, MANIFEST]:
        (out / name).write_bytes((out / name).read_bytes().replace(b"\n", b"\r\n"))
    assert OutputFolder(out).compare(FILES).up_to_date


def test_a_lost_manifest_is_rebuilt_from_equal_files(out):
    manifest = (out / MANIFEST).read_bytes()
    (out / MANIFEST).unlink()
    assert not OutputFolder(out).compare(FILES).up_to_date
    assert OutputFolder(out).update(FILES).written == []
    assert (out / MANIFEST).read_bytes() == manifest


def test_compare_reports_each_difference_and_writes_nothing(out):
    (out / "cpu/lib/a.h").write_text("edited")
    before = identities(out)
    changes = OutputFolder(out).compare({"cpu/a.cpp": "new", "cpu/lib/a.h": "h\n"})
    assert (changes.written, changes.edited) == (["cpu/a.cpp"], ["cpu/lib/a.h"])
    assert changes.removed == ["cuda/a.cu"]
    assert identities(out) == before


OUTSIDE = ["../x", "/x", "a/../../x", "a\\..\\..\\x", "C:x", "", ".", "a/", "a\n", "a\0b"]


@pytest.mark.parametrize("name", OUTSIDE)
def test_no_name_leaves_the_folder(tmp_path, name):
    with pytest.raises(OutputError, match="not a plain path"):
        OutputFolder(tmp_path / "out").update({name: "x"})
    assert list(tmp_path.iterdir()) == []


def test_a_manifest_cannot_remove_a_file_outside(out, tmp_path):
    (tmp_path / "a.cpp").write_text(FILES["cpu/a.cpp"])
    (out / MANIFEST).write_text((out / MANIFEST).read_text().replace("cpu/a.cpp", "../a.cpp"))
    with pytest.raises(OutputError, match=r"never wrote the entry '\.\./a\.cpp'"):
        OutputFolder(out).update({})
    assert (tmp_path / "a.cpp").exists()


def test_a_linked_subfolder_is_not_followed_outside(out, tmp_path):
    (out / "cuda").rename(tmp_path / "elsewhere")
    (out / "cuda").symlink_to(tmp_path / "elsewhere")
    with pytest.raises(OutputError, match="leads out of the output folder"):
        OutputFolder(out).update({})
    assert (tmp_path / "elsewhere/a.cu").exists()


def test_the_folder_itself_may_be_a_link(out, tmp_path):
    (tmp_path / "link").symlink_to(out)
    OutputFolder(tmp_path / "link").update({"b": "b"})
    assert contents(out) == {"b": "b"}


def test_a_file_is_no_output_folder(tmp_path):
    (tmp_path / "file").write_text("mine")
    with pytest.raises(OutputError, match="Not a directory"):
        OutputFolder(tmp_path / "file").update(FILES)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("<<<<<<< HEAD", "not JSON"),
        ("[" * 100_000, "not JSON"),
        ("[]", "lacks its version"),
        ('{"version": 0, "fusegen": "1", "files": {}}', "lacks its version"),
        ('{"version": 1, "fusegen": "1", "files": []}', "damaged"),
        ('{"version": 2}', "needs a newer fusegen"),
    ],
    ids=lambda text: text[:20],
)
def test_a_bad_manifest_is_named_and_nothing_is_lost(out, text, message):
    (out / MANIFEST).write_text(text)
    with pytest.raises(OutputError, match=f"{MANIFEST}: .*{message}"):
        OutputFolder(out).update({})
    assert contents(out) == FILES


def test_new_files_follow_the_umask(tmp_path):
    umask = os.umask(0o027)
    try:
        OutputFolder(tmp_path).update({"a": "a"})
    finally:
        os.umask(umask)
    assert (tmp_path / "a").stat().st_mode & 0o777 == 0o640


file_sets = st.dictionaries(st.sampled_from(["a", "b", "d/a", "d/e/a"]), st.sampled_from("xyé"))


@given(st.lists(file_sets, max_size=3), file_sets.filter(bool))
def test_the_result_does_not_depend_on_history(history, last):
    with tempfile.TemporaryDirectory() as scratch:
        old, fresh = Path(scratch, "old"), Path(scratch, "fresh")
        for files in [*history, last]:
            OutputFolder(old).update(files)
        OutputFolder(fresh).update(dict(reversed(last.items())))
        assert contents(old) == last
        assert (old / MANIFEST).read_bytes() == (fresh / MANIFEST).read_bytes()

"""A cached config is used only while all that it read is unchanged."""

import os
import subprocess
import sys

import pytest

from fusegen.discover import cache
from fusegen.discover.configs.reader import ConfigReader
from fusegen.discover.sources import read_source
from fusegen.errors import SourceError
from fusegen.frontends.export import ExportOptions
from fusegen.survey import survey
from tests.discover.zoo import CLASSIFIER, codebase, metafile_text, write


@pytest.fixture(autouse=True)
def cache_home(tmp_path_factory, monkeypatch):
    folder = tmp_path_factory.mktemp("cache")
    monkeypatch.setenv("XDG_CACHE_HOME", str(folder))
    return folder


@pytest.fixture
def runs(monkeypatch):
    """The configs that were sent to a worker."""
    sent, run = [], ConfigReader.run
    monkeypatch.setattr(
        ConfigReader, "run", lambda self, path: sent.append(path) or run(self, path)
    )
    return sent


def x_of(path):
    return read_source(path).values["x"]


@pytest.mark.parametrize(
    "text",
    [
        "x = 1",
        "import copy, math\nx = copy.copy(math.floor(1.5))",
        "evaluation = dict(url='open-mmlab://a', mode='eval')\nx = 1",
        "from mmabsent.models import Net\nx = 1",
    ],
)
def test_a_self_contained_config_runs_once(tmp_path, runs, text):
    path = write(tmp_path / "a.py", text)
    assert [x_of(path), x_of(path)] == [1, 1]
    assert runs == [path]


@pytest.mark.parametrize(
    "text",
    [
        "import time\nx = time.time_ns()",
        "x = __import__('time').time_ns()",
        "from mmabsent import Net\nimport time\nx = time.time_ns()",
        "import numpy as np\nx = np.random.default_rng().random()",
    ],
)
def test_a_config_that_reaches_outside_is_never_cached(tmp_path, text):
    write(tmp_path / "base.py", text)
    path = write(tmp_path / "a.py", "_base_ = 'base.py'")
    assert x_of(path) != x_of(path)


def test_a_module_that_the_search_path_chooses_is_followed(tmp_path, monkeypatch):
    text = CLASSIFIER.replace("1, 2, 3", "stats.MEAN, 2, 3")
    root = codebase(tmp_path / "zoo", a="import stats\n" + text)
    for mean in 7, 8:
        write(tmp_path / f"{mean}/stats.py", f"MEAN = {mean}")
        monkeypatch.syspath_prepend(tmp_path / str(mean))
        assert survey([root]).models[0].transforms[2]["mean"][0] == mean


def test_a_caller_may_change_what_it_gets(tmp_path):
    path = write(tmp_path / "a.py", "x = [1]")
    x_of(path).append(2)
    assert x_of(path) == [1]


def test_a_cached_config_needs_no_worker(tmp_path):
    path = write(tmp_path / "a.py", "x = 1")
    read_source(path)
    program = (
        "import sys; from fusegen.discover.sources import read_source\n"
        "sys.executable = '/no/python'\n"
        "print(read_source(sys.argv[1]).values)"
    )
    assert subprocess.check_output([sys.executable, "-c", program, path]) == b"{'x': 1}\n"


def test_an_edit_that_keeps_size_and_time_is_noticed(tmp_path):
    base = write(tmp_path / "base.py", "x = 1")
    write(tmp_path / "middle.py", "_base_ = 'base.py'")
    path = write(tmp_path / "a.py", "_base_ = 'middle.py'")
    assert x_of(path) == 1
    before = base.stat()
    base.write_text("x = 2")
    os.utime(base, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert x_of(path) == 2


def test_a_fault_is_cached_until_it_is_fixed(tmp_path, runs):
    path = write(tmp_path / "a.py", "_base_ = ['first.py', 'late.py']")
    write(tmp_path / "first.py", "y = 1")
    for _ in range(2):
        with pytest.raises(SourceError, match=r"late\.py"):
            read_source(path)
    assert runs == [path]
    write(tmp_path / "late.py", "x = 1")
    assert x_of(path) == 1


@pytest.mark.parametrize(
    "text", ["x = '{{$SIDE:0}}'", "import os\nx = os.getenv('SIDE', '0')"], ids=["braces", "os"]
)
def test_environment_variables_count(tmp_path, monkeypatch, text):
    write(tmp_path / "base.py", text)
    path = write(tmp_path / "a.py", "_base_ = 'base.py'")
    for value in ("1", "2"):
        monkeypatch.setenv("SIDE", value)
        assert x_of(path) == value
    monkeypatch.delenv("SIDE")
    assert x_of(path) == "0"


@pytest.mark.parametrize(
    "text",
    [
        "x = open('{{fileDirname}}/side.py').read()[-1]",
        "import pathlib\nx = pathlib.Path('{{fileDirname}}/side.py').read_text()[-1]",
        "import sys\nsys.path.insert(0, '{{fileDirname}}')\nimport side\nx = str(side.x)",
    ],
    ids=["open", "pathlib", "import"],
)
def test_files_that_a_config_opens_count(tmp_path, text):
    path = write(tmp_path / "a.py", text)
    for value in "12":
        side = write(tmp_path / "side.py", f"x = {value}")
        assert x_of(path) == value
        assert read_source(path).inputs == (path, side)


@pytest.mark.parametrize("test", ["os.path.exists('flags/on')", "bool(os.listdir('flags'))"])
def test_what_a_config_finds_in_the_working_folder_counts(tmp_path, monkeypatch, test):
    path = write(tmp_path / "a.py", f"import os\nx = {test}")
    for name in ("one", "two"):
        (tmp_path / name / "flags").mkdir(parents=True)
        monkeypatch.chdir(tmp_path / name)
        assert x_of(path) is False
        write(tmp_path / name / "flags/on", "")
        assert x_of(path) is True


def test_a_module_that_appears_later_is_found(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    path = write(tmp_path / "a.py", "from late_helper import x\nx += 0")
    with pytest.raises(SourceError, match="No module named 'late_helper'"):
        read_source(path)
    write(tmp_path / "late_helper.py", "x = 1")
    assert x_of(path) == 1


def test_a_survey_follows_its_bases_and_its_options(tmp_path):
    base = write(tmp_path / "configs/base.py", CLASSIFIER)
    root = codebase(tmp_path, a="_base_ = 'base.py'")

    def normalize(**options):
        return survey([root], ExportOptions(**options)).models[0].transforms[2]

    assert [normalize()["mean"], normalize()["mean"]] == [[1, 2, 3]] * 2
    assert normalize(rknn=True)["mean"] == [0, 0, 0]
    write(base, CLASSIFIER.replace("1, 2, 3", "7, 8, 9"))
    assert normalize()["mean"] == [7, 8, 9]


def test_a_survey_survives_damage_to_every_entry(tmp_path, cache_home):
    root = codebase(tmp_path, a=CLASSIFIER)
    sound = survey([root])
    entries = list(cache_home.glob("fusegen/*/*"))
    assert {entry.parent.name for entry in entries} == {"configs", "exports", "metafiles"}
    for entry in entries:
        entry.write_bytes(entry.read_bytes().replace(b"224", b"225").replace(b'"a"', b'"b"'))
    assert survey([root]) == sound


def test_an_edited_metafile_is_read_again(tmp_path):
    root = codebase(tmp_path / "zoo", a=CLASSIFIER, b=CLASSIFIER)
    assert [model.name for model in survey([root]).models] == ["a", "b"]
    write(root / "configs/metafile.yml", metafile_text("ba"))
    assert [model.name for model in survey([root]).models] == ["b", "a"]


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: b"",
        lambda data: data[:-3],
        lambda data: data.replace(b'"x":1', b'"x":7'),
        lambda data: b"\x80\xff" * 99,
    ],
    ids=["empty", "cut", "altered", "noise"],
)
def test_a_damaged_entry_is_rebuilt(tmp_path, cache_home, damage):
    path = write(tmp_path / "a.py", "x = 1")
    read_source(path)
    (entry,) = (cache_home / "fusegen/configs").iterdir()
    sound = entry.read_bytes()
    entry.write_bytes(damage(sound))
    assert entry.read_bytes() != sound
    assert x_of(path) == 1
    assert entry.read_bytes() == sound


def test_another_version_s_entry_is_not_used(tmp_path, monkeypatch, runs):
    path = write(tmp_path / "a.py", "x = 1")
    read_source(path)
    monkeypatch.setattr(cache, "_version_of", lambda code: "newer")
    read_source(path)
    assert runs == [path, path]


def test_an_unwritable_cache_only_costs_time(tmp_path, cache_home):
    (cache_home / "fusegen").write_text("a file, where the folder should be")
    assert x_of(write(tmp_path / "a.py", "x = 1")) == 1

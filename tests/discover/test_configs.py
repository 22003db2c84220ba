"""Loading one config: the same values as mmengine's, and faults that say where they are."""

import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
from hypothesis import given, settings, strategies as st

from fusegen.discover import limits
from fusegen.discover.sources import read_source
from fusegen.errors import SourceError
from tests.discover.oracle import by_mmengine, config_class
from tests.discover.zoo import CASES, CLASSIFIER, write

READ_BASE = "from mmengine.config import read_base\nwith read_base(): from "


@pytest.mark.parametrize("path", sorted(CASES.glob("*/configs/*.py")), ids=lambda path: path.stem)
def test_cases_load_as_with_mmengine(path):
    assert read_source(path).values == by_mmengine(path)


KEYS = st.sampled_from("abc")
LEAVES = st.integers(0, 3) | st.none() | st.lists(st.integers(0, 3), max_size=2).map(tuple)
TREES = st.recursive(
    LEAVES,
    lambda trees: (
        st.dictionaries(KEYS, trees, max_size=3)
        | st.dictionaries(KEYS, trees, max_size=2).map(lambda tree: {**tree, "_delete_": True})
        | st.lists(trees, max_size=2)
    ),
    max_leaves=6,
)
EXPRESSIONS = TREES.map(repr) | st.sampled_from(
    ["{{_base_.a}}", "dict(a={{_base_.b}})", "[{{_base_.c.a}}]", "_base_.b", "dict(c=_base_.a)"]
)
EDITS = st.builds(
    str.format,
    st.sampled_from(
        [
            "",
            "C.a = {}",
            "C.update(a={})",
            "C.merge(dict(a={}))",
            "C.a.merge(dict(_delete_=True, b={}))",
            "C.pop('b'); C.setdefault('b', {}); del C.a",
            "d = C | dict(a={})",
            "d = C.copy(); d.a.b = {}",
            "d = dict(a={}); C.b = [d]; d['a'] = 9",
            "C.b = C.a; C.a.b = {}",
            "for k, v in C.items(): C[k + k] = {}",
        ]
    ),
    TREES.map(repr),
)
CHILDREN = st.tuples(EDITS, st.dictionaries(KEYS, EXPRESSIONS, max_size=3))


def assert_agrees(base, children):
    with tempfile.TemporaryDirectory() as folder:
        for number, text in enumerate([f"{base}\nc = dict(a=dict(b=1))", *children]):
            path = write(Path(folder, f"n{number}.py"), text.replace("BASE", f"n{number - 1}"))
        try:
            expected = by_mmengine(path)
        except (AttributeError, KeyError, TypeError):
            with pytest.raises(SourceError):
                read_source(path)
        else:
            assert read_source(path).values == expected


@settings(max_examples=120)
@given(TREES, TREES, st.lists(CHILDREN, min_size=1, max_size=2))
def test_inheritance_agrees_with_mmengine(a, b, children):
    texts = [
        "\n".join(
            ["_base_ = 'BASE.py'", edit.replace("C", "_base_.c")]
            + [f"{name} = {value}" for name, value in values.items()]
        )
        for edit, values in children
    ]
    assert_agrees(f"a = {a!r}\nb = {b!r}", texts)


@settings(max_examples=120)
@given(
    TREES,
    st.sampled_from(["*", "a, c", "c, Net as b"]),
    st.lists(EDITS, min_size=1, max_size=2),
)
def test_lazy_inheritance_agrees_with_mmengine(a, names, edits):
    head = (
        f"from mmengine.config import read_base\nb = 5\nwith read_base(): from .BASE import {names}"
    )
    base = f"from mmabsent.models import Net\nimport mmabsent.nn\na = [{a!r}, mmabsent.nn.ReLU]"
    tail = "\nfrom mmabsent.models import Net\ne = dict(type=Net, name=f'{Net}', c=c)"
    assert_agrees(base, [f"{head}\n{edit.replace('C', 'c')}{tail}" for edit in edits])


def test_no_config_needs_mmengine(tmp_path):
    write(tmp_path / "site/mmengine/__init__.py", "raise SystemExit('imported')")
    write(tmp_path / "sizes.py", "side = 1")
    write(tmp_path / "lazy.py", f"{READ_BASE}.sizes import *")
    text = "_base_ = 'lazy.py'\nfrom mmengine import ConfigDict\nside = ConfigDict(a=dict(b=2)).a.b"
    # A worker that has served another test may have imported the real one.
    program = (
        "import sys; from fusegen.discover.sources import read_source\n"
        "sys.path.insert(0, sys.argv[1]); print(read_source(sys.argv[2]).values['side'])"
    )
    arguments = tmp_path / "site", write(tmp_path / "a.py", text)
    assert subprocess.check_output([sys.executable, "-c", program, *arguments]) == b"2\n"


def test_variables_are_substituted(tmp_path, monkeypatch):
    monkeypatch.setenv("SIDE", "320")
    path = write(
        tmp_path / "net.py",
        """
        name = "{{ fileBasenameNoExtension }}"
        side = {{"$SIDE:224"}}
        root = "{{$NO_SUCH_ROOT:/data}}"
        """,
    )
    assert read_source(path).values == {"name": "net", "side": 320, "root": "/data"}


@pytest.mark.parametrize("suffix", [".py", ".json", ".yaml"])
def test_a_dumped_config_reads_as_its_source(tmp_path, suffix):
    source = CASES / "mmdetection/configs/atss-r50.py"
    config_class().fromfile(source).dump(tmp_path / f"dump{suffix}")
    assert read_source(tmp_path / f"dump{suffix}").values == read_source(source).values


def test_inputs_are_all_the_files_read():
    configs = CASES / "mmpretrain/configs"
    names = ["resnet50-pillow.py", "resnet50.py", "_base_/imagenet.py", "_base_/default_runtime.py"]
    assert read_source(configs / names[0]).inputs == tuple(configs / name for name in names)


def test_values_that_json_lacks_become_plain(tmp_path):
    text = """
    import numpy as np
    mean = np.array([1, 2]) * 0.5
    scales = range(2)
    names = {1: {"b", "a"}}
    with open(__import__("os").devnull) as file:
        pass
    """
    assert read_source(write(tmp_path / "a.py", text)).values == {
        "mean": [0.5, 1.0],
        "scales": [0, 1],
        "names": {"1": ["a", "b"]},
        "file": "<TextIOWrapper>",
    }


def test_custom_imports_never_run(tmp_path, monkeypatch):
    write(tmp_path / "plugin.py", f"open({str(tmp_path / 'ran')!r}, 'w')")
    monkeypatch.syspath_prepend(tmp_path)
    path = write(tmp_path / "a.py", "custom_imports = dict(imports=['plugin'])")
    assert read_source(path).values == {"custom_imports": {"imports": ["plugin"]}}
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("codec", ["utf-8-sig", "utf-16", "utf-16-be", "utf-32"])
def test_a_config_saved_on_windows(tmp_path, codec):
    folder = tmp_path / "mes modèles"
    clean = write(folder / "clean.py", CLASSIFIER)
    (folder / "sub").mkdir()
    (folder / "sub/base.py").write_bytes(CLASSIFIER.replace("\n", "\r\n").encode(codec))
    (folder / "A.PY").write_bytes("_base_ = r'sub\\base.py'\r\n# é {{x}}\r\n".encode(codec))
    assert read_source(folder / "A.PY").values == read_source(clean).values


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("x = 1\ny = 1 / 0", "a.py: line 2: ZeroDivisionError"),
        ("x = (", "a.py: line 1: '\\(' was never closed"),
        ("x = 1\0", "a.py: (ValueError: )?source code string cannot contain null bytes"),
        ("_base_ = 'gone.py'", "its base .*gone.py: no such file"),
        ("_base_ = 'raises.py'", "a.py: its base .*raises.py: line 1: ValueError: no good"),
        ("_base_ = 'a.py'", "inherits from itself: a.py -> a.py"),
        ("_base_ = 'back.py'", "inherits from itself: a.py -> back.py -> a.py"),
        ("_base_ = ['x.py', './x.py']", "two of its bases define x"),
        ("if True:\n    _base_ = 'x.py'", "line 2: `_base_` must be set by a plain assignment"),
        ("_base_: str = 'x.py'", "line 1: `_base_` must be set"),
        ("y = _base_ = 'x.py'", "line 1: `_base_` must be set"),
        ("_base_ = []\nfor _base_ in ['x.py']: pass", "line 2: `_base_` must be set"),
        ("_base_ = 7", "`_base_` must be a path"),
        ("_base_ = 'x.txt'", "must end in .py"),
        ("_base_ = 'x.py'\nx = dict(y=1)", "_delete_=True"),
        ("x = '{{$NO_SUCH_VARIABLE:}}'", "NO_SUCH_VARIABLE"),
        ("_base_ = 'x.py'\ny = {{_base_.x.z}}", "a.py: it uses .*no `z` there"),
        ("_base_ = 'x.py'\ny = _base_.z", "line 2: .*no `z` among x"),
        (f"{READ_BASE}.gone import *", "its base .*gone.py: no such file"),
        (f"{READ_BASE}.a import *", "inherits from itself: a.py -> a.py"),
        (f"{READ_BASE}.raises import *", "its base .*raises.py: line 1: ValueError"),
        (f"{READ_BASE}.back import *", "its base .*back.py: it has `_base_`"),
        (f"{READ_BASE}.x import y", "line 2: .*x.py does not set `y`"),
        (f"{READ_BASE}. import x", "line 2: write a base as"),
        (f"{READ_BASE}x import *", "for a file, write .x"),
        (f"{READ_BASE}mmabsent.x import *", "package mmabsent; install it"),
        (f"{READ_BASE}.x import *\nfrom mm import *", "line 3: .*only for bases"),
        (f"{READ_BASE}.x import *\nfrom mm import A\nA()", "line 4: .*cannot call mm.A"),
        ("x = []\nx.append(x)", "RecursionError"),
        ("x = []\nfor _ in range(100): x = [x]", "nested more than 64 deep"),
        ("x = range(10**9)", "more than the limit of 1,000,000 values"),
        ("#" * (limits.FILE_BYTES + 1), "larger than the limit of 8 MiB"),
    ],
    ids=lambda value: value[:20],
)
def test_faults_name_the_file_and_the_cause(tmp_path, text, message):
    write(tmp_path / "raises.py", "raise ValueError('no\\n good')")
    write(tmp_path / "back.py", "_base_ = 'a.py'")
    write(tmp_path / "x.py", "x = 1")
    with pytest.raises(SourceError, match=message):
        read_source(write(tmp_path / "a.py", text))


def test_a_config_in_another_encoding_is_refused_by_line(tmp_path):
    (tmp_path / "a.py").write_bytes(b"x = 1\n# caf\xe9\n")
    with pytest.raises(SourceError, match="line 2 is not valid UTF-8"):
        read_source(tmp_path / "a.py")


def test_a_base_that_links_to_its_own_folder_ends(tmp_path):
    (tmp_path / "here").symlink_to(".")
    with pytest.raises(SourceError, match=r"symbolic links|deep"):
        read_source(write(tmp_path / "a.py", "_base_ = 'here/a.py'"))


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("", "empty"),
        ("no/such.py", "no such file or folder; check the path$"),
        ("timm/resnet50.a1_in1k", "write hf://timm/resnet50.a1_in1k"),
        (CASES / "mmocr", "no pipeline.json"),
        (CASES / "mmocr/configs/metafile.yml", "this is a metafile"),
        (CASES / "README.md", "must end in"),
        ("mmnothing::a/b.py", "neither installed nor checked out"),
    ],
)
def test_what_is_not_a_source(source, message):
    with pytest.raises(SourceError, match=message):
        read_source(source)


@pytest.fixture
def installed(tmp_path, monkeypatch):
    """An installed package that must not be imported."""
    package = tmp_path / "site/mmfake"
    write(package / "__init__.py", "raise RuntimeError('imported')")
    write(package / ".mim/configs/net/a.py", "model = dict(type='Net', head=dict(type='Head'))")
    write(package / "configs/runtime.py", "from mmfake.hooks import Timer\nhook = dict(type=Timer)")
    monkeypatch.syspath_prepend(tmp_path / "site")
    return package


def test_a_source_in_an_installed_package(installed):
    assert read_source("mmfake::net/a.py").path == installed / ".mim/configs/net/a.py"
    assert read_source("mmfake::net/a").values["model"]["type"] == "Net"
    assert "mmfake" not in sys.modules
    with pytest.raises(SourceError, match=r"there is no net/b\.py in"):
        read_source("mmfake::net/b.py")


def test_a_base_in_a_package_gives_its_outer_types_a_scope(installed, tmp_path):
    path = write(tmp_path / "work/a.py", "_base_ = 'mmfake::net/a.py'")
    model = {"type": "Net", "head": {"type": "Head"}, "_scope_": "mmfake"}
    assert read_source(path).values == {"model": model}


@pytest.mark.parametrize(
    ("folder", "sign", "text"),
    [
        ("mmdetection", "README.md", ""),
        ("renamed", "mmdet/__init__.py", ""),
        ("renamed", "configs/_base_/default_runtime.py", "default_scope = 'mmdet'"),
    ],
)
def test_a_base_in_a_sibling_checkout(tmp_path, folder, sign, text):
    path = write(tmp_path / "ocr/configs/det/a.py", "_base_ = 'mmdet::rcnn/b.py'")
    write(tmp_path / "decoy/configs/rcnn/b.py", "x = 0")
    with pytest.raises(SourceError, match="clone mmdetection there"):
        read_source(path)
    write(tmp_path / folder / sign, text)
    write(tmp_path / folder / "configs/rcnn/b.py", "x = 1")
    assert read_source(path).values == {"x": 1}


def fork(folder, value):
    write(folder / "mmfake/__init__.py", "")
    write(folder / "configs/net/a.py", f"x = {value!r}")


def test_a_fork_next_door_is_the_package_only_if_nothing_else_is(tmp_path):
    path = write(tmp_path / "mine/configs/a.py", "_base_ = 'mmfake::net/a.py'")
    fork(tmp_path / "A-paper", "a")
    assert read_source(path).values == {"x": "a"}
    fork(tmp_path / "B-paper", "b")
    with pytest.raises(SourceError, match=r"A-paper and .*B-paper could each be mmfake"):
        read_source(path)
    fork(tmp_path / "MMFake", "stock")
    assert read_source(path).values == {"x": "stock"}
    own = write(tmp_path / "B-paper/projects/p/configs/a.py", path.read_text())
    assert read_source(own).values == {"x": "b"}
    (tmp_path / "MMFake/configs/net/a.py").unlink()
    with pytest.raises(SourceError, match=r"there is no net/a\.py in .*MMFake"):
        read_source(path)


def test_the_installed_package_comes_before_a_fork(installed, tmp_path):
    fork(tmp_path / "A-paper", "a")
    assert (
        "model"
        in read_source(write(tmp_path / "mine/configs/a.py", "_base_ = 'mmfake::net/a.py'")).values
    )


def test_a_lazy_config_inside_its_package_finds_it(tmp_path):
    write(tmp_path / "mmfake/__init__.py", "")
    write(tmp_path / "mmfake/configs/base.py", "x = 1")
    text = "from mmengine.config import read_base\nwith read_base():\n"
    text += "    from mmfake.configs.base import *"
    assert read_source(write(tmp_path / "mmfake/configs/net/a.py", text)).values == {"x": 1}


def test_a_base_in_an_empty_submodule_says_so(tmp_path):
    (tmp_path / "third_party").mkdir()
    with pytest.raises(SourceError, match="third_party is empty, so try git submodule"):
        read_source(write(tmp_path / "a.py", "_base_ = 'third_party/configs/b.py'"))


def test_a_lazy_config_may_import_a_package_that_is_absent(tmp_path):
    path = write(tmp_path / "a.py", "from absent.models import Head\nhead = dict(type=Head)")
    assert read_source(path).values["head"]["type"].endswith("Head")


def test_a_relative_import_makes_a_config_lazy(tmp_path):
    path = write(tmp_path / "a.py", "from .models import Net\nmodel = dict(type=Net)")
    assert read_source(path).values == {"model": {"type": ".models.Net"}}


def test_a_lazy_import_config_imports_nothing(installed, tmp_path):
    write(tmp_path / "work/sizes.py", "\ufeffside = 224")
    path = write(
        tmp_path / "work/a.py",
        """
        from mmengine.config import read_base
        with read_base():
            from mmfake.configs.runtime import *
            from .sizes import *
        import mmfake.transforms
        from mmfake.transforms import Resize
        steps = [dict(type=Resize, scale=side), dict(type=mmfake.transforms.Pad)]
        """,
    )
    config = read_source(path)
    assert config.values == {
        "hook": {"type": "mmfake.hooks.Timer"},
        "side": 224,
        "steps": [
            {"type": "mmfake.transforms.Resize", "scale": 224},
            {"type": "mmfake.transforms.Pad"},
        ],
    }
    assert set(config.inputs) == {
        path,
        path.with_name("sizes.py"),
        installed / "configs/runtime.py",
    }


def test_a_base_with_a_needless_import_of_its_codebase(tmp_path):
    write(tmp_path / "base.py", "from mmabsent.models import build\nmodel = dict(type='Net')")
    path = write(tmp_path / "a.py", "_base_ = 'base.py'\nmodel = dict(depth=1)")
    assert read_source(path).values == {"model": {"type": "Net", "depth": 1}}

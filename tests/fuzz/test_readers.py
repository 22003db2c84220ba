"""Damaged metafiles, pipeline.json files and manifests get an answer or a FusegenError.

FUSEGEN_FUZZ_RUNS sets how long.
"""

import contextlib
import json
import os
import tempfile
from pathlib import Path

import yaml
from hypothesis import given, settings, strategies as st

from fusegen.discover.entries import list_entries
from fusegen.errors import FusegenError
from fusegen.outputs import OutputFolder
from fusegen.resolve import resolve_image
from fusegen.sdk.stamp import plan_disable, plan_enable
from tests.cli.helpers import CASES, export
from tests.sdk.pipelines import PIPELINES

fuzzing = settings(max_examples=int(os.environ.get("FUSEGEN_FUZZ_RUNS", "400")))
leaves = st.one_of(
    st.sampled_from(
        [None, True, 0, -1, 2**31, 10**400, 1e-320, 1e39, "", "..", "/", "a\0b", "\ud800"]
    ),
    st.sampled_from(["Resize", "Collect", "Pad", "img", "x" * 5000]),
    st.integers(),
    st.floats(),
    st.text(max_size=5),
)
values = st.recursive(
    leaves,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(leaves.map(str), inner, max_size=2),
    max_leaves=4,
)


def places(node):
    keys = node.keys() if isinstance(node, dict) else range(len(node) * isinstance(node, list))
    for key in keys:
        yield node, key
        if isinstance(node[key], dict | list):
            yield from places(node[key])


def damaged(data, document, dump):
    """Change some values or keys of a document, and sometimes then some of its bytes."""
    for _ in range(data.draw(st.integers(1, 2))):
        node, key = data.draw(st.sampled_from(list(places(document))))
        if isinstance(node, dict) and data.draw(st.integers(0, 3)) == 0:
            node[str(data.draw(leaves))] = node.pop(key)
        else:
            node[key] = data.draw(values)
    text = dump(document).encode(errors="surrogatepass")
    if data.draw(st.integers(0, 5)) == 0:
        at = data.draw(st.integers(0, len(text)))
        text = (
            text[:at] + data.draw(st.binary(max_size=3)) + text[at + data.draw(st.integers(0, 3)) :]
        )
    return text


@contextlib.contextmanager
def scratch():
    with tempfile.TemporaryDirectory() as folder:
        yield Path(folder)


@fuzzing
@given(st.data())
def test_metafiles(data):
    document = yaml.safe_load((CASES / "mmdetection/configs/metafile.yml").read_text())
    with scratch() as folder:
        (folder / "metafile.yml").write_bytes(damaged(data, document, yaml.safe_dump))
        try:
            entries = list_entries([folder / "metafile.yml"]).entries
        except FusegenError as error:
            assert "metafile.yml" in str(error)
        else:
            assert all(entry.path or entry.reason for entry in entries)


@fuzzing
@given(st.data(), st.sampled_from(list(PIPELINES)), st.booleans())
def test_pipelines(data, name, is_stamped):
    with scratch() as folder:
        file = (
            export(folder, [step | {"meta_keys": []} for step in PIPELINES[name]]) / "pipeline.json"
        )
        if is_stamped:
            plan_enable(folder).apply()
        file.write_bytes(before := damaged(data, json.loads(file.read_text()), json.dumps))
        with contextlib.suppress(FusegenError):
            resolve_image(folder)
        try:
            plan_enable(folder).apply()
        except FusegenError as error:
            assert error.file
            assert file.read_bytes() == before
        else:
            plan_disable(folder).apply()
            assert is_stamped or file.read_bytes() == before


@fuzzing
@given(st.data())
def test_manifests(data):
    with scratch() as folder:
        (folder / "outside").write_text("a")
        OutputFolder(folder / "out").update({"one/a.cpp": "a", "b.cpp": "b"})
        manifest = folder / "out/fusegen-manifest.json"
        manifest.write_bytes(damaged(data, json.loads(manifest.read_text()), json.dumps))
        with contextlib.suppress(FusegenError):
            OutputFolder(folder / "out").update({"b.cpp": "b", "c.cpp": "c"})
            assert (folder / "out/c.cpp").read_text() == "c"
        assert (folder / "outside").read_text() == "a"

"""A damaged file of any kind that fusegen reads gets an answer, or a FusegenError that names it.

FUSEGEN_FUZZ_RUNS sets how long.
"""

import contextlib
import copy
import io
import json
import os
import pickle
import tempfile
import zipfile
from functools import cache
from pathlib import Path

import numpy as np
import pytest
import yaml
from hypothesis import given, settings, strategies as st

from fusegen.discover.entries import list_entries
from fusegen.emit.lowering import lower_program
from fusegen.errors import FusegenError, InputError
from fusegen.frontends.libraries.transformers.classes import PROCESSORS
from fusegen.ir.geometry import output_size
from fusegen.ir.serialization import from_json, to_json
from fusegen.lidar.raw_scans import read_points
from fusegen.options import Options
from fusegen.outputs import OutputFolder
from fusegen.resolve import resolve_image
from fusegen.runtime import saved
from fusegen.sdk.stamp import plan_disable, plan_enable
from tests.cli.helpers import CASES, export
from tests.sdk.pipelines import PIPELINES

fuzzing = settings(max_examples=int(os.environ.get("FUSEGEN_FUZZ_RUNS", "200")))
briefly = settings(max_examples=int(os.environ.get("FUSEGEN_FUZZ_RUNS", "80")))
leaves = st.one_of(
    st.sampled_from(
        [None, True, 0, -1, 2**31, 10**400, 1e-320, 1e39, "", "..", "/", "a\0b", "\ud800"]
    ),
    st.sampled_from(["Resize", "Collect", "Pad", "img", "x" * 5000]),
    st.sampled_from([1, 3, 0.5, 255.0, "0x" + "f" * 5000, "1e999", "{[]}", "1st"]),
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
            plan_enable(folder, Options()).apply()
        file.write_bytes(before := damaged(data, json.loads(file.read_text()), json.dumps))
        with contextlib.suppress(FusegenError):
            resolve_image(folder)
        try:
            plan_enable(folder, Options()).apply()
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


RTMDET = CASES / "mmdetection/configs/rtmdet-s.py"
TIMM = {
    "architecture": "vit",
    "model_args": {"img_size": 96, "in_chans": 3, "strict_img_size": True, "use_naflex": False},
    "pretrained_cfg": {
        **{"input_size": [3, 64, 64], "fixed_input_size": True, "interpolation": "bilinear"},
        **{"crop_pct": 0.9, "crop_mode": "border", "mean": [0.5] * 3, "std": [0.25] * 3},
    },
}
YOLO = {
    **{"task": "detect", "head": "Detect", "stride": 32, "imgsz": [320, 480], "channels": 3},
    "args": {"dynamic": False},
}


def processor(name):
    values = {"image_processor_type": f"{name}ImageProcessor", **PROCESSORS[name].defaults}
    return json.loads(json.dumps(values))


def field(number, content):
    """One field of a protocol buffer, with its length in three bytes."""
    size = len(content)
    return bytes([number << 3 | 2, size & 127 | 128, size >> 7 & 127 | 128, size >> 14]) + content


def onnx_of(metadata):
    texts = ([str(each).encode(errors="replace") for each in pair] for pair in metadata.items())
    tensor = field(2, field(1, field(2, field(1, field(2, b"any")))))
    graph = field(7, field(11, tensor) + field(12, tensor))
    return graph + b"".join(field(14, field(1, k) + field(2, v)) for k, v in texts)


def zipped(members):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as file:
        for name, content in members.items():
            file.writestr(name, content)
    return buffer.getvalue()


def flipped(data, content):
    """Overwrite, insert or cut a few bytes."""
    for _ in range(data.draw(st.integers(1, 3))):
        at = data.draw(st.integers(0, len(content)))
        new = data.draw(st.binary(max_size=4) | st.sampled_from([b"\x0c", b"\x0e", b"\xff" * 8]))
        rest = at + data.draw(st.sampled_from([len(new), len(new), 0, 9, len(content)]))
        content = content[:at] + new + content[rest:]
    return content


def job_of(name, content, **options):
    """Return None if the file is refused by name."""
    with scratch() as folder:
        (folder / name).write_bytes(content)
        try:
            job = resolve_image(folder / name, Options(**options))
        except FusegenError as error:
            assert name in str(error)
            return None
    lower_program(job.program)
    assert from_json(type(job.pipeline), to_json(job.pipeline))
    with contextlib.suppress(InputError):
        output_size(job.pipeline, (64, 48))
    return job


@briefly
@given(st.data(), st.sampled_from(list(PROCESSORS)), st.sampled_from(["pillow", "torchvision"]))
def test_image_processors(data, name, backend):
    legacy = dict.fromkeys(["max_size", "pad_size", "use_square_size", "auto_map", "device"])
    content = damaged(data, legacy | processor(name), json.dumps)
    job_of("preprocessor_config.json", content, backend=backend)


@briefly
@given(st.data())
def test_timm_and_ultralytics(data):
    job_of("config.json", damaged(data, copy.deepcopy(TIMM), json.dumps))
    job_of("metadata.yaml", damaged(data, copy.deepcopy(YOLO), yaml.safe_dump))


@briefly
@given(st.data())
def test_onnx_files(data):
    metadata = YOLO | {data.draw(st.sampled_from(list(YOLO))): data.draw(values)}
    job_of("best.onnx", onnx_of(metadata))
    job_of("best.onnx", flipped(data, onnx_of({k: v for k, v in YOLO.items() if k != "args"})))


@pytest.mark.parametrize(
    ("name", "document"),
    [
        ("config.json", TIMM),
        ("metadata.yaml", YOLO),
        ("preprocessor_config.json", processor("CLIP") | {"use_square_size": False, "size": 99}),
        ("preprocessor_config.json", processor("Detr") | {"size": 99, "max_size": 200}),
    ],
)
def test_no_value_of_the_wrong_type_is_passed_over(name, document):
    assert job_of(name, json.dumps(document).encode())
    for node, key in list(places(document := copy.deepcopy(document))):
        if key == "architecture" or (key, document.get("max_size")) == ("default_to_square", 200):
            continue  # The library makes no use of these.
        right = node[key]
        for wrong in {"a": {"b": 1}}, [[]], 7.5 if isinstance(right, str) else "no":
            node[key] = wrong
            is_unknown_key = key in ("args", "model_args", "pretrained_cfg") and "a" in wrong
            assert is_unknown_key or not job_of(name, json.dumps(document).encode()), (key, wrong)
        node[key] = right


@briefly
@given(st.data(), st.integers(0, pickle.HIGHEST_PROTOCOL))
def test_checkpoints(data, protocol):
    text = "n = -1\nmodel = dict(type='A', b=[n, {2: (n,)}], **dict(c=inf))"
    content = pickle.dumps({"weights": [{1}, b"a", 0.5], "meta": {"cfg": text}}, protocol)
    job_of("a.pth", flipped(data, content))
    job_of("a.pth", flipped(data, zipped({"a/data.pkl": content})))
    text = flipped(data, text.encode()).decode(errors="surrogateescape")
    job_of("a.pth", pickle.dumps({"meta": {"cfg": text}}))


@cache
def stamped_with_a_config():
    with scratch() as folder:
        export(folder, PIPELINES["detector"])
        plan_enable(folder, Options(), str(RTMDET)).apply()
        return (folder / "pipeline.json").read_text()


@briefly
@given(st.data())
def test_stamps_that_hold_their_pipeline(data):
    document = json.loads(stamped_with_a_config())
    stamp = document["pipeline"]["tasks"][0]["fusegen"]
    stamp["config"] = "gone.py"
    job_of("pipeline.json", damaged(data, stamp, lambda _: json.dumps(document)))


@briefly
@given(st.data())
def test_saved_kernels(data):
    manifest = saved.Recipe(resolve_image(PIPELINES["detector"]).program, b"", {}, {}).manifest()
    members = {"fusegen.json": json.dumps(manifest), "cpu.so": b"a" * 99}
    whole = flipped(data, zipped(members))
    members["fusegen.json"] = damaged(data, manifest, json.dumps)
    with scratch() as folder:
        for content in whole, zipped(members):
            (folder / "a.fusegen").write_bytes(content)
            try:
                assert saved.read(folder / "a.fusegen").libraries["cpu"] == b"a" * 99
            except FusegenError as error:
                assert "a.fusegen" in str(error)


@briefly
@given(st.data(), st.integers(3, 8), st.integers(0, 300), st.sampled_from(["<f4", ">f4", "<f8"]))
def test_raw_scans(data, width, count, dtype):
    points = np.random.default_rng(count).normal(0, 20, (count, data.draw(st.integers(3, 8))))
    points[:: data.draw(st.integers(1, 9))] = data.draw(st.floats(width=32))
    content = flipped(data, points.astype(dtype).tobytes())
    with scratch() as folder:
        (folder / "a.bin").write_bytes(content)
        try:
            assert read_points(folder / "a.bin", width).tobytes() == content
        except InputError as error:
            assert "a.bin" in str(error)

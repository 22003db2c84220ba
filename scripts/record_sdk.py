"""Record tests/frontends/sdk/recorded.jsonl from the MMDeploy SDK's own transforms.

    python scripts/record_sdk.py            fill in the tensors and metadata of the rows
    python scripts/record_sdk.py --check    change nothing; fail if a row differs

It needs mmdeploy-runtime==1.3.1 (x86-64 Linux, Python 3.11 or older), numpy<2 and onnx<1.18.

The wheel's Python API returns no tensors. So the tensor goes through a network that only reshapes
it to planes of the source's size, which a segmentor returns unchanged as its scores.
"""

import argparse
import hashlib
import json
import os
import sys
import tempfile
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
from record_evaluation import Row, noise

ROWS = Path(__file__).parents[1] / "tests/frontends/sdk/recorded.jsonl"
META_KEYS = ["img_shape", "ori_shape", "pad_param", "pad_shape", "scale_factor", "valid_ratio"]
PLANES = 16
NETWORK = """
<ir_version: 8, opset_import: ["": 13]>
pack (float[N, C, H, W] input) => (float[1, {planes}, {h}, {w}] output) {{
    start = Constant<value = int64[1] {{0}}>()
    all = Constant<value = int64[1] {{-1}}>()
    count = Constant<value = int64[1] {{{count}}}>()
    planes = Constant<value = int64[4] {{1, {planes}, {h}, {w}}}>()
    shape = Shape(input)
    header = Cast<to = 1>(shape)
    values = Reshape(input, all)
    zeros = ConstantOfShape(count)
    joined = Concat<axis = 0>(header, values, zeros)
    trimmed = Slice(joined, start, count)
    output = Reshape(trimmed, planes)
}}
"""


def task(module: str, inputs: list[str], output: str, **settings: object) -> Row:
    return {"type": "Task", "module": module, "input": inputs, "output": [output], **settings}


def preprocessing(row: Row) -> Row:
    collect = {"type": "Collect", "keys": ["img"], "meta_keys": META_KEYS}
    return task("Transform", ["img"], "prepared", transforms=[*row["transforms"], collect])


def tensor(row: Row, image: Any) -> Any:
    sdk, onnx = import_module("mmdeploy_runtime"), import_module("onnx")
    text = NETWORK.format(planes=PLANES, h=row["h"], w=row["w"], count=PLANES * row["h"] * row["w"])
    params = {"num_classes": PLANES, "with_argmax": False}
    tasks = [
        preprocessing(row),
        task("Net", ["prepared"], "packed", name="pack", input_map={"img": "input"}),
        task("mmseg", ["prepared", "packed"], "scores", component="ResizeMask", params=params),
    ]
    model = {"name": "pack", "net": "pack.onnx", "weights": "", "backend": "onnxruntime"}
    model |= {"precision": "FP32", "batch_size": 1, "dynamic_shape": True}
    documents = {
        "deploy.json": {"version": "1.3.1", "task": "Segmentor", "models": [model], "customs": []},
        "pipeline.json": {"pipeline": {"input": ["img"], "output": ["scores"], "tasks": tasks}},
    }
    with tempfile.TemporaryDirectory() as folder:
        onnx.save(import_module("onnx.parser").parse_model(text), Path(folder, "pack.onnx"))
        for name, document in documents.items():
            Path(folder, name).write_text(json.dumps(document))
        scores = sdk.Segmentor(folder, "cpu")(image).ravel()
    shape = scores[1:4].astype(int)
    return scores[4 : 4 + shape.prod()].reshape(shape) + np.float32(0)


def metadata(row: Row, image: Any) -> Row:
    sdk = import_module("mmdeploy_runtime")
    config = {"type": "Pipeline", "input": ["img"], "output": ["prepared"]}
    context = sdk.Context(sdk.Device("cpu"))
    pipeline = sdk.Pipeline({**config, "tasks": [preprocessing(row)]}, context)
    found = pipeline({"ori_img": image})[0]["img_metas"]
    return {key: found[key] for key in META_KEYS if key in found}


def record(row: Row) -> Row:
    image = noise(row["w"], row["h"]).copy()
    result = tensor(row, image)
    digest = hashlib.sha256(result).hexdigest()
    return row | {"shape": list(result.shape), "sha256": digest, "meta": metadata(row, image)}


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--check", action="store_true", help="compare, and write nothing")
    check = parser.parse_args().check
    os.environ["OPENCV_IPP"] = "disabled"  # IPP changes bicubic and float resizes.
    old = list(map(json.loads, ROWS.read_text().splitlines()))
    new = list(map(record, old))
    lines = [line for line, (a, b) in enumerate(zip(old, new, strict=True), 1) if a != b]
    print(f"{ROWS.name}: {len(lines)} of {len(old)} rows differ", *lines)
    if not check:
        ROWS.write_text("".join(json.dumps(row) + "\n" for row in new))
    sys.exit(check and bool(lines))


if __name__ == "__main__":
    main()

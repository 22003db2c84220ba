"""The MMDeploy SDK through its C API, with a model that only preprocesses."""

import ctypes
import json
import os
import struct
import tempfile
from collections.abc import Callable, Sequence
from ctypes import byref, c_void_p
from functools import cache
from pathlib import Path
from typing import Any

from benchmarks.peers import Variants
from benchmarks.peers.opencv import bgr_source
from benchmarks.workloads import Image, Job
from fusegen import reference
from fusegen.discover.sources import read_source
from fusegen.frontends.export import export
from fusegen.frontends.sdk import lower
from fusegen.ir.geometry import Box
from fusegen.sdk.plugin import find_runtime


@cache
def open_sdk(path: Path) -> ctypes.CDLL:
    os.environ |= {"SPDLOG_LEVEL": "warn", "OPENCV_FOR_THREADS_NUM": "1"}
    return ctypes.CDLL(str(path))


def write_model(folder: Path, transforms: list[dict[str, Any]]) -> Path:
    ends = {"input": ["img"], "output": ["prep_output"]}
    task = {"type": "Task", "module": "Transform", "transforms": transforms, **ends}
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "pipeline.json").write_text(json.dumps({"pipeline": {"tasks": [task], **ends}}))
    (folder / "deploy.json").write_text('{"version": "1.3.1", "models": []}')
    return folder


def _check(status: int) -> None:
    if status:
        raise RuntimeError(f"the SDK failed with status {status}")


def preprocessor(
    sdk: ctypes.CDLL, folder: Path, image: Image, boxes: Sequence[Box] = ()
) -> Callable[[], None]:
    """Return a call that preprocesses whatever `image` holds. The C API gives no tensor back."""
    model, context, pipeline, batch = c_void_p(), c_void_p(), c_void_p(), c_void_p()
    _check(sdk.mmdeploy_model_create_by_path(bytes(folder), byref(model)))
    _check(sdk.mmdeploy_context_create_by_device(b"cpu", 0, byref(context)))
    _check(sdk.mmdeploy_pipeline_create_from_model(model, context, byref(pipeline)))
    mat = struct.pack("P5iP", image.ctypes.data, *image.shape, 0, 2, 0)  # BGR, 8-bit, on the host
    if boxes:
        corners = struct.pack(f"{4 * len(boxes)}f", *(number for box in boxes for number in box))
        count = struct.pack("i", len(boxes))
        _check(sdk.mmdeploy_pose_detector_create_input(mat, 1, corners, count, byref(batch)))
    else:
        _check(sdk.mmdeploy_common_create_input(mat, 1, byref(batch)))

    def run(keep_alive: Image = image) -> None:
        output = c_void_p()
        _check(sdk.mmdeploy_pipeline_apply(pipeline, batch, byref(output)))
        sdk.mmdeploy_value_destroy(output)

    return run


def wheel(job: Job) -> Variants:
    """Runs the model's export. Its tensor, for the check of exactness, is the reference's."""
    transforms, source = export(read_source(job.workload.path)), bgr_source(job)
    with tempfile.TemporaryDirectory() as scratch:
        folder = write_model(Path(scratch), transforms)
        run = preprocessor(open_sdk(find_runtime()), folder, source(), job.workload.boxes)
    pipeline = lower(transforms)
    tensors = [reference.run(pipeline, source(), box=box) for box in job.workload.boxes or (None,)]
    yield lambda: (source(), run(), tensors)[-1]

"""OpenCV: a tuned chain, blobFromImage, and mmcv's functions on top of it."""

import ctypes
import struct
import subprocess
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path

import cv2
import numpy as np

from benchmarks.peers import Variants
from benchmarks.workloads import Image, Job, Tensor
from fusegen.errors import ToolError
from fusegen.ir.formats import PixelFormat
from fusegen.ir.pipeline import Filter
from fusegen.locations import cache_dir
from fusegen.runtime.compiler import find_compiler, run_compiler

_FLAGS = {
    Filter.BILINEAR: cv2.INTER_LINEAR,
    Filter.PILLOW_BICUBIC: cv2.INTER_CUBIC,
    Filter.AREA_OR_BILINEAR: cv2.INTER_AREA,
}
cv2.setNumThreads(1)


@cache
def _finish() -> Callable[..., None]:
    flags = subprocess.run(
        ["pkg-config", "--cflags", "--libs-only-L", "opencv4"], capture_output=True
    )
    if flags.returncode:
        raise ToolError("OpenCV's C++ headers are not installed (libopencv-dev)")
    library = cache_dir() / "benchmarks/finish.so"
    library.parent.mkdir(parents=True, exist_ok=True)
    command = [*find_compiler("cpu"), "-O3", "-march=native", "-shared", "-fPIC", "-o", library]
    source = Path(__file__).with_name("finish.cpp")
    run_compiler([*command, source, *flags.stdout.decode().split(), "-lopencv_core"])
    finish = ctypes.CDLL(str(library)).finish
    finish.argtypes = ctypes.c_char_p, ctypes.c_void_p, ctypes.c_size_t, ctypes.c_void_p
    return finish


def finished(job: Job, contents: Callable[[], Iterator[Image]]) -> Callable[[], Tensor]:
    """Give any resizer the tuned chain's ending."""
    numbers = (*(1 / job.std), *(-job.mean / job.std), *job.fill)
    layout = struct.pack("6i9fi", *job.content, *job.corner, *job.size, *numbers, job.swaps)
    finish, output = _finish(), job.new_output()
    items = [item.ctypes.data for item in output]

    def run() -> Tensor:
        for item, content in zip(items, contents(), strict=True):
            finish(layout, content.ctypes.data, content.strides[0], item)
        return output

    return run


def bgr_source(job: Job) -> Callable[[], Image]:
    if job.workload.format is PixelFormat.BGR:
        return lambda: job.image
    bgr = np.empty((*job.workload.source[::-1], 3), np.uint8)
    return lambda: cv2.cvtColor(job.image, cv2.COLOR_YUV2BGR_NV12, bgr)


def _contents(job: Job) -> Callable[[], Iterator[Image]]:
    source = bgr_source(job)
    room = np.empty((*(job.content if job.matrices else job.resized)[::-1], 3), np.uint8)
    if job.matrices:
        return lambda: (cv2.warpAffine(source(), m, job.content, room) for m in job.matrices)
    flag = _FLAGS[job.filter]
    return lambda: iter([job.cropped(cv2.resize(source(), job.resized, room, interpolation=flag))])


def tuned_chain(job: Job) -> Variants:
    yield finished(job, _contents(job))


def blob_from_image(job: Job) -> Variants:
    settings = cv2.dnn.Image2BlobParams()
    settings.mean, settings.scalefactor = job.mean.tolist(), (1 / job.std).tolist()
    settings.swapRB, settings.ddepth = job.swaps, cv2.CV_32F
    border = (job.fill * job.std + job.mean)[:: -1 if job.swaps else 1].tolist()
    contents, canvas = _contents(job), np.empty((*job.size[::-1], 3), np.uint8)

    def blob(content: Image) -> Tensor:
        if job.size != job.content:
            content = cv2.copyMakeBorder(content, *job.margins, cv2.BORDER_CONSTANT, canvas, border)
        return cv2.dnn.blobFromImageWithParams(content, settings)

    yield lambda: list(map(blob, contents()))


def mmcv_functions(job: Job) -> Variants:
    """What mmcv's transforms call, and then the data preprocessor's arithmetic in NumPy."""
    import mmcv

    source, (top, bottom, left, right) = bgr_source(job), job.margins
    name = "area" if job.filter is Filter.AREA_OR_BILINEAR else job.filter.value.split()[-1]
    backend = "pillow" if job.filter.is_pillow else "cv2"

    def tensor(image: Image) -> Tensor:
        if job.pads_pixels:
            value = tuple(job.pad_value.tolist())
            image = mmcv.impad(image, padding=(left, top, right, bottom), pad_val=value)
        planes = image.transpose(2, 0, 1)[:: -1 if job.swaps else 1].astype(np.float32, order="C")
        planes -= job.mean[:, None, None]
        planes /= job.std[:, None, None]
        if job.size == job.content or job.pads_pixels:
            return planes
        return np.pad(planes, ((0, 0), (top, bottom), (left, right)))

    if job.matrices:
        yield lambda: [tensor(cv2.warpAffine(source(), m, job.content)) for m in job.matrices]
    else:
        resize = lambda: mmcv.imresize(source(), job.resized, False, name, None, backend)  # noqa: E731
        yield lambda: tensor(job.cropped(resize()))

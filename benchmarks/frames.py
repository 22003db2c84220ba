"""Views, YUV formats and regions beside a packed frame and OpenCV's chain, on one thread.

python -m benchmarks.frames [--cpu-time]
"""

import argparse
import time
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import cv2
import numpy as np

import fusegen
from benchmarks import machine
from benchmarks.peers import opencv
from benchmarks.workloads import WORKLOADS, Image, Job, Workload, picture
from fusegen import reference
from fusegen.ir.formats import PixelFormat
from fusegen.ir.geometry import Size, place, region_of

_BY_NAME = {workload.name: workload for workload in WORKLOADS}
DETECTOR, CLASSIFIER = _BY_NAME["RTMDet-s, 1080p"], _BY_NAME["ResNet-50, 500x375"]
REGIONS = 100

Action = Callable[[], Any]
Measure = Callable[[Mapping[str, Action]], dict[str, float]]


def checked(path: Path, image: Any, format: str, whole: Image) -> Action:
    """Return a call of the kernel, whose result must equal the reference's for `whole`."""
    kernel = fusegen.load(path)
    out = kernel(image, format)
    expected = reference.run(kernel.program.pipeline, whole, PixelFormat[format])
    np.testing.assert_array_equal(out, expected)
    return partial(kernel, image, format, out=out)


def views(measure: Measure) -> Iterator[str]:
    bgr = picture(DETECTOR.source)
    rgba, chw = cv2.cvtColor(bgr, cv2.COLOR_BGR2RGBA), np.ascontiguousarray(bgr.transpose(2, 0, 1))
    given = {
        "Packed BGR": (bgr, "BGR"),
        "RGBA": (rgba, "RGBA"),
        "`rgba[..., :3]`": (rgba[..., :3], "RGB"),
        "Planar, `chw.transpose(1, 2, 0)`": (chw.transpose(1, 2, 0), "RGB"),
        "Mirrored, `bgr[:, ::-1]`": (bgr[:, ::-1], "BGR"),
        "Planar and mirrored": (chw.transpose(1, 2, 0)[:, ::-1], "RGB"),
    }
    times = measure({name: checked(DETECTOR.path, *each, each[0]) for name, each in given.items()})
    yield "| RTMDet-s, 1080p | ms | Over packed |\n| --- | ---: | ---: |"
    for name, seconds in times.items():
        yield f"| {name} | {seconds * 1e3:.3f} | {seconds / times['Packed BGR']:.2f}x |"


def yuv_frame(format: PixelFormat) -> Image:
    frame = np.empty(format.array_shape(*DETECTOR.source), np.uint8)
    levels = cv2.cvtColor(picture(DETECTOR.source), cv2.COLOR_BGR2YUV)
    columns, rows = format.subsampling
    for letter, plane in format.split(frame[None]).items():
        channel = levels[..., "YUV".index(letter)]
        plane[0] = channel if letter == "Y" else channel[::rows, ::columns]
    return frame


def yuv_chain(job: Job, frame: Image, format: PixelFormat) -> Action:
    code, bgr = getattr(cv2, f"COLOR_YUV2BGR_{format.name}"), np.empty_like(job.image)
    resized = np.empty((*job.resized[::-1], 3), np.uint8)
    return opencv.finished(
        job, lambda: iter([cv2.resize(cv2.cvtColor(frame, code, bgr), job.resized, resized)])
    )


def yuv_formats(measure: Measure) -> Iterator[str]:
    job, actions = Job(DETECTOR), {}
    formats = [format for format in PixelFormat if format.is_yuv]
    for format in formats:
        frame = yuv_frame(format)
        ours = actions[format.name] = checked(DETECTOR.path, frame, format.name, frame)
        theirs = actions[f"{format.name} chain"] = yuv_chain(job, frame, format)
        np.testing.assert_allclose(theirs()[0], ours(), atol=0.05)
    times = measure(actions)
    yield "| RTMDet-s, 1080p | ms | Over NV12 | cvtColor and the OpenCV chain, ms | Faster by |"
    yield "| --- | ---: | ---: | ---: | ---: |"
    for name in (format.name for format in formats):
        ours, theirs = times[name], times[f"{name} chain"]
        cells = f"{ours * 1e3:.3f} | {ours / times['NV12']:.2f}x | {theirs * 1e3:.3f}"
        yield f"| {name} | {cells} | {theirs / ours:.1f}x |"


def detections() -> np.ndarray:
    """Boxes of 32 to 512 pixels, from twice as wide as high to three times as high as wide."""
    random = np.random.default_rng(0)
    side, aspect = 2 ** random.uniform(5, 9, REGIONS), 2 ** random.uniform(-1, 1.585, REGIONS)
    sizes = np.stack([side / aspect**0.5, side * aspect**0.5], axis=1)
    corners = random.uniform(0, DETECTOR.source - sizes)
    return np.hstack([corners, corners + sizes])


def regions_chain(frame: Image, boxes: np.ndarray) -> Action:
    """Every size is worked out beforehand, and every buffer reused."""
    workload = Workload("", CLASSIFIER.config, DETECTOR.source, boxes=tuple(map(tuple, boxes)))
    job, steps = Job(CLASSIFIER), []
    job.workload, job.image = workload, frame
    room = np.empty(3 << 20, np.uint8)
    for box in boxes:
        resize, crop, *_ = place(job.pipeline, DETECTOR.source, box)
        (left, top), (width, height) = crop.corner, crop.after
        resized = np.ndarray((*resize.after[::-1], 3), np.uint8, room)
        region = frame[region_of(job.pipeline, DETECTOR.source, box).slices]
        steps.append(
            (region, resize.after, resized, resized[top : top + height, left : left + width])
        )

    def contents() -> Iterator[Image]:
        for region, size, resized, cropped in steps:
            cv2.resize(region, size, resized)
            yield cropped

    chain = opencv.finished(job, contents)
    np.testing.assert_allclose(chain(), job.expected, atol=0.05)
    return chain


def regions(measure: Measure) -> Iterator[str]:
    kernel, frame, boxes = fusegen.load(CLASSIFIER.path), picture(Size(1920, 1080)), detections()
    out, chain = kernel.batch([frame], boxes=boxes), regions_chain(frame, boxes)
    np.testing.assert_allclose(out, chain(), atol=0.05)
    ours = partial(kernel.batch, [frame], boxes=boxes, out=out)
    times = measure({"ours": ours, "chain": chain, "floor": partial(out.fill, 1)})
    yield "| ResNet-50, 1080p | ms | Filling the output, ms | OpenCV chain, ms | Faster by |"
    yield "| --- | ---: | ---: | ---: | ---: |"
    cells = " | ".join(f"{times[name] * 1e3:.2f}" for name in ("ours", "floor", "chain"))
    yield f"| {REGIONS} regions | {cells} | {times['chain'] / times['ours']:.1f}x |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cpu-time", action="store_true", help="leave out other processes' time")
    arguments = parser.parse_args()
    machine.use_one_core()
    machine.keep_pages()
    clock = time.thread_time if arguments.cpu_time else time.perf_counter
    timer = fusegen.Timer(samples=21, sample_seconds=0.02, clock=clock)

    def measure(actions: Mapping[str, Action]) -> dict[str, float]:
        return {name: timing.median for name, timing in timer.compare(actions).items()}

    print(f"{machine.describe()}, {fusegen.load(DETECTOR.path).instruction_set}")
    for table in views(measure), yuv_formats(measure), regions(measure):
        print("", *table, sep="\n", flush=True)


if __name__ == "__main__":
    main()

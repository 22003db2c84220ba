"""Pillow, a SIMD resizer in its style, kornia-rs and ncnn.

Each gets its source in its own type, made beforehand. One that lacks a step borrows OpenCV's.
"""

import numpy as np

from benchmarks.peers import Variants
from benchmarks.peers.opencv import bgr_source, finished
from benchmarks.workloads import Image, Job, Tensor
from fusegen.ir.formats import PixelFormat
from fusegen.ir.pipeline import Filter

_KINDS = {
    Filter.BILINEAR: "bilinear",
    Filter.PILLOW_BICUBIC: "bicubic",
    Filter.AREA_OR_BILINEAR: "box",
}


def pillow(job: Job) -> Variants:
    from PIL import Image as PillowImage

    if job.workload.format is not PixelFormat.BGR:
        return
    source, kind = (
        PillowImage.fromarray(job.image),
        PillowImage.Resampling[_KINDS[job.filter].upper()],
    )
    if not job.matrices:
        yield finished(
            job, lambda: iter([job.cropped(np.asarray(source.resize(job.resized, kind)))])
        )
        return
    maps = [np.linalg.inv(np.vstack([m, (0, 0, 1)]))[:2].ravel().tolist() for m in job.matrices]
    affine = PillowImage.Transform.AFFINE
    yield finished(
        job, lambda: (np.asarray(source.transform(job.content, affine, m, kind)) for m in maps)
    )


def fast_image_resize(job: Job) -> Variants:
    """The Rust crate of that name, through cykooz.resizer. It resizes only what the crop shows."""
    import cykooz_resizer as fir

    if job.matrices or job.workload.format is not PixelFormat.BGR:
        return
    kinds = {"bilinear": "bilinear", "bicubic": "catmull_rom", "box": "box"}
    algorithm = fir.ResizeAlg.convolution(fir.FilterType[kinds[_KINDS[job.filter]]])
    options = fir.ResizeOptions(algorithm, crop_box=fir.CropBox(*job.source_region()))
    source = fir.ImageData(*job.workload.source, fir.PixelType.U8x3, job.image.tobytes())
    resizer, room = fir.Resizer(), fir.ImageData(*job.content, fir.PixelType.U8x3)

    def content() -> Image:
        resizer.resize(source, room, options)
        return np.frombuffer(room.get_buffer(), np.uint8).reshape(*job.content[::-1], 3)

    yield finished(job, lambda: iter([content()]))


def kornia(job: Job) -> Variants:
    import kornia_rs

    source, kind = bgr_source(job), _KINDS[job.filter]
    if job.matrices:
        room = np.empty((*job.content[::-1], 3), np.uint8)
        warp, maps = kornia_rs.imgproc.warp_affine, [m.ravel().tolist() for m in job.matrices]
        yield finished(
            job, lambda: (warp(source(), m, job.content[::-1], kind, room) for m in maps)
        )
        return
    if kind == "box":
        return
    resize, size = kornia_rs.imgproc.resize, job.resized[::-1]
    for antialias in (False, True) if job.filter.is_pillow else (False,):
        yield finished(
            job, lambda a=antialias: iter([job.cropped(resize(source(), size, kind, a))])
        )
    if kind == "bilinear":
        yield from _kornia_fused(job)


def _kornia_fused(job: Job) -> Variants:
    """Its one-pass resize and normalisation. That cannot swap, so it gets a swapped source."""
    import kornia_rs

    source = bgr_source(job)
    if job.swaps:
        swapped = np.ascontiguousarray(source()[..., ::-1])
        source = lambda: swapped  # noqa: E731
    statistics = (job.mean / 255).tolist(), (job.std / 255).tolist()
    fused = kornia_rs.pipeline.Preprocessor(
        job.workload.source[::-1], job.resized[::-1], *statistics
    )
    if job.resized == job.size:
        yield lambda: fused(source())
        return
    output, fill = job.new_output()[0], job.fill[:, None, None]
    (x, y), (width, height) = job.crop, job.content

    def placed() -> Tensor:
        output[:, :height, :width] = fused(source())[:, y : y + height, x : x + width]
        output[:, height:] = fill
        output[:, :height, width:] = fill
        return output

    yield placed


def ncnn_mat(job: Job) -> Variants:
    import ncnn

    if job.matrices or job.filter is not Filter.BILINEAR:
        return
    source, pool, options = bgr_source(job), ncnn.UnlockedPoolAllocator(), ncnn.Option()
    options.num_threads, options.blob_allocator = 1, pool
    order = ncnn.Mat.PixelType.PIXEL_BGR2RGB if job.swaps else ncnn.Mat.PixelType.PIXEL_BGR
    region = [round(number) for number in job.source_region()]
    statistics = job.mean.tolist(), (1 / job.std).tolist()

    def padded(mat: "ncnn.Mat") -> "ncnn.Mat":
        constant, value = ncnn.BorderType.BORDER_CONSTANT, float(job.pad_value[0])
        return ncnn.copy_make_border(mat, *job.margins, constant, value, options)

    def run() -> "ncnn.Mat":
        mat = ncnn.Mat.from_pixels_roi_resize(
            source(), order, *job.workload.source, *region, *job.content, pool
        )
        if job.pads_pixels:
            mat = padded(mat)
        mat.substract_mean_normalize(*statistics)
        return mat if job.pads_pixels or job.size == job.content else padded(mat)

    yield run

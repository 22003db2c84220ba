"""The IR evaluated by OpenCV and Pillow themselves: the NumPy reference is compared with it.

torch's resizes and SciPy's warp stay in NumPy here, so that neither library is needed.
"""

import importlib
import platform
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from fusegen.errors import InputError, ToolError
from fusegen.ir.formats import OPENCV_YUV, PixelFormat, YuvCoding
from fusegen.ir.geometry import Placement
from fusegen.ir.pipeline import Border, Color, Filter, Pipeline, Resize, Warp
from fusegen.reference import colors, torch, warp
from fusegen.reference.pixels import Pixels
from fusegen.reference.walker import Margins, Operations

INSTALL = 'pip install opencv-python-headless==4.10.0.84 "pillow<13"'
# OpenCV's warp keeps its sampling positions in 16 bits.
_MAX_WARPED_SIDE = 32766

_OPENCV_FILTERS = {
    Filter.NEAREST: "INTER_NEAREST",
    Filter.BILINEAR: "INTER_LINEAR",
    Filter.BICUBIC: "INTER_CUBIC",
    Filter.AREA: "INTER_AREA",
    Filter.LANCZOS: "INTER_LANCZOS4",
}
_BORDERS = {
    Border.CONSTANT: "BORDER_CONSTANT",
    Border.EDGE: "BORDER_REPLICATE",
    Border.REFLECT: "BORDER_REFLECT_101",
    Border.SYMMETRIC: "BORDER_REFLECT",
}


def caveats(pipeline: Pipeline) -> list[str]:
    """Say why the installed OpenCV may not give the reference's values for this pipeline."""
    version = import_opencv().__version__
    warps = any(isinstance(step, Warp) and not step.scipy for step in pipeline.steps)
    found = []
    if int(version.split(".")[0]) >= 5 and warps:
        found.append(
            f"OpenCV {version} warps with other arithmetic than OpenCV 4, which the models were "
            f"evaluated with; to compare with that, run: {INSTALL}"
        )
    filters = {step.filter for step in pipeline.steps if isinstance(step, Resize)}
    blends = warps or any(each.is_opencv for each in filters - {Filter.NEAREST})
    if blends and platform.machine().lower() not in ("x86_64", "amd64"):
        found.append(
            f"OpenCV's code for {platform.machine()} rounds differently from its code for x86-64, "
            "which defines the reference; expect small differences"
        )
    return found


def import_extra(module: str, install: str = INSTALL) -> Any:
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise ToolError(f"{module} cannot be imported ({error}); run: {install}") from None


def import_opencv() -> Any:
    return import_extra("cv2")


@contextmanager
def without_ipp() -> Iterator[None]:
    """Intel's routines, which the x86 wheels prefer, have their own closed arithmetic."""
    ipp = import_opencv().ipp
    before = ipp.useIPP()
    ipp.setUseIPP(False)
    try:
        yield
    finally:
        ipp.setUseIPP(before)


def _load(image: Pixels, format: PixelFormat, color: Color, yuv: YuvCoding) -> Pixels:
    if yuv != OPENCV_YUV:  # OpenCV has no other
        return colors.load(image, format, color, yuv)
    if format.name == color.name:
        return image
    cv2 = import_opencv()
    source, target = format.name, color.name
    code = f"COLOR_YUV2{target}_{source}" if format.is_yuv else f"COLOR_{source}2{target}"
    return np.atleast_3d(cv2.cvtColor(image, getattr(cv2, code)))


def _resize(image: Pixels, width: int, height: int, filter: Filter) -> Pixels:
    if filter.is_torch:
        return torch.resize(image, width, height, filter)
    if not filter.is_pillow:
        cv2 = import_opencv()
        interpolation = getattr(cv2, _OPENCV_FILTERS[filter])
        return np.atleast_3d(cv2.resize(image, (width, height), interpolation=interpolation))
    pillow = import_extra("PIL.Image")
    resample = pillow.Resampling[filter.name.removeprefix("PILLOW_")]
    picture = pillow.fromarray(image[..., 0] if image.shape[2] == 1 else image)
    # One axis at a time: left to itself, a recent Pillow sometimes starts with the vertical pass.
    picture = picture.resize((width, picture.height), resample).resize((width, height), resample)
    return np.atleast_3d(np.asarray(picture))


def _pad(image: Pixels, margins: Margins, border: Border, value: tuple[float, ...]) -> Pixels:
    cv2 = import_opencv()
    kind = getattr(cv2, _BORDERS[border])
    return np.atleast_3d(cv2.copyMakeBorder(image, *margins, kind, value=value))


def _warp(image: Pixels, placement: Placement, value: tuple[float, ...]) -> Pixels:
    if warp.is_scipys(placement):
        return warp.scipy_warp(image, placement)
    if max(placement.before) > _MAX_WARPED_SIDE:
        raise InputError(
            f"OpenCV cannot warp a {placement.before} image: its limit is {_MAX_WARPED_SIDE} a side"
        )
    cv2 = import_opencv()
    if placement.triangles:
        matrix = cv2.getAffineTransform(*np.array(placement.triangles, np.float32))
    else:
        matrix = np.array(placement.matrix).reshape(2, 3)
    size = tuple(placement.after)
    return np.atleast_3d(
        cv2.warpAffine(image, matrix, size, flags=cv2.INTER_LINEAR, borderValue=value)
    )


OPERATIONS = Operations(_load, _resize, _pad, _warp)

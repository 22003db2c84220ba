"""From the shapes and strides of an image's arrays to the fields of a fusegen_image."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from fusegen.errors import InputError, assert_never
from fusegen.ir.formats import DEPTHS, OPENCV_YUV, Family, PixelFormat, YuvCoding, YuvMatrix
from fusegen.ir.geometry import Size, source_size
from fusegen.ir.pipeline import MAX_SIDE

Format = str | PixelFormat | None
Strided = tuple[tuple[int, ...], tuple[int, ...], Any]  # a shape, its strides in bytes, a dtype

_FORMATS: dict[Any, PixelFormat] = {
    "GRAYSCALE": PixelFormat.GRAY,
    **{format.name: format for format in PixelFormat},
    **{format: format for format in PixelFormat},
}
_BY_CHANNELS = {(): PixelFormat.GRAY, (1,): PixelFormat.GRAY, (4,): PixelFormat.BGRA}
_ITEM_BYTES = {"uint16": 2, "float32": 4}
# NumPy takes microseconds to name a dtype.
name_of = lru_cache(str)


class ImageLayout(NamedTuple):
    """The fields of a fusegen_image, in order, without its addresses and its box."""

    stride: int
    second_stride: int
    width: int
    height: int
    format: int
    third_stride: int = 0
    pixel_stride: int = 0
    second_pixel_stride: int = 0
    third_pixel_stride: int = 0
    channel_stride: int = 0
    matrix: int = 0
    full_range: int = 0
    depth: int = 0


def pixel_format(format: Format, shape: Sequence[int]) -> PixelFormat:
    if format is None:
        return _BY_CHANNELS.get(tuple(shape[2:]), PixelFormat.BGR)
    try:
        return _FORMATS[format.upper() if isinstance(format, str) else format]
    except (KeyError, TypeError):
        names = ", ".join(known.name for known in PixelFormat)
        raise InputError(f"the format must be one of {names}, not {format!r}") from None


def yuv_coding(format: PixelFormat, matrix: Any, full_range: Any) -> YuvCoding:
    """Check the arguments of a call. None stands for one that was not given."""
    if matrix is None and full_range is None:
        return OPENCV_YUV
    name = "BT601" if matrix is None else str(matrix).upper().replace(".", "")
    if name not in YuvMatrix.__members__:
        raise InputError(f"the matrix must be 'bt601' or 'bt709', not {matrix!r}")
    if full_range not in (None, False, True):
        raise InputError(f"full_range must be True or False, not {full_range!r}")
    coding = YuvCoding(YuvMatrix[name], bool(full_range))
    if coding != OPENCV_YUV and not format.is_yuv:
        raise InputError(f"a matrix and a range are for YUV, and this image is {format.name}")
    return coding


def layout_of(
    planes: tuple[Strided, ...], format: Format, matrix: Any, full_range: Any
) -> ImageLayout | None:
    """Return None if no strides describe the image, so that it must be copied first."""
    try:
        return _layout_of(planes, format, matrix, full_range)
    except TypeError:  # An argument cannot be hashed, and is refused by name.
        return _layout_of.__wrapped__(planes, format, matrix, full_range)


@lru_cache(maxsize=256)
def _layout_of(
    planes: tuple[Strided, ...], format: Format, matrix: Any, full_range: Any
) -> ImageLayout | None:
    known = pixel_format(format, planes[0][0] if len(planes) == 1 else ())
    coding = yuv_coding(known, matrix, full_range)
    layout = _one_array(planes[0], known) if len(planes) == 1 else _planes(planes, known)
    dtypes = [name_of(dtype) for _, _, dtype in planes]
    if wrong := [name for name in dtypes if name not in DEPTHS[: 1 if known.is_yuv else None]]:
        deep = "" if known.is_yuv else "; only some models take uint16 and float32 too"
        raise InputError(f"an image must be uint8, not {wrong[0]}{deep}")
    levels = coding.matrix.value, coding.full_range, DEPTHS.index(dtypes[0])
    return layout and ImageLayout._make(layout[:-3] + levels)


def image_size(shape: Sequence[int], format: PixelFormat) -> Size:
    """Return the size of the picture in one array. The error for a usual mistake has its fix."""
    try:
        return source_size(shape, format)
    except InputError as error:
        if len(shape) > 2 and shape[-3] in (1, 3, 4) and shape[-1] > 4:
            error.cause += "; for [C, H, W] give image.permute(1, 2, 0), or NumPy's transpose"
        if len(shape) == 4:
            error.cause += "; for several images call kernel.batch(images)"
        raise


def _one_array(array: Strided, format: PixelFormat) -> ImageLayout | None:
    width, height = _checked(image_size(array[0], format))
    row, pixel, channel = _strides(array)
    if channel == 0 and format.info.channels == 3:  # gray, broadcast to three channels
        return _one_array((array[0][:2], array[1][:2], array[2]), PixelFormat.GRAY)
    if 0 in (row, pixel, channel):
        return None
    first = row, 0, width, height, format.value, 0, pixel
    match family := format.info.family:
        case Family.GRAY:
            return ImageLayout(*first)
        case Family.RGB | Family.YUV_PACKED:
            return ImageLayout(*first, channel_stride=channel)
        case Family.YUV_SEMI_PLANAR:
            return ImageLayout(*first, second_pixel_stride=2 * pixel, channel_stride=pixel)
        case Family.YUV_PLANAR:
            # Each row of the array holds two of chroma, which a gap would space unevenly.
            return ImageLayout(*first, second_pixel_stride=pixel) if row == width * pixel else None
    assert_never(family)


def _planes(planes: Sequence[Strided], format: PixelFormat) -> ImageLayout | None:
    shapes = [shape for shape, _, _ in planes]
    height, width = (*shapes[0], 0, 0)[:2] if shapes else (0, 0)
    half = height // 2, width // 2
    fitting: list[list[tuple[int, ...]]]
    match family := format.info.family:
        case Family.GRAY | Family.RGB | Family.YUV_PACKED:
            raise InputError(
                "a tuple of planes must be (luma, chroma) with the format NV12 or NV21, "
                "(Y, U, V) with I420, or (Y, V, U) with YV12"
            )
        case Family.YUV_SEMI_PLANAR:
            wanted, fitting = "(luma, chroma)", [[(half[0], width)], [(*half, 2)]]
            chroma = "chroma [H // 2, W] or [H // 2, W // 2, 2]"
        case Family.YUV_PLANAR:
            wanted, fitting = f"({', '.join(format.info.order)})", [[half] * 2, [(*half, 1)] * 2]
            chroma = "each chroma plane [H // 2, W // 2]"
        case _:
            assert_never(family)
    is_plane = bool(shapes) and shapes[0] in ((height, width), (height, width, 1))
    if not (is_plane and format.can_hold(width, height) and shapes[1:] in fitting):
        raise InputError(
            f"{format.name} needs the planes {wanted}: luma [H, W] of even sizes and {chroma}, "
            f"not {' and '.join(str(list(shape)) for shape in shapes) or 'none'}"
        )
    _checked(Size(width, height))
    strides = [_strides(plane) for plane in planes]
    if any(0 in each for each in strides):
        return None
    (row, pixel, _), (second_row, second_pixel, channel), *third = strides
    third_row, third_pixel, _ = third[0] if third else (0, 0, 0)
    if family is Family.YUV_SEMI_PLANAR and len(shapes[1]) == 2:
        second_pixel, channel = 2 * second_pixel, second_pixel
    pixels = pixel, second_pixel, third_pixel
    return ImageLayout(row, second_row, width, height, format.value, third_row, *pixels, channel)


def _strides(array: Strided) -> list[int]:
    """Return those of rows, pixels and channels. That of an axis of length 1 means nothing."""
    (*shape, channels), (*strides, channel) = (*array[0], 1)[:3], (*array[1], 0)[:3]
    channel = channel if channels > 1 else _ITEM_BYTES.get(name_of(array[2]), 1)
    pixel = strides[1] if shape[1] > 1 else channels * abs(channel)
    return [strides[0] if shape[0] > 1 else shape[1] * abs(pixel), pixel, channel]


def _checked(size: Size) -> Size:
    if not (0 < size[0] <= MAX_SIDE and 0 < size[1] <= MAX_SIDE):
        raise InputError(f"the image is {size}; each side must be from 1 to {MAX_SIDE} pixels")
    return size

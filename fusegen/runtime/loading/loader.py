"""`Loader.frame` is the one conversion from anything that a caller gives to a Frame."""

from functools import cached_property
from os import PathLike
from typing import Any

import numpy as np

from fusegen.errors import InputError, blaming
from fusegen.ir.geometry import Size
from fusegen.ir.pipeline import Pipeline
from fusegen.runtime import frames
from fusegen.runtime.arrays import host_array, is_on_cuda, planes_of
from fusegen.runtime.frames import Frame, is_file, is_pillow_image, is_video_frame, shape_of
from fusegen.runtime.layouts import Format, pixel_format
from fusegen.runtime.limits import Limits
from fusegen.runtime.loading import files, pillow, video
from fusegen.runtime.loading.decoders import within
from fusegen.runtime.loading.orientation import UPRIGHT, by_exif
from fusegen.runtime.loading.rules import OPENMMLAB, Order, rules_of

_ORDERS: dict[str, Order] = {"BGR": "BGR", "BGRA": "BGR", "RGB": "RGB", "RGBA": "RGB"}
_PILLOW_FORMATS = {"RGB": "RGB", "RGBA": "RGBA", "RGBX": "RGBA", "L": "GRAY"}


def checked_order(format: Format) -> Order | None:
    """Return the order of channels that `load(format=...)` names."""
    if format is None:
        return None
    if (name := pixel_format(format, ()).name) not in _ORDERS:
        raise InputError(
            f"a kernel's own format is the order of its colour arrays, RGB or BGR; give {name} in "
            "each call, since a gray array has the same shape"
        )
    return _ORDERS[name]


class Loader:
    """Without a pipeline it takes arrays as the C interface does, and no files."""

    def __init__(
        self, pipeline: Pipeline | None = None, format: Format = None, limits: Limits | None = None
    ) -> None:
        if not isinstance(limits, Limits | None):
            raise InputError(f"limits must be a fusegen.Limits, not {limits!r}")
        self.format, self.limits = checked_order(format), limits or Limits()
        self.origin = pipeline.origin if pipeline else None
        self._rules = rules = rules_of(pipeline) if pipeline else OPENMMLAB
        self._blends = bool(pipeline and pipeline.alpha_over_white)
        is_transformers = bool(self.origin and self.origin.codebase == "transformers")
        self._takes_raw_frames = bool(pipeline and pipeline.takes_clips and is_transformers)
        self._is_gray = bool(self.origin and self.origin.color_type.startswith("grayscale"))
        self.order = self.format or ("BGR" if rules.arrays == "BGR" else None)
        """That of a colour array with no format, or None if such an array is an error."""
        self.blends_arrays = self._blends and rules.blends_in_floats

    @cached_property
    def _decoder(self) -> files.Decoder:
        return files.Decoder(self.origin, self._rules, self.limits)

    def frame(self, given: Frame, rotate: bool | None = None) -> Frame:
        """Return the image as arrays, with a format that needs no default but the kernel's."""
        image = given.pixels
        if type(image) is np.ndarray or isinstance(image, tuple) or is_on_cuda(image):
            return self.array(given, rotate)
        self.check_arguments(given, rotate)
        if is_file(image):
            return self._in_colour(self._reduced(self._decoder.frame(image)))
        if is_pillow_image(image):
            with blaming(getattr(image, "filename", None) or None):
                return within(self.limits, lambda: self._from_pillow(given))
        if is_video_frame(image):
            return self._in_colour(self.array(video.as_frame(given, rotate)))
        if isinstance(image, list):
            raise InputError("this is a list, not one image; call kernel.batch(images)")
        return self.array(given._replace(pixels=host_array(image, "an image")))

    def check_arguments(self, given: Frame, rotate: bool | None) -> None:
        if is_file(given.pixels) and given[1:] != (None, None, None):
            raise InputError(
                "a path or bytes are an encoded file, which has its own format; for raw pixels "
                "give an array, such as np.frombuffer(data, np.uint8).reshape(...)"
            )
        if rotate is not None and not (isinstance(rotate, bool) and is_video_frame(given.pixels)):
            raise InputError("rotate is True or False, and only for PyAV's frames")

    def size(self, given: Frame, rotate: bool | None) -> Size:
        """Return the size of `frame(given)`, where it can without the pixels."""
        image, turn = given.pixels, UPRIGHT
        self.check_arguments(given, rotate)
        if is_file(image):
            return self._decoder.size(image)
        if is_video_frame(image):
            turn = video.orientation_of(image, rotate)
        elif not is_pillow_image(image) or self._rules.turns_opened:
            return frames.size_of(given if hasattr(image, "shape") else self.frame(given))
        return Size(*(image.width, image.height)[:: -1 if turn.transposes else 1])

    def kept(self, given: Frame, rotate: bool | None) -> Frame:
        """Return an iterator's item as it is now. The iterator may fill its object again."""
        image = given.pixels
        if is_file(image) and not isinstance(image, str | PathLike):
            with blaming(files.name_of(image)):
                return given._replace(pixels=files.read(image, self.limits))
        if is_file(image):
            return given
        frame = self.frame(given, rotate)
        planes = tuple(map(_copy, planes_of(frame.pixels)))
        return frame._replace(pixels=planes[0] if len(planes) == 1 else planes)

    def array(self, given: Frame, rotate: bool | None = None, axes: int = 0) -> Frame:
        """As `frame`, for an array or its planes. The first `axes` axes run over images."""
        if rotate is not None:
            self.check_arguments(given, rotate)
        if isinstance(given.pixels, tuple):
            if len(given.pixels) != 1:
                return given
            given = given._replace(pixels=given.pixels[0])
        if given.format is None and self.order != "BGR":
            given = given._replace(format=self._format_of(shape_of(given.pixels)[axes:]))
        given = self._reduced(given)
        if self.blends_arrays and len(shape := shape_of(given.pixels)[axes:]) == 3:
            format = pixel_format(given.format, shape)
            if format.bands == shape[2] == 4:
                return given._replace(pixels=_over_white(given.pixels), format=format.name[:3])
        return given

    def _format_of(self, shape: tuple[int, ...]) -> Format:
        if shape[2:] not in ((3,), (4,)):
            return None
        if self.order is None:
            assert self.origin
            raise InputError(
                f"the arrays of {self.origin.codebase} are RGB and those of OpenCV BGR, so say "
                'which this is: give format="RGB" or format="BGR", here or once to fusegen.load'
            )
        return self.order + "A" * (shape[2] == 4)

    def _reduced(self, frame: Frame) -> Frame:
        pixels = frame.pixels
        may_reduce = self._rules.keeps_high_byte and isinstance(pixels, np.ndarray)
        if may_reduce and pixels.dtype.str[1:] == "u2":
            return frame._replace(pixels=(pixels >> 8).astype(np.uint8))
        return frame

    def _in_colour(self, frame: Frame) -> Frame:
        """Where a gray array gives one plane, a gray file or video still gives three."""
        if self.origin and self.origin.keeps_gray and is_gray(frame):
            pixels = np.broadcast_to(frame.pixels[..., None], (*frame.pixels.shape, 3))
            return frame._replace(pixels=pixels, format="RGB")
        return frame

    def _from_pillow(self, given: Frame) -> Frame:
        image, rules = given.pixels, self._rules
        if getattr(image, "tile", None):  # It is not decoded yet.
            self.limits.check(
                "pixels", image.width * image.height, f"the {Size(*image.size)} image"
            )
        image.load()
        turn = by_exif(image.getexif()) if rules.turns_opened else UPRIGHT
        if given.format is None and not (rules.keeps_high_byte and image.mode.startswith("I;16")):
            image = pillow.converted(image, self._mode_for(image))
        format = given.format or _PILLOW_FORMATS.get(image.mode, "GRAY")
        pixels = turn.apply(pillow.pixels_of(image))
        return self._reduced(given._replace(pixels=pixels, format=format))

    def _mode_for(self, image: Any) -> str:
        mode: str = image.mode
        converts, keeps_gray = self._rules.converts, self.origin and self.origin.keeps_gray
        if self._takes_raw_frames and mode != "RGB":
            raise InputError(
                f"transformers takes a frame of mode {mode} by its raw values, and blends alpha by "
                'a rule that kernels lack; give frame.convert("RGB")'
            )
        if converts == "never":
            return mode if mode in _PILLOW_FORMATS or pillow.is_deep(image) else "RGB"
        if converts == "by the caller" and pillow.is_deep(image):
            raise InputError(
                f"this model takes 8 bits, and its library does not convert an image of mode "
                f"{mode}; scale it to 8 bits as the model's training did"
            )
        if self._blends and pillow.has_alpha(image):
            return "RGBA"
        is_gray = mode == "L" or (keeps_gray and mode == "1")
        return "L" if self._is_gray or is_gray else "RGB"


def is_gray(frame: Frame, axes: int = 0) -> bool:
    if isinstance(frame.pixels, tuple):
        return False
    return pixel_format(frame.format, shape_of(frame.pixels)[axes:]).bands == 1


def _copy(plane: Any) -> Any:
    """An array on a GPU that has no way to copy itself stays as it is."""
    if not is_on_cuda(plane):
        return np.array(host_array(plane, "an image"))
    copy = getattr(plane, "clone", None) or getattr(plane, "copy", None)
    return copy() if copy else plane


def _over_white(pixels: Any) -> Any:
    """As torchvision computes it for transformers."""
    if is_on_cuda(pixels):
        raise InputError(
            "transformers blends an array's alpha in floats, which the CUDA kernel does not; give "
            "the image on the CPU, or only its first three channels if it is opaque"
        )
    pixels = host_array(pixels, "an image")
    if pixels.dtype != np.uint8:
        raise InputError(f"an image must be uint8, not {pixels.dtype}")
    if pixels[..., 3].min(initial=255) == 255:
        return pixels[..., :3]
    unit = pixels * np.float32(1 / 255)
    colours, alpha = unit[..., :3], unit[..., 3:]
    return ((colours * alpha + (1 - alpha)) * np.float32(255.999)).astype(np.uint8)

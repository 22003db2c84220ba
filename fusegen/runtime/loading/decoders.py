"""Import the decoders, which fusegen does not depend on, and word their failures."""

import importlib
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

from fusegen.errors import FusegenError, InputError, ToolError
from fusegen.runtime.limits import Limits

_T = TypeVar("_T")
_PACKAGES = {"cv2": "opencv-python-headless", "PIL": "pillow", "simplejpeg": "simplejpeg"}
_pillows_limit = threading.Lock()


def library(name: str) -> Any:
    try:
        return importlib.import_module(name)
    except ImportError as error:
        package = _PACKAGES[name.partition(".")[0]]
        raise ToolError(
            f"decoding this file needs {package}, which does not import ({error}); run "
            f"`pip install {package}`, or give decoded pixels"
        ) from None


@contextmanager
def input_errors() -> Iterator[None]:
    """Damage makes the decoders raise errors of nearly every class."""
    try:
        yield
    except FusegenError:
        raise
    except Exception as error:
        cause = " ".join(str(getattr(error, "err", error)).split()) or type(error).__name__
        raise InputError(f"the image cannot be decoded: {cause}") from error


def within(limits: Limits, decode: Callable[[], _T]) -> _T:
    """Run `decode` with our limit of pixels in place of Pillow's, which is one for the process."""
    pillow = library("PIL.Image")
    bomb = pillow.DecompressionBombError, pillow.DecompressionBombWarning
    with input_errors():
        try:
            return decode()
        except bomb:
            pass
        with _pillows_limit:
            usual, pillow.MAX_IMAGE_PIXELS = pillow.MAX_IMAGE_PIXELS, limits.pixels
            try:
                return decode()
            except bomb:
                raise limits.error("pixels", "the image") from None
            finally:
                pillow.MAX_IMAGE_PIXELS = usual

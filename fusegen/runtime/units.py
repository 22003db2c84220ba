"""The images or the clips of a call, once they are loaded."""

import sys
from collections.abc import Sequence
from typing import Any, NamedTuple

from fusegen.errors import InputError
from fusegen.ir.geometry import Size
from fusegen.runtime import frames, host
from fusegen.runtime.arrays import is_on_cuda, planes_of
from fusegen.runtime.batches import Box
from fusegen.runtime.frames import Frame
from fusegen.runtime.loading import batch
from fusegen.runtime.loading.loader import Loader


class Unit(NamedTuple):
    """What decides the tensor of one image or one clip."""

    size: Size
    box: Box | None = None
    frames: int = 1


class Loaded(NamedTuple):
    """A batch of images, or the frames of a clip."""

    frames: Sequence[Frame]
    axes: int = 0
    """1 if the only frame is an array on a GPU, whose first axis runs over the images."""
    has_files: bool = False

    @classmethod
    def of(cls, loader: Loader, given: Frame, rotate: bool | None) -> "Loaded":
        """Files stay encoded."""
        if type(given.pixels) is not list and is_on_cuda(given.pixels):
            return cls([loader.array(given, rotate, axes=1)], axes=1)
        found, has_files = batch.gathered(loader, given, rotate)
        return cls(found, 0, has_files)

    def decoded(self, loader: Loader, threads: int) -> "Loaded":
        if not self.has_files:
            return self
        return Loaded(batch.decoded(loader, self.frames, threads, lambda _, frame: frame))

    @property
    def sizes(self) -> list[Size]:
        if not self.frames:
            raise InputError("a batch needs at least one image")
        sizes = [frames.size_of(frame, self.axes) for frame in self.frames]
        return sizes * (frames.shape_of(self.frames[0].pixels)[0] if self.axes else 1)

    def empty(self, shape: tuple[int, ...], dtype: str) -> Any:
        """Return a new array beside these images."""
        like = planes_of(self.frames[0].pixels)[0]
        if not is_on_cuda(like):
            return host.empty(shape, dtype)
        if hasattr(like, "new_empty"):
            return like.new_empty(shape, dtype=getattr(sys.modules["torch"], dtype))
        if type(like).__module__.startswith("cupy"):
            with like.device:
                return sys.modules["cupy"].empty(shape, dtype)
        raise InputError("a batch of clips on a GPU needs `out`, or arrays of torch or CuPy")

"""The images of a batch. Files stay encoded until threads share them."""

from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar

from fusegen.errors import InputError
from fusegen.runtime.arrays import is_on_cuda
from fusegen.runtime.batches import naming_item
from fusegen.runtime.frames import Frame, is_file, require_batch
from fusegen.runtime.loading.loader import Loader

_T = TypeVar("_T")


def gathered(loader: Loader, given: Frame, rotate: bool | None) -> tuple[list[Frame], bool]:
    """Return a frame for each of the images in `given.pixels`, and whether any holds a file."""
    images, format, matrix, full_range = given
    if not (is_held := isinstance(images, list)):
        require_batch(images, format)
        if not (isinstance(images, Iterable) or hasattr(images, "__getitem__")):
            raise InputError(f"images must be a list or an array, not {type(images).__name__}")
        if hasattr(images, "shape") and not images.shape:
            raise InputError("images must be a list or an array of images, not one value")
        is_held = isinstance(images, tuple) or hasattr(images, "shape")
    found: list[Frame] = []
    has_files = False
    for index, image in enumerate(images):
        frame = Frame(image, format, matrix, full_range)
        try:
            if is_encoded := is_file(image):
                has_files = True
                loader.check_arguments(frame, rotate)
            if not is_held:
                frame = loader.kept(frame, rotate)
                if is_on_cuda(image) and any(frame.pixels is each.pixels for each in found):
                    raise InputError("the iterator gave this array before; give copies, in a list")
            elif not is_encoded:
                frame = loader.frame(frame, rotate)
        except InputError as error:
            raise naming_item(error, index, len(images) if is_held else 2) from error.__cause__
        found.append(frame)
    return found, has_files


def decoded(
    loader: Loader, frames: Sequence[Frame], threads: int, then: Callable[[int, Frame], _T]
) -> list[_T]:
    """Decode the files, and return `then` of each index and frame, on the thread that has it."""

    def work(index: int) -> _T:
        frame = frames[index]
        try:
            return then(index, loader.frame(frame) if is_file(frame.pixels) else frame)
        except InputError as error:
            raise naming_item(error, index, len(frames)) from error.__cause__

    workers = min(threads, sum(is_file(frame.pixels) for frame in frames))
    if workers <= 1:
        return list(map(work, range(len(frames))))
    from concurrent.futures import ThreadPoolExecutor

    # The decoders release the GIL. A pool that lives for one call survives no fork.
    with ThreadPoolExecutor(workers) as pool:
        return list(pool.map(work, range(len(frames))))

"""The path that a kernel replaces on a CPU: one library call for each step."""

import importlib
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import cache, partial
from typing import Any

import numpy as np

from fusegen import reference
from fusegen.errors import ToolError
from fusegen.ir.affine import IDENTITY
from fusegen.ir.encoding import Program
from fusegen.ir.formats import OPENCV_YUV
from fusegen.ir.geometry import Placement
from fusegen.ir.pipeline import Flip, Normalize, Resize, Scale, SwapChannels, ToGray
from fusegen.reference import opencv_pillow, walker
from fusegen.reference.encoding import store
from fusegen.reference.pixels import Pixels
from fusegen.tools.bench import pytorch
from fusegen.tools.cases import Case
from fusegen.tools.items import Items, Slot, channels_through
from fusegen.tools.verify.references import libraries_in

Chain = Callable[[Sequence[Pixels], Pixels], None]
"""Takes an image or a clip, as a list of frames, and the tensor to fill, which holds zeros."""
_Step = Callable[[Pixels], Pixels]


@contextmanager
def unfused_path(program: Program) -> Iterator[tuple[str, Callable[[Case], Chain]]]:
    """Yield the best path that is installed: its name, and its chain for each case."""
    torch: Any = None
    resizes = [step for step in program.pipeline.steps if isinstance(step, Resize)]
    if program.dtype == "bfloat16" or any(step.filter.is_torch for step in resizes):
        with suppress(ImportError):
            torch = importlib.import_module("torch")
    try:
        name = libraries_in(program.pipeline, torch and torch.__version__)
    except ToolError:
        name = f"the NumPy reference, which is not built for speed: {opencv_pillow.INSTALL}"
        yield name, partial(_numpy_chain, program)
        return
    if program.dtype == "bfloat16" and not torch:
        name += ", with bfloat16 rounded in NumPy"
    name += ", which is not built for speed" if name.endswith("in NumPy") else " with NumPy"
    with ExitStack() as restoring:
        cv2 = opencv_pillow.import_opencv()
        restoring.callback(cv2.setNumThreads, cv2.getNumThreads())
        cv2.setNumThreads(1)
        if torch:
            restoring.callback(torch.set_num_threads, torch.get_num_threads())
            torch.set_num_threads(1)
        yield f"{name}, step by step on one thread", partial(_library_chain, program, torch)


def _numpy_chain(program: Program, case: Case) -> Chain:
    pipeline = program.pipeline
    given = case.format, case.box, case.yuv, case.frames
    write = _writer(program, None, Items(pipeline, case.size, case.box, case.frames))
    items_of = partial(walker.walk_items, reference.OPERATIONS, pipeline)
    return lambda frames, out: write((items_of(frame, *given) for frame in frames), out)


def _library_chain(program: Program, torch: Any, case: Case) -> Chain:
    """Sizes are computed beforehand, so that only the passes over pixels are timed."""
    pipeline = program.pipeline
    items, channels = Items(pipeline, case.size, case.box, case.frames), channels_through(pipeline)
    # A step may have a buffer, which the items take turns at unless its result is kept.
    steps = items.chain(cache(lambda index, placement, _: _step(torch, placement, channels[index])))
    load, region = opencv_pillow.OPERATIONS.load, items.region.slices
    write = _writer(program, torch, items)

    def items_of(image: Pixels) -> Iterator[Pixels]:
        # OpenCV has one YUV matrix. Its speed stands for the others', though its values differ.
        if case.format.is_yuv:
            image = load(np.atleast_3d(image), case.format, pipeline.color, OPENCV_YUV)[region]
        else:
            image = load(np.atleast_3d(image[region]), case.format, pipeline.color, OPENCV_YUV)
        return steps(image)

    return lambda frames, out: write(map(items_of, frames), out)


def _writer(
    program: Program, torch: Any, items: Items
) -> Callable[[Iterable[Iterable[Pixels]], Pixels], None]:
    """Return what copies each item of each frame, [H, W, C], to its place in one pass."""
    slots = items.slots()
    # The last frame fills the slots that are left.
    places = [[[slot] for slot in frame] for frame in slots[: items.frames - 1]]
    places.append([list(each) for each in zip(*slots[items.frames - 1 :], strict=True)])

    def encoded(image: Pixels) -> Pixels:
        if program.dtype != "bfloat16" or not torch:
            return store(program, image)
        bits: Pixels = torch.from_numpy(image).bfloat16().view(torch.int16).numpy()
        return bits.view(np.uint16)

    def write(frames: Iterable[Iterable[Pixels]], out: Pixels) -> None:
        for frame, frame_places in zip(frames, places, strict=True):
            for image, item_places in zip(frame, frame_places, strict=True):
                stored = encoded(image)
                for slot in item_places:
                    _copy(stored, slot, out)

    return write


def _copy(image: Pixels, slot: Slot, out: Pixels) -> None:
    strides = [stride * out.itemsize for stride in slot.strides]
    place: Pixels = np.ndarray(slot.shape, out.dtype, out, slot.offset * out.itemsize, strides)
    height, width, channels = image.shape
    cv2 = sys.modules.get("cv2")
    # OpenCV splits whole planes far quicker than NumPy copies them.
    if cv2 and place.shape[2::3] == (height, width) and slot.strides[5] == 1 < channels:
        bits = np.uint16 if out.dtype == np.float16 else out.dtype
        planes = [place[0, 0, :, 0, 0, :, c].view(bits) for c in range(channels)]
        cv2.split(image.view(bits), planes)
    else:
        np.copyto(place, image.reshape(slot.shape))


def _step(torch: Any, placement: Placement, channels: int) -> _Step:
    """Where the reference's own step is slow, it would flatter us."""
    cv2, (width, height) = opencv_pillow.import_opencv(), placement.after
    match step := placement.step:
        case SwapChannels() if channels == 3:
            return partial(cv2.cvtColor, code=cv2.COLOR_BGR2RGB)
        case ToGray(channels=planes):
            return lambda image: np.atleast_3d(
                cv2.merge([cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)] * planes)
            )
        case Flip() if placement.moves != IDENTITY:
            return lambda image: np.atleast_3d(cv2.flip(image, 1))
        case Scale(factor=factor):
            return lambda image: np.multiply(image, factor, dtype=np.float32)
        case Resize(filter=filter) if (
            torch and filter.is_torch and placement.before != placement.after
        ):
            return partial(_in_torch, torch, pytorch.resizer(torch, placement), filter.takes_floats)
        case Normalize():
            mean, std = (
                np.tile(np.array(each, np.float32), width) for each in (step.mean, step.std)
            )
            scale, factors = (np.multiply, 1 / std) if step.reciprocal else (np.divide, std)
            rows = np.empty((height, width * channels), np.float32)

            def normalize(image: Pixels) -> Pixels:
                np.subtract(image.reshape(rows.shape), mean, out=rows)
                scale(rows, factors, out=rows)
                return rows.reshape(height, width, channels)

            return normalize
    return partial(walker.apply_step, opencv_pillow.OPERATIONS, placement)


def _in_torch(torch: Any, resize: Callable[[Any], Any], as_floats: bool, image: Pixels) -> Pixels:
    """With its channels last, as torch resizes quickest."""
    batch = torch.from_numpy(np.ascontiguousarray(image)[None]).permute(0, 3, 1, 2)
    result = resize(batch.float() if as_floats else batch)
    if result.dtype != batch.dtype:
        result = result.clamp_(0, 255).round_().byte()
    resized: Pixels = result[0].permute(1, 2, 0).numpy()
    return resized

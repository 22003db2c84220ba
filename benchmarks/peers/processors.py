"""transformers' image and video processors, in each set-up that a user could choose."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from benchmarks.workloads import Image, ItemWorkload
from fusegen.options import Options
from fusegen.resolve import resolve_image
from fusegen.tools.verify.originals import processor_of

SetUps = Iterator[tuple[str, Callable[[], Any]]]


def set_ups(load: ItemWorkload, rgb: Image, device: str | None = None) -> SetUps:
    """The first is the default backend's. On a `device` the pixels lie there already.

    `rgb` is an image [H, W, C] or a clip [T, H, W, C].
    """
    import torch
    from PIL.Image import fromarray

    model = resolve_image(load.path, Options(modality=load.modality)).model
    options = {"do_sample_frames": False} if load.modality == "video" else {}
    run = partial(processor_of(model, None), return_tensors="pt", **options)
    interleaved = torch.from_numpy(rgb).to(device).movedim(-1, -3)
    for form, pixels in ("CHW", interleaved.contiguous()), ("HWC", interleaved):
        yield f"torchvision on {form} tensors", partial(run, [pixels])
    if device or load.modality == "video":  # Videos have no other backend.
        return
    picture = fromarray(rgb)
    yield "torchvision on a Pillow image", partial(run, [picture])
    run = partial(processor_of(model, "pillow"), return_tensors="np")
    yield "Pillow on its image", partial(run, [picture])
    yield "Pillow on an array", partial(run, [rgb])

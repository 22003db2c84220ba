"""Kernels as one torch operator, `fusegen::run`, which importing this module registers.

Its last argument is the kernel itself, written out as a pickle holds it but with no native code.
So a graph can only ever run the kernel that it was made with, in any process.
"""

import base64
import json
import pkgutil
import zlib
from collections.abc import Callable
from functools import partial
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import torch
from torch.utils._python_dispatch import _disable_current_modes

from fusegen.errors import InputError
from fusegen.ir.formula import variables_in
from fusegen.runtime.frames import is_one_image
from fusegen.runtime.model_inputs import has_sample_axis

_descriptions: "WeakKeyDictionary[Any, str]" = WeakKeyDictionary()
# A graph may outlive its kernel, and a saved one may have no compiler to be made again with.
_kernels: dict[str, Any] = {}


def operator_of(kernel: Any) -> Callable[..., Any]:
    """Return `operator(image, format=None, box=None)`, from a tensor to one on the same device.

    `image` is one image or clip, as the kernel takes it, or a batch of them along a first axis.
    `box` is a tensor: [4] for one result, or [N, 4] for a batch.
    """
    return partial(_call, _describe(kernel))


def _call(description: str, image: Any, format: str | None = None, box: Any = None) -> Any:
    if not (isinstance(image, torch.Tensor) and (box is None or isinstance(box, torch.Tensor))):
        raise InputError("kernel.torch takes its image and its box as tensors; for others, kernel")
    return torch.ops.fusegen.run(image, box, format or "", description)


def _describe(kernel: Any) -> str:
    if kernel not in _descriptions:
        _, (manifest, _, *settings) = kernel.__reduce__()
        text = json.dumps([manifest, *settings], default=int).encode()
        _descriptions[kernel] = description = base64.b64encode(zlib.compress(text)).decode()
        _kernels.setdefault(description, kernel)
    return _descriptions[kernel]


# This is torch.compiler.assume_constant_result, which takes a second to import. Dynamo calls the
# function, and guards on the kernel's identity.
_describe._dynamo_marked_constant = True  # type: ignore[attr-defined]


def _kernel(description: str) -> Any:
    if description not in _kernels:
        manifest, *settings = json.loads(zlib.decompress(base64.b64decode(description)))
        # By name, as in a pickle, since that module imports this one.
        unpickle = pkgutil.resolve_name("fusegen.runtime.kernel:unpickle")
        _kernels[description] = unpickle(manifest, {}, *settings)
    return _kernels[description]


def _is_batch(kernel: Any, image: Any) -> bool:
    """On a symbolic shape, its comparison becomes a guard of the graph."""
    return not is_one_image(image[0] if kernel.program.pipeline.takes_clips else image, None)


def _run(image: Any, box: Any, format: str, description: str) -> Any:
    kernel, boxes = _kernel(description), None if box is None else box.tolist()
    if _is_batch(kernel, image):
        result = kernel.batch(image, format or None, boxes)
    elif box is not None and box.ndim == 2:
        result = kernel.batch([image], format or None, boxes)
    else:
        result = kernel(image, format or None, boxes)
    return torch.from_numpy(result) if isinstance(result, np.ndarray) else result


def _fake(image: Any, box: Any, format: str, description: str) -> Any:
    """The result for a blank image has the shape, but for the lengths that the graph leaves open.

    Those are new symbols: torch's algebra would not keep the roundings of a size rule.
    """
    kernel, sides = _kernel(description), [_example_of(side) for side in image.shape]
    blank = np.broadcast_to(np.zeros((), str(image.dtype).removeprefix("torch.")), sides)
    is_batch, has_boxes = _is_batch(kernel, image), box is not None and box.ndim == 2
    count = box.shape[0] if has_boxes else image.shape[0] if is_batch else None
    with _disable_current_modes():
        one = blank[0] if is_batch else blank
        run, given = (kernel, one) if count is None else (kernel.batch, [one])
        example = torch.as_tensor(run(given, format or None))

    shape, view = list(example.shape), kernel.program.pipeline.view
    if box is not None or not all(isinstance(side, int) for side in image.shape[is_batch:]):
        for axis in _open_axes(kernel, len(shape)):
            shape[axis] = torch.library.get_ctx().new_dynamic_size(min=1)
    is_joined = view and not view.stacks
    # Boxes give joined rows in any number.
    if count is not None and not (is_joined and box is not None):
        shape[has_sample_axis(kernel.program.pipeline)] *= count
    return image.new_empty(shape, dtype=example.dtype)


def _example_of(side: Any) -> int:
    """A length that another operator left open has none, and 192 suits every pixel format."""
    return side if isinstance(side, int) else side.node.hint or 192


def _open_axes(kernel: Any, rank: int) -> list[int]:
    """Return the result's axes whose lengths may follow the image's size."""
    if view := kernel.program.pipeline.view:
        is_open = [True, *(bool(variables_in([length])) for length in view.row_shape)]
    else:
        is_open = [length == 0 for length in kernel.batch_shape([])[1:]]
    return [axis for axis, each in enumerate(is_open, rank - len(is_open)) if each]


_library = torch.library.Library("fusegen", "DEF")
_library.define("run(Tensor image, Tensor? box, str format, str kernel) -> Tensor")
_library.impl("run", _run, "CompositeExplicitAutograd")
if hasattr(torch.library, "register_fake"):  # Before torch 2.4, only jit.trace takes the operator.
    torch.library.register_fake("fusegen::run", _fake, lib=_library)

"""A transform of torchvision or timm."""

import sys
from collections.abc import Callable, Hashable
from functools import partial
from typing import Any

import numpy as np

from fusegen.drop_in import images
from fusegen.drop_in.classes import stock_twin
from fusegen.drop_in.fusion import Fusion
from fusegen.drop_in.routes import Route, learnt
from fusegen.drop_in.settings import key_of
from fusegen.errors import SourceError, UnsupportedError
from fusegen.runtime.kernel import Kernel

_BACKENDS = "pillow", "torchvision"


class TransformFusion(Fusion):
    @classmethod
    def hooks(cls, original: type) -> dict[str, Callable[..., Any]]:
        return {"forward" if hasattr(original, "forward") else "__call__": cls._call}

    def prepare(self, fused: Any) -> None:
        self._kernel(fused, _settings(fused), _BACKENDS)

    def _call(self, fused: Any, library: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        return self.attempt(
            partial(self._by_kernel, fused, args, kwargs), partial(library, *args, **kwargs)
        )

    def _by_kernel(self, fused: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        if len(args) != 1 or kwargs:
            raise UnsupportedError("the call has other arguments than one image")
        (given,), key = args, _settings(fused)
        count = min(len(given), 2) if getattr(given, "ndim", 0) == 4 else None
        if count is None:
            form = images.form_of(given)
            pixels = first = images.pixels(given, form)
        else:
            form = images.form_of(given[0])._replace(type=type(given))
            pixels = [images.pixels(image, form) for image in images.array_of(given)]
            first = pixels[0]
        size = first.shape[1], first.shape[0]
        learn = partial(self._learn, fused, key, form, count, size)
        return self.remembered((key, form, count), learn)(pixels, [size])

    def _learn(
        self, fused: Any, key: Hashable, form: images.Form, count: int | None, own: images.Size
    ) -> Route:
        # An array goes first to ToTensor, which takes it as an image, or to ToPILImage.
        backends = {None: _BACKENDS[:1], np.ndarray: _BACKENDS}.get(form.type, _BACKENDS[1:])
        kernel_for = partial(self._kernel, fused, key, backends)
        size, _ = images.probe_sizes(lambda size: kernel_for().shape(*size), [own], False)
        probes = [images.probe(form, size, seed) for seed in range(count or 1)]
        pixels, twin = [images.pixels(each, form) for each in probes], stock_twin(fused)
        if count is None:
            return learnt(kernel_for, Kernel.__call__, pixels[0], twin(probes[0]))
        # NumPy keeps the order that the channels have in memory.
        batch = images.typed(np.stack(list(map(images.array_of, probes))), form.type)
        return learnt(kernel_for, Kernel.batch, pixels, twin(batch))

    def _kernel(
        self, fused: Any, key: Hashable, backends: tuple[str, ...], **layout: str
    ) -> Kernel:
        errors = []
        for backend in backends:
            try:
                return self.kernel(key, partial(stock_twin, fused), backend=backend, **layout)
            except (SourceError, UnsupportedError) as error:
                errors.append(error)
        raise errors[0]


def _settings(fused: Any) -> Hashable:
    modules = sys.modules["torch.nn.modules.module"]
    if modules._global_forward_hooks or modules._global_forward_pre_hooks:
        raise UnsupportedError("torch has a hook on every module")
    return key_of({"transform": fused})

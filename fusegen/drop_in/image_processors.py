"""An image processor of transformers."""

from collections.abc import Callable, Hashable, Mapping
from functools import partial
from itertools import cycle
from typing import Any, NamedTuple

import numpy as np

from fusegen.drop_in import images
from fusegen.drop_in.classes import stock_twin
from fusegen.drop_in.fusion import Fusion
from fusegen.drop_in.images import Form, Size
from fusegen.drop_in.routes import Route, learnt
from fusegen.drop_in.settings import key_of
from fusegen.errors import UnsupportedError
from fusegen.runtime.kernel import Kernel
from fusegen.runtime.model_inputs import has_sample_axis

# Keywords that say how images come and go, and not what is computed. A probe shows their effect.
_CONVENTIONS = "return_tensors", "input_data_format", "data_format", "disable_grouping"


class _Nesting(NamedTuple):
    """How the images of a call are held. A probe is held alike, and has few of them."""

    holder: Any
    """The type of the list or array of images, or None for one image alone."""
    counts: tuple[int, ...]
    """Of the images in each of a probe's samples."""
    has_samples: bool = False


class _Call(NamedTuple):
    """A call, but for its images."""

    args: tuple[None, ...]
    keywords: Mapping[str, Any]
    key: Hashable


class ImageProcessorFusion(Fusion):
    @classmethod
    def hooks(cls, original: type) -> dict[str, Callable[..., Any]]:
        return {"preprocess": cls._preprocess}

    def prepare(self, fused: Any) -> None:
        if self._kernel(fused, _call(fused, (), {})).program.pipeline.uses_box:
            raise UnsupportedError("its every call has boxes; give those to `fusegen.load` of it")

    def _preprocess(
        self, fused: Any, library: Callable[..., Any], /, *args: Any, **keywords: Any
    ) -> Any:
        given = [keywords.pop("images")] if not args and "images" in keywords else list(args)
        return self.attempt(
            partial(self._by_kernel, fused, given, keywords), lambda: library(*given, **keywords)
        )

    def _by_kernel(self, fused: Any, args: list[Any], keywords: dict[str, Any]) -> Any:
        call = _call(fused, tuple(args[1:]), keywords)
        kernel = self._kernel(fused, call)
        if _has_text(args[0]):  # The library reads files and URLs, once even if it gets the call.
            args[0] = fused.fetch_images(args[0])
        nesting, samples = _samples(args[0])
        forms, pixels = _read(fused, call, samples)
        sizes = [(each.shape[1], each.shape[0]) for sample in pixels for each in sample]
        ragged = images.is_ragged(lambda size: kernel.shape(*size), sizes)
        learn = partial(self._learn, fused, call, nesting, forms, sizes, ragged)
        return self.remembered((call.key, nesting, forms, ragged), learn)(pixels, sizes)

    def _learn(
        self,
        fused: Any,
        call: _Call,
        nesting: _Nesting,
        forms: frozenset[Form],
        own: list[Size],
        ragged: bool,
    ) -> Route:
        kernel_for = partial(self._kernel, fused, call)
        sizes = images.probe_sizes(lambda size: kernel_for().shape(*size), own, ragged)
        is_stacked = nesting.holder not in (None, list, tuple)
        # The probe has each form, so it may need more images.
        counts, extra = list(nesting.counts), max(len(forms) - sum(nesting.counts), 0)
        counts = [counts[0] + extra, *counts[1:]] if counts[0] > 1 else counts + [1] * extra
        kinds = enumerate(zip(cycle(forms), cycle(sizes[: 1 if is_stacked else 2])))
        probes = (images.probe(form, size, seed) for seed, (form, size) in kinds)
        samples = [[next(probes) for _ in range(count)] for count in counts]
        if is_stacked:
            given = images.typed(np.stack(list(map(images.array_of, samples[0]))), nesting.holder)
        elif nesting.holder:
            given = nesting.holder(samples if nesting.has_samples else samples[0])
        else:
            given = samples[0][0]
        theirs = stock_twin(fused).preprocess(given, *call.args, **call.keywords)
        return learnt(kernel_for, _run, _read(fused, call, samples)[1], theirs)

    def _kernel(self, fused: Any, call: _Call, **layout: str) -> Kernel:
        return self.kernel(call.key, partial(_with_keywords, fused, call.keywords), **layout)


def _call(fused: Any, args: tuple[Any, ...], keywords: Mapping[str, Any]) -> _Call:
    if any(each is not None for each in args):
        raise UnsupportedError("the call has more than images, such as annotations or masks")
    for name, value in keywords.items():
        if not (name in _CONVENTIONS or value is None or _is_setting(fused, name)):
            raise UnsupportedError(f"the call has `{name}`")
    return _Call(args, keywords, (key_of(vars(fused)), key_of(keywords), len(args)))


def _is_setting(processor: Any, name: str) -> bool:
    declared = getattr(getattr(processor, "valid_kwargs", None), "__annotations__", ())
    return name in vars(processor) or name in declared


def _with_keywords(fused: Any, keywords: Mapping[str, Any]) -> Any:
    """Return the library's processor whose attributes are the settings of this call."""
    twin = stock_twin(fused)
    changes = {k: v for k, v in keywords.items() if _is_setting(twin, k) and k not in _CONVENTIONS}
    if hasattr(twin, "_standardize_kwargs"):  # which makes a size of 224, or of max_pixels
        changes = twin._standardize_kwargs(**vars(twin) | changes)
    vars(twin).update(changes, input_data_format=None)
    return twin


def _has_text(given: Any) -> bool:
    is_list = isinstance(given, list | tuple)
    return any(map(_has_text, given)) if is_list else isinstance(given, str)


def _samples(given: Any) -> tuple[_Nesting, list[list[Any]]]:
    """A flat list is one sample."""
    if type(given) not in (list, tuple) and getattr(given, "ndim", 0) != 4:
        return _Nesting(None, (1,)), [[given]]
    has_samples = all(type(each) in (list, tuple) for each in given)
    samples = list(map(list, given)) if has_samples else [list(given)]
    if not samples or not all(samples):
        raise UnsupportedError("a list of images is empty")
    counts = sorted(min(len(sample), 2) for sample in samples)
    ends = (counts[-1], counts[0])[: len(counts)]
    # Samples of several lengths may be padded.
    ends = (3, 2) if ends == (2, 2) and len(set(map(len, samples))) > 1 else ends
    return _Nesting(type(given), ends, has_samples), samples


def _read(
    fused: Any, call: _Call, samples: list[list[Any]]
) -> tuple[frozenset[Form], list[list[Any]]]:
    forms = set()

    def read(image: Any) -> Any:
        forms.add(form := images.form_of(image))
        if form.is_rgb:
            return images.pixels(image, form)
        # The backends and releases differ on palettes and alpha, so the library converts.
        names = "do_convert_rgb", "input_data_format"
        settings = {name: call.keywords.get(name, getattr(fused, name, None)) for name in names}
        converted = fused.process_image(image, **settings)
        return images.pixels(converted, images.form_of(converted))

    pixels = [list(map(read, sample)) for sample in samples]
    return frozenset(forms), pixels


def _run(kernel: Kernel, samples: list[list[Any]]) -> Any:
    if len(samples) > 1 and has_sample_axis(kernel.program.pipeline):
        return kernel.model_inputs(samples)
    return kernel.model_inputs([image for sample in samples for image in sample])

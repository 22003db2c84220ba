"""The subclasses that `fuse` makes. Their state is in a slot, since libraries save `__dict__`."""

import copy
from collections.abc import Callable
from functools import cache, partial, wraps
from typing import Any

from fusegen.drop_in.classes import StandIn, descends_from, stock_class
from fusegen.drop_in.fusion import Fusion
from fusegen.drop_in.image_processors import ImageProcessorFusion
from fusegen.drop_in.transforms import TransformFusion
from fusegen.drop_in.video_processors import VideoProcessorFusion
from fusegen.errors import UnsupportedError
from fusegen.runtime.torch_compile import is_compiling


def stand_in_for(original: Any, threads: int) -> Any:
    """Return a deep copy of the object, with hooks."""
    _kind_of(original)  # A refusal comes before the copy, which may be of a whole model.
    plain = _plain(original) if isinstance(original, StandIn) else original
    return unpickle(copy.deepcopy(plain), threads)


def unpickle(plain: Any, threads: int) -> Any:
    """Pickles name this function. They hold the library's own object, and no kernel."""
    kind = _kind_of(plain)
    fused: Any = object.__new__(_subclass(type(plain), kind))  # type: ignore[arg-type]
    vars(fused).update(vars(plain))
    object.__setattr__(fused, "_fusion", kind(threads))
    return fused


def fusion_of(fused: Any) -> Fusion:
    if not hasattr(fused, "_fusion"):  # Its class made it, as in `from_pretrained`.
        object.__setattr__(fused, "_fusion", _kind_of(fused)(threads=1))
    fusion: Fusion = fused._fusion
    return fusion


def _kind_of(thing: Any) -> type[Fusion]:
    if descends_from(thing, "BaseVideoProcessor"):
        return VideoProcessorFusion
    if descends_from(thing, "BaseImageProcessor"):
        return ImageProcessorFusion
    module = getattr(stock_class(thing), "__module__", "")
    is_transform = module.startswith(("torchvision.transforms.", "timm.data."))
    if callable(thing) and (is_transform or descends_from(thing, "Sequential")):
        return TransformFusion
    raise UnsupportedError(
        "fuse takes a processor of images or videos from transformers, or a transform from "
        "torchvision or timm, such as `weights.transforms()`; for a file or a folder, use `load`"
    )


@cache
def _subclass(cls: type, kind: type[Fusion]) -> type:
    members: dict[str, Any] = {
        name: _hooked(getattr(cls, name), hook) for name, hook in kind.hooks(cls).items()
    }
    # The libraries write a class's name into their files, and `load` goes by its module.
    members |= {name: getattr(cls, name) for name in ("__module__", "__qualname__", "__doc__")}
    members["__slots__"] = ("_fusion",)
    members["__reduce_ex__"] = lambda self, _: (unpickle, (_plain(self), fusion_of(self).threads))
    members["__prepare_scriptable__"] = _plain  # for torch.jit.script
    return type(cls.__name__, (StandIn, cls), members)


def _hooked(method: Callable[..., Any], hook: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(method)
    def hooked(self: Any, /, *args: Any, **kwargs: Any) -> Any:
        if is_compiling():  # Dynamo can read the library's code.
            return method(self, *args, **kwargs)
        return hook(fusion_of(self), self, partial(method, self), *args, **kwargs)

    return hooked


def _plain(fused: Any) -> Any:
    made = next(cls for cls in type(fused).__mro__ if StandIn in cls.__bases__)
    plain: Any = object.__new__(made.__bases__[1])
    vars(plain).update(vars(fused))
    return plain

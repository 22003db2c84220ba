"""`fuse`: a library's own object, with kernels for every call that they are shown to equal.

A stand-in is a copy of the object, of a subclass that hooks its entry point. A call's settings
select a kernel. The first call of each form runs that kernel and the library on noise of the same
form, which checks the kernel and shows how the library packs its result. Any other call, and any
doubt, goes to the library's code.
"""

from collections import Counter
from typing import Any, TypeVar

from fusegen.drop_in import processors
from fusegen.drop_in.classes import StandIn
from fusegen.drop_in.fusion import FusionReport
from fusegen.drop_in.stand_in import fusion_of, stand_in_for
from fusegen.errors import InputError, SourceError, UnsupportedError, blaming

_T = TypeVar("_T")


def fuse(original: _T, *, threads: int = 1) -> _T:
    """Return a faster replacement, which takes the same calls and gives the same bits.

    Args:
        original: An image processor, video processor or whole processor of transformers, or a
            transform of torchvision or timm. It is left as it was.
        threads: How many threads may share one call.

    Raises:
        UnsupportedError: No call of this object could be fused.
    """
    try:
        with blaming(f"<{type(original).__name__}>"):
            fused: _T = _fused(original, threads)
    except SourceError as error:
        raise UnsupportedError(error.cause, error.file) from error
    return fused


def _fused(original: Any, threads: int) -> Any:
    if names := processors.parts_of(original):
        return processors.fused(original, names, threads)
    fused = stand_in_for(original, threads)
    fusion_of(fused).prepare(fused)
    return fused


def fusion_report(fused: object) -> FusionReport:
    """Return how many calls of a result of `fuse` ran kernels in this process, and why not all."""
    parts = [getattr(fused, name) for name in processors.parts_of(fused)] or [fused]
    if not (fusions := [fusion_of(part) for part in parts if isinstance(part, StandIn)]):
        raise InputError(f"this {type(fused).__name__} is not fused; give what `fuse` returned")
    handed_on = sum((each.handed_on for each in fusions), Counter[str]())
    return FusionReport(sum(each.fused_calls for each in fusions), dict(handed_on))

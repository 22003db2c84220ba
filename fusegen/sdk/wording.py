"""Describe kernels in one vocabulary, whichever route they take. No tag depends on these words."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

from fusegen.ir import pipeline as ir
from fusegen.sdk.hook import HookKernel
from fusegen.sdk.routes import Kernel

# The hook is given its sizes and its filter by the SDK.
_HOOK_OPS = {
    "cvtColorBGR": "load BGR",
    "LoadRGB": "load RGB",
    "cvtColorGray": "load gray",
    "CastFloat": "to float",
    "cvtColorRGB": "swap channels",
    "SwapChannels": "swap channels",
    "Resize": "resize",
    "CenterCrop": "crop",
    "Normalize": "normalize",
    "Pad": "pad",
    "PadEdge": "pad (edge)",
    "PadReflect": "pad (reflect)",
    "PadSymmetric": "pad (symmetric)",
}
_NUMBER = re.compile(r"\d+(\.\d+)?")


def describe(kernels: Sequence[Kernel]) -> list[str]:
    """Return a line of steps for each kernel. Lines that would be equal say what differs."""
    lines = [", ".join(_steps(kernel)) for kernel in kernels]
    for detail in _route, _own_metadata, _ordinal:
        alike = defaultdict(list)
        for line, kernel in zip(lines, kernels, strict=True):
            alike[line].append(kernel)
        for index, kernel in enumerate(kernels):
            group = alike[lines[index]]
            if len({detail(each, group) for each in group}) > 1 and (text := detail(kernel, group)):
                lines[index] += f"; {text}"
    return lines


def _steps(kernel: Kernel) -> Iterator[str]:
    if isinstance(kernel, HookKernel):
        yield from (_HOOK_OPS[op] for op in kernel.ops if op != "HWC2CHW")
        yield "CHW" if "HWC2CHW" in kernel.ops else "HWC"
    else:
        pipeline = kernel.lowered.program.pipeline
        yield f"load {pipeline.color.value}"
        yield from map(_step, pipeline.steps)
        yield pipeline.layout.name


def _step(step: ir.Step) -> str:
    """Models that share a tag differ in their numbers, so the rule is given without them."""
    verb = step.words[0]
    if not hasattr(step, "size"):
        return {"cast": "to float", "swap": "swap channels"}.get(verb, verb)
    rule = _NUMBER.sub("N", step.size.words).replace("NxN", "WxH")
    return f"{verb} ({'; '.join(filter(None, (rule, step.variant)))})"


def _route(kernel: Kernel, alike: list[Kernel]) -> str:
    if isinstance(kernel, HookKernel):
        return "on the hook"
    return "as evaluated" if kernel.is_evaluated else "as a Transform"


def _own_metadata(kernel: Kernel, alike: list[Kernel]) -> str:
    def keys(each: Kernel) -> set[str]:
        return set() if isinstance(each, HookKernel) else set(each.metadata)

    own = {key.partition(".")[0] for key in keys(kernel) - set.intersection(*map(keys, alike))}
    return f"also sets {', '.join(sorted(own))}" if own else ""


def _ordinal(kernel: Kernel, alike: list[Kernel]) -> str:
    """What is left to differ is how a size is rounded, or how a std divides."""
    return f"variant {alike.index(kernel) + 1} of {len(alike)}"

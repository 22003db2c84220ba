"""What torch's counter lacks: more formulas, and which operators need none."""

import math
import re
from collections.abc import Callable, Sequence
from typing import Any

_Shape = Sequence[int]


def _attention(query: _Shape, key: _Shape, value: _Shape, *_: Any, **__: Any) -> int:
    return 2 * math.prod(query[:-1]) * key[-2] * (query[-1] + value[-1])


def _lstm(input: _Shape, from_input: _Shape, from_state: _Shape, *_: Any, **__: Any) -> int:
    return 2 * math.prod(input[:-1]) * (math.prod(from_input) + math.prod(from_state))


# By aten operator. As torch's own do, they take shapes and return twice the MACs.
FORMULAS: dict[str, Callable[..., int]] = {
    "_scaled_dot_product_flash_attention_for_cpu": _attention,
    "mkldnn_rnn_layer": _lstm,
    "dot": lambda vector, *_, **__: 2 * math.prod(vector),
    "mv": lambda matrix, *_, **__: 2 * math.prod(matrix),
    "addmv": lambda _bias, matrix, *_, **__: 2 * math.prod(matrix),
    "addbmm": lambda _bias, left, right, *_, **__: 2 * math.prod(left) * right[-1],
}

# Besides views and elementwise operators: those that are neither a matrix product nor a
# convolution, and hide none.
_WITHOUT_MACS = re.compile(
    r"""aten\._*(
        (new_)?(empty|zeros?|ones|full|rand|randn)(_like|_strided)? | arange | linspace | eye
        | scalar_tensor | local_scalar_dense | lift_fresh(_copy)? | fill | resize | set
        | (to_)?copy | clone | cat | stack | repeat(_interleave)? | roll | flip | tri[lu]
        | unsafe_(view|split|index) | t | transpose | (un)?squeeze | pixel_(un)?shuffle | im2col
        | \w*pad(_nd|[123]d) | index(_put|_select)? | gather | scatter | nonzero | embedding
        | masked_(fill|select|scatter) | where | floor_divide | sort | topk | unique\w*
        | sum | cumsum | mean | var(_mean)? | std | a?max | a?min | argm(ax|in) | any | all
        | \w*(batch|layer|group|rms|vector)_norm\w* | (log_|safe_)?softmax
        | \w*pool[123]d\w* | upsample_\w+ | gelu | glu | hardswish | prelu_kernel
    )_*""",
    re.VERBOSE,
)


def has_no_macs(operator: str) -> bool:
    return bool(_WITHOUT_MACS.fullmatch(operator))

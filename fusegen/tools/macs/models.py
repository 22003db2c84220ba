"""The MACs and parameters of a torch model, by layer. It needs the `torch` extra."""

from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any

from fusegen.errors import InputError, ToolError
from fusegen.tools.macs.formulas import FORMULAS, has_no_macs
from fusegen.tools.macs.spconv_layers import SparseCounter, is_sparse_conv

try:
    import torch
    from torch.utils._python_dispatch import TorchDispatchMode
    from torch.utils._pytree import tree_leaves
    from torch.utils.flop_counter import FlopCounterMode
except ImportError as error:
    raise ToolError("counting a model needs torch: pip install torch") from error


@dataclass(frozen=True)
class LayerCost:
    """What a module does and holds itself, without its children."""

    name: str
    """As `named_modules` gives it."""
    type: str
    macs: int
    parameters: int
    uncounted: tuple[str, ...]
    """Operators without a formula, and weights that no operator of torch's read."""


@dataclass(frozen=True)
class ModelCost:
    layers: tuple[LayerCost, ...]

    @property
    def macs(self) -> int:
        return sum(layer.macs for layer in self.layers)

    @property
    def parameters(self) -> int:
        return sum(layer.parameters for layer in self.layers)

    @property
    def uncounted(self) -> dict[str, tuple[str, ...]]:
        """By layer. Unless this is empty, `macs` may be too low."""
        return {layer.name: layer.uncounted for layer in self.layers if layer.uncounted}

    def of(self, name: str) -> "ModelCost":
        """Return the cost of one module with its children."""
        layers = [x for x in self.layers if not name or f"{x.name}.".startswith(f"{name}.")]
        if not layers:
            raise InputError(f"the model has no module {name!r}")
        return ModelCost(tuple(layers))


def count_macs(model: torch.nn.Module, args: Any, kwargs: dict[str, Any]) -> ModelCost:
    if not isinstance(model, torch.nn.Module):
        raise InputError(f"the model must be a torch.nn.Module, not {type(model).__name__}")
    formulas = {getattr(torch.ops.aten, name): formula for name, formula in FORMULAS.items()}
    counter = FlopCounterMode(display=False, custom_mapping=formulas)
    by_layer = _LayerCounter(model, counter)
    # Entered before the counter, this mode sees operators as the counter has decomposed them.
    with _for_inference(model), by_layer.hooked(), by_layer, counter:
        model(*map(_detached, args), **{key: _detached(value) for key, value in kwargs.items()})
        by_layer.flush()
    return ModelCost(tuple(by_layer.layers()))


def _detached(value: Any) -> Any:
    return value.detach() if isinstance(value, torch.Tensor) else value


@contextmanager
def _for_inference(model: torch.nn.Module) -> Iterator[None]:
    with ExitStack() as undo, torch.no_grad():
        # The fast path is one opaque operator for a whole attention or encoder layer.
        attention = torch.backends.mha
        undo.callback(attention.set_fastpath_enabled, attention.get_fastpath_enabled())
        attention.set_fastpath_enabled(False)
        for module in model.modules():
            undo.callback(setattr, module, "training", module.training)
            # On a CPU, spconv adds a bias only in training.
            module.training = is_sparse_conv(module) and any(
                name == "bias" and value.is_cpu for name, value in module.named_parameters()
            )
        # The counter hooks tensors that need gradients, which fails on a view made without them.
        for parameter in model.parameters():
            undo.callback(setattr, parameter, "requires_grad", parameter.requires_grad)
            parameter.requires_grad = False
        yield


class _LayerCounter(TorchDispatchMode):  # type: ignore[misc]
    """Attributes the counted MACs, and the operators without a formula, to the running module."""

    def __init__(self, model: torch.nn.Module, counter: FlopCounterMode) -> None:
        super().__init__()
        self._model, self._counter, self._sparse = model, counter, SparseCounter()
        self._running = [model]
        self._flushed = 0
        self._macs: Counter[torch.nn.Module] = Counter()
        self._unknown: dict[torch.nn.Module, set[str]] = {}
        self._read: set[int] = set()

    @contextmanager
    def hooked(self) -> Iterator[None]:
        with ExitStack() as hooks:
            for module in self._model.modules():
                if not isinstance(module, torch.jit.ScriptModule):  # Those take no hooks.
                    hooks.enter_context(module.register_forward_pre_hook(self._enter, prepend=True))
                    hooks.enter_context(module.register_forward_hook(self._leave, with_kwargs=True))
            yield

    def flush(self) -> None:
        module, total = self._running[-1], self._counter.get_total_flops() // 2
        # spconv makes some of its products through torch, so they would count twice.
        self._macs[module] += 0 if is_sparse_conv(module) else total - self._flushed
        self._flushed = total

    def _enter(self, module: torch.nn.Module, _args: Any) -> None:
        self.flush()
        self._running.append(module)

    def _leave(self, module: torch.nn.Module, args: Any, kwargs: Any, output: Any) -> None:
        self.flush()
        if is_sparse_conv(module):
            self._macs[module] += self._sparse.macs(module, (*args, kwargs.get("input"))[0], output)
        self._running.pop()

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        operator = func.overloadpacket
        # An operator that makes a tensor like another does not read it.
        if not str(operator).startswith("aten.new_"):
            self._read.update(map(id, tree_leaves((args, kwargs))))
        if not (
            operator in self._counter.flop_registry
            or func.is_view
            or torch.Tag.pointwise in func.tags
            or has_no_macs(str(operator))
        ):
            self._unknown.setdefault(self._running[-1], set()).add(str(operator))
        return func(*args, **(kwargs or {}))

    def layers(self) -> Iterator[LayerCost]:
        seen: set[int] = set()
        for name, module in self._model.named_modules():
            own = dict(module.named_parameters(recurse=False))
            parameters = sum(value.numel() for value in own.values() if id(value) not in seen)
            seen.update(map(id, own.values()))
            uncounted = sorted(self._unknown.get(module, ()))
            if module in self._macs:  # It ran.
                uncounted += [
                    f"whatever reads {key}"
                    for key, value in own.items()
                    if value.ndim > 1 and id(value) not in self._read
                ]
            missed = () if is_sparse_conv(module) else tuple(uncounted)
            yield LayerCost(name, type(module).__name__, self._macs[module], parameters, missed)

"""The MACs and parameters of a torch model. Only a call imports torch."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from fusegen.tools.macs.models import ModelCost


def model_cost(model: Any, /, *args: Any, **kwargs: Any) -> "ModelCost":
    """Run the torch module `model(*args, **kwargs)` once, as for inference, and return its cost."""
    from fusegen.tools.macs.models import count_macs

    return count_macs(model, args, kwargs)

"""Where things are in an MMDeploy checkout."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from fusegen.errors import OutputError

_FUSION_MODULE = "csrc/mmdeploy/preprocess/elena"
_REGISTRY_HEADER = f"{_FUSION_MODULE}/elena_registry.h"


@dataclass(frozen=True)
class Checkout:
    root: Path

    @property
    def kernels(self) -> Path:
        """The folder whose cpu_kernel/ and cuda_kernel/ the SDK's build compiles."""
        return self.root / _FUSION_MODULE

    @property
    def opfuse(self) -> Path:
        """Where MMDeploy's manual has OpFuse built."""
        return self.root / "third_party/CVFusion/build/examples/MMDeploy/OpFuse"


def open_checkout(root: Path) -> Checkout:
    if not (root / _REGISTRY_HEADER).is_file():
        raise OutputError(
            f"not an MMDeploy checkout: it has no {_REGISTRY_HEADER}; "
            "name the top folder of MMDeploy's source, or write elsewhere with -o",
            root,
        )
    return Checkout(root)


def find_checkouts(roots: Iterable[Path]) -> list[Checkout]:
    """Return the checkouts that lie directly in these folders, whatever they are named."""
    found: dict[Path, Checkout] = {}
    for root in roots:
        for header in sorted(root.glob(f"*/{_REGISTRY_HEADER}")):
            folder = root / header.relative_to(root).parts[0]
            found.setdefault(folder.resolve(), Checkout(folder))
    return list(found.values())


def only_checkout(checkouts: list[Checkout]) -> Checkout | None:
    if len(checkouts) > 1:
        raise OutputError(
            f"found several MMDeploy checkouts ({', '.join(str(c.root) for c in checkouts)}); "
            "choose one with --mmdeploy, or write elsewhere with -o"
        )
    return checkouts[0] if checkouts else None

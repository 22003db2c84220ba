"""Look up a transform or a preprocessor by its type, as OpenMMLab's registries do."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from types import ModuleType
from typing import Literal

from fusegen.discover.configs.model import Registration
from fusegen.discover.identity import FORMER_NAMES, STOCK_PACKAGES, Generation, split_type
from fusegen.errors import UnsupportedError
from fusegen.frontends.evaluation import (
    mmaction,
    mmagic,
    mmcv,
    mmdet,
    mmdet3d,
    mmocr,
    mmpose,
    mmpretrain,
    mmrotate,
    mmseg,
    mmyolo,
    third_party,
)
from fusegen.frontends.evaluation.arguments import Arguments
from fusegen.frontends.evaluation.builder import Transform

# Each module has whichever of the tables V1, V2 and PREPROCESSORS its codebase needs.
_MODULES: dict[str, ModuleType] = {
    "mmaction": mmaction,
    "mmagic": mmagic,
    "mmcv": mmcv,
    "mmdet": mmdet,
    "mmdet3d": mmdet3d,
    "mmengine": mmcv,
    "mmocr": mmocr,
    "mmpose": mmpose,
    "mmpretrain": mmpretrain,
    "mmrazor": mmcv,
    "mmrotate": mmrotate,
    "mmseg": mmseg,
    "mmyolo": mmyolo,
}
_Kind = Literal["transform", "data preprocessor"]


@dataclass(frozen=True)
class Registry:
    codebase: str
    generation: Generation
    registered: Mapping[str, Registration] = field(default_factory=dict)
    """The project's own classes, which take precedence over the stock ones."""
    scope: str | None = None
    """The `_scope_` of the data set or model that holds the types, which is searched first."""
    assumptions: list[str] = field(default_factory=list)
    """What the lookups so far have had to assume."""

    def transform(self, args: Arguments) -> Transform:
        return self._find(args, self.generation.name, "transform")

    def preprocessor(self, args: Arguments) -> Transform:
        return self._find(args, "PREPROCESSORS", "data preprocessor")

    def _find(self, args: Arguments, table: str, kind: _Kind) -> Transform:
        package, name = split_type(args.name)
        package = package or args.get("_scope_")
        args.skip("_scope_")
        own = self._own_class(args.name, name)
        if own and own.is_imported:
            found = third_party.find(table, name, own.module.partition(".")[0])
            if found is None:
                raise UnsupportedError(
                    f"{name} is the project's own {kind}, from {own.file}. "
                    + self._way_out(name, kind, args)
                )
            return found.transform
        if own:
            self.assumptions.append(
                f"{own.file} replaces {name} if the project's scripts import it. The kernel "
                f"computes the stock {name}."
            )
        for known in self._stock_tables(package, table):
            if name in known:
                return known[name]
        is_stock = package is None or str(package) in STOCK_PACKAGES
        if found := third_party.find(table, name, None if is_stock else str(package)):
            if is_stock:
                self.assumptions.append(f"{name} is taken to be that of {found.project}.")
            return found.transform
        raise UnsupportedError(
            f"{args.name} is not a {kind} of {package or self.codebase} that fusegen knows. "
            + self._way_out(args.name, kind, args)
        )

    def _own_class(self, type: str, name: str) -> Registration | None:
        """A path names one class. `mmdet.Resize` names a registry's entry, which can be forced."""
        own = self.registered.get(name)
        is_entry = own and own.is_forced and type.count(".") == 1 and not type.startswith("mmcv.")
        return own if type == name or is_entry else None

    def _stock_tables(self, package: object, table: str) -> Iterator[Mapping[str, Transform]]:
        """Every codebase's registry falls back on mmcv's."""
        for scope in map(str, [package] if package else [self.scope, self.codebase]):
            module = _MODULES.get(FORMER_NAMES.get(scope, scope))
            if module and (package or module is not mmcv):
                yield from (getattr(owner, table, {}) for owner in (module, mmcv))

    def _way_out(self, name: str, kind: _Kind, args: Arguments) -> str:
        same = f"exactly what a stock {kind} does, pass --alias {name}=STOCK with that one's name"
        if kind != "transform":
            return f"If at test time it computes {same}"
        if inner := args.inner_types():
            stock = (
                "Compose or MultiScaleFlipAug" if self.generation is Generation.V1 else "Compose"
            )
            return (
                f"It wraps {', '.join(inner)}. If it runs them exactly as {stock} does, name that "
                "one for it with --alias; else give the plain steps with --cfg-options"
            )
        return f"If it never changes the image, pass --alias {name}=; if it computes {same}"

"""Look up a transform or a preprocessor by its type, as OpenMMLab's registries do."""

from collections.abc import Mapping
from dataclasses import dataclass
from types import ModuleType

from fusegen.discover.identity import FORMER_NAMES, Generation
from fusegen.errors import UnsupportedError
from fusegen.frontends.evaluation import (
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
)
from fusegen.frontends.evaluation.arguments import Arguments
from fusegen.frontends.evaluation.builder import Transform

# Each module has whichever of the tables V1, V2 and PREPROCESSORS its codebase needs.
_MODULES: dict[str, ModuleType] = {
    "mmagic": mmagic,
    "mmcv": mmcv,
    "mmdet": mmdet,
    "mmdet3d": mmdet3d,
    "mmengine": mmcv,
    "mmocr": mmocr,
    "mmpose": mmpose,
    "mmpretrain": mmpretrain,
    "mmrotate": mmrotate,
    "mmseg": mmseg,
    "mmyolo": mmyolo,
}


@dataclass(frozen=True)
class Registry:
    codebase: str
    generation: Generation

    def transform(self, args: Arguments) -> Transform:
        return self._find(args, self.generation.name, "transform")

    def preprocessor(self, args: Arguments) -> Transform:
        return self._find(args, "PREPROCESSORS", "data preprocessor")

    def _find(self, args: Arguments, table: str, kind: str) -> Transform:
        """A type may name another codebase, as `mmdet.Resize` does. All fall back on mmcv."""
        prefix, _, name = args.name.rpartition(".")
        scope = str(args.get("_scope_", self.codebase))
        scope = prefix.partition(".")[0] or scope
        module = _MODULES.get(FORMER_NAMES.get(scope, scope))
        for owner in (module, mmcv) if module else ():
            known: Mapping[str, Transform] = getattr(owner, table, {})
            if name in known:
                return known[name]
        raise UnsupportedError(
            f"{args.name} is not a {kind} of {scope} that fusegen knows; if it leaves the "
            "image as it is, take it out in a config that inherits from this one"
        )

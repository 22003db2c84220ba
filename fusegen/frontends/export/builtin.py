"""Choose a codebase's export rules, and apply the rules that hold for all."""

from collections.abc import Callable

from fusegen.discover.identity import Generation, Identity
from fusegen.errors import UnsupportedError
from fusegen.frontends.export import (
    mmaction,
    mmagic,
    mmdet,
    mmocr,
    mmpose,
    mmpretrain,
    mmrotate,
    mmseg,
    mmyolo,
    steps as passes,
)
from fusegen.frontends.export.options import ExportOptions, Shape
from fusegen.frontends.export.steps import Step, Values

_Exporter = Callable[[Values, Shape | None], list[Step]]

# The current and the legacy exporter, by codebase; by task where a codebase has two.
_EXPORTERS: dict[str, tuple[_Exporter, _Exporter]] = {
    "mmagic": (mmagic.export, mmagic.export_legacy),
    "mmdet": (mmdet.export, mmdet.export_legacy),
    "mmpose": (mmpose.export, mmpose.export_legacy),
    "mmpretrain": (mmpretrain.export, mmpretrain.export_legacy),
    "mmrotate": (mmrotate.export, mmrotate.export_legacy),
    "mmseg": (mmseg.export, mmseg.export_legacy),
    "mmyolo": (mmyolo.export, mmdet.export_legacy),
    "text-detection": (mmocr.export_detector, mmocr.export_legacy_detector),
    "text-recognition": (mmocr.export_recogniser, mmocr.export_legacy_recogniser),
    "video-recognition": (mmaction.export, mmaction.export),
}


def export(values: Values, identity: Identity, options: ExportOptions) -> list[Step]:
    if identity.task == "point-cloud":
        raise UnsupportedError(
            "MMDeploy's SDK has no preprocessing for point clouds; "
            "if the model has hard or dynamic voxels, `fusegen build` gives their kernel"
        )
    exporters = _EXPORTERS.get(identity.task) or _EXPORTERS.get(identity.codebase)
    if exporters is None or identity.task == "inpainting":
        raise UnsupportedError(
            f"MMDeploy exports no preprocessing for {identity.codebase}'s {identity.task} models"
        )
    current, legacy = exporters
    if identity.generation is Generation.V1:
        steps = legacy(values, options.shape_for(identity))
    else:
        steps = current(_unwrap_mmrazor(values), options.shape_for(identity))
    if options.rknn and steps[:1] and steps[0]["type"] == "Lift":
        raise passes.unexportable("its rule for RKNN drops FormatShape")
    if options.rknn:
        steps = _for_rknn(steps)
    first = steps[0]["type"] if steps else "nothing"
    if first not in ("LoadImageFromFile", "Lift"):
        raise passes.unexportable(f"the pipeline begins with {first}, not LoadImageFromFile")
    return steps


def _unwrap_mmrazor(values: Values) -> Values:
    """A compressed model is exported as the architecture inside it."""
    model = values.get("model")
    if not isinstance(model, dict):
        return values
    if model.get("_scope_") != "mmrazor" and not str(model.get("type")).startswith("mmrazor."):
        return values
    holder = "model.algorithm" if "architecture" not in model and "algorithm" in model else "model"
    architecture = passes.section(values, f"{holder}.architecture")
    if "cfg_path" in architecture:
        raise passes.unexportable(
            f"mmrazor's `architecture` only refers to {architecture['cfg_path']}; use that config"
        )
    preprocessor = {k: v for k, v in architecture.items() if k == "data_preprocessor"}
    return values | {"model": architecture} | preprocessor


def _for_rknn(steps: list[Step]) -> list[Step]:
    """RKNN's runtime takes interleaved bytes and normalises them itself."""
    steps = steps[:-2] + steps[-1:]
    for step in passes.of_type(steps, "Normalize"):
        step.update(to_float=False, mean=[0, 0, 0], std=[1, 1, 1])
    return steps

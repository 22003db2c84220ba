"""What to ask an installed MMDeploy's own exporter, and how to read its reply."""

from collections.abc import Callable

from fusegen.discover.identity import Generation, Identity
from fusegen.errors import UnsupportedError
from fusegen.frontends.export import steps as passes
from fusegen.frontends.export.options import ExportOptions
from fusegen.frontends.export.steps import Step, Values

_TASKS = {
    "mmagic": "SuperResolution",
    "mmdet": "ObjectDetection",
    "mmpose": "PoseDetection",
    "mmpretrain": "Classification",
    "mmrotate": "RotatedDetection",
    "mmseg": "Segmentation",
    "mmyolo": "ObjectDetection",
    "text-detection": "TextDetection",
    "text-recognition": "TextRecognition",
}
Exporter = Callable[[Values], Values]


def export(
    values: Values, identity: Identity | None, options: ExportOptions, exporter: Exporter
) -> list[Step]:
    if identity and identity.generation is Generation.V1:
        raise UnsupportedError("MMDeploy 1.x cannot export a legacy config; use --frontend builtin")
    reply = exporter({"model": values, "deploy": _deploy_values(identity, options)})
    if "error" in reply:
        raise passes.unexportable(reply["error"])
    return passes.checked(reply["transforms"], "the installed MMDeploy's pipeline")


def _deploy_values(identity: Identity | None, options: ExportOptions) -> Values:
    """Complete the user's deploy config, or make up the least that MMDeploy accepts."""
    deploy: Values = passes.clone(options.deploy_config.values) if options.deploy_config else {}
    if not deploy.get("codebase_config"):
        deploy["codebase_config"] = _codebase_config(identity)
    if not deploy.get("backend_config"):
        deploy["backend_config"] = {"type": "rknn" if options.rknn else "onnxruntime"}
    ir_name = "ir_config" if deploy.get("ir_config") else "onnx_config"
    shape = options.shape_for(identity) if identity else options.input_shape
    deploy[ir_name] = (deploy.get(ir_name) or {"type": "onnx"}) | {"input_shape": shape}
    return deploy


def _codebase_config(identity: Identity | None) -> Values:
    task = identity and (_TASKS.get(identity.task) or _TASKS.get(identity.codebase))
    if identity is None or task is None:
        raise UnsupportedError("MMDeploy must be told its codebase and task; pass --deploy-cfg")
    plugins = {"module": ["mmyolo.deploy"]} if identity.codebase == "mmyolo" else {}
    return {"type": identity.codebase, "task": task, **plugins}

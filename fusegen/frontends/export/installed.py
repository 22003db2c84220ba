"""Take the pipeline from an installed MMDeploy's own exporter, in a worker process."""

import json

from fusegen.discover import codebases, limits
from fusegen.discover.configs import isolation
from fusegen.discover.identity import Generation, Identity
from fusegen.errors import ToolError, UnsupportedError
from fusegen.frontends.export import steps as passes
from fusegen.frontends.export.options import ExportOptions
from fusegen.frontends.export.steps import Step, Values

# The first request for a codebase imports it, and torch.
_IMPORT_SECONDS = 100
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
# One worker is enough, and each would hold its own copy of torch.
_POOL = isolation.Pool("fusegen.discover.configs.mmdeploy_handler", 1)


def export(values: Values, identity: Identity | None, options: ExportOptions) -> list[Step]:
    if codebases.installed_folder("mmdeploy") is None:
        raise ToolError(
            "it needs MMDeploy 1.x and the model's codebase; "
            "pip install 'fusegen[mmdeploy]', or leave the option out",
            "--frontend mmdeploy",
        )
    if identity and identity.generation is Generation.V1:
        raise UnsupportedError("MMDeploy 1.x cannot export a legacy config; use --frontend builtin")
    request = {"model": values, "deploy": _deploy_values(identity, options)}
    reply = json.loads(_POOL.call(request, limits.config_seconds() + _IMPORT_SECONDS))
    if "fault" in reply:
        raise passes.unexportable(reply["fault"])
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

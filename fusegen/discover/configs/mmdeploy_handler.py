"""What a worker process does with a request for MMDeploy's own export."""

from typing import Any

from mmdeploy.backend.sdk.export_info import get_preprocess
from mmengine import Config

from fusegen.discover.configs.inheritance import describe
from fusegen.discover.configs.plain import to_plain


def handle(request: dict[str, Any]) -> dict[str, Any]:
    try:
        task = get_preprocess(Config(request["deploy"]), Config(request["model"]), "cpu")
        return {"transforms": to_plain(task["transforms"])}
    except Exception as error:
        return {"error": describe(error)}

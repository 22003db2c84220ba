"""Run an installed MMDeploy's own exporter, in a worker process."""

import json
from typing import Any

from fusegen.discover import codebases, limits
from fusegen.discover.configs import isolation
from fusegen.errors import ToolError

# The first request for a codebase imports it, and torch.
_IMPORT_SECONDS = 100
# One worker is enough, and each would hold its own copy of torch.
_POOL = isolation.Pool(f"{__name__}_handler", 1)


def run_exporter(request: dict[str, Any]) -> Any:
    """Return the reply to a `model` and a `deploy` config: its `transforms`, or an `error`."""
    if not all(map(codebases.installed_folder, ("mmdeploy", "mmengine"))):
        raise ToolError(
            "it needs MMDeploy 1.x, mmengine and the model's codebase; "
            "pip install mmdeploy==1.3.1, or leave the option out",
            "--frontend mmdeploy",
        )
    return json.loads(_POOL.call(request, limits.config_seconds() + _IMPORT_SECONDS))

"""Tell a config's codebase, generation and task from its content."""

from enum import Enum


class Generation(Enum):
    """V1 is the legacy line, on mmcv 1.x and MMDeploy 0.x. V2 is the one on mmengine."""

    V1 = "v1"
    V2 = "v2"

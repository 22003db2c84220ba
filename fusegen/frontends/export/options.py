"""The settings of an MMDeploy deploy config that change the exported pipeline."""

from dataclasses import dataclass, replace
from typing import Any, Literal

from fusegen.discover.configs.model import ModelConfig
from fusegen.discover.identity import Identity
from fusegen.errors import SourceError

Shape = tuple[int, int]
"""Width, then height."""
Frontend = Literal["builtin", "mmdeploy"]

# The shapes of MMDeploy's own static deploy configs; mmyolo ships its own.
_USUAL_SHAPES = {
    "classification": (224, 224),
    "detection": (1344, 800),
    "pose": (192, 256),
    "rotated-detection": (1024, 1024),
    "segmentation": (512, 512),
    "super-resolution": (256, 256),
    "text-detection": (512, 512),
    "text-recognition": (32, 32),
}
_USUAL_YOLO_SHAPE = (640, 640)


@dataclass(frozen=True)
class ExportOptions:
    """The default is a dynamic export for any backend but RKNN."""

    input_shape: Shape | None = None
    static: bool = False
    """Without an `input_shape`, use the usual one for each model's task."""
    frontend: Frontend = "builtin"
    rknn: bool = False
    deploy_config: ModelConfig | None = None

    def deployed_with(self, config: ModelConfig) -> "ExportOptions":
        """Take the shape and backend from a deploy config. A given `input_shape` wins."""
        sections = ("ir_config", "onnx_config", "backend_config", "codebase_config")
        if not any(_section(config, name) for name in sections):
            raise SourceError(
                f"this is not an MMDeploy deploy config: it has none of {', '.join(sections)}",
                config.path,
            )
        rknn = str(_section(config, "backend_config").get("type")).lower() == "rknn"
        shape = self.input_shape or _input_shape(config)
        return replace(self, input_shape=shape, rknn=rknn, deploy_config=config)

    @property
    def deploy_codebase(self) -> str | None:
        """The codebase that the deploy config was written for."""
        if self.deploy_config is None:
            return None
        name = _section(self.deploy_config, "codebase_config").get("type")
        return name if isinstance(name, str) else None

    def shape_for(self, identity: Identity) -> Shape | None:
        if self.input_shape or not self.static:
            return self.input_shape
        if identity.codebase == "mmyolo":
            return _USUAL_YOLO_SHAPE
        return _USUAL_SHAPES.get(identity.task)


def _section(config: ModelConfig, name: str) -> dict[str, Any]:
    section = config.values.get(name) or {}
    if not isinstance(section, dict):
        raise SourceError(f"`{name}` must be a dict", config.path)
    return section


def _input_shape(config: ModelConfig) -> Shape | None:
    shape = (_section(config, "ir_config") or _section(config, "onnx_config")).get("input_shape")
    if shape is None:
        return None
    is_pair = isinstance(shape, list) and len(shape) == 2
    if not is_pair or not all(type(side) is int and side > 0 for side in shape):
        raise SourceError(
            f"`input_shape` is {shape!r}; it must be [width, height], or None", config.path
        )
    return shape[0], shape[1]

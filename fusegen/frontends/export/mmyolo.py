"""mmyolo, which MMDeploy exports with a variant of mmdetection's rules."""

from fusegen.frontends.export import mmdet, steps as passes
from fusegen.frontends.export.options import Shape
from fusegen.frontends.export.steps import Step, Values


def export(values: Values, shape: Shape | None) -> list[Step]:
    dropped = ("ToGray", "YOLOv5KeepRatioResize")
    steps = [step for step in mmdet.edit_steps(values, shape) if step["type"] not in dropped]
    return passes.with_detector_tail(steps, passes.section(values, "model.data_preprocessor"))

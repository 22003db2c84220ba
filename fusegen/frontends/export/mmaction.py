"""mmaction2: the steps of each frame go inside a Lift, in an order of MMDeploy's own."""

from fusegen.frontends.export import steps as passes
from fusegen.frontends.export.options import Shape
from fusegen.frontends.export.steps import Step, Values


def export(values: Values, shape: Shape | None) -> list[Step]:
    """MMDeploy only logs a shape that the steps do not give. Of each type it keeps the last."""
    steps = {step["type"]: step for step in passes.pipeline(values, "test_pipeline")}
    if "Normalize" in steps:
        raise passes.unexportable("its test pipeline has a Normalize")
    for name in "FormatShape", "PackActionInputs":
        if name not in steps:
            raise passes.unexportable(f"its test pipeline has no {name}")
    preprocessor = passes.section(values, "model.data_preprocessor")
    passes.lookup(values, "model.cls_head.num_classes")
    steps["Normalize"] = passes.normalize(preprocessor) | {"to_rgb": True}
    if "scale" in (resize := steps.get("Resize", {})):
        if not isinstance(scale := resize.pop("scale"), list):
            raise passes.unexportable("the scale of its Resize is a factor")
        resize["size"] = scale[::-1] if scale[:1] == [-1] and len(scale) == 2 else scale
    order = "Resize", "Normalize", "TenCrop", "ThreeCrop", "CenterCrop"
    lifted = [{"type": "LoadImageFromFile"}, *(steps[name] for name in order if name in steps)]
    others = [steps["FormatShape"], steps["PackActionInputs"]]
    passes.collect(others, "PackActionInputs")
    return [{"type": "Lift", "transforms": lifted}, *others]

"""mmsegmentation."""

from fusegen.frontends.export import legacy, steps as passes
from fusegen.frontends.export.options import Shape
from fusegen.frontends.export.steps import Step, Values

_META_KEYS = ("img_norm_cfg", "img_shape", "ori_shape", "pad_shape", "scale_factor")


def export(values: Values, shape: Shape | None) -> list[Step]:
    steps = passes.pipeline(values, "test_pipeline")
    steps = [step for step in steps if step["type"] != "LoadAnnotations"][:2]
    if len(steps) < 2 or steps[1]["type"] != "Resize":
        found = steps[1]["type"] if len(steps) == 2 else "missing"
        raise passes.unexportable(f"the second step must be Resize, and it is {found}")
    if shape:
        steps[1].update(scale=list(shape), keep_ratio=False)
    passes.rename_scale_to_size(steps)

    preprocessor = passes.section(values, "data_preprocessor")
    for key in ("mean", "std", "bgr_to_rgb"):
        passes.required(preprocessor, key)
    collect = {"type": "Collect", "keys": ["img"], "meta_keys": list(_META_KEYS)}
    return [*steps, passes.normalize(preprocessor), passes.image_to_tensor(), collect]


def export_legacy(values: Values, shape: Shape | None) -> list[Step]:
    steps = passes.pipeline(values, legacy.TEST_PIPELINE)
    if shape:
        for step in steps[1:]:
            if "img_scale" in step:
                step["img_scale"] = list(shape)
            for nested in legacy.inner(step) if "transforms" in step else ():
                if "keep_ratio" in nested:
                    nested["keep_ratio"] = False
    return legacy.finish(steps)

"""mmpretrain and mmclassification. The input shape changes nothing."""

import re

from fusegen.frontends.export import legacy, steps as passes
from fusegen.frontends.export.options import Shape
from fusegen.frontends.export.steps import Step, Values

_PACKER = re.compile(r"Pack[A-Za-z]*Inputs")


def export(values: Values, _shape: Shape | None) -> list[Step]:
    steps = passes.without(passes.load_first(passes.pipeline(values, "test_pipeline")), "Random")
    packers = [index for index, step in enumerate(steps) if _PACKER.search(step["type"])]
    if not packers:
        raise passes.unexportable("`test_pipeline` has no PackInputs")
    steps.append(steps.pop(packers[-1]))

    passes.collect(steps, "PackInputs")
    passes.collect(steps, "PackClsInputs")
    passes.rename_scale_to_size(steps)
    for step in passes.of_type(steps, "ResizeEdge"):
        size = [passes.required(step, "scale"), -1]
        passes.replace(step, type="Resize", keep_ratio=True, size=size)
    normalize = passes.normalize(passes.section(values, "data_preprocessor"), "to_rgb")
    return [*steps[:-1], normalize, passes.image_to_tensor(), steps[-1]]


def export_legacy(values: Values, _shape: Shape | None) -> list[Step]:
    return legacy.finish(passes.load_first(passes.pipeline(values, legacy.TEST_PIPELINE)))

"""Objects that only hold what does the work: a whole processor, and transformers' timm wrapper."""

import copy
from typing import Any

from fusegen.drop_in.classes import descends_from
from fusegen.drop_in.stand_in import fusion_of, stand_in_for
from fusegen.errors import SourceError, UnsupportedError


def parts_of(thing: Any) -> list[str]:
    """Return the attributes to fuse in its place, if it is such an object."""
    if descends_from(thing, "TimmWrapperImageProcessor"):
        return ["val_transforms"]
    if not descends_from(thing, "ProcessorMixin"):
        return []
    kinds = "BaseImageProcessor", "BaseVideoProcessor"
    return [name for name, part in vars(thing).items() if descends_from(part, *kinds)]


def fused(original: Any, names: list[str], threads: int) -> Any:
    """The copy shares the tokenizer. While one part has a kernel, another may hand on its calls."""
    whole, errors = copy.copy(original), []
    for name in names:
        setattr(whole, name, part := stand_in_for(getattr(original, name), threads))
        try:
            fusion_of(part).prepare(part)
        except (SourceError, UnsupportedError) as error:
            errors.append(error)
    if len(errors) == len(names):
        raise errors[0]
    return whole

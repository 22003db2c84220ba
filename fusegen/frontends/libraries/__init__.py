"""Front ends for the model libraries outside OpenMMLab, one module each."""

from dataclasses import fields

from fusegen.discover.libraries.model import Library, LibraryModel
from fusegen.errors import OptionError, assert_never
from fusegen.frontends.libraries import live, timm, torchvision, transformers, ultralytics
from fusegen.frontends.libraries.options import LibraryOptions
from fusegen.ir.pipeline import Pipeline

__all__ = ["LibraryOptions", "lower"]


def lower(model: LibraryModel, options: LibraryOptions) -> Pipeline:
    """Return the pipeline that the library runs on one image."""
    for option in fields(options):
        is_given = getattr(options, option.name) != option.default
        if is_given and option.name not in ("is_eval_by_name", *_options_of(model.library)):
            raise OptionError(f"a model of {model.library.value} has no `{option.name}`")
    backend = options.backend
    match model.library:
        case Library.TRANSFORMERS:
            pipeline = transformers.lower(model, backend)
        case Library.TIMM:
            pipeline = timm.lower(model.values, options)
        case Library.TORCHVISION:
            pipeline, backend = torchvision.lower(model.values["transforms"], backend)
        case Library.ULTRALYTICS:
            pipeline = ultralytics.lower(model.values, options)
        case _:
            assert_never(model.library)
    return live.followed(model, pipeline, backend) if callable(model.original) else pipeline


def _options_of(library: Library) -> tuple[str, ...]:
    """Return the fields of LibraryOptions that mean something to a library."""
    match library:
        case Library.TRANSFORMERS:
            return "backend", "modality"
        case Library.TORCHVISION:
            return ("backend",)
        case Library.TIMM:
            return "test_size", "input_shape"
        case Library.ULTRALYTICS:
            return "rect", "input_shape"
        case _:
            assert_never(library)
